//! Compares an order's words as they were typed with a task's name, where concepts would lose the difference.

use devhelp_workspace::tasks::Task;
use devhelp_workspace::tasks::profile::Profile;
use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::words::words;

use super::Wanted;
use super::cover::Cover;
use crate::builtin::order::{Token, Word, is_listed};

const EXACT_NAME: i32 = -4;
const EXACT_WORD: i32 = -2;
const QUOTED_NAME: i32 = -2;
const OTHER_JOB: i32 = 3;
const REDOING_NAMES: &str = "rebuild reinstall redeploy recompile";
/// What may follow a stem in a name, as the `s` does in `sendalerts`.
const MAX_ENDING_LENGTH: usize = 2;

/// The words by which an order spells out a task's name.
pub struct Spelling<'a> {
    words: Vec<&'a Word>,
    pub cost: i32,
}

impl Spelling<'_> {
    pub fn cover(&self, word: &Word) -> Option<Cover> {
        if self.words.contains(&word) {
            return Some(Cover::Name);
        }
        // To start a task is to run it.
        (word.concept == "serve" && !word.tokens.is_empty()).then_some(Cover::Optional)
    }
}

impl<'a> Wanted<'a> {
    pub(super) fn spelling_of(&self, task: &Task) -> Option<Spelling<'a>> {
        let words = self.clause.words.iter();
        let (words, cost) = if !task.is_standard && self.only_word == Some(task.name.as_str()) {
            let is_typed = |word: &&Word| word.concept != "run" && !word.tokens.is_empty();
            (words.filter(is_typed).collect(), EXACT_WORD)
        } else if let Some(position) = self.token_that_spells(task) {
            (
                words.filter(|word| word.tokens.contains(&position)).collect(),
                EXACT_NAME,
            )
        } else {
            (self.words_glued_in(task.base_name())?.to_vec(), EXACT_NAME)
        };
        Some(Spelling { words, cost })
    }

    /// The position of a token such as `db:migrate` that is the task's name or id.
    fn token_that_spells(&self, task: &Task) -> Option<usize> {
        let file_name = task.name.rsplit('/').next().unwrap_or_default();
        self.clause.tokens.iter().position(|token| {
            let text = token.text.trim_start_matches("./");
            (text == task.name || text == task.id || text == file_name) && token.is_compound()
        })
    }

    /// The two words of the order that make up a name such as `sendalerts` or `leakcheck`.
    fn words_glued_in(&self, name: &str) -> Option<[&'a Word; 2]> {
        let clause = self.clause;
        // A concept is the word's stem, unless the vocabulary maps the word to another.
        let is_stem = |word: &&Word| match &clause.tokens[word.tokens.clone()] {
            [token] => word.concept.len() > 2 && token.plain.starts_with(&word.concept) && !token.is_compound(),
            _ => false,
        };
        let is_ending = |text: &str| text.len() <= MAX_ENDING_LENGTH && text.chars().all(char::is_alphabetic);
        for first in &clause.words {
            let Some(rest) = name.strip_prefix(&first.concept).filter(|_| is_stem(&first)) else {
                continue;
            };
            let is_rest =
                |second: &&Word| *second != first && rest.strip_prefix(&second.concept).is_some_and(is_ending);
            if let Some(second) = clause.words.iter().filter(is_stem).find(is_rest) {
                return Some([first, second]);
            }
        }
        None
    }

    /// What the choice of words says for or against a task. Returns `None` if it rules the task out.
    pub(super) fn wording_cost(&self, task: &Task, profile: &Profile) -> Option<i32> {
        let tokens = &self.clause.tokens;
        let says = |list: &str| tokens.iter().any(|token| token.is(list));
        if !task.is_standard {
            // "Load the fake data" has the words of `fake_data` in a row.
            let name = words(task.base_name());
            let is_name = |typed: &[Token]| typed.iter().map(|token| &token.plain).eq(&name);
            let is_quoted = !task.is_documented() && name.len() > 1 && tokens.windows(name.len()).any(is_name);
            // `rebuild` most often cleans first.
            let is_redoing = is_listed(&task.name, REDOING_NAMES) && !says(REDOING_NAMES);
            return Some(if is_quoted {
                QUOTED_NAME
            } else if is_redoing {
                OTHER_JOB
            } else {
                0
            });
        }

        // A tool's usual command is no script of the team's, and a formatter's check is no static analysis.
        if says("script") || (says("analysis") && profile.does("format")) {
            return None;
        }
        let names_no_action = profile.name.iter().all(|own| vocabulary::kind(own) != Kind::Action);
        // Of Maven's `package` and Gradle's `bootJar`, "package it" says the first.
        if (names_no_action || task.name == "compile") && tokens.first().is_some_and(|verb| verb.plain == task.name) {
            return Some(QUOTED_NAME);
        }
        // To Maven, compiling is only the start of a build.
        let is_only_compiling = task.name == "compile" && !says("compile compiles recompile");
        Some(if is_only_compiling { OTHER_JOB } else { 0 })
    }
}
