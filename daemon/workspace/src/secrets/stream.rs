//! Masks output that arrives in pieces, also when a secret is split between two of them.

use devhelp_proto::text::unfinished_character;
use memchr::memmem;

use super::looks::is_words;
use super::mask::{MASK, Masker, replace};
use super::tokens::{LONGEST_KEY, key_headers};

/// How far back the name of a value or the start of an address can be.
const CONTEXT: usize = 512;
const LONGEST_WORD_HELD: usize = 8 << 10;
/// Only a secret that overlaps itself again and again can reach this.
const MOST_HELD: usize = 1 << 20;

/// It holds back only what may be half a secret or half a character.
pub struct StreamMask {
    masker: Masker,
    /// The end of what has been passed on, and then what is held back.
    buffer: Vec<u8>,
    passed: usize,
}

impl StreamMask {
    pub fn new(masker: &Masker) -> Self {
        Self {
            masker: masker.clone(),
            buffer: Vec::new(),
            passed: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.buffer.extend_from_slice(bytes);
        let new = &self.buffer[self.passed..];
        let held = self
            .masker
            .unfinished(new)
            .max(unfinished_character(new))
            .max(unfinished_word(&self.buffer));
        self.pass_on(self.buffer.len() - held.min(new.len()))
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.pass_on(self.buffer.len())
    }

    /// For a flood, of which nobody will see more than the last `kept` bytes: the rest is dropped unread, and the next
    /// `push` returns those. Returns how many bytes were dropped.
    pub fn skip(&mut self, bytes: &[u8], kept: usize) -> usize {
        let dropped = (self.buffer.len() - self.passed + bytes.len()).saturating_sub(kept);
        let needed = kept + LONGEST_KEY;
        self.buffer
            .drain(..self.buffer.len().saturating_sub(needed.saturating_sub(bytes.len())));
        self.buffer
            .extend_from_slice(&bytes[bytes.len().saturating_sub(needed)..]);
        if dropped > 0 {
            self.passed = self.buffer.len() - kept;
        }
        dropped
    }

    fn pass_on(&mut self, mut cut: usize) -> Vec<u8> {
        if cut == self.passed {
            return Vec::new();
        }
        let mut spans = self.masker.spans(&self.buffer);
        spans.retain(|span| span.end > self.passed && span.start < cut);
        if let Some(last) = spans.last_mut().filter(|last| last.end > cut) {
            if last.len() > MOST_HELD {
                last.end = cut;
            } else {
                cut = last.start.max(self.passed);
                spans.pop();
            }
        }
        for span in &mut spans {
            *span = span.start.saturating_sub(self.passed)..span.end - self.passed;
        }
        let masked = replace(&self.buffer[self.passed..cut], &spans, MASK);
        let forgotten = context_start(&self.buffer[..cut]);
        self.buffer.drain(..forgotten);
        self.passed = cut - forgotten;
        masked
    }
}

/// Inside a private key, the context reaches back to its header.
fn context_start(passed: &[u8]) -> usize {
    let recent = passed.len().saturating_sub(LONGEST_KEY);
    let header = key_headers(&passed[recent..]).into_iter().max().map(|end| recent + end);
    let open = header.filter(|end| memmem::find(&passed[*end..], b"-----END").is_none());
    open.unwrap_or(passed.len()).saturating_sub(CONTEXT)
}

/// The length of the last word, unless it is an ordinary one or a number, as in a prompt or a progress meter.
fn unfinished_word(bytes: &[u8]) -> usize {
    let length = bytes
        .iter()
        .rev()
        .take(LONGEST_WORD_HELD)
        .take_while(|byte| !byte.is_ascii_whitespace())
        .count();
    let word = String::from_utf8_lossy(&bytes[bytes.len() - length..]);
    let letters = word.trim_matches(['(', ')', '[', ']', '.', ':', '?', '!', '…']);
    // A token's prefix is short, or has a separator in it.
    let is_ordinary = letters.len() > 4 && !letters.contains(['_', '-', '.']) && is_words(letters);
    let is_ended = word.ends_with(['?', ']', '>']) && !word.contains("://");
    if is_ordinary || is_ended || !word.contains(char::is_alphabetic) {
        0
    } else {
        length
    }
}
