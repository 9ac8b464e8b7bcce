//! Parses settings anywhere in a line, as in code, XML, command lines and connection strings.
//!
//! The search starts from names that hint at a credential, so that most text is passed over at once.

use std::collections::HashMap;
use std::ops::Range;

use super::{BLANKS, MAX_VALUE_BYTES, Quoting, Separator, Setting, quoted_content, strip_auth_scheme};
use crate::secrets::detect::names::{Hint, SECRET_STEM_FINDER, last_word_is_in, secret_hint};
use crate::secrets::spans::{range_in, text_from};

const MAX_NAME_BYTES: usize = 100;

/// The settings whose names hint at a credential, each with the strength of that hint.
pub fn settings_with_secret_names(text: &str) -> Vec<(Setting<'_>, Hint)> {
    let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let bytes = text.as_bytes();
    // A data file repeats the same few names, so their hints are cached.
    let mut hints: HashMap<&str, Hint> = HashMap::new();
    let mut settings = Vec::new();
    let mut name_end = 0;

    for stem in SECRET_STEM_FINDER.find_iter(text) {
        if stem.start() < name_end {
            continue;
        }
        let before_stem = &bytes[name_end..stem.start()];
        let name_start = stem.start() - before_stem.iter().rev().take_while(is_name_byte).count();
        name_end = stem.end() + bytes[stem.end()..].iter().take_while(is_name_byte).count();
        if name_end - name_start > MAX_NAME_BYTES {
            continue;
        }

        let Some(setting) = parse_setting(text, name_start..name_end) else {
            continue;
        };
        let hint = *hints.entry(setting.name).or_insert_with(|| secret_hint(setting.name));
        if hint != Hint::None {
            settings.push((setting, hint));
        }
    }
    settings
}

/// Parses the setting whose name is at `name_span`.
fn parse_setting(text: &str, name_span: Range<usize>) -> Option<Setting<'_>> {
    let before = &text[..name_span.start];
    let after = text_from(text, name_span.end, MAX_VALUE_BYTES);
    let name = &text[name_span];

    if let Some(content) = xml_content(before, after) {
        let (value, next_tag) = content.split_once('<')?;
        if !next_tag.starts_with('/') {
            return None;
        }
        return Some(Setting {
            name,
            value: value.trim(),
            is_quoted: true,
            separator: Separator::XmlElement,
        });
    }

    let (separator, rest) = split_separator(before, name, after)?;
    let rest = rest.trim_start_matches(BLANKS);
    let quoted = password_of_login_pair(name, rest).or_else(|| quoted_content(rest, Quoting::SingleLine));
    let value = match quoted {
        Some(content) => strip_auth_scheme(content),
        None => unquoted_value(before, strip_auth_scheme(rest))?,
    };
    Some(Setting {
        name,
        value,
        is_quoted: quoted.is_some(),
        separator,
    })
}

/// The separator that follows `name`, and the text after it. `before` and `after` are the text around the name.
fn split_separator<'a>(before: &str, name: &str, after: &'a str) -> Option<(Separator, &'a str)> {
    const ASSIGNMENTS: [&str; 5] = ["=>", ":=", "=", ": str =", ": &str ="];

    let after_quotes = after.trim_start_matches(['\\', '"', '\'', ']']);
    if let Some(rest) = value_field_or_default(after_quotes) {
        return Some((Separator::Equals, rest));
    }

    let next = after_quotes.trim_start_matches(BLANKS);
    if next.starts_with("::") || next.starts_with("==") || next.starts_with("://") {
        return None;
    }
    if let Some(rest) = strip_any_prefix(next, &ASSIGNMENTS) {
        return Some((Separator::Equals, rest));
    }
    if let Some(rest) = next.strip_prefix(':') {
        return Some((Separator::Colon, rest));
    }

    let name_is_quoted = after_quotes.len() < after.len();
    // A list of arguments: `"--password", "…"`.
    if name_is_quoted && name.starts_with("--") {
        return Some((Separator::Equals, next.strip_prefix(',')?.trim_start()));
    }
    // A call: `define('PASSWORD', '…')`.
    if name_is_quoted && (before.ends_with("('") || before.ends_with("(\"")) {
        return Some((Separator::Equals, next.strip_prefix(',')?));
    }

    let has_space = next.len() < after_quotes.len();
    // With no space, the name can still be that of a call, as in `setPassword("…")`.
    let rest = if has_space { next } else { after.strip_prefix('(')? };
    Some((Separator::Space, rest))
}

/// The value that `text` starts with. `before` is the text before the setting's name.
fn unquoted_value<'a>(before: &str, text: &'a str) -> Option<&'a str> {
    let is_in_connection_string = before.trim_end_matches(' ').ends_with(';');
    if !is_in_connection_string {
        let ends_value = |c: char| c.is_whitespace() || ";&,\"'`<>\\".contains(c);
        return text.split(ends_value).next();
    }

    // In a connection string, a value runs to the next semicolon unless it is in braces.
    if let Some(braced) = text.strip_prefix('{')
        && braced.contains('}')
    {
        return braced.split(['}', '\n']).next();
    }
    text.split([';', '"', '\'', '\n', '\r']).next().map(str::trim_end)
}

/// The text from the start of an XML element's content, if the name between `before` and `after` labels one:
/// `<password>`, `<string name="password">` or `<key>password</key><string>`.
fn xml_content<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    if before.ends_with('<') {
        return after.strip_prefix('>');
    }
    if before.ends_with("name=\"") || before.ends_with("key=\"") {
        let (attributes, content) = after.strip_prefix('"')?.split_once('>')?;
        if attributes.contains("value=") || attributes.contains(['/', '<']) {
            return None;
        }
        return Some(content);
    }
    let next_element = strip_any_prefix(after, &["</key>", "</name>"])?.trim_start();
    strip_any_prefix(next_element, &["<string>", "<value>"])
}

/// The text from the start of a value that has a field of its own (`value="…"`, `"value": "…"`) or is a default
/// (`or "…"`).
fn value_field_or_default(after_name: &str) -> Option<&str> {
    let next = after_name.trim_start_matches([',', ')', ' ', '\t', '\r', '\n']);
    if let Some(value) = strip_any_prefix(next, &["value=", "value:", "\"value\":"]) {
        return Some(value);
    }
    let default = strip_any_prefix(next, &["or ", "|| ", "?? ", "?: "])?;
    default.starts_with(['"', '\'']).then_some(default)
}

/// The second string of a user and password pair: `auth=("ann", "…")`, `BasicAuth("ann", "…")`.
fn password_of_login_pair<'a>(name: &str, text: &'a str) -> Option<&'a str> {
    let pair = text.strip_prefix('(').unwrap_or(text);
    let user = quoted_content(pair, Quoting::SingleLine)?;
    // The added one skips the closing quote.
    let after_user = pair.get(range_in(pair, user).end + 1..)?;

    let second = after_user.strip_prefix(',')?.trim_start();
    let password = quoted_content(second, Quoting::SingleLine)?;
    let after_password = second.get(range_in(second, password).end + 1..)?;

    let is_login = after_password.starts_with(')') && last_word_is_in(name, "AUTH CREDENTIAL CREDENTIALS CREDS");
    is_login.then_some(password)
}

fn strip_any_prefix<'a>(text: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes.iter().find_map(|prefix| text.strip_prefix(prefix))
}
