//! Undoes the encodings that programs commonly put on text, remembering where each byte came from.

use std::ops::Range;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const SHORTEST_BASE64: usize = 11;

#[derive(Default)]
pub struct Decoded {
    pub bytes: Vec<u8>,
    /// For each byte, the part of the original that encodes it.
    origins: Vec<Range<usize>>,
}

impl Decoded {
    /// `found` must not be empty.
    pub fn origin(&self, found: &Range<usize>) -> Range<usize> {
        self.origins[found.start].start..self.origins[found.end - 1].end
    }

    fn push(&mut self, bytes: &[u8], origin: Range<usize>) {
        self.bytes.extend_from_slice(bytes);
        self.origins.resize(self.bytes.len(), origin);
    }
}

/// The bytes that start an escape in a string or on a terminal: `\"`, `\u00e9`, a colour, and the zeros of UTF-16.
pub const IN_STRINGS: [u8; 3] = [b'\\', 0x1b, 0];
/// The same for URLs and XML: `%40` and `&amp;`. They are undone apart, since a password can have a `%` of its own.
pub const ON_THE_WEB: [u8; 3] = [b'%', b'&', b'&'];

/// The lines that have such escapes, without them.
pub fn unescaped(text: &[u8], starts: [u8; 3]) -> Decoded {
    let may_have_escapes = |text: &[u8]| memchr::memchr3(starts[0], starts[1], starts[2], text).is_some();
    let mut decoded = Decoded::default();
    if !may_have_escapes(text) {
        return decoded;
    }
    let mut start = 0;
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let mut at = if may_have_escapes(line) { 0 } else { line.len() };
        while at < line.len() {
            let length = match escape(&line[at..], starts) {
                Some((meaning, length)) => {
                    decoded.push(&meaning, start + at..start + at + length);
                    length
                }
                None => {
                    decoded.push(&line[at..=at], start + at..start + at + 1);
                    1
                }
            };
            at += length;
        }
        start += line.len();
    }
    decoded
}

/// What the escape at the start of `text` stands for, and its length.
fn escape(text: &[u8], starts: [u8; 3]) -> Option<(Vec<u8>, usize)> {
    const ENTITIES: [(&str, u8); 7] = [
        ("&amp;", b'&'),
        ("&lt;", b'<'),
        ("&gt;", b'>'),
        ("&quot;", b'"'),
        ("&apos;", b'\''),
        ("&#39;", b'\''),
        ("&#x27;", b'\''),
    ];
    let number = |digits: Range<usize>| u16::from_str_radix(std::str::from_utf8(text.get(digits)?).ok()?, 16).ok();
    match text {
        [first, ..] if !starts.contains(first) => None,
        [0, ..] => Some((Vec::new(), 1)),
        [0x1b, b'[', rest @ ..] => Some((Vec::new(), 3 + rest.iter().take(32).position(u8::is_ascii_alphabetic)?)),
        [b'%', ..] => Some((vec![number(1..3)? as u8], 3)),
        [b'\\', b'x', ..] => Some((vec![number(2..4)? as u8], 4)),
        [b'\\', b'u', ..] => match String::from_utf16(&[number(2..6)?]) {
            Ok(character) => Some((character.into_bytes(), 6)),
            Err(_) => Some((
                String::from_utf16(&[number(2..6)?, number(8..12)?]).ok()?.into_bytes(),
                12,
            )),
        },
        [b'\\', b'n', ..] => Some((vec![b'\n'], 2)),
        [b'\\', b'r', ..] => Some((vec![b'\r'], 2)),
        [b'\\', b't', ..] => Some((vec![b'\t'], 2)),
        [b'\\', other, ..] if other.is_ascii_punctuation() || *other == b' ' => Some((vec![*other], 2)),
        [b'&', ..] => {
            let (entity, meaning) = ENTITIES
                .iter()
                .find(|(entity, _)| text.starts_with(entity.as_bytes()))?;
            Some((vec![*meaning], entity.len()))
        }
        _ => None,
    }
}

/// Every stretch of base64 that encodes text, one to a line. The `base64` program wraps its lines, so these are joined.
pub fn from_base64(text: &[u8]) -> Decoded {
    let mut decoded = Decoded::default();
    let mut places = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let length = text[at..].iter().take_while(|byte| is_base64(**byte)).count();
        if length >= SHORTEST_BASE64 || !places.is_empty() {
            places.extend(at..at + length);
        }
        at += length;
        let line_end = [&b"\n"[..], b"\r\n"]
            .into_iter()
            .find(|end| text[at..].starts_with(end));
        match line_end {
            Some(end) if length == 76 || length == 64 || length == 60 => at += end.len(),
            _ => {
                decode_run(text, &places, &mut decoded);
                places.clear();
                at += 1;
            }
        }
    }
    decode_run(text, &places, &mut decoded);
    decoded
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

fn decode_run(text: &[u8], places: &[usize], decoded: &mut Decoded) {
    let is_text = |bytes: &[u8]| {
        let readable = |c: char| !c.is_control() || c.is_whitespace();
        bytes
            .utf8_chunks()
            .next()
            .is_some_and(|it| it.valid().len() + 3 > bytes.len() && it.valid().chars().all(readable))
    };
    let decode = |places: &[usize]| {
        // One character alone holds no whole byte.
        let places = &places[..places.len() - usize::from(places.len() % 4 == 1)];
        let standard = |place: &usize| match text[*place] {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        };
        LENIENT
            .decode(places.iter().map(standard).collect::<Vec<u8>>())
            .unwrap_or_default()
    };
    // Nearly all long words and paths stop here. A diff puts its `+` in front.
    let has_capital = places.iter().take(16).any(|place| text[*place].is_ascii_uppercase());
    if places.len() < SHORTEST_BASE64 || !has_capital {
        return;
    }
    let places = &places[usize::from(matches!(text[places[0]], b'+' | b'-'))..];
    if !is_text(&decode(&places[..places.len().min(16)])) {
        return;
    }
    for (index, byte) in decode(places).into_iter().enumerate() {
        let first = index * 4 / 3;
        decoded.push(&[byte], places[first]..places[first + 1] + 1);
    }
    let end = places[places.len() - 1] + 1;
    decoded.push(b"\n", end..end);
}

/// A file's text, as UTF-8 or UTF-16, with or without a byte order mark. `None` for a binary file.
pub fn text_of(bytes: &[u8]) -> Option<String> {
    let encoding = match bytes {
        [1..=255, 0, 1..=255, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=255, 0, 1..=255, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    let text = encoding.decode(bytes).0;
    (!text.contains('\0')).then(|| text.into_owned())
}
