//! Finds the secrets in a file that have no name of their own: in lists, in tables and on command lines.

use std::path::Path;

use memchr::memmem;

use super::Origin;
use super::names::{Hint, is_metadata_name, is_ordinary_name, secret_hint};
use super::value_shapes::{
    is_file_name, is_labelled_checksum, is_path, is_random, is_reference, is_unmistakably_random, token_candidates,
};
use crate::secrets::spans::{range_in, text_before};

pub fn bare_secrets<'a>(path: &Path, text: &'a str, origin: Origin) -> Vec<&'a str> {
    let mut secrets = secret_lines(path, text, origin);
    if matches!(origin, Origin::SecretFile | Origin::Settings) {
        secrets.extend(random_words(text));
    }
    secrets.extend(command_line_passwords(text));
    secrets
}

/// Finds the secrets of a file that is a single password, a list of tokens, or a table such as `.pgpass`.
fn secret_lines<'a>(path: &Path, text: &'a str, origin: Origin) -> Vec<&'a str> {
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
    let is_meant_for_secrets =
        origin == Origin::SecretFile || secret_hint(&stem) != Hint::None || secret_hint(&folder) != Hint::None;
    let has_one_line = lines.clone().take(2).count() == 1;
    if !is_meant_for_secrets && !has_one_line {
        return Vec::new();
    }

    let is_secret = |line: &&str| {
        if matches!(origin, Origin::Code | Origin::Generated) {
            return false;
        }
        let has_name = line.trim_end_matches('=').contains('=') || line.contains(": ");
        if has_name || is_path(line) {
            return false;
        }
        if is_meant_for_secrets {
            is_random(line) || (has_one_line && !line.contains(' '))
        } else {
            is_unmistakably_random(line) && !is_metadata_name(&stem)
        }
    };
    let mut secrets: Vec<&str> = lines.clone().filter(is_secret).collect();
    if stem.contains("pgpass") {
        // Each line is `host:port:database:user:password`.
        secrets.extend(lines.filter_map(|line| line.splitn(5, ':').nth(4)));
    }
    secrets
}

/// Finds the random words in `text`, and judges each by the last name before it.
fn random_words(text: &str) -> Vec<&str> {
    /// A file with more random words is data, and they are its ids.
    const MAX_WORDS: usize = 100;
    /// These words give XML and JSON their structure, and say nothing about a value.
    const STRUCTURAL_WORDS: [&str; 3] = ["item", "string", "value"];

    let mut found = Vec::new();
    // Even the empty name has to be a slice of `text`, for `range_in`.
    let mut last_name = &text[..0];
    for word in token_candidates(text) {
        if !is_random(word) {
            if word.starts_with(char::is_alphabetic) && !STRUCTURAL_WORDS.contains(&word) {
                last_name = word;
            }
            continue;
        }
        if is_secret_word(text, last_name, word) {
            found.push(word);
        }
        if found.len() > MAX_WORDS {
            return Vec::new();
        }
    }
    found
}

/// An unmistakably random word is secret unless `name` labels it as an id. Any other random word, such as hex, is
/// secret only if `name` hints at that.
fn is_secret_word(text: &str, name: &str, word: &str) -> bool {
    const MIN_WORD_BYTES: usize = 20;
    /// A longer word is an image or some other blob.
    const MAX_WORD_BYTES: usize = 512;

    let has_token_length = (MIN_WORD_BYTES..=MAX_WORD_BYTES).contains(&word.len());
    if !has_token_length || word.starts_with("//") || is_file_name(word) || is_labelled_checksum(word) {
        return false;
    }
    if is_unmistakably_random(word) {
        let between = &text[range_in(text, name).end..range_in(text, word).start];
        return between.contains('\n') || !is_metadata_name(name);
    }
    secret_hint(name) != Hint::None && !is_ordinary_name(name) && !word.contains(['/', '.'])
}

/// Finds the passwords that programs take after a short option: `mysql -pWORD`, `curl -u user:WORD`.
fn command_line_passwords(text: &str) -> Vec<&str> {
    const PASSWORD_OPTIONS: [(&str, &str); 6] = [
        ("mysql", " -p"),
        ("mariadb", " -p"),
        ("sshpass", " -p "),
        ("redis-cli", " -a "),
        ("curl", " -u "),
        ("curl", " --user "),
    ];

    let mut found = Vec::new();
    for (program, option) in PASSWORD_OPTIONS {
        for at in memmem::find_iter(text.as_bytes(), option) {
            if !is_option_of(program, text, at) {
                continue;
            }
            let argument = first_argument(&text[at + option.len()..]);
            let password = if program == "curl" {
                argument.split_once(':').map_or("", |(_, password)| password)
            } else {
                argument
            };
            if !is_reference(password) {
                found.push(password);
            }
        }
    }
    found
}

/// Whether `program` appears before `option_start` in the same command, which backslashes may spread over several
/// lines.
fn is_option_of(program: &str, text: &str, option_start: usize) -> bool {
    const MAX_COMMAND_BYTES: usize = 300;

    let mut lines = text_before(text, option_start, MAX_COMMAND_BYTES).rsplit('\n');
    let own_line = lines.next().unwrap_or_default();
    let mut continued_lines = lines.take_while(|line| line.trim_end().ends_with('\\'));
    own_line.contains(program) || continued_lines.any(|line| line.contains(program))
}

fn first_argument(text: &str) -> &str {
    let argument = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => text[1..].split([quote, '\n']).next(),
        _ => text.split(|c: char| c.is_whitespace() || "\"';".contains(c)).next(),
    };
    argument.unwrap_or_default()
}
