//! Picks the secret values out of variables and files, in each form that a program may load them in.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use super::addresses::{self, Found};
use super::content::secrets_in;
use super::encoded::{IN_STRINGS, ON_THE_WEB, from_base64, unescaped};
use super::known::{Certainty, Value};
use super::looks::{self, is_digest, is_path, is_random, is_reference, is_trivial, is_unmistakably_random, is_words};
use super::names::{self, Hint, hint, is_describing};
use super::ordinary::is_ordinary;
use super::settings::{Setting, by_line, with_secret_names, without_scheme};
use super::{PLACEHOLDER, range_in, unnamed};

/// Masking a shorter word would garble ordinary output.
const SHORTEST: usize = 8;

/// Where a setting stands, which decides how little it takes to count as secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A file that is there to hold secrets, such as `.env`: whatever is no ordinary setting.
    SecretFile,
    Variable,
    /// Any other file of settings.
    Settings,
    /// A file of settings that is meant for git, with content that git does not have yet. It may be a translation.
    Uncommitted,
    /// A program, in which only a quoted string is a value.
    Code,
    /// A log or build output, which is full of ids and of words such as `token`.
    Generated,
}

impl Origin {
    pub fn of_ignored_file(path: &Path) -> Self {
        const CODE: &str = "c cjs cpp cs go h java js jsx kt lua mjs php pl py rb rs swift ts tsx";
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut extensions = name.split('.').skip(1);
        if extensions
            .clone()
            .any(|extension| ["log", "out", "lock", "jsonl"].contains(&extension))
        {
            Self::Generated
        } else if extensions.any(|extension| CODE.split(' ').any(|known| known == extension)) {
            Self::Code
        } else {
            Self::Settings
        }
    }
}

/// Where the secrets are in one value: all of it, or parts such as the password of a URL.
pub fn secret_parts(name: &str, value: &str, origin: Origin) -> Vec<Range<usize>> {
    let is_pin = names::is_password(name) && value.len() >= 4 && value.parse::<u32>().is_ok();
    let is_for_secrets = matches!(origin, Origin::SecretFile | Origin::Variable);
    let is_gap = if is_for_secrets {
        looks::is_variable(value) || value == PLACEHOLDER
    } else {
        is_reference(value)
    };
    if is_gap || (is_trivial(value) && !is_pin) {
        return Vec::new();
    }
    let whole = std::iter::once(0..value.len()).collect();
    let is_address = value.contains("://");
    if !is_address && !is_path(value) && is_secret_by_name(name, value, origin) {
        return whole;
    }
    let mut parts = secrets_in(value);
    if origin == Origin::Generated {
        return parts;
    }
    addresses::credentials(value, Found::InSetting, &mut parts);
    let inner = with_secret_names(value);
    for (setting, _) in &inner {
        let is_secret = setting.separator != ' ' && is_secret_by_name(setting.name, setting.value, Origin::Settings);
        if is_secret && !is_reference(setting.value) && !is_trivial(setting.value) && !is_path(setting.value) {
            parts.push(range_in(value, setting.value));
        }
    }
    if origin == Origin::SecretFile && (is_address || !parts.is_empty()) {
        // The rest of it is shown, so nothing random may be left there but a host's name.
        let after_host = value
            .split_once("://")
            .map_or(value, |(_, url)| url.trim_start_matches(|c| !"/?;".contains(c)));
        let words = looks::token_words(after_host).flat_map(|word| word.split('/'));
        parts.extend(
            words
                .filter(|word| is_random(word) && !word.contains('.'))
                .map(|word| range_in(value, word)),
        );
    }
    if !parts.is_empty() || is_address || is_path(value) {
        return parts;
    }
    let is_secret = match origin {
        Origin::SecretFile => !is_ordinary(name, value),
        _ => is_unmistakably_random(value) && !is_describing(name) && !name.to_lowercase().contains("key"),
    };
    if is_secret { whole } else { parts }
}

fn is_secret_by_name(name: &str, value: &str, origin: Origin) -> bool {
    let is_for_secrets = matches!(origin, Origin::SecretFile | Origin::Variable);
    // `"password": "Enter your password"` is a translation.
    let is_prose = || {
        is_words(value)
            && ["password", "secret"]
                .iter()
                .any(|word| value.to_lowercase().contains(word))
    };
    let may_be_label = || value.contains(' ') || !value.is_ascii() || (is_words(value) && value.len() < 12);
    match hint(name) {
        Hint::None => is_bundler_login(name, value),
        Hint::Weak if origin == Origin::Variable && value.len() < SHORTEST => false,
        _ if is_for_secrets => !is_ordinary(name, value),
        _ if looks::is_checksum(value) || is_version(value) || looks::is_file_name(value) => false,
        _ if origin == Origin::Uncommitted && may_be_label() => false,
        Hint::Strong if origin == Origin::Generated => !is_words(value) && !value.contains(' '),
        Hint::Strong if names::is_upper_case(name) => true,
        Hint::Strong if names::is_password(name) => !(is_prose() && (value.contains(' ') || value.len() <= SHORTEST)),
        Hint::Strong => !is_words(value) || (value.len() >= 12 && !value.contains(' ')),
        Hint::Weak if origin == Origin::Generated => false,
        Hint::Weak if names::is_upper_case(name) => {
            value.len() >= SHORTEST && !is_words(value) && !is_ordinary(name, value)
        }
        Hint::Weak => is_random(value) && !(is_digest(value) && (value.len() < 20 || names::is_setting(name))),
    }
}

/// A package can be called `auth-token`.
fn is_version(value: &str) -> bool {
    let mut numbers = value.trim_start_matches(['^', '~', 'v', '=', '>']).split('.');
    numbers.clone().count() >= 3 && numbers.by_ref().take(2).all(|number| number.parse::<u32>().is_ok())
}

/// Bundler names a login after its host: `BUNDLE_GEMS__EXAMPLE__COM: "user:password"`.
fn is_bundler_login(name: &str, value: &str) -> bool {
    name.starts_with("BUNDLE_")
        && name.contains("__")
        && (value.contains(':') || is_random(value))
        && !value.contains('/')
}

/// `is_declared` says that the user has named it as a secret.
pub fn in_variable(name: &str, value: &str, is_declared: bool) -> Vec<Value> {
    let mut values = Vec::new();
    let value = value.trim();
    if is_declared && !is_path(value) {
        add_forms(value, Certainty::Sure, &mut values);
    }
    for part in secret_parts(name, value, Origin::Variable) {
        add_forms(&value[part.clone()], certainty(name, &value[part]), &mut values);
    }
    values
}

/// Where the secrets are in a file, each with the name that it stands under.
pub fn secret_spans(text: &str, origin: Origin) -> Vec<(&str, Range<usize>)> {
    let mut spans: Vec<(&str, Range<usize>)> = secrets_in(text).into_iter().map(|span| ("", span)).collect();
    let lines = by_line(text);
    let is_on_own_line = |inner: &Setting| {
        let start = range_in(text, inner.name).start;
        let next = lines.partition_point(|line| range_in(text, line.name).end <= start);
        let Some(line) = lines.get(next) else { return false };
        // A string inside the line's value is not that value: `AUTH = ("ann", "…")`.
        range_in(text, line.name).start <= start && (line.is_quoted || !inner.is_quoted)
    };
    let mut inner: Vec<Setting> = with_secret_names(text)
        .into_iter()
        .map(|(setting, _)| setting)
        .collect();
    // `.netrc`, Java's properties and Redis put only a space after the name. So does a sentence.
    let takes_spaces = |setting: &Setting| {
        let span = setting.span_in(text);
        let starts_line = span.start == 0 || text[..span.start].ends_with('\n');
        let is_whole_line = starts_line && text[span.end..].chars().next().is_none_or(|next| "\r\n".contains(next));
        match origin {
            Origin::SecretFile => is_whole_line || setting.name == "password",
            Origin::Settings | Origin::Uncommitted => {
                (is_whole_line || setting.name.starts_with("--")) && !is_words(setting.value)
            }
            _ => false,
        }
    };
    inner.retain(|it| !is_on_own_line(it) && (it.separator != ' ' || it.is_quoted || takes_spaces(it)));
    for setting in lines.iter().chain(&inner) {
        let is_code = !setting.is_quoted && (origin == Origin::Code || setting.value.starts_with(['{', '[']));
        if is_code && origin != Origin::SecretFile {
            continue;
        }
        let value = if setting.is_quoted {
            setting.value
        } else {
            setting.value.trim_end_matches(',')
        };
        // Whatever a value gives away by itself is found in the whole text, so most lines of a data file end here.
        let may_be_secret =
            || is_random(value) || hint(setting.name) != Hint::None || is_bundler_login(setting.name, value);
        if origin != Origin::SecretFile && (value.len() < 4 || !may_be_secret()) {
            continue;
        }
        let start = range_in(text, value).start;
        let parts = secret_parts(setting.name, value, origin);
        spans.extend(
            parts
                .into_iter()
                .map(|part| (setting.name, start + part.start..start + part.end)),
        );
    }
    if origin != Origin::Generated {
        let mut in_addresses = Vec::new();
        addresses::credentials(text, Found::InSetting, &mut in_addresses);
        spans.extend(in_addresses.into_iter().map(|span| ("", span)));
    }
    spans
}

pub fn in_file(path: &Path, text: &str, origin: Origin) -> Vec<Value> {
    let mut values = Vec::new();
    let mut settings: HashMap<&str, &str> = HashMap::new();
    if text.contains('$') {
        settings.extend(by_line(text).into_iter().map(|it| (it.name, it.value)));
    }
    for (name, span) in secret_spans(text, origin) {
        let secret = &text[span.clone()];
        add_forms(secret, certainty(name, secret), &mut values);
        // A short value would garble other text, but with its name it is safe to mask.
        if !name.is_empty() && (4..SHORTEST).contains(&secret.len()) {
            add(
                &text[range_in(text, name).start..span.end],
                Certainty::Likely,
                &mut values,
            );
        }
    }
    for (name, value) in settings
        .iter()
        .filter(|(name, value)| hint(name) != Hint::None && value.contains('$'))
    {
        for piece in interpolated(value, &settings) {
            add_forms(&piece, certainty(name, &piece), &mut values);
        }
    }
    let mut secrets = without_names(path, text, origin);
    if matches!(origin, Origin::SecretFile | Origin::Settings) {
        secrets.extend(unnamed::random_words(text));
    }
    secrets.extend(unnamed::in_commands(text));
    for secret in secrets {
        add_forms(secret, Certainty::Likely, &mut values);
    }
    values
}

/// A file can be one password and nothing else, a list of tokens, or a table such as `.pgpass`.
fn without_names<'a>(path: &Path, text: &'a str, origin: Origin) -> Vec<&'a str> {
    let lines = text
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let folder = path
        .parent()
        .and_then(Path::file_name)
        .unwrap_or_default()
        .to_string_lossy();
    let is_for_secrets = origin == Origin::SecretFile || hint(&stem).max(hint(&folder)) != Hint::None;
    let is_alone = lines.clone().take(2).count() == 1;
    if !is_for_secrets && !is_alone {
        return Vec::new();
    }
    let is_secret = |line: &str| match origin {
        Origin::Code | Origin::Generated => false,
        _ if line.trim_end_matches('=').contains('=') || line.contains(": ") || is_path(line) => false,
        _ if is_for_secrets => is_random(line) || (is_alone && !line.contains(' ')),
        _ => is_alone && is_unmistakably_random(line) && !is_describing(&stem),
    };
    let mut secrets: Vec<&str> = lines.clone().filter(|line| is_secret(line)).collect();
    if stem.contains("pgpass") {
        secrets.extend(lines.filter_map(|line| line.splitn(5, ':').nth(4)));
    }
    secrets
}

/// A value with its `$NAME`, `${NAME}` and `${NAME:-default}` filled in, and each of its pieces.
fn interpolated(value: &str, settings: &HashMap<&str, &str>) -> Vec<String> {
    let mut parts = value.split('$');
    let mut pieces = vec![parts.next().unwrap_or_default()];
    for part in parts {
        let (reference, rest) = match part.strip_prefix('{').and_then(|inside| inside.split_once('}')) {
            Some(braced) => braced,
            None => part.split_at(
                part.find(|c: char| !c.is_alphanumeric() && c != '_')
                    .unwrap_or(part.len()),
            ),
        };
        let (name, default) = reference.split_once('-').unwrap_or((reference, ""));
        pieces.extend([settings.get(name.trim_end_matches(':')).unwrap_or(&default), rest]);
    }
    if pieces.concat().contains("://") {
        return Vec::new();
    }
    pieces
        .iter()
        .map(|piece| piece.to_string())
        .chain([pieces.concat()])
        .filter(|piece| !is_path(piece))
        .collect()
}

/// A generated token under a secret's name is one even if it has been committed.
fn certainty(name: &str, secret: &str) -> Certainty {
    if hint(name) == Hint::Strong && is_random(secret) {
        Certainty::Sure
    } else {
        Certainty::Likely
    }
}

/// Loaders disagree about quotes, escapes and comments, so this adds what each of them would make of it.
fn add_forms(written: &str, certainty: Certainty, values: &mut Vec<Value>) {
    let mut forms = vec![written.to_owned(), without_scheme(written).to_owned()];
    if written.contains(['\\', '\'', '"', '%', '&', '#', '$', ' ']) {
        forms.push(written.replace("''", "'").replace("$$", "$"));
        forms.push(written.replace("\\\"", "\""));
        forms.push(written.replace("\\n", "\n"));
        forms.push(written.replace("\\\n", ""));
        forms.push(written.replace(' ', "+"));
        for escapes in [IN_STRINGS, ON_THE_WEB] {
            forms.push(String::from_utf8_lossy(&unescaped(written.as_bytes(), escapes).bytes).into_owned());
        }
        forms.extend(written.split('#').next().map(str::to_owned));
        forms.extend(shlex::split(written).map(|words| words.join(" ")));
    }
    // Kubernetes, Docker and npm keep a password or `user:password` in base64.
    if let Ok(decoded) = String::from_utf8(from_base64(written.as_bytes()).bytes) {
        forms.extend(decoded.split_once(':').map(|(_, password)| password.to_owned()));
        forms.push(decoded);
    }
    forms.extend(
        written
            .split_once(':')
            .filter(|(user, _)| is_words(user))
            .map(|(_, password)| password.to_owned()),
    );
    for form in &forms {
        add(form, certainty, values);
        // Tools show a long value line by line.
        for line in form
            .lines()
            .filter(|line| line.len() < form.len() && !line.contains("-----"))
        {
            add(line, certainty, values);
        }
        for word in form
            .split_whitespace()
            .filter(|word| word.len() < form.len() && is_random(word))
        {
            add(word, certainty, values);
        }
    }
}

fn add(value: &str, certainty: Certainty, values: &mut Vec<Value>) {
    let value = value.trim();
    let is_distinct = value.len() >= 6 && value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
    let may_be_password = value.starts_with('$') && !value.contains(['{', '(']) && !looks::is_variable(value);
    let is_gap = is_reference(value) && !may_be_password;
    let is_placeholder = is_gap || looks::is_stock_password(value) || value.contains(PLACEHOLDER);
    let is_new = values.iter().rev().take(8).all(|(known, _)| known != value);
    if (value.len() >= SHORTEST || is_distinct) && !is_placeholder && is_new {
        values.push((value.to_owned(), certainty));
    }
}

/// All that a file says, for one that the user hides: its lines, their fields, and the words that are no ordinary ones.
pub fn whole_content(text: &str) -> impl Iterator<Item = &str> {
    let is_distinct = |part: &&str| {
        let is_common_word = part.len() < 12 && part.bytes().all(|byte| byte.is_ascii_lowercase());
        part.len() >= 5 && !is_common_word && part.contains(char::is_alphanumeric) && !is_trivial(part)
    };
    let lines = text.split(['\n', '\r']).map(str::trim);
    let parts = lines.flat_map(|line| {
        let fields = line
            .split([',', ';', '\t', '|', ':', '=', '"', '\'', '<', '>'])
            .map(str::trim);
        // A short field is likely to be a person's name, and a long one to be prose.
        let words = fields.clone().flat_map(|field| {
            let is_short = field.split_whitespace().count() <= 3;
            field.split_whitespace().filter(move |word| is_short || !is_words(word))
        });
        std::iter::once(line).chain(fields).chain(words)
    });
    parts.filter(is_distinct)
}
