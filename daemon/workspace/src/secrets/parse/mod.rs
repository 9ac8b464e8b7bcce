//! Finds names with their values in text of any format: dotenv, INI, TOML, YAML, JSON, XML, code and command lines.
//!
//! The parsers are lenient on purpose, since the format of a text is seldom known and the text may be cut off anywhere.

pub mod decode;
mod inline;
mod lines;

use std::ops::Range;

pub use inline::settings_with_secret_names;
pub use lines::line_settings;

use super::spans::{range_in, text_from};

const MAX_VALUE_BYTES: usize = 16 << 10;
/// The characters that may stand between a name, its separator and its value.
const BLANKS: [char; 2] = [' ', '\t'];

/// A name and its value. Both are slices of the parsed text.
pub struct Setting<'a> {
    pub name: &'a str,
    /// The value as written, without the quotes around it.
    pub value: &'a str,
    pub is_quoted: bool,
    pub separator: Separator,
}

/// What joins a name to its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Separator {
    /// `name=value`, or another form of assignment such as `=>`.
    Equals,
    /// `name: value`
    Colon,
    /// `<name>value</name>`
    XmlElement,
    /// `name value` or `name(value)`
    Space,
}

impl Setting<'_> {
    /// The range of `text` from the start of the name to the end of the value.
    pub fn span_in(&self, text: &str) -> Range<usize> {
        range_in(text, self.name).start..range_in(text, self.value).end
    }
}

/// Removes the `Basic`, `Bearer` or `Token` in front of the credential of an `Authorization` header.
pub fn strip_auth_scheme(value: &str) -> &str {
    const SCHEMES: [&str; 3] = ["basic", "bearer", "token"];

    if let Some((scheme, credential)) = value.split_once(' ')
        && SCHEMES.iter().any(|known| scheme.eq_ignore_ascii_case(known))
    {
        return credential;
    }
    value
}

/// Whether a string in single, double or back quotes may contain line breaks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    SingleLine,
    MultiLine,
}

/// The content of the quoted string that `text` starts with.
fn quoted_content(text: &str, quoting: Quoting) -> Option<&str> {
    let text = text_from(text, 0, MAX_VALUE_BYTES);
    // `\"` is the quote of JSON that is itself inside a string.
    for delimiter in ["\"\"\"", "'''", "\\\""] {
        if let Some(inside) = text.strip_prefix(delimiter) {
            let (content, _) = inside.split_once(delimiter)?;
            return Some(content);
        }
    }

    let bytes = text.as_bytes();
    let quote = *bytes.first()?;
    if !b"\"'`".contains(&quote) {
        return None;
    }

    // Within single quotes, a backslash can be a literal last character. So if no closing quote turns up, the last
    // quote that looked escaped closes the string.
    let mut last_escaped_quote = None;
    let mut at = 1;
    while at < bytes.len() {
        match bytes[at] {
            b'\n' | b'\r' => {
                let may_be_closed = quote == b'\'' && last_escaped_quote.is_some();
                if quoting == Quoting::SingleLine || may_be_closed {
                    break;
                }
            }
            b'\\' => {
                at += 1;
                if bytes.get(at) == Some(&quote) {
                    last_escaped_quote = Some(at);
                }
            }
            // YAML escapes a single quote by doubling it.
            b'\'' if quote == b'\'' && at > 1 && bytes.get(at + 1) == Some(&quote) => at += 1,
            byte if byte == quote => return Some(&text[1..at]),
            _ => {}
        }
        at += 1;
    }
    last_escaped_quote.map(|end| &text[1..end])
}
