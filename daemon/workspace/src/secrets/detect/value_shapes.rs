//! Classifies a value by its characters: random, a checksum, a path, ordinary words, or a reference to another value.

use std::path::Path;

use super::names::is_upper_snake_case;
use crate::secrets::PLACEHOLDER;

/// Whether `text` could be a generated token.
pub fn is_random(text: &str) -> bool {
    text.len() >= 16 && text.bytes().all(is_token_byte) && alphanumeric_runs(text).any(is_jumbled)
}

/// Whether `text` is random in a way that checksums and ids are not. Such a value is secret even under a neutral name.
pub fn is_unmistakably_random(text: &str) -> bool {
    text.len() >= 20
        && is_random(text)
        && !is_digest(text)
        && !is_path(text)
        && alphanumeric_runs(text).any(|run| is_jumbled(run) && has_both_cases(run))
}

pub fn has_both_cases(text: &str) -> bool {
    text.contains(char::is_uppercase) && text.contains(char::is_lowercase)
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=_-.~".contains(&byte)
}

fn alphanumeric_runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

/// Whether `run` mixes letters and digits as no name does. `Base64Encoder` and `getUserByIdAndName` are names.
pub fn is_jumbled(run: &str) -> bool {
    let bytes = run.as_bytes();
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    if bytes.len() < 10 || digits == bytes.len() {
        return false;
    }
    let numbers = run
        .split(|c: char| !c.is_ascii_digit())
        .filter(|number| !number.is_empty())
        .count();
    (numbers >= 2 || digits >= 4 || changes_case_often(bytes)) && !is_identifier(run)
}

/// Whether a long run has capitals, and changes of case, at a third of its positions or more.
fn changes_case_often(run: &[u8]) -> bool {
    let capitals = run.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let case_changes = run
        .windows(2)
        .filter(|pair| pair[0].is_ascii_lowercase() != pair[1].is_ascii_lowercase());
    run.len() >= 16 && capitals * 3 >= run.len() && case_changes.count() * 3 >= run.len()
}

/// Whether `text` is pronounceable words with a few short numbers: `Frontend2024Shared1`, `orders.findAllByStatus`.
pub fn is_identifier(text: &str) -> bool {
    const MAX_NUMBER_DIGITS: usize = 4;

    let has_lower_case = text.contains(char::is_lowercase);
    let mut letters = 0;
    let mut pronounceable_letters = 0;
    let mut words = 0;
    let mut numbers = 0;
    for part in text.as_bytes().chunk_by(is_same_word) {
        if part[0].is_ascii_digit() {
            numbers += 1;
            if part.len() > MAX_NUMBER_DIGITS {
                return false;
            }
        } else if part[0].is_ascii_alphabetic() {
            letters += part.len();
            words += 1;
            let word = if has_lower_case { strip_abbreviation(part) } else { part };
            if is_pronounceable(word) {
                pronounceable_letters += word.len();
            }
        }
    }

    let vowels = text.bytes().filter(is_vowel).count();
    let has_natural_vowel_share = vowels * 4 >= letters && vowels * 3 <= letters * 2;
    let has_long_words = letters >= words * 4 && letters >= numbers * 7;
    let is_mostly_pronounceable = pronounceable_letters * 5 >= letters * 4;
    has_natural_vowel_share && has_long_words && is_mostly_pronounceable && !is_digest(text)
}

/// Whether two neighbouring bytes belong to the same word or number of a camel-case identifier.
fn is_same_word(previous: &u8, next: &u8) -> bool {
    match previous {
        b'0'..=b'9' => next.is_ascii_digit(),
        b'a'..=b'z' => next.is_ascii_lowercase(),
        b'A'..=b'Z' => next.is_ascii_alphabetic(),
        _ => false,
    }
}

/// Removes the leading capitals except the last, which starts a word: `XMLParser` gives `Parser`.
fn strip_abbreviation(word: &[u8]) -> &[u8] {
    let capitals = word.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    &word[capitals.saturating_sub(1)..]
}

fn is_pronounceable(word: &[u8]) -> bool {
    word.len() >= 3 && word.iter().any(is_vowel) && word.split(is_vowel).all(|consonants| consonants.len() <= 4)
}

fn is_vowel(byte: &u8) -> bool {
    b"aeiouy".contains(&byte.to_ascii_lowercase())
}

/// The stretches of `text` that could each be a token. They are split at `=` too, which ends a name and pads base64.
pub fn token_candidates(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii() || c == '=' || !is_token_byte(c as u8))
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| !word.is_empty())
}

/// Whether `text` looks like a commit hash, a UUID or a checksum. Some secrets do too, and only their names show it.
pub fn is_digest(text: &str) -> bool {
    let is_hex_or_dash = |byte: u8| byte.is_ascii_hexdigit() || byte == b'-';
    is_labelled_checksum(text) || text.trim_start_matches("0x").bytes().all(is_hex_or_dash)
}

/// Whether `text` is a checksum that starts with the name of its algorithm, as those in lockfiles do.
pub fn is_labelled_checksum(text: &str) -> bool {
    let algorithm = text.split(['-', ':', '=']).next().unwrap_or_default();
    ["md5", "sha1", "sha256", "sha384", "sha512", "h1"].contains(&algorithm)
}

pub fn is_uuid(text: &str) -> bool {
    is_digest(text) && text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// Whether `text` is a file path. A path says where a secret is, and is not itself secret.
pub fn is_path(text: &str) -> bool {
    if ["~/", "./", "../"].iter().any(|prefix| text.starts_with(prefix)) {
        return true;
    }
    let Some(rest) = text.strip_prefix('/') else {
        return false;
    };

    // Base64 can start with a slash too, so the first component has to be a word or an existing directory.
    let top_dir = rest.split('/').next().unwrap_or_default();
    let is_word = top_dir.len() >= 3 && is_words(top_dir) && top_dir.contains(char::is_lowercase);
    is_word || (!top_dir.is_empty() && Path::new("/").join(top_dir).is_dir())
}

/// Whether `text` is a relative path with a well-known extension: `certs/server.key`, `service-account.json`.
pub fn is_file_name(text: &str) -> bool {
    const EXTENSIONS: &str = "asc cer cfg conf crt css csv db der gpg html ini jks jpg js json key keystore log p12 p8 \
        pem pfx png properties pub py sh sock sqlite toml txt xml yaml yml";

    let Some((_, extension)) = text.rsplit_once('.') else {
        return false;
    };
    let is_path_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte);
    text.bytes().all(is_path_byte) && EXTENSIONS.split(' ').any(|known| known == extension)
}

/// Whether `text` is only words, as in prose or in a name: `required`, `Sign in`, `NOT_SET`, `request.password`.
pub fn is_words(text: &str) -> bool {
    let is_word = |word: &str| {
        let has_regular_case = !word.contains(char::is_lowercase) || !word.chars().skip(1).any(char::is_uppercase);
        word.len() <= 20 && word.chars().all(char::is_alphabetic) && has_regular_case
    };
    text.split([' ', '_', '-', '.', ',']).all(is_word)
}

/// Whether `text` is empty, a small number, or a switch such as `true`.
pub fn is_trivial(text: &str) -> bool {
    const SWITCHES: [&str; 12] = [
        "enabled",
        "disabled",
        "true",
        "false",
        "yes",
        "no",
        "on",
        "off",
        "none",
        "null",
        "nil",
        "undefined",
    ];

    let is_small_number = text.len() <= 5 && text.bytes().all(|byte| byte.is_ascii_digit());
    is_small_number || SWITCHES.iter().any(|switch| text.eq_ignore_ascii_case(switch))
}

/// Whether `text` stands for a value from elsewhere: `${TOKEN}`, `{{ password }}`, `<your key>`, `%s`, `****`.
pub fn is_reference(text: &str) -> bool {
    const BRACKETS: [(&str, &str); 8] = [
        ("${", "}"),
        ("$(", ")"),
        ("{{", "}}"),
        ("#{", "}"),
        ("%(", ")s"),
        ("<", ">"),
        ("[", "]"),
        ("%", "%"),
    ];

    let is_name = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte))
    };
    if BRACKETS
        .iter()
        .any(|(open, close)| text.starts_with(open) && text.ends_with(close))
    {
        return true;
    }
    if let Some(name) = text.strip_prefix('$') {
        return is_name(name) || is_upper_snake_case(name);
    }
    if let Some(name) = inside_braces(text) {
        return is_name(name);
    }
    let is_blanked_out = text.chars().all(|c| "*xX.…".contains(c));
    is_blanked_out || ["%s", "%v", PLACEHOLDER].contains(&text)
}

/// Whether `text` is a reference that a loader of `.env` files would fill in. This is stricter than [`is_reference`],
/// which also matches passwords such as `$uperSecret` and `<3cats>`.
pub fn is_env_reference(text: &str) -> bool {
    let Some(rest) = text.strip_prefix('$') else {
        return false;
    };
    match inside_braces(rest) {
        Some(name) => name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
        None => is_upper_snake_case(rest) && (rest.contains('_') || !rest.contains(char::is_numeric)),
    }
}

fn inside_braces(text: &str) -> Option<&str> {
    text.strip_prefix('{')?.strip_suffix('}')
}

/// Whether `text` is a password that examples and local containers use. Masking these words would garble far more than
/// it protects.
pub fn is_example_password(text: &str) -> bool {
    const EXAMPLES: &str = "admin changeme database default example guest localhost mysql pass passwd password \
        postgres postgresql root secret test token user username";

    EXAMPLES.split(' ').any(|example| text.eq_ignore_ascii_case(example))
}
