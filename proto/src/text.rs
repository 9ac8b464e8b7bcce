//! Shows untrusted text so that a terminal cannot act on it and a reader cannot misread it.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_general_category::{GeneralCategory, get_general_category};

/// Escapes every unprintable character, including line breaks. Use this for questions and listings.
pub fn visible(text: &str) -> Cow<'_, str> {
    escape_where(text, is_unprintable)
}

/// Escapes only the characters that a terminal acts on, and turns CRs into line breaks. Use this for prose and command
/// output: it keeps line breaks, tabs, and the joiners that some scripts and emoji need.
pub fn inert(text: &str) -> Cow<'_, str> {
    let must_escape = |c: char| (c.is_control() && c != '\n' && c != '\t') || is_bidi_control(c);
    if !text.contains('\r') {
        return escape_where(text, must_escape);
    }
    let normalized = text.replace("\r\n", "\n").replace('\r', "\n");
    Cow::Owned(escape_where(&normalized, must_escape).into_owned())
}

/// Formats an argv as a line that bash and zsh read back as the same words.
pub fn command_line<S: AsRef<str>>(argv: &[S]) -> String {
    argv.iter()
        .map(|word| quote(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Quotes a word for bash and zsh, unless it needs no quoting.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=.,/:@%".contains(c);
    if word.contains(is_unprintable) {
        format!("$'{}'", visible(&word.replace('\\', r"\\").replace('\'', r"\'"))).into()
    } else if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

/// Formats text as a JSON string, with unprintable characters escaped too.
pub fn json_string(text: &str) -> String {
    inert_json(&serde_json::Value::from(text).to_string()).into_owned()
}

/// Escapes the characters that JSON allows unescaped but a terminal could act on. The JSON value stays the same.
pub fn inert_json(json: &str) -> Cow<'_, str> {
    let must_escape = |c| c >= '\x7f' && is_unprintable(c);
    replace_where(json, must_escape, |c, out| {
        for unit in c.encode_utf16(&mut [0; 2]) {
            let _ = write!(out, "\\u{unit:04x}");
        }
    })
}

/// Formats a number with its noun, as in `1 file` or `30,112 files`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Formats a number with commas between the thousands.
pub fn grouped(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}

/// Formats an amount with two decimals, or with four if it is under ten cents.
pub fn dollars(amount: f64) -> String {
    let decimals = if amount < 0.1 { 4 } else { 2 };
    format!("${amount:.decimals$}")
}

/// Removes the byte order mark that editors on Windows put at the start of a file.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Returns how many bytes at the end form an incomplete UTF-8 character.
pub fn unfinished_character(bytes: &[u8]) -> usize {
    let is_cut_short = |length: &usize| {
        std::str::from_utf8(&bytes[bytes.len() - length..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_cut_short).unwrap_or(0)
}

fn is_unprintable(c: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    matches!(
        get_general_category(c),
        Control | Format | LineSeparator | ParagraphSeparator
    )
}

fn is_bidi_control(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape_where(text: &str, must_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    replace_where(text, must_escape, |c, out| {
        let _ = match c {
            '\n' | '\r' | '\t' => write!(out, "{}", c.escape_default()),
            ..='\x7f' => write!(out, "\\x{:02x}", c as u32),
            ..='\u{ffff}' => write!(out, "\\u{:04x}", c as u32),
            _ => write!(out, "\\U{:08x}", c as u32),
        };
    })
}

fn replace_where(text: &str, matches: impl Fn(char) -> bool, write: impl Fn(char, &mut String)) -> Cow<'_, str> {
    if !text.contains(&matches) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if matches(c) { write(c, &mut out) } else { out.push(c) }
    }
    out.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const HOSTILE: &str = "[a-c '\"\\\\$`!*\n\r\t\x1b\x07\u{9b}\u{202e}\u{200b}é漢]{0,12}";

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(visible("a\x1b[2K\r\u{202e}b\n"), r"a\x1b[2K\r\u202eb\n");
        assert_eq!(inert("a\r\nb\rc\x1b]52;c;x\x07"), "a\nb\nc\\x1b]52;c;x\\x07");
        assert_eq!(count(30_112, "file"), "30,112 files");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn bash_reads_a_command_line_back(words in prop::collection::vec("[a-c '\"\\\\$`!*\n\r\x1bé]{0,8}", 1..5)) {
            let script = format!("printf '%s\\0' {}", command_line(&words));
            let printed = std::process::Command::new("bash").args(["-c", &script]).output().unwrap().stdout;
            prop_assert_eq!(String::from_utf8(printed).unwrap(), words.join("\0") + "\0");
        }

        #[test]
        fn nothing_unprintable_survives(text in HOSTILE) {
            for shown in [visible(&text).into_owned(), quote(&text).into_owned(), json_string(&text)] {
                prop_assert!(!shown.contains(is_unprintable), "{shown:?}");
            }
            prop_assert_eq!(serde_json::from_str::<String>(&json_string(&text)).unwrap(), text);
        }
    }
}
