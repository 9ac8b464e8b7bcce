//! Finds the tokens of well-known services by their prefixes, which are listed in `tokens.txt`.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::value_shapes::{is_digest, is_identifier, is_random};

const MAX_TOKEN_BYTES: usize = 8 << 10;

static FORMATS: LazyLock<Vec<TokenFormat>> = LazyLock::new(|| parse_formats(include_str!("../tokens.txt")));
/// The index of each pattern is that of its format in [`FORMATS`].
static PREFIX_FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::new(FORMATS.iter().map(|format| format.prefix)).expect("the prefixes are few and short")
});

/// A token is a fixed prefix followed by a body.
struct TokenFormat {
    prefix: &'static str,
    alphabet: Alphabet,
    min_body_bytes: usize,
}

/// The characters of a token's body. The header of `tokens.txt` defines each alphabet.
#[derive(Clone, Copy)]
enum Alphabet {
    Hex,
    Upper,
    Alphanumeric,
    Word,
    Dotted,
    Base64,
    Jwt,
    Signed,
}

pub fn find_tokens(text: &str, found: &mut Vec<Range<usize>>) {
    for prefix in PREFIX_FINDER.find_overlapping_iter(text) {
        let is_inside_word = text[..prefix.start()].ends_with(|c: char| c.is_ascii_alphanumeric());
        if is_inside_word {
            continue;
        }
        if let Some(length) = FORMATS[prefix.pattern()].body_length(&text[prefix.end()..]) {
            found.push(prefix.start()..prefix.end() + length);
        }
    }
}

fn parse_formats(table: &'static str) -> Vec<TokenFormat> {
    let mut formats = Vec::new();
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        let mut columns = line.split_whitespace();
        let Some(alphabet) = columns.next() else { continue };
        let Some(min_length) = columns.next() else { continue };
        for prefix in columns {
            formats.push(TokenFormat {
                prefix,
                alphabet: Alphabet::named(alphabet),
                min_body_bytes: min_length.parse().expect("the second column is a number"),
            });
        }
    }
    formats
}

impl Alphabet {
    fn named(name: &str) -> Self {
        match name {
            "hex" => Self::Hex,
            "upper" => Self::Upper,
            "alnum" => Self::Alphanumeric,
            "word" => Self::Word,
            "dotted" => Self::Dotted,
            "base64" => Self::Base64,
            "jwt" => Self::Jwt,
            "signed" => Self::Signed,
            _ => panic!("tokens.txt names an unknown alphabet: {name}"),
        }
    }

    fn contains(self, byte: u8) -> bool {
        match self {
            Self::Hex => byte.is_ascii_hexdigit() || byte == b'-',
            Self::Upper => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Self::Alphanumeric => byte.is_ascii_alphanumeric(),
            Self::Word => byte.is_ascii_alphanumeric() || b"_-".contains(&byte),
            Self::Base64 => byte.is_ascii_alphanumeric() || b"_-+/=".contains(&byte),
            Self::Dotted | Self::Jwt | Self::Signed => byte.is_ascii_alphanumeric() || b"_-.=".contains(&byte),
        }
    }
}

impl TokenFormat {
    /// The length of the token's body, if the text after the prefix starts with one.
    fn body_length(&self, after_prefix: &str) -> Option<usize> {
        let run_length = after_prefix
            .bytes()
            .take(MAX_TOKEN_BYTES)
            .take_while(|byte| self.alphabet.contains(*byte))
            .count();
        let (run, after_run) = after_prefix.split_at(run_length);
        let body = run.trim_end_matches('.');
        if body.len() < self.min_body_bytes || is_identifier(body) {
            return None;
        }

        let is_token = match self.alphabet {
            Alphabet::Jwt => body.matches('.').count() >= 2,
            Alphabet::Signed => body
                .rsplit_once('.')
                .is_some_and(|(_, signature)| signature.len() >= 32 && is_digest(signature)),
            // If more letters or digits follow, the run is only the start of a longer word or of a blob.
            Alphabet::Upper | Alphabet::Hex => !after_run.starts_with(|c: char| c.is_ascii_alphanumeric()),
            Alphabet::Alphanumeric => true,
            // These alphabets include separators, so a long name would fit them too.
            Alphabet::Word | Alphabet::Dotted | Alphabet::Base64 => {
                is_random(body) || body.split(['_', '-', '.', '/']).any(|part| part.len() >= 20)
            }
        };
        is_token.then_some(body.len())
    }
}
