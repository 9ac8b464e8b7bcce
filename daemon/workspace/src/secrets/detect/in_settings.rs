//! Finds the secrets in variables and settings files, from each value's name, its shape and its [`Origin`].

use std::ops::Range;

use super::harmless::is_harmless;
use super::in_text::evident_secrets;
use super::names::{Hint, is_metadata_name, is_ordinary_name, is_password_name, is_upper_snake_case, secret_hint};
use super::urls::{UrlContext, find_url_credentials};
use super::value_shapes::{
    is_digest, is_env_reference, is_file_name, is_labelled_checksum, is_path, is_random, is_reference, is_trivial,
    is_unmistakably_random, is_words, token_candidates,
};
use super::{MIN_SECRET_BYTES, Origin};
use crate::secrets::PLACEHOLDER;
use crate::secrets::parse::{Separator, Setting, line_settings, settings_with_secret_names};
use crate::secrets::spans::range_in;

/// A secret in the text of a file.
pub struct FoundSecret<'a> {
    /// The name of the setting that holds the secret. It is empty if the secret was found by its shape alone.
    pub name: &'a str,
    pub span: Range<usize>,
}

impl FoundSecret<'_> {
    fn unnamed(span: Range<usize>) -> Self {
        Self { name: "", span }
    }
}

pub fn secrets_in_file(text: &str, origin: Origin) -> Vec<FoundSecret<'_>> {
    let mut found: Vec<FoundSecret> = evident_secrets(text).into_iter().map(FoundSecret::unnamed).collect();

    let by_line = line_settings(text);
    let inline = inline_settings(text, &by_line, origin);
    for setting in by_line.iter().chain(&inline) {
        let Some(value) = value_worth_checking(setting, origin) else {
            continue;
        };
        let value_start = range_in(text, value).start;
        for part in secrets_in_value(setting.name, value, origin) {
            found.push(FoundSecret {
                name: setting.name,
                span: value_start + part.start..value_start + part.end,
            });
        }
    }

    if origin != Origin::Generated {
        let mut in_urls = Vec::new();
        find_url_credentials(text, UrlContext::Setting, &mut in_urls);
        found.extend(in_urls.into_iter().map(FoundSecret::unnamed));
    }
    found
}

/// The settings with secret names that `by_line` does not already have.
fn inline_settings<'a>(text: &'a str, by_line: &[Setting], origin: Origin) -> Vec<Setting<'a>> {
    let mut settings = Vec::new();
    for (setting, _) in settings_with_secret_names(text) {
        if repeats_line_setting(text, &setting, by_line) {
            continue;
        }
        let is_two_bare_words = setting.separator == Separator::Space && !setting.is_quoted;
        if !is_two_bare_words || is_space_separated_setting(text, &setting, origin) {
            settings.push(setting);
        }
    }
    settings
}

fn repeats_line_setting(text: &str, inline: &Setting, by_line: &[Setting]) -> bool {
    let name_start = range_in(text, inline.name).start;
    let next = by_line.partition_point(|line| range_in(text, line.name).end <= name_start);
    let Some(line) = by_line.get(next) else {
        return false;
    };
    let has_same_name = range_in(text, line.name).start <= name_start;
    // A string inside the line's value is a value of its own: `AUTH = ("ann", "…")`.
    let is_nested_string = inline.is_quoted && !line.is_quoted;
    has_same_name && !is_nested_string
}

/// `.netrc`, Java properties and Redis put only a space after a name. So does a sentence, which this tries to rule out.
fn is_space_separated_setting(text: &str, setting: &Setting, origin: Origin) -> bool {
    let span = setting.span_in(text);
    let starts_line = span.start == 0 || text[..span.start].ends_with('\n');
    let ends_line = span.end == text.len() || text[span.end..].starts_with(['\r', '\n']);
    let is_whole_line = starts_line && ends_line;
    match origin {
        Origin::SecretFile => is_whole_line || setting.name == "password",
        Origin::Settings | Origin::Uncommitted => {
            (is_whole_line || setting.name.starts_with("--")) && !is_words(setting.value)
        }
        Origin::Variable | Origin::Code | Origin::Generated => false,
    }
}

/// The setting's value without a trailing comma, or `None` if a quick check shows that it needs no closer look.
fn value_worth_checking<'a>(setting: &Setting<'a>, origin: Origin) -> Option<&'a str> {
    let value = if setting.is_quoted {
        setting.value
    } else {
        setting.value.trim_end_matches(',')
    };
    if origin == Origin::SecretFile {
        return Some(value);
    }

    let is_code = !setting.is_quoted && (origin == Origin::Code || setting.value.starts_with(['{', '[']));
    if is_code || value.len() < 4 {
        return None;
    }
    // Evident secrets are found in the text as a whole, so most lines of a data file can be dropped here.
    let may_be_secret =
        is_random(value) || secret_hint(setting.name) != Hint::None || is_bundler_login(setting.name, value);
    may_be_secret.then_some(value)
}

/// The secret spans of one value: all of it, or parts such as the password of a URL.
pub fn secrets_in_value(name: &str, value: &str, origin: Origin) -> Vec<Range<usize>> {
    if holds_no_secret(name, value, origin) {
        return Vec::new();
    }
    let whole_value = 0..value.len();
    let is_url = value.contains("://");
    if !is_url && !is_path(value) && is_secret_by_name(name, value, origin) {
        return vec![whole_value];
    }

    let mut parts = evident_secrets(value);
    if origin == Origin::Generated {
        return parts;
    }
    find_url_credentials(value, UrlContext::Setting, &mut parts);
    find_nested_secrets(value, &mut parts);
    if origin == Origin::SecretFile && (is_url || !parts.is_empty()) {
        // The rest of the value will be shown, so nothing random may be left in it but a host name.
        find_random_words_after_host(value, &mut parts);
    }

    if parts.is_empty() && !is_url && !is_path(value) && is_secret_by_shape(name, value, origin) {
        return vec![whole_value];
    }
    parts
}

/// Whether the value only refers to another, or is too trivial to be a secret.
fn holds_no_secret(name: &str, value: &str, origin: Origin) -> bool {
    let refers_elsewhere = if origin.is_meant_for_secrets() {
        is_env_reference(value) || value == PLACEHOLDER
    } else {
        is_reference(value)
    };
    let is_pin = value.len() >= 4 && value.parse::<u32>().is_ok() && is_password_name(name);
    refers_elsewhere || (is_trivial(value) && !is_pin)
}

/// Finds the secret settings inside a value, as in `JAVA_OPTS=-Ddb.password=…`.
fn find_nested_secrets(value: &str, found: &mut Vec<Range<usize>>) {
    for (nested, _) in settings_with_secret_names(value) {
        let is_secret = nested.separator != Separator::Space
            && is_secret_by_name(nested.name, nested.value, Origin::Settings)
            && !is_reference(nested.value)
            && !is_trivial(nested.value)
            && !is_path(nested.value);
        if is_secret {
            found.push(range_in(value, nested.value));
        }
    }
}

fn find_random_words_after_host(value: &str, found: &mut Vec<Range<usize>>) {
    let after_host = match value.split_once("://") {
        Some((_, url)) => url.trim_start_matches(|c| !"/?;".contains(c)),
        None => value,
    };
    for word in token_candidates(after_host).flat_map(|word| word.split('/')) {
        if is_random(word) && !word.contains('.') {
            found.push(range_in(value, word));
        }
    }
}

/// Judges a value that its name does not mark as secret.
fn is_secret_by_shape(name: &str, value: &str, origin: Origin) -> bool {
    if origin == Origin::SecretFile {
        return !is_harmless(name, value);
    }
    is_unmistakably_random(value) && !is_metadata_name(name) && !name.to_lowercase().contains("key")
}

fn is_secret_by_name(name: &str, value: &str, origin: Origin) -> bool {
    let hint = secret_hint(name);
    if hint == Hint::None {
        return is_bundler_login(name, value);
    }
    if hint == Hint::Weak && origin == Origin::Variable && value.len() < MIN_SECRET_BYTES {
        return false;
    }
    if origin.is_meant_for_secrets() {
        return !is_harmless(name, value);
    }

    if is_labelled_checksum(value) || is_version(value) || is_file_name(value) {
        return false;
    }
    if origin == Origin::Uncommitted && may_be_ui_label(value) {
        return false;
    }
    if hint == Hint::Strong {
        is_secret_under_strong_name(name, value, origin)
    } else {
        is_secret_under_weak_name(name, value, origin)
    }
}

fn is_secret_under_strong_name(name: &str, value: &str, origin: Origin) -> bool {
    if origin == Origin::Generated {
        return !is_words(value) && !value.contains(' ');
    }
    if is_upper_snake_case(name) {
        return true;
    }
    if is_password_name(name) {
        return !is_password_prompt(value);
    }
    !is_words(value) || (value.len() >= 12 && !value.contains(' '))
}

fn is_secret_under_weak_name(name: &str, value: &str, origin: Origin) -> bool {
    if origin == Origin::Generated {
        return false;
    }
    if is_upper_snake_case(name) {
        return value.len() >= MIN_SECRET_BYTES && !is_words(value) && !is_harmless(name, value);
    }
    let is_id = is_digest(value) && (value.len() < 20 || is_ordinary_name(name));
    is_random(value) && !is_id
}

/// Matches the text of a translation file, as in `"password": "Enter your password"`.
fn is_password_prompt(value: &str) -> bool {
    let is_phrase_or_short_word = is_words(value) && (value.contains(' ') || value.len() <= MIN_SECRET_BYTES);
    is_phrase_or_short_word
        && ["password", "secret"]
            .iter()
            .any(|word| value.to_lowercase().contains(word))
}

fn may_be_ui_label(value: &str) -> bool {
    value.contains(' ') || !value.is_ascii() || (is_words(value) && value.len() < 12)
}

/// A version can have a secret-looking name, since a package can be called `auth-token`.
fn is_version(value: &str) -> bool {
    let components = value.trim_start_matches(['^', '~', 'v', '=', '>']).split('.');
    components.clone().count() >= 3 && components.take(2).all(|number| number.parse::<u32>().is_ok())
}

/// Bundler names a login after its host: `BUNDLE_GEMS__EXAMPLE__COM: "user:password"`.
fn is_bundler_login(name: &str, value: &str) -> bool {
    name.starts_with("BUNDLE_")
        && name.contains("__")
        && (value.contains(':') || is_random(value))
        && !value.contains('/')
}
