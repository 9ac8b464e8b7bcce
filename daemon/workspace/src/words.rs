//! Turns requests and task texts into comparable terms.

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

/// Words that say nothing about which task is meant.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about all an and any are as at be by can could did do does entire everything execute for from get give has \
    have here how i in into is it its just kick let like me my need now of off on only our please project repo repository run \
    running runs s should so some suite task tell that the their them there these this those to us want way we what \
    when where which who whole why will with would you your"
        .split_whitespace()
        .collect()
});

/// The words of `text` in lower case, split at punctuation and at the capitals of camelCase.
pub fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut after_lowercase = false;
    for c in text.chars() {
        let is_boundary = !c.is_alphanumeric() || (c.is_uppercase() && after_lowercase);
        if is_boundary && !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        if c.is_alphanumeric() {
            word.extend(c.to_lowercase());
        }
        after_lowercase = c.is_lowercase();
    }
    if !word.is_empty() {
        words.push(word);
    }
    words
}

/// Whether `word` is one of the words of `list`, which has spaces between them.
pub fn is_listed(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// The stems of the words that carry meaning.
pub fn terms(text: &str) -> Vec<String> {
    let words = words(text);
    let mut kept: Vec<&str> = words
        .iter()
        .map(String::as_str)
        .filter(|word| !STOP_WORDS.contains(word))
        .collect();
    if kept.is_empty()
        && let Some(name) = words.iter().rev().find_map(|word| stop_word_as_task_name(word))
    {
        kept.push(name);
    }
    let stemmer = Stemmer::create(Algorithm::English);
    kept.iter().map(|word| stemmer.stem(word).into_owned()).collect()
}

/// Tasks are also named `run` and `all`, so those stop words count in a text that has nothing else.
fn stop_word_as_task_name(word: &str) -> Option<&'static str> {
    match word {
        "run" => Some("run"),
        "all" | "everything" => Some("all"),
        _ => None,
    }
}
