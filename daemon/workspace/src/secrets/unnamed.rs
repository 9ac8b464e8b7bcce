//! Finds the secrets in a file of settings that have no name of their own: in lists, tables and command lines.

use memchr::memmem;

use super::looks::{is_checksum, is_file_name, is_random, is_reference, is_unmistakably_random, token_words};
use super::names::{Hint, hint, is_describing, is_setting};
use super::range_in;

/// Every unmistakably random word but an id, and hex too where the last name before it hints at a secret.
pub fn random_words(text: &str) -> Vec<&str> {
    /// A longer one is an image or some other blob.
    const LONGEST: usize = 512;
    /// A file with more is data, and they are its ids.
    const MOST: usize = 100;
    let mut found = Vec::new();
    let mut name = &text[..0];
    for word in token_words(text) {
        if !is_random(word) {
            if word.starts_with(char::is_alphabetic) && !["item", "string", "value"].contains(&word) {
                name = word;
            }
            continue;
        }
        if !(20..=LONGEST).contains(&word.len()) || word.starts_with("//") || is_file_name(word) || is_checksum(word) {
            continue;
        }
        let is_secret = if is_unmistakably_random(word) {
            let gap = &text[range_in(text, name).end..range_in(text, word).start];
            gap.contains('\n') || !is_describing(name)
        } else {
            hint(name) != Hint::None && !is_setting(name) && !word.contains(['/', '.'])
        };
        if is_secret {
            found.push(word);
        }
        if found.len() > MOST {
            return Vec::new();
        }
    }
    found
}

/// The passwords that programs take after a one-letter option: `mysql -pWORD`, `curl -u user:WORD`.
pub fn in_commands(text: &str) -> Vec<&str> {
    const OPTIONS: [(&str, &str); 6] = [
        ("mysql", " -p"),
        ("mariadb", " -p"),
        ("sshpass", " -p "),
        ("redis-cli", " -a "),
        ("curl", " -u "),
        ("curl", " --user "),
    ];
    let mut found = Vec::new();
    for (program, option) in OPTIONS {
        for at in memmem::find_iter(text.as_bytes(), option) {
            let before = &text[text.ceil_char_boundary(at.saturating_sub(300))..at];
            let mut lines = before.rsplit('\n');
            let line = lines.next().unwrap_or_default();
            let mut continued = lines.take_while(|line| line.trim_end().ends_with('\\'));
            if !line.contains(program) && !continued.any(|line| line.contains(program)) {
                continue;
            }
            let argument = first_argument(&text[at + option.len()..]);
            let password = if program == "curl" {
                argument.split_once(':').map_or("", |login| login.1)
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

fn first_argument(text: &str) -> &str {
    let argument = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => text[1..].split([quote, '\n']).next(),
        _ => text.split(|c: char| c.is_whitespace() || "\"';".contains(c)).next(),
    };
    argument.unwrap_or_default()
}
