//! Finds what is a credential by its shape alone: well-known tokens, and private keys.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use memchr::memmem;

use super::looks::{is_digest, is_identifier, is_random};

/// More than the text of the largest keys in use.
pub const LONGEST_KEY: usize = 16 << 10;
const LONGEST_TOKEN: usize = 8 << 10;

struct Shape {
    prefix: &'static str,
    alphabet: &'static str,
    shortest: usize,
}

static SHAPES: LazyLock<(Vec<Shape>, AhoCorasick)> = LazyLock::new(|| {
    let mut shapes = Vec::new();
    for line in include_str!("tokens.txt").lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split_whitespace();
        let (Some(alphabet), Some(shortest)) = (words.next(), words.next()) else {
            continue;
        };
        let shortest = shortest.parse().expect("the second column is a number");
        shapes.extend(words.map(|prefix| Shape {
            prefix,
            alphabet,
            shortest,
        }));
    }
    let prefixes = AhoCorasick::new(shapes.iter().map(|shape| shape.prefix)).expect("the prefixes are few and short");
    (shapes, prefixes)
});

impl Shape {
    fn allows(&self, byte: u8) -> bool {
        let others: &[u8] = match self.alphabet {
            "hex" => return byte.is_ascii_hexdigit() || byte == b'-',
            "upper" => return byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            "alnum" => b"",
            "word" => b"_-",
            "base64" => b"_-+/=",
            _ => b"_-.=",
        };
        byte.is_ascii_alphanumeric() || others.contains(&byte)
    }

    /// The length of the token's body, if `rest` starts with one.
    fn body(&self, rest: &str) -> Option<usize> {
        let length = rest
            .bytes()
            .take(LONGEST_TOKEN)
            .take_while(|byte| self.allows(*byte))
            .count();
        let body = rest[..length].trim_end_matches('.');
        if body.len() < self.shortest || is_identifier(body) {
            return None;
        }
        let fits = match self.alphabet {
            "jwt" => body.matches('.').count() >= 2,
            "signed" => body
                .rsplit_once('.')
                .is_some_and(|(_, end)| end.len() >= 32 && is_digest(end)),
            // Otherwise it is the start of a longer word, or of a blob.
            "upper" | "hex" if rest[length..].starts_with(|c: char| c.is_ascii_alphanumeric()) => false,
            "upper" | "hex" | "alnum" => true,
            // With separators allowed, a long name would fit too.
            _ => is_random(body) || body.split(['_', '-', '.', '/']).any(|run| run.len() >= 20),
        };
        fits.then_some(body.len())
    }
}

pub fn tokens(text: &str, found: &mut Vec<Range<usize>>) {
    let (shapes, prefixes) = &*SHAPES;
    for prefix in prefixes.find_overlapping_iter(text) {
        if text[..prefix.start()].ends_with(|c: char| c.is_ascii_alphanumeric()) {
            continue;
        }
        if let Some(length) = shapes[prefix.pattern()].body(&text[prefix.end()..]) {
            found.push(prefix.start()..prefix.end() + length);
        }
    }
}

/// Each line of a key's body by itself, so that line numbers and indentation stay.
pub fn private_keys(text: &str, found: &mut Vec<Range<usize>>) {
    for start in key_headers(text.as_bytes()) {
        let rest = &text.as_bytes()[start..text.len().min(start + LONGEST_KEY)];
        let end = memmem::find(rest, b"-----END").unwrap_or(rest.len());
        key_lines(text, start..start + end, found);
    }
}

/// Where each private key's header ends: PEM, OpenSSH, PGP and PuTTY.
pub fn key_headers(bytes: &[u8]) -> Vec<usize> {
    let mut ends: Vec<usize> = memmem::find_iter(bytes, b"Private-Lines:").map(|at| at + 14).collect();
    for at in memmem::find_iter(bytes, b"PRIVATE KEY") {
        if memmem::find(&bytes[at.saturating_sub(40)..at], b"--BEGIN").is_some() {
            ends.push(at + "PRIVATE KEY".len());
        }
    }
    ends
}

fn key_lines(text: &str, body: Range<usize>, found: &mut Vec<Range<usize>>) {
    /// Code that only mentions the header has no key after it. An encrypted key has a few lines of settings first.
    const LONGEST_GAP: usize = 300;
    let bytes = &text.as_bytes()[..body.end];
    let mut at = body.start;
    let mut last = body.start..body.start;
    while at < body.end && at - last.end < LONGEST_GAP {
        let length = bytes[at..]
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte))
            .count();
        if length == 0 {
            // The letter of `\n` belongs to no line.
            at += if bytes[at] == b'\\' { 2 } else { 1 };
            continue;
        }
        let run = &text[at..at + length];
        let ends_line = bytes.get(at + length).is_none_or(|next| b"\r\n\\\"'".contains(next));
        let is_short_last_line = last.len() >= 60 && length >= 4 && ends_line;
        if length >= 60 || is_random(run) || is_short_last_line {
            last = at..at + length;
            found.push(last.clone());
        }
        at += length;
    }
}
