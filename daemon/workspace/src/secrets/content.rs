//! Finds the secrets that any text gives away by itself, with no knowledge of the workspace.

use std::ops::Range;

use super::addresses::{self, Found};
use super::looks::{self, is_digest, is_random, is_reference, is_stock_password, is_words};
use super::names::{Hint, is_password, is_upper_case};
use super::settings::{Setting, with_secret_names};
use super::{range_in, tokens};

/// In no order, and they may overlap.
pub fn secrets_in(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    // Too short for any of them, as many writes and values are.
    if text.len() < 12 {
        return found;
    }
    tokens::tokens(text, &mut found);
    tokens::private_keys(text, &mut found);
    addresses::credentials(text, Found::InText, &mut found);
    for (setting, hint) in with_secret_names(text) {
        if hint == Hint::Strong
            && let Some(secret) = evident(&setting, text)
        {
            found.push(range_in(text, secret));
        }
    }
    found
}

/// Source code and test names are full of the word `password`, so the value has to look the part too.
fn evident<'a>(setting: &Setting<'a>, text: &str) -> Option<&'a str> {
    let Setting {
        name,
        is_quoted,
        separator,
        ..
    } = *setting;
    let value = if is_quoted {
        setting.value
    } else {
        setting.value.trim_end_matches([')', ']', '}', '.'])
    };
    let is_called = separator == ' ' && !is_quoted && !name.starts_with("--") && !name.eq_ignore_ascii_case("bearer");
    // `PASS: TestName` is a test runner's.
    let is_verdict = name == "PASS" && separator != '=';
    if is_called || is_verdict || is_reference(value) || is_stock_password(value) || looks::is_path(value) {
        return None;
    }
    if is_random(value) && (is_quoted || !is_member(value)) {
        // A lockfile gives checksums for packages such as `FirebaseAuth`.
        let may_be_digest = ["token", "key", "secret", "pass"]
            .iter()
            .any(|word| name.to_lowercase().contains(word));
        return (!is_digest(value) || (may_be_digest && !looks::is_checksum(value))).then_some(value);
    }
    let is_code = !is_quoted && (is_member(value) || value.contains(['(', '[', '$', '{']));
    if separator != '=' || is_code {
        return None;
    }
    let span = setting.span_in(text);
    if is_password(name) && value.len() >= 4 && is_in_connection_string(text, &span) {
        return Some(value);
    }
    // `DB_PASSWORD=hunter22`, as `env` prints it.
    let is_variable = is_upper_case(name) && !text[span.start + name.len()..].starts_with(' ');
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    (is_variable && value.len() >= 8 && has_digit && value.contains(char::is_alphabetic)).then_some(value)
}

/// `config.oauth2Token`
fn is_member(value: &str) -> bool {
    let is_name =
        |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_') && !(name.len() >= 20 && is_random(name));
    let is_object = |name: &str| is_words(name) || !name.contains(char::is_uppercase);
    value.split_once('.').is_some_and(|(object, _)| is_object(object)) && value.split('.').all(is_name)
}

/// Whether another part of a JDBC, ADO.NET, ODBC or libpq string stands beside it.
fn is_in_connection_string(text: &str, span: &Range<usize>) -> bool {
    const PARTS: [&str; 7] = [
        "jdbc:",
        "server=",
        "data source=",
        "user id=",
        "uid=",
        "dbname=",
        "database=",
    ];
    let before = &text[text.ceil_char_boundary(span.start.saturating_sub(200))..span.start];
    let after = &text[span.end..text.floor_char_boundary(span.end + 200)];
    let before = before.rsplit('\n').next().unwrap_or_default().to_lowercase();
    let after = after.split('\n').next().unwrap_or_default().to_lowercase();
    // Keyword arguments have the same names, and commas between them.
    let is_argument = before.trim_end().ends_with([',', '(']);
    let has_host = before.contains("host=") && before.ends_with(';');
    !is_argument && (has_host || PARTS.iter().any(|part| before.contains(part) || after.contains(part)))
}
