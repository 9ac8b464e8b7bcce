//! Turns the secrets of a variable or a file into values to mask, in each form that a program may load them in.

use std::collections::HashMap;
use std::path::Path;

use crate::secrets::PLACEHOLDER;
use crate::secrets::detect::bare_values::bare_secrets;
use crate::secrets::detect::in_settings::{FoundSecret, secrets_in_file, secrets_in_value};
use crate::secrets::detect::names::{Hint, secret_hint};
use crate::secrets::detect::value_shapes::{
    is_env_reference, is_example_password, is_path, is_random, is_reference, is_words,
};
use crate::secrets::detect::{MIN_SECRET_BYTES, Origin};
use crate::secrets::mask::{Certainty, SecretValue};
use crate::secrets::parse::decode::{Escapes, decode_base64, unescape};
use crate::secrets::parse::{line_settings, strip_auth_scheme};
use crate::secrets::spans::range_in;

/// The values to mask for a variable that the user has declared to be secret.
pub fn in_declared_variable(value: &str) -> Vec<SecretValue> {
    let mut values = Vec::new();
    let value = value.trim();
    if !is_path(value) {
        add_all_forms(value, Certainty::Sure, &mut values);
    }
    values
}

/// The values to mask for any variable, judged by its name and its value.
pub fn in_variable(name: &str, value: &str) -> Vec<SecretValue> {
    let mut values = Vec::new();
    let value = value.trim();
    for span in secrets_in_value(name, value, Origin::Variable) {
        let secret = &value[span];
        add_all_forms(secret, certainty_of(name, secret), &mut values);
    }
    values
}

/// The values to mask for a command line: those of its variables and options, as in `--password WORD` and `mysql -pWORD`.
pub fn in_command(command: &str) -> Vec<SecretValue> {
    let mut values = secret_values_in_file(Path::new("command.sh"), command, Origin::Uncommitted);
    let words = shlex::split(command).unwrap_or_default();
    for (position, word) in words.iter().enumerate() {
        let setting = match (word.split_once('='), words.get(position + 1)) {
            (None, Some(next)) if word.starts_with("--") && !next.starts_with('-') => {
                Some((word.as_str(), next.as_str()))
            }
            (setting, _) => setting,
        };
        if let Some((name, value)) = setting.filter(|(_, value)| !is_reference(value)) {
            values.extend(in_variable(name.trim_start_matches('-'), value));
        }
    }
    values
}

/// The values to mask for the file at `path`, whose content is `text`.
pub fn secret_values_in_file(path: &Path, text: &str, origin: Origin) -> Vec<SecretValue> {
    let mut values = Vec::new();
    for FoundSecret { name, span } in secrets_in_file(text, origin) {
        let secret = &text[span.clone()];
        add_all_forms(secret, certainty_of(name, secret), &mut values);

        // Masking a short value would garble other text, but together with its name it is safe to mask.
        if !name.is_empty() && (4..MIN_SECRET_BYTES).contains(&secret.len()) {
            let name_and_secret = &text[range_in(text, name).start..span.end];
            add_if_maskable(name_and_secret, Certainty::Likely, &mut values);
        }
    }
    if text.contains('$') {
        add_interpolated_secrets(text, &mut values);
    }
    for secret in bare_secrets(path, text, origin) {
        add_all_forms(secret, Certainty::Likely, &mut values);
    }
    values
}

/// A generated token under the name of a credential is secret even if it has been committed.
fn certainty_of(name: &str, secret: &str) -> Certainty {
    if secret_hint(name) == Hint::Strong && is_random(secret) {
        Certainty::Sure
    } else {
        Certainty::Likely
    }
}

/// Adds the secrets that a loader builds from other settings, as in `DB_PASSWORD=${BASE}-two`.
fn add_interpolated_secrets(text: &str, values: &mut Vec<SecretValue>) {
    let settings: HashMap<&str, &str> = line_settings(text)
        .into_iter()
        .map(|setting| (setting.name, setting.value))
        .collect();

    for (name, value) in &settings {
        if !value.contains('$') || secret_hint(name) == Hint::None {
            continue;
        }
        let pieces = interpolate(value, &settings);
        let whole = pieces.concat();
        if whole.contains("://") {
            continue;
        }
        for secret in pieces.into_iter().chain([whole.as_str()]) {
            if !is_path(secret) {
                add_all_forms(secret, certainty_of(name, secret), values);
            }
        }
    }
}

/// The pieces of `value`, with each `$NAME`, `${NAME}` and `${NAME:-default}` filled in.
fn interpolate<'a>(value: &'a str, settings: &HashMap<&str, &'a str>) -> Vec<&'a str> {
    let mut parts = value.split('$');
    let mut pieces = vec![parts.next().unwrap_or_default()];
    for part in parts {
        let (reference, literal) = split_reference(part);
        let (name, default) = reference.split_once('-').unwrap_or((reference, ""));
        let referenced = settings.get(name.trim_end_matches(':')).copied();
        pieces.push(referenced.unwrap_or(default));
        pieces.push(literal);
    }
    pieces
}

/// Splits the text after a `$` into the reference, without braces, and the rest.
fn split_reference(text: &str) -> (&str, &str) {
    if let Some(braced) = text.strip_prefix('{')
        && let Some(reference_and_rest) = braced.split_once('}')
    {
        return reference_and_rest;
    }
    let name_end = text.find(|c: char| !c.is_alphanumeric() && c != '_');
    text.split_at(name_end.unwrap_or(text.len()))
}

fn add_all_forms(written: &str, certainty: Certainty, values: &mut Vec<SecretValue>) {
    for form in loaded_forms(written) {
        add_if_maskable(&form, certainty, values);

        // Tools show a long value line by line.
        for line in form.lines() {
            let is_key_header = line.contains("-----");
            if line.len() < form.len() && !is_key_header {
                add_if_maskable(line, certainty, values);
            }
        }
        for word in form.split_whitespace() {
            if word.len() < form.len() && is_random(word) {
                add_if_maskable(word, certainty, values);
            }
        }
    }
}

/// Loaders disagree about quotes, escapes and comments, so this returns what each of them would make of a value.
fn loaded_forms(written: &str) -> Vec<String> {
    let mut forms = vec![written.to_owned(), strip_auth_scheme(written).to_owned()];

    if written.contains(['\\', '\'', '"', '%', '&', '#', '$', ' ']) {
        forms.push(written.replace("''", "'").replace("$$", "$"));
        forms.push(written.replace("\\\"", "\""));
        forms.push(written.replace("\\n", "\n"));
        forms.push(written.replace("\\\n", ""));
        forms.push(written.replace(' ', "+"));
        for escapes in [Escapes::Strings, Escapes::Web] {
            let unescaped = unescape(written.as_bytes(), escapes);
            forms.push(String::from_utf8_lossy(&unescaped.bytes).into_owned());
        }
        let before_comment = written.split('#').next().unwrap_or_default();
        forms.push(before_comment.to_owned());
        if let Some(shell_words) = shlex::split(written) {
            forms.push(shell_words.join(" "));
        }
    }

    // Kubernetes, Docker and npm keep a password or `user:password` in base64.
    if let Ok(decoded) = String::from_utf8(decode_base64(written.as_bytes()).bytes) {
        if let Some((_, password)) = decoded.split_once(':') {
            forms.push(password.to_owned());
        }
        forms.push(decoded);
    }
    if let Some((user, password)) = written.split_once(':')
        && is_words(user)
    {
        forms.push(password.to_owned());
    }
    forms
}

/// Adds `value` unless it is too short, or is a placeholder.
fn add_if_maskable(value: &str, certainty: Certainty, values: &mut Vec<SecretValue>) {
    /// Most forms of one secret are equal, so comparing with the last few values catches most duplicates.
    const RECENT_VALUES: usize = 8;

    let value = value.trim();
    let is_distinctive = value.len() >= 6 && value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
    let is_long_enough = value.len() >= MIN_SECRET_BYTES || is_distinctive;
    let is_duplicate = values
        .iter()
        .rev()
        .take(RECENT_VALUES)
        .any(|recent| recent.text == value && recent.certainty >= certainty);
    if is_long_enough && !is_duplicate && !is_placeholder(value) {
        values.push(SecretValue {
            text: value.to_owned(),
            certainty,
        });
    }
}

fn is_placeholder(value: &str) -> bool {
    // A password such as `$uperSecret` only looks like a reference.
    let may_be_password = value.starts_with('$') && !value.contains(['{', '(']) && !is_env_reference(value);
    (is_reference(value) && !may_be_password) || is_example_password(value) || value.contains(PLACEHOLDER)
}
