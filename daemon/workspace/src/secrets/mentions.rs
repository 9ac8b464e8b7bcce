//! Tells a `[secret]` that stands for a value from text that only happens to have those characters.

use super::MASK;

/// How many stand for a value. `is_prose` says that the text is documentation, where one between words is a mention.
pub fn count_masks(text: &str, is_prose: bool) -> usize {
    let stands_for_value = |at: &usize| {
        let before = &text[..*at];
        let after = &text[at + MASK.len()..];
        let is_mention = is_quoted_term(before, after) || (is_prose && is_in_sentence(before, after));
        !is_mention && !is_index(before)
    };
    text.match_indices(MASK)
        .map(|(at, _)| at)
        .filter(stands_for_value)
        .count()
}

/// `sessions[secret]`, and not `-p[secret]`.
fn is_index(before: &str) -> bool {
    let ahead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    before.len() - ahead.len() >= 2 && !ahead.ends_with(['-', '/', '%'])
}

/// In backticks, and not as the value of something.
fn is_quoted_term(before: &str, after: &str) -> bool {
    after.starts_with('`')
        && before
            .strip_suffix('`')
            .is_some_and(|ahead| !ahead.trim_end().ends_with(['=', ':', '(']))
}

fn is_in_sentence(before: &str, after: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let Some(line) = line.strip_suffix(' ') else {
        return false;
    };
    let last_word = line.rsplit(' ').next().unwrap_or_default();
    let follows_word = !last_word.is_empty() && last_word.chars().all(char::is_lowercase);
    follows_word && after.starts_with([' ', '.', ','])
}
