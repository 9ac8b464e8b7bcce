//! Variables and files as a command sees them when their secrets are withheld.

use std::ops::Range;

use super::addresses::login;
use super::looks::{is_path, is_trivial};
use super::mask::{Masker, joined, replace};
use super::names::{Hint, hint};
use super::range_in;
use super::settings::by_line;
use super::values::{Origin, secret_parts, secret_spans};

/// Stands where a secret would. It needs no quotes or escapes in any format, and names its cause in an error message.
pub const PLACEHOLDER: &str = "withheld-by-devhelp";

/// `None` if there is no secret in it.
pub fn variable(name: &str, value: &str, masker: &Masker) -> Option<String> {
    with_placeholders(name, value, Origin::Variable, masker)
}

fn with_placeholders(name: &str, value: &str, origin: Origin, masker: &Masker) -> Option<String> {
    let mut parts = secret_parts(name, value, origin);
    // In an address that has a login, another secret's text is likely to be the name of the user or the database.
    if parts.is_empty() && !is_path(value) {
        parts = masker.known_spans(value.as_bytes());
    }
    (!parts.is_empty()).then(|| replaced(value, parts))
}

fn replaced(text: &str, parts: Vec<Range<usize>>) -> String {
    String::from_utf8_lossy(&replace(text.as_bytes(), &joined(parts), PLACEHOLDER)).into_owned()
}

/// The same variables in the same order. Comments are left out, since they often hold an old password.
/// With `hides_all`, no value is kept.
pub fn dotenv(text: &str, hides_all: bool, masker: &Masker) -> String {
    let mut stand_in = String::new();
    for setting in by_line(text) {
        let value = range_in(text, setting.value);
        let line_start = text[..range_in(text, setting.name).start]
            .rfind(['\n', '\r'])
            .map_or(0, |at| at + 1);
        let start = &text[line_start..value.start];
        let closing_quotes = &start[start.trim_end_matches(['"', '\'', '`']).len()..];
        let shown = match hides_all {
            true => Some(PLACEHOLDER.to_owned()),
            false => with_placeholders(setting.name, setting.value, Origin::SecretFile, masker),
        };
        stand_in += &format!("{start}{}{closing_quotes}\n", shown.as_deref().unwrap_or(setting.value));
    }
    stand_in
}

/// The variables that a `.env` file sets.
pub fn names_in_dotenv(text: &str) -> impl Iterator<Item = &str> {
    by_line(text).into_iter().map(|setting| setting.name)
}

/// A tool's settings file for use without a login. A registry that would serve anyone refuses a wrong token, so a
/// credential's own line and a URL's login are left out. Anywhere else it gets a placeholder, which keeps the syntax.
pub fn without_credentials(text: &str) -> String {
    let mut kept = String::new();
    let mut copied = 0;
    let mut secrets: Vec<Range<usize>> = secret_spans(text, Origin::Settings)
        .into_iter()
        .map(|(_, it)| it)
        .collect();
    // Any password counts here, even one that is too plain to be masked.
    let settings = by_line(text);
    let is_credential =
        |name: &str, value: &str| hint(name) == Hint::Strong && !is_trivial(value) && !value.starts_with(['{', '[']);
    secrets.extend(
        settings
            .iter()
            .filter(|it| is_credential(it.name, it.value))
            .map(|it| range_in(text, it.value)),
    );
    for secret in joined(secrets) {
        let line_start = text[..secret.start].rfind('\n').map_or(0, |at| at + 1);
        let setting = settings.iter().find(|setting| range_in(text, setting.value) == secret);
        let line_end = text[secret.end..]
            .find('\n')
            .map_or(text.len(), |at| secret.end + at + 1);
        // In JSON and in code, the commas and brackets around it depend on the line being there.
        let stands_alone = |name: &str| {
            !text[..range_in(text, name).start].ends_with('"') && !text[secret.end..line_end].contains([',', ')', '}'])
        };
        let (removed, with) = match (setting, login_around(text, line_start, &secret)) {
            (Some(setting), _) if stands_alone(setting.name) => {
                let start = text[..setting.span_in(text).start].rfind('\n').map_or(0, |at| at + 1);
                (start..line_end, "")
            }
            (_, Some(login)) => (login, ""),
            _ => (secret, PLACEHOLDER),
        };
        if removed.end > copied {
            kept += &text[copied..removed.start.max(copied)];
            kept += with;
            copied = removed.end;
        }
    }
    kept + &text[copied..]
}

/// The `user:password@` that `secret` is part of.
fn login_around(text: &str, line_start: usize, secret: &Range<usize>) -> Option<Range<usize>> {
    let start = line_start + text[line_start..secret.start].rfind("://")? + 3;
    let end = start + login(text[start..].split(char::is_whitespace).next()?)?.len() + 1;
    (secret.end < end).then_some(start..end)
}
