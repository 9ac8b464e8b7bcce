//! Corrects typing slips to words of the vocabulary and of the repository's tasks.
//!
//! There is no dictionary to tell a slip from another word, so a short word must be a likelier slip than "link" is for
//! "lint".

use std::collections::BTreeSet;

use devhelp_workspace::tasks::profile::Profiles;
use devhelp_workspace::tasks::vocabulary;

use super::tokens::{Token, is_listed};

const MIN_LENGTH: usize = 3;
/// From this length on, any one edit counts as a slip.
const MIN_LENGTH_FOR_ANY_EDIT: usize = 6;
const MIN_LENGTH_FOR_TWO_EDITS: usize = 9;
const MIN_PREFIX_LENGTH: usize = 4;
const PREFIX_COST: u8 = 2;
const MAX_LENGTH: usize = 30;
/// Filler is dropped, so a word that was corrected to other filler than this would vanish without a trace.
const COMMON_FILLER: &str = "the please";
const ENDINGS: [&str; 5] = ["", "s", "ing", "er", "ed"];

/// Returns `None` if there is nothing to correct.
pub fn corrected(tokens: &[Token], profiles: &Profiles) -> Option<Vec<Token>> {
    let mut result = tokens.to_vec();
    for token in result.iter_mut().filter(|token| may_be_misspelt(token, profiles)) {
        if let Some(word) = correction(&token.plain, profiles) {
            *token = Token {
                ends_phrase: token.ends_phrase,
                ends_question: token.ends_question,
                ..Token::word(&word)
            };
        }
    }
    (result != tokens).then_some(result)
}

fn may_be_misspelt(token: &Token, profiles: &Profiles) -> bool {
    let is_unknown = |concept: &String| vocabulary::entry(concept).is_none() && !profiles.named.contains(concept);
    (MIN_LENGTH..=MAX_LENGTH).contains(&token.plain.len())
        && token.text.chars().all(|c| c.is_ascii_alphabetic())
        && !profiles.words.contains(&token.plain)
        && !vocabulary::listed_words().contains(&token.plain)
        && vocabulary::concepts(&token.plain).iter().any(is_unknown)
}

/// The word that was meant, unless words of different meanings are equally near.
fn correction(typed: &str, profiles: &Profiles) -> Option<String> {
    let known = vocabulary::listed_words().iter().chain(&profiles.words);
    let mut near = BTreeSet::new();
    for base in known.map(String::as_str).chain(["the"]) {
        if base.len() < MIN_LENGTH || base.len() > typed.len() + 2 || base.as_bytes()[0] != typed.as_bytes()[0] {
            continue;
        }
        for word in forms_of(base) {
            if let Some(cost) = slip_cost(typed, &word) {
                near.insert((cost, word));
            }
        }
    }
    // People shorten the repository's own names, as in "rabbit" for `rabbitmq`.
    if typed.len() >= MIN_PREFIX_LENGTH {
        let longer = profiles.words.iter().filter(|word| word.starts_with(typed));
        near.extend(longer.map(|word| (PREFIX_COST, word.clone())));
    }
    near.retain(|(_, word)| !vocabulary::concepts(word).is_empty() || is_listed(word, COMMON_FILLER));

    let (least_cost, best) = near.first()?;
    let mut rivals = near.iter().filter(|(cost, _)| cost == least_cost);
    let meaning = vocabulary::concepts(best);
    rivals
        .all(|(_, word)| vocabulary::concepts(word) == meaning)
        .then(|| best.clone())
}

fn forms_of(base: &str) -> Vec<String> {
    let mut forms = Vec::from(ENDINGS.map(|ending| format!("{base}{ending}")));
    forms.extend(base.strip_suffix('y').map(|stem| format!("{stem}ies")));
    forms
}

/// How unlikely it is that someone who meant `word` typed `typed`.
fn slip_cost(typed: &str, word: &str) -> Option<u8> {
    if typed.len().abs_diff(word.len()) > 2 {
        return None;
    }
    match strsim::damerau_levenshtein(typed, word) {
        // Only two swapped letters are one edit here and two in the plain distance.
        1 if strsim::levenshtein(typed, word) == 2 => Some(0),
        1 if typed.len() < word.len() || has_doubled_letter(typed, word) => Some(1),
        1 if typed.len() >= MIN_LENGTH_FOR_ANY_EDIT => Some(2),
        2 if typed.len() >= MIN_LENGTH_FOR_TWO_EDITS => Some(3),
        _ => None,
    }
}

fn has_doubled_letter(typed: &str, word: &str) -> bool {
    let without_repeats = |text: &str| {
        let mut letters = text.as_bytes().to_vec();
        letters.dedup();
        letters
    };
    without_repeats(typed) == without_repeats(word)
}
