//! Finds the secrets that are evident in any text, with no knowledge of the workspace.

use std::ops::Range;

use super::names::{Hint, is_password_name, is_upper_snake_case};
use super::private_keys::find_key_lines;
use super::tokens::find_tokens;
use super::urls::{UrlContext, find_url_credentials};
use super::value_shapes::{
    is_digest, is_example_password, is_labelled_checksum, is_path, is_random, is_reference, is_words,
};
use crate::secrets::parse::{Separator, Setting, settings_with_secret_names};
use crate::secrets::spans::{range_in, text_before, text_from};

/// No secret is evident in a shorter text. Many values and writes to a terminal are shorter, and skip the search.
const MIN_TEXT_BYTES: usize = 12;

/// The spans of the evident secrets in `text`. The spans are unordered and may overlap.
pub fn evident_secrets(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    if text.len() < MIN_TEXT_BYTES {
        return found;
    }

    find_tokens(text, &mut found);
    find_key_lines(text, &mut found);
    find_url_credentials(text, UrlContext::Text, &mut found);
    for (setting, hint) in settings_with_secret_names(text) {
        if hint != Hint::Strong {
            continue;
        }
        let value = trimmed_value(&setting);
        if is_evident_secret(&setting, value, text) {
            found.push(range_in(text, value));
        }
    }
    found
}

/// The value without the punctuation of the code or the sentence around it.
fn trimmed_value<'a>(setting: &Setting<'a>) -> &'a str {
    if setting.is_quoted {
        setting.value
    } else {
        setting.value.trim_end_matches([')', ']', '}', '.'])
    }
}

/// Source code and test names are full of the word `password`, so the value has to look like a secret too.
fn is_evident_secret(setting: &Setting, value: &str, text: &str) -> bool {
    if !is_assignment(setting) || is_reference(value) || is_example_password(value) || is_path(value) {
        return false;
    }
    if is_random(value) && (setting.is_quoted || !is_member_access(value)) {
        return !is_digest(value) || digest_may_be_secret(setting.name, value);
    }

    let is_code = !setting.is_quoted && (is_member_access(value) || value.contains(['(', '[', '$', '{']));
    if setting.separator != Separator::Equals || is_code {
        return false;
    }
    let span = setting.span_in(text);
    if is_password_name(setting.name) && value.len() >= 4 && is_in_connection_string(text, &span) {
        return true;
    }

    // What remains is a variable as `env` prints it: `DB_PASSWORD=hunter22`.
    let after_name = &text[span.start + setting.name.len()..];
    let is_variable = is_upper_snake_case(setting.name) && !after_name.starts_with(' ');
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    is_variable && value.len() >= 8 && has_digit && value.contains(char::is_alphabetic)
}

/// Rules out the pairs that only parse like a setting.
fn is_assignment(setting: &Setting) -> bool {
    let name = setting.name;
    let is_prose_or_call = setting.separator == Separator::Space
        && !setting.is_quoted
        && !name.starts_with("--")
        && !name.eq_ignore_ascii_case("bearer");
    // Test runners print `PASS: TestName`.
    let is_test_result = name == "PASS" && setting.separator != Separator::Equals;
    !is_prose_or_call && !is_test_result
}

/// A lockfile gives checksums for packages such as `FirebaseAuth`, so a digest needs a more explicit name than that.
fn digest_may_be_secret(name: &str, digest: &str) -> bool {
    let name = name.to_lowercase();
    let is_explicit = ["token", "key", "secret", "pass"]
        .iter()
        .any(|word| name.contains(word));
    is_explicit && !is_labelled_checksum(digest)
}

/// Whether `value` is an expression such as `config.oauth2Token`.
fn is_member_access(value: &str) -> bool {
    let Some((object, _)) = value.split_once('.') else {
        return false;
    };
    let is_name =
        |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_') && !(name.len() >= 20 && is_random(name));
    let is_object_name = is_words(object) || !object.contains(char::is_uppercase);
    is_object_name && value.split('.').all(is_name)
}

/// Whether another part of a JDBC, ADO.NET, ODBC or libpq connection string is near `span` on the same line.
fn is_in_connection_string(text: &str, span: &Range<usize>) -> bool {
    const CONTEXT_BYTES: usize = 200;
    const PARTS: [&str; 7] = [
        "jdbc:",
        "server=",
        "data source=",
        "user id=",
        "uid=",
        "dbname=",
        "database=",
    ];

    let before = text_before(text, span.start, CONTEXT_BYTES);
    let after = text_from(text, span.end, CONTEXT_BYTES);
    let line_before = before.rsplit('\n').next().unwrap_or_default().to_lowercase();
    let line_after = after.split('\n').next().unwrap_or_default().to_lowercase();

    // Keyword arguments in code have the same names, but with commas between them.
    if line_before.trim_end().ends_with([',', '(']) {
        return false;
    }
    let follows_host = line_before.contains("host=") && line_before.ends_with(';');
    follows_host
        || PARTS
            .iter()
            .any(|part| line_before.contains(part) || line_after.contains(part))
}
