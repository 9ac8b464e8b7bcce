//! Undoes the encodings that programs commonly put on text, and remembers where each decoded byte came from.

use std::ops::Range;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const MIN_BASE64_CHARS: usize = 11;
/// This many characters are tried first, to tell whether a run of base64 encodes text.
const BASE64_SAMPLE_CHARS: usize = 16;
pub const ANSI_ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

#[derive(Default)]
pub struct Decoded {
    pub bytes: Vec<u8>,
    /// For each decoded byte, the part of the original text that encodes it.
    sources: Vec<Range<usize>>,
}

impl Decoded {
    /// The part of the original text that encodes `span` of the decoded bytes. `span` must not be empty.
    pub fn source_of(&self, span: &Range<usize>) -> Range<usize> {
        self.sources[span.start].start..self.sources[span.end - 1].end
    }

    fn push(&mut self, bytes: &[u8], source: Range<usize>) {
        self.bytes.extend_from_slice(bytes);
        self.sources.resize(self.bytes.len(), source);
    }
}

/// A family of escape sequences. Each is undone separately, since a password in a string can have a `%` of its own.
#[derive(Clone, Copy)]
pub enum Escapes {
    /// The escapes of strings and terminals: `\"`, `\u00e9`, a colour code, and the zero bytes of UTF-16.
    Strings,
    /// The escapes of URLs and XML: `%40` and `&amp;`.
    Web,
}

impl Escapes {
    /// The bytes that start an escape. `memchr3` takes exactly three, so one may be repeated.
    fn first_bytes(self) -> [u8; 3] {
        match self {
            Self::Strings => [b'\\', ANSI_ESCAPE, 0],
            Self::Web => [b'%', b'&', b'&'],
        }
    }

    fn may_occur_in(self, text: &[u8]) -> bool {
        let [first, second, third] = self.first_bytes();
        memchr::memchr3(first, second, third, text).is_some()
    }
}

/// Decodes the lines of `text` that may have such escapes. The other lines are left out.
pub fn unescape(text: &[u8], escapes: Escapes) -> Decoded {
    let mut decoded = Decoded::default();
    if !escapes.may_occur_in(text) {
        return decoded;
    }
    let mut line_start = 0;
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        if escapes.may_occur_in(line) {
            unescape_line(line, line_start, escapes, &mut decoded);
        }
        line_start += line.len();
    }
    decoded
}

fn unescape_line(line: &[u8], line_start: usize, escapes: Escapes, decoded: &mut Decoded) {
    let first_bytes = escapes.first_bytes();
    let mut at = 0;
    while at < line.len() {
        let source_start = line_start + at;
        if first_bytes.contains(&line[at])
            && let Some((bytes, length)) = parse_escape(&line[at..])
        {
            decoded.push(&bytes, source_start..source_start + length);
            at += length;
        } else {
            decoded.push(&line[at..=at], source_start..source_start + 1);
            at += 1;
        }
    }
}

/// The bytes that the escape at the start of `text` stands for, and the length of the escape.
fn parse_escape(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    const XML_ENTITIES: [(&str, u8); 7] = [
        ("&amp;", b'&'),
        ("&lt;", b'<'),
        ("&gt;", b'>'),
        ("&quot;", b'"'),
        ("&apos;", b'\''),
        ("&#39;", b'\''),
        ("&#x27;", b'\''),
    ];

    match text {
        [0, ..] => Some((Vec::new(), 1)),
        [ANSI_ESCAPE, ..] => Some((Vec::new(), terminal_sequence_length(text))),
        [b'%', ..] => Some((vec![hex_at(text, 1..3)? as u8], 3)),
        [b'\\', b'x', ..] => Some((vec![hex_at(text, 2..4)? as u8], 4)),
        [b'\\', b'u', ..] => parse_unicode_escape(text),
        [b'\\', b'n', ..] => Some((vec![b'\n'], 2)),
        [b'\\', b'r', ..] => Some((vec![b'\r'], 2)),
        [b'\\', b't', ..] => Some((vec![b'\t'], 2)),
        [b'\\', other, ..] if other.is_ascii_punctuation() || *other == b' ' => Some((vec![*other], 2)),
        [b'&', ..] => {
            let (entity, byte) = XML_ENTITIES
                .iter()
                .find(|(entity, _)| text.starts_with(entity.as_bytes()))?;
            Some((vec![*byte], entity.len()))
        }
        _ => None,
    }
}

/// How much of `text` a terminal, or the client's filter, leaves out. What stands around it then appears as one word.
fn terminal_sequence_length(text: &[u8]) -> usize {
    let end_of = |start: usize, is_inside: fn(&u8) -> bool, is_final: fn(&u8) -> bool| {
        let end = start + text[start..].iter().take_while(|byte| is_inside(byte)).count();
        end + usize::from(text.get(end).is_some_and(is_final))
    };
    match text.get(1) {
        Some(b'[') => end_of(
            2,
            |byte| matches!(byte, b' '..=b'?'),
            |byte| matches!(byte, b'@'..=b'~'),
        ),
        Some(b']' | b'P' | b'X' | b'^' | b'_') => end_of(
            2,
            |byte| !matches!(*byte, BELL | ANSI_ESCAPE | b'\n'),
            |byte| *byte == BELL,
        ),
        _ => end_of(
            1,
            |byte| matches!(byte, b' '..=b'/'),
            |byte| matches!(byte, b'0'..=b'~'),
        ),
    }
}

/// Parses one `\uXXXX`, or two that make a surrogate pair.
fn parse_unicode_escape(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let first = hex_at(text, 2..6)?;
    if let Ok(character) = String::from_utf16(&[first]) {
        return Some((character.into_bytes(), 6));
    }
    let second = hex_at(text, 8..12)?;
    let character = String::from_utf16(&[first, second]).ok()?;
    Some((character.into_bytes(), 12))
}

fn hex_at(text: &[u8], span: Range<usize>) -> Option<u16> {
    let digits = std::str::from_utf8(text.get(span)?).ok()?;
    u16::from_str_radix(digits, 16).ok()
}

/// Decodes every run of base64 that encodes text, each to a line of its own.
pub fn decode_base64(text: &[u8]) -> Decoded {
    /// Encoders wrap their output at these widths, so a run of such a length continues on the next line.
    const WRAP_WIDTHS: [usize; 3] = [76, 64, 60];

    let mut decoded = Decoded::default();
    // The position in `text` of each character of the current run.
    let mut positions = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let length = text[at..].iter().take_while(|byte| is_base64(**byte)).count();
        if length >= MIN_BASE64_CHARS || !positions.is_empty() {
            positions.extend(at..at + length);
        }
        at += length;

        if WRAP_WIDTHS.contains(&length)
            && let Some(line_break) = line_break_length(&text[at..])
        {
            at += line_break;
        } else {
            decode_run(text, &positions, &mut decoded);
            positions.clear();
            at += 1;
        }
    }
    decode_run(text, &positions, &mut decoded);
    decoded
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

fn line_break_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'\n', ..] => Some(1),
        [b'\r', b'\n', ..] => Some(2),
        _ => None,
    }
}

/// Adds the run of base64 at `positions` to `decoded`, if the run encodes text.
fn decode_run(text: &[u8], mut positions: &[usize], decoded: &mut Decoded) {
    if positions.len() < MIN_BASE64_CHARS {
        return;
    }
    // Requiring a capital rules out nearly all long words and paths.
    if !sample(positions).iter().any(|at| text[*at].is_ascii_uppercase()) {
        return;
    }
    // A diff puts `+` or `-` in front of a line.
    if matches!(text[positions[0]], b'+' | b'-') {
        positions = &positions[1..];
    }
    if !is_readable_text(&decode_positions(text, sample(positions))) {
        return;
    }

    for (index, byte) in decode_positions(text, positions).into_iter().enumerate() {
        // Each byte takes its bits from two neighbouring characters.
        let first = index * 4 / 3;
        decoded.push(&[byte], positions[first]..positions[first + 1] + 1);
    }
    let end = positions[positions.len() - 1] + 1;
    decoded.push(b"\n", end..end);
}

fn sample(positions: &[usize]) -> &[usize] {
    &positions[..positions.len().min(BASE64_SAMPLE_CHARS)]
}

/// Decodes the characters at `positions`, in the standard or the URL-safe alphabet.
fn decode_positions(text: &[u8], mut positions: &[usize]) -> Vec<u8> {
    // A single leftover character holds no whole byte.
    if positions.len() % 4 == 1 {
        positions = &positions[..positions.len() - 1];
    }
    let to_standard_alphabet = |at: &usize| match text[*at] {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    };
    let encoded: Vec<u8> = positions.iter().map(to_standard_alphabet).collect();
    LENIENT_BASE64.decode(encoded).unwrap_or_default()
}

/// Whether `bytes` are printable UTF-8, apart from a last character that may be cut off.
fn is_readable_text(bytes: &[u8]) -> bool {
    let Some(chunk) = bytes.utf8_chunks().next() else {
        return false;
    };
    let text = chunk.valid();
    text.len() + 3 > bytes.len() && text.chars().all(|c| !c.is_control() || c.is_whitespace())
}

/// Decodes a file as UTF-8 or UTF-16, with or without a byte order mark. Returns `None` for a binary file.
pub fn decode_file(bytes: &[u8]) -> Option<String> {
    let encoding = match bytes {
        [1..=255, 0, 1..=255, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=255, 0, 1..=255, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    let (text, ..) = encoding.decode(bytes);
    if text.contains('\0') {
        return None;
    }
    Some(text.into_owned())
}
