//! Masks output that arrives in chunks, even when a secret is split between two of them.

use devhelp_proto::text::unfinished_character;
use memchr::memmem;

use super::{MASK, Masker};
use crate::secrets::detect::private_keys::{KEY_FOOTER, MAX_KEY_BYTES, key_header_ends};
use crate::secrets::detect::value_shapes::is_words;
use crate::secrets::parse::decode::{ANSI_ESCAPE, Escapes, unescape};
use crate::secrets::spans::replace_spans;

/// This much emitted output is kept, because the name of a value or the start of a URL can be that far back.
const CONTEXT_BYTES: usize = 512;
const MAX_HELD_WORD_BYTES: usize = 8 << 10;
/// Only a secret that overlaps itself again and again can reach this length.
const MAX_HELD_SECRET_BYTES: usize = 1 << 20;

/// Masks a stream, and holds back only what may be the first half of a secret or of a character.
pub struct StreamMask {
    masker: Masker,
    /// The end of what has been emitted, as context, followed by what is held back.
    buffer: Vec<u8>,
    /// The position in `buffer` where the held bytes start.
    held_start: usize,
}

impl StreamMask {
    pub fn new(masker: &Masker) -> Self {
        Self {
            masker: masker.clone(),
            buffer: Vec::new(),
            held_start: 0,
        }
    }

    /// Takes the next chunk, and returns the masked output that is safe to show so far.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.buffer.extend_from_slice(bytes);
        let pending = &self.buffer[self.held_start..];

        let partial_secret = self
            .masker
            .partial_match_length(pending)
            .max(self.partial_match_among_escapes(pending));
        let partial_character = unfinished_character(pending);
        let partial_word = suspect_last_word_length(&self.buffer);
        let bytes_to_hold = partial_secret
            .max(partial_character)
            .max(partial_word)
            .min(pending.len());
        self.emit_up_to(self.buffer.len() - bytes_to_hold)
    }

    /// Returns the masked form of everything that is still held back.
    pub fn finish(&mut self) -> Vec<u8> {
        self.emit_up_to(self.buffer.len())
    }

    /// Takes a chunk of a flood of output, of which nobody will see more than the last `tail_bytes`. The next `push`
    /// returns that tail, and the rest is dropped without being searched. Returns how many bytes were dropped.
    pub fn skip(&mut self, bytes: &[u8], tail_bytes: usize) -> usize {
        let pending_bytes = self.buffer.len() - self.held_start + bytes.len();
        let dropped_bytes = pending_bytes.saturating_sub(tail_bytes);

        // The tail may start inside a private key, so enough is kept before it to include the key's header.
        let bytes_to_keep = tail_bytes + MAX_KEY_BYTES;
        let kept_from_buffer = bytes_to_keep.saturating_sub(bytes.len());
        self.buffer.drain(..self.buffer.len().saturating_sub(kept_from_buffer));
        self.buffer
            .extend_from_slice(&bytes[bytes.len().saturating_sub(bytes_to_keep)..]);

        if dropped_bytes > 0 {
            self.held_start = self.buffer.len() - tail_bytes;
        }
        dropped_bytes
    }

    /// Like [`Masker::partial_match_length`], for a last line whose terminal sequences will not show.
    fn partial_match_among_escapes(&self, pending: &[u8]) -> usize {
        let tail = &pending[pending.len().saturating_sub(MAX_HELD_WORD_BYTES)..];
        let line = tail.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        if !line.contains(&ANSI_ESCAPE) {
            return 0;
        }
        let shown = unescape(line, Escapes::Strings);
        let end = shown.bytes.len();
        match self.masker.partial_match_length(&shown.bytes) {
            0 => 0,
            length => line.len() - shown.source_of(&(end - length..end)).start,
        }
    }

    /// Masks and returns the held bytes before `end`. If a secret crosses `end`, the output stops before that secret.
    fn emit_up_to(&mut self, mut end: usize) -> Vec<u8> {
        let start = self.held_start;
        if end == start {
            return Vec::new();
        }

        let mut spans = self.masker.secret_spans(&self.buffer);
        spans.retain(|span| span.end > start && span.start < end);
        if let Some(last) = spans.last_mut()
            && last.end > end
        {
            if last.len() > MAX_HELD_SECRET_BYTES {
                last.end = end;
            } else {
                end = last.start.max(start);
                spans.pop();
            }
        }

        for span in &mut spans {
            *span = span.start.saturating_sub(start)..span.end - start;
        }
        let masked = replace_spans(&self.buffer[start..end], &spans, MASK);

        let context_start = context_start(&self.buffer[..end]);
        self.buffer.drain(..context_start);
        self.held_start = end - context_start;
        masked
    }
}

/// The position from which `emitted` has to be kept as context. Inside a private key, that is before the key's header.
fn context_start(emitted: &[u8]) -> usize {
    let anchor = open_key_header_end(emitted).unwrap_or(emitted.len());
    anchor.saturating_sub(CONTEXT_BYTES)
}

/// The position after the header of a private key whose footer has not come yet.
fn open_key_header_end(bytes: &[u8]) -> Option<usize> {
    let search_start = bytes.len().saturating_sub(MAX_KEY_BYTES);
    let header_end = search_start + key_header_ends(&bytes[search_start..]).into_iter().max()?;
    let is_open = memmem::find(&bytes[header_end..], KEY_FOOTER).is_none();
    is_open.then_some(header_end)
}

/// The length of the last word if it may be the start of a secret. For an ordinary word or a number this is zero, so
/// that prompts and progress meters show at once.
fn suspect_last_word_length(bytes: &[u8]) -> usize {
    let length = bytes
        .iter()
        .rev()
        .take(MAX_HELD_WORD_BYTES)
        .take_while(|byte| !byte.is_ascii_whitespace())
        .count();
    let word = String::from_utf8_lossy(&bytes[bytes.len() - length..]);
    let letters = word.trim_matches(['(', ')', '[', ']', '.', ':', '?', '!', '…']);

    // A short word, or one with a separator in it, may be the start of a token, so it is not ordinary.
    let is_ordinary = letters.len() > 4 && !letters.contains(['_', '-', '.']) && is_words(letters);
    let before_last = word.strip_suffix(['?', ']', '>']);
    // The same characters also open terminal sequences.
    let ends_prompt =
        before_last.is_some_and(|rest| !rest.trim_end_matches('[').ends_with('\x1b')) && !word.contains("://");
    if is_ordinary || ends_prompt || !word.contains(char::is_alphabetic) {
        0
    } else {
        length
    }
}
