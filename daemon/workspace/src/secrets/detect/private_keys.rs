//! Finds private keys in the PEM, OpenSSH, PGP and PuTTY formats.

use std::ops::Range;

use memchr::memmem;

use super::value_shapes::is_random;

/// This is more than the text of the largest keys in use.
pub const MAX_KEY_BYTES: usize = 16 << 10;
pub const KEY_FOOTER: &[u8] = b"-----END";

/// Finds each line of a key's body separately, so that masking keeps line numbers and indentation.
pub fn find_key_lines(text: &str, found: &mut Vec<Range<usize>>) {
    for start in key_header_ends(text.as_bytes()) {
        let rest = &text.as_bytes()[start..text.len().min(start + MAX_KEY_BYTES)];
        let length = memmem::find(rest, KEY_FOOTER).unwrap_or(rest.len());
        find_lines_in_body(text, start..start + length, found);
    }
}

/// The position after the header of each private key.
pub fn key_header_ends(bytes: &[u8]) -> Vec<usize> {
    const PUTTY_HEADER: &[u8] = b"Private-Lines:";
    const PEM_LABEL: &[u8] = b"PRIVATE KEY";

    let mut ends = Vec::new();
    for at in memmem::find_iter(bytes, PUTTY_HEADER) {
        ends.push(at + PUTTY_HEADER.len());
    }
    for at in memmem::find_iter(bytes, PEM_LABEL) {
        let before_label = &bytes[at.saturating_sub(40)..at];
        if memmem::find(before_label, b"--BEGIN").is_some() {
            ends.push(at + PEM_LABEL.len());
        }
    }
    ends
}

fn find_lines_in_body(text: &str, body: Range<usize>, found: &mut Vec<Range<usize>>) {
    /// The search stops after this much other text, since code that only mentions a header has no key after it. The gap
    /// leaves room for the few lines of settings that start an encrypted key.
    const MAX_GAP_BYTES: usize = 300;
    const MIN_FULL_LINE_BYTES: usize = 60;

    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let bytes = &text.as_bytes()[..body.end];
    let mut previous_line = body.start..body.start;
    let mut at = body.start;
    while at < body.end && at - previous_line.end < MAX_GAP_BYTES {
        let length = bytes[at..].iter().take_while(is_base64).count();
        if length == 0 {
            // The letter of an escape such as `\n` is not part of the next line.
            at += if bytes[at] == b'\\' { 2 } else { 1 };
            continue;
        }

        let run = at..at + length;
        let ends_line = bytes.get(run.end).is_none_or(|next| b"\r\n\\\"'".contains(next));
        let is_short_last_line = previous_line.len() >= MIN_FULL_LINE_BYTES && length >= 4 && ends_line;
        if length >= MIN_FULL_LINE_BYTES || is_random(&text[run.clone()]) || is_short_last_line {
            found.push(run.clone());
            previous_line = run;
        }
        at += length;
    }
}
