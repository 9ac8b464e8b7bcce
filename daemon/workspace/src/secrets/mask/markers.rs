//! Tells a `[secret]` that replaces a value from text that only happens to contain those characters.

use super::MASK;

/// Counts the `[secret]` markers that replace a value. If `is_prose`, the text is documentation, where a marker in the
/// middle of a sentence only mentions the term.
pub fn count_masks(text: &str, is_prose: bool) -> usize {
    let mut count = 0;
    for (at, _) in text.match_indices(MASK) {
        let before = &text[..at];
        let after = &text[at + MASK.len()..];
        let is_mention = is_term_in_backticks(before, after) || (is_prose && is_in_sentence(before, after));
        if !is_mention && !is_subscript(before) {
            count += 1;
        }
    }
    count
}

/// Whether the marker indexes a variable, as in `sessions[secret]`. An option such as `-p[secret]` does not count.
fn is_subscript(before: &str) -> bool {
    let before_name = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let name_length = before.len() - before_name.len();
    name_length >= 2 && !before_name.ends_with(['-', '/', '%'])
}

/// Whether the marker is in backticks, and is not assigned or passed to anything.
fn is_term_in_backticks(before: &str, after: &str) -> bool {
    let Some(before_backtick) = before.strip_suffix('`') else {
        return false;
    };
    after.starts_with('`') && !before_backtick.trim_end().ends_with(['=', ':', '('])
}

fn is_in_sentence(before: &str, after: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let Some(before_space) = line.strip_suffix(' ') else {
        return false;
    };
    let last_word = before_space.rsplit(' ').next().unwrap_or_default();
    let follows_word = !last_word.is_empty() && last_word.chars().all(char::is_lowercase);
    follows_word && after.starts_with([' ', '.', ','])
}
