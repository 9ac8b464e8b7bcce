//! Splits a request into its words, keeping quoted text, paths and flags whole.

use devhelp_workspace::docs::is_assignment;
pub use devhelp_workspace::words::is_listed;

const QUOTES: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')];
const DASHES: &str = "- – — -> => →";
const CLOSING_PUNCTUATION: [char; 10] = [',', ';', '.', '!', '?', ':', ')', '？', '؟', '…'];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Token {
    /// As typed, without quotes and without the punctuation around it.
    pub text: String,
    /// As typed, with its quotes.
    pub typed: String,
    /// In lower case and without apostrophes, for comparing with English words. It is empty for quoted text.
    pub plain: String,
    pub is_quoted: bool,
    /// Whether punctuation follows.
    pub ends_phrase: bool,
    pub ends_question: bool,
}

impl Token {
    pub fn word(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            typed: text.to_owned(),
            plain: text.to_lowercase().replace(['\'', '’'], ""),
            ..Self::default()
        }
    }

    /// Whether the token is one of the words of `list`, which has spaces between them.
    pub fn is(&self, list: &str) -> bool {
        is_listed(&self.plain, list)
    }

    pub fn is_flag(&self) -> bool {
        !self.is_quoted && self.text.starts_with('-') && self.text.contains(char::is_alphanumeric)
    }

    pub fn is_assignment(&self) -> bool {
        is_assignment(&self.text)
    }

    /// Whether this is written as a name in a repository is, such as `db:migrate` or `build-docs`.
    pub fn is_compound(&self) -> bool {
        self.is_quoted || self.text.contains([':', '-', '_', '/', '.', '#']) || self.has_inner_capital()
    }

    pub fn has_inner_capital(&self) -> bool {
        self.text.chars().skip(1).any(char::is_uppercase) && self.text.contains(char::is_lowercase)
    }
}

pub fn tokenize(text: &str) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let opens_aside = rest.starts_with('(');
        rest = rest.trim_start_matches(['(', '¿']);
        let (token, after) = quoted_token(rest).unwrap_or_else(|| bare_token(rest));
        rest = after.trim_start();

        let is_separator = !token.is_quoted && (token.text.is_empty() || is_listed(&token.text, DASHES));
        if let Some(last) = tokens.last_mut() {
            last.ends_phrase |= opens_aside || is_separator;
        }
        if !is_separator {
            tokens.push(token);
        }
    }
    tokens
}

/// Reads `"some text"` or `NAME="some text"`.
fn quoted_token(text: &str) -> Option<(Token, &str)> {
    let first_word = text.split(char::is_whitespace).next()?;
    let name_length = match first_word.find('=') {
        Some(position) if is_assignment(first_word) => position + 1,
        _ => 0,
    };
    let (name, value) = text.split_at(name_length);
    let (open, close) = QUOTES.into_iter().find(|(open, _)| value.starts_with(*open))?;
    let (inside, after) = value[open.len_utf8()..].split_once(close)?;

    let rest = after.trim_start_matches(CLOSING_PUNCTUATION);
    let token = Token {
        text: format!("{name}{inside}"),
        typed: text[..text.len() - after.len()].to_owned(),
        plain: String::new(),
        is_quoted: true,
        ends_phrase: rest.len() < after.len(),
        ends_question: after.starts_with('?'),
    };
    Some((token, rest))
}

fn bare_token(text: &str) -> (Token, &str) {
    let (word, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    // `.` and `./...` are paths.
    let is_path = matches!(word, "." | "..") || word.ends_with("/...") || word.ends_with("/.");
    let trimmed = if is_path {
        word
    } else {
        word.trim_end_matches(CLOSING_PUNCTUATION)
    };
    let token = Token {
        ends_phrase: trimmed.len() < word.len(),
        ends_question: word[trimmed.len()..].contains('?'),
        ..Token::word(trimmed)
    };
    (token, rest)
}

/// The tokens as text again, without the punctuation around them.
pub fn join(tokens: &[Token]) -> String {
    Vec::from_iter(tokens.iter().map(|token| token.typed.as_str())).join(" ")
}
