//! Splits an order into words and quoted texts, and tells paths and identifiers from plain words.

use devhelp_workspace::tasks::vocabulary;
use devhelp_workspace::words::words;

use super::language::{has_known_extension, is_test_name};

pub enum Token<'t> {
    Bare(&'t str),
    Quoted(&'t str),
}

/// Splits at spaces, except inside quotes. An apostrophe within a word opens and closes nothing.
pub fn tokens(clause: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = clause.trim_start();
    while !rest.is_empty() {
        if let Some((quoted, after)) = split_quoted(rest) {
            tokens.push(Token::Quoted(quoted));
            rest = after.trim_start();
            continue;
        }
        let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let mut word = word.trim_end_matches([',', '?', '!', ';', ':']);
        if !word.ends_with("..") {
            word = word.trim_end_matches('.');
        }
        if !word.is_empty() {
            tokens.push(Token::Bare(word));
        }
        rest = after.trim_start();
    }
    tokens
}

fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let pairs = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')];
    let (opening, closing) = pairs.into_iter().find(|(opening, _)| text.starts_with(*opening))?;
    let inner = &text[opening.len_utf8()..];
    let mut ends = inner
        .match_indices(closing)
        .map(|(at, mark)| (&inner[..at], &inner[at + mark.len()..]));
    ends.find(|(quoted, after)| !quoted.is_empty() && !after.starts_with(char::is_alphanumeric))
}

pub fn is_path(text: &str) -> bool {
    let without_name = text.split([':', '#']).next().unwrap_or_default();
    // `[id].test.ts` is a file, and `test_parse[a/b]` is one case of a test.
    let file = match without_name.split_once('[') {
        Some((name, _)) if text.ends_with(']') && !name.contains('/') => name,
        _ => without_name,
    };
    if let Some((first, _)) = file.split_once('/') {
        // Go's `TestParse/empty` is a subtest.
        return has_known_extension(file) || !(first.starts_with("Test") && is_test_name(first));
    }
    // "Node.js" is a word.
    has_known_extension(file) && !matches!(&vocabulary::concepts(file)[..], [only] if only == "js" || only == "next")
}

/// Whether a word is written as only code is: `parse_number`, `UserTest`, `Store::save` or `app.tests`.
pub fn is_identifier(text: &str) -> bool {
    let has_joint = text.contains(['_', '#', '.']) || text.contains("::") || text.ends_with("()");
    let is_camel_case = text.chars().all(char::is_alphanumeric) && words(text).len() > 1;
    // `XMLTest` has no small letter before its last capital.
    let is_test_class = ["Test", "Tests"]
        .iter()
        .any(|ending| text.strip_suffix(ending).is_some_and(|start| !start.is_empty()));
    let is_subtest = text.starts_with("Test") && text.contains('/');
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && (has_joint || is_camel_case || is_test_class || is_subtest)
}
