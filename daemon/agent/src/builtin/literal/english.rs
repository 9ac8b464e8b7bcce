//! Tells English from a command's arguments. In doubt it is English, since backticks can always say otherwise.

use crate::builtin::order::is_listed;

/// These programs are also the verbs of plain orders, so only a flag or a pipe shows that the program is meant.
const ENGLISH_PROGRAMS: &str = "test install find make go just task run start stop kill clear sync watch reset open \
    show list look time who which link format lint check build clean serve more less next bundle mix update apply \
    add help yes do then";
/// One of these, unless it follows a flag, shows that the text is English.
const ENGLISH_WORDS: &str = "the a an my our this that it me in for with without on of to and then please pls is are \
    again but or only how what no";
/// These make a remark or a condition of a command, wherever they stand, as in "npm install hangs".
const SENTENCE_WORDS: &str = "the my our across everywhere everything please if when unless until once after before \
    later is isnt are was doesnt didnt wont dont cant not but keeps takes gives says seems fails failed failing \
    hangs hung hanging crashes crashed crashing errors errored throws broke broken breaks stuck slow times timed \
    works worked except skip skipping never why how what does tomorrow returns returned prints printed deleted \
    wiped instead first without";

/// These take any words as their arguments.
const TEXT_PROGRAMS: &str = "echo tr";

pub fn is_verb(program: &str) -> bool {
    is_listed(program, ENGLISH_PROGRAMS)
}

pub fn is_among(program: &str, arguments: &[String]) -> bool {
    if is_listed(program, TEXT_PROGRAMS) {
        return false;
    }
    arguments.iter().enumerate().any(|(position, word)| {
        let may_be_value = position > 0 && arguments[position - 1].starts_with('-');
        let is_english = is_listed(word, ENGLISH_WORDS) || word.ends_with(',');
        let is_pattern = may_be_value && program == "grep";
        let bare = word.trim_end_matches(['.', '!', ':']).to_lowercase();
        (is_listed(&bare, SENTENCE_WORDS) && !is_pattern) || (is_english && !may_be_value)
    })
}
