//! Writes the redacted variables and files that a command sees when its secrets are withheld.

use std::ops::Range;

use super::Masker;
use super::detect::Origin;
use super::detect::in_settings::{secrets_in_file, secrets_in_value};
use super::detect::names::{Hint, secret_hint};
use super::detect::urls::url_login;
use super::detect::value_shapes::{is_path, is_trivial};
use super::parse::{Setting, line_settings};
use super::spans::{merge_overlapping, range_in, replace_spans};

/// Takes the place of a secret. It needs no quotes or escapes in any format, and names its cause in an error message.
pub const PLACEHOLDER: &str = "withheld-by-devhelp";

/// The value of a variable with placeholders for its secrets, or `None` if it has no secret.
pub fn variable(name: &str, value: &str, masker: &Masker) -> Option<String> {
    redact_value(name, value, Origin::Variable, masker)
}

fn redact_value(name: &str, value: &str, origin: Origin, masker: &Masker) -> Option<String> {
    let mut secrets = secrets_in_value(name, value, origin);
    // Secrets from elsewhere are looked for only if the value has none of its own. In a URL with a login, the text of
    // another secret is likely to be the name of the user or of the database.
    if secrets.is_empty() && !is_path(value) {
        secrets = masker.own_value_spans(value.as_bytes());
    }
    if secrets.is_empty() {
        return None;
    }
    let redacted = replace_spans(value.as_bytes(), &merge_overlapping(secrets), PLACEHOLDER);
    Some(String::from_utf8_lossy(&redacted).into_owned())
}

/// A `.env` file with the same variables in the same order, and placeholders for its secrets. With `hides_all`, every
/// value gets a placeholder. Comments are left out, since they often hold an old password.
pub fn dotenv(text: &str, hides_all: bool, masker: &Masker) -> String {
    let mut stand_in = String::new();
    for setting in line_settings(text) {
        let name_start = range_in(text, setting.name).start;
        let line_start = text[..name_start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let before_value = &text[line_start..range_in(text, setting.value).start];
        let quotes = &before_value[before_value.trim_end_matches(['"', '\'', '`']).len()..];

        let redacted = if hides_all {
            Some(PLACEHOLDER.to_owned())
        } else {
            redact_value(setting.name, setting.value, Origin::SecretFile, masker)
        };
        let value = redacted.as_deref().unwrap_or(setting.value);
        stand_in += &format!("{before_value}{value}{quotes}\n");
    }
    stand_in
}

/// The variables that a `.env` file sets.
pub fn names_in_dotenv(text: &str) -> impl Iterator<Item = &str> {
    line_settings(text).into_iter().map(|setting| setting.name)
}

/// A tool's settings file for use without a login.
///
/// A registry that serves anonymous users still refuses a wrong token, so a credential's own line and a URL's login are
/// removed. Any other credential gets a placeholder, which keeps the syntax valid.
pub fn without_credentials(text: &str) -> String {
    let settings = line_settings(text);
    let mut result = String::new();
    let mut copied = 0;
    for secret in credential_spans(text, &settings) {
        let removable = removable_lines(text, &settings, &secret).or_else(|| enclosing_login(text, &secret));
        let (span, replacement) = match removable {
            Some(span) => (span, ""),
            None => (secret, PLACEHOLDER),
        };
        if span.end > copied {
            result += &text[copied..span.start.max(copied)];
            result += replacement;
            copied = span.end;
        }
    }
    result + &text[copied..]
}

/// The sorted spans of all credentials, including passwords that are too plain to be masked.
fn credential_spans(text: &str, settings: &[Setting]) -> Vec<Range<usize>> {
    let secrets = secrets_in_file(text, Origin::Settings);
    let mut spans: Vec<Range<usize>> = secrets.into_iter().map(|secret| secret.span).collect();
    for setting in settings {
        let is_collection = setting.value.starts_with(['{', '[']);
        if secret_hint(setting.name) == Hint::Strong && !is_trivial(setting.value) && !is_collection {
            spans.push(range_in(text, setting.value));
        }
    }
    merge_overlapping(spans)
}

/// The lines of the setting whose whole value is `secret`, if the file stays valid without them.
fn removable_lines(text: &str, settings: &[Setting], secret: &Range<usize>) -> Option<Range<usize>> {
    let setting = settings
        .iter()
        .find(|setting| range_in(text, setting.value) == *secret)?;
    let name_start = range_in(text, setting.name).start;
    let line_end = text[secret.end..]
        .find('\n')
        .map_or(text.len(), |at| secret.end + at + 1);

    // In JSON and in code, the commas and brackets around a setting depend on its line being there.
    let has_quoted_name = text[..name_start].ends_with('"');
    if has_quoted_name || text[secret.end..line_end].contains([',', ')', '}']) {
        return None;
    }
    Some(start_of_line(text, name_start)..line_end)
}

/// The `user:password@` of the URL that `secret` is part of.
fn enclosing_login(text: &str, secret: &Range<usize>) -> Option<Range<usize>> {
    let line_start = start_of_line(text, secret.start);
    let login_start = line_start + text[line_start..secret.start].rfind("://")? + "://".len();
    let url = text[login_start..].split(char::is_whitespace).next()?;
    let at_sign = login_start + url_login(url)?.len();
    (secret.end <= at_sign).then_some(login_start..at_sign + 1)
}

fn start_of_line(text: &str, position: usize) -> usize {
    text[..position].rfind('\n').map_or(0, |at| at + 1)
}
