//! A set of secret values to search text for. Unlike an Aho-Corasick automaton, it can grow during a turn at no cost.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::ops::Range;

/// The filter hashes this many bytes at the start of a value. A shorter value cannot be added.
const PREFIX_BYTES: usize = 4;
const FILTER_HASH_BITS: u32 = 16;
const FILTER_WORDS: usize = (1 << FILTER_HASH_BITS) / 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The value is secret unless an ordinary tracked file has it too, as `.env.example` has `changethis`.
    Likely,
    /// The value is secret wherever else it appears.
    Sure,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SecretValue {
    pub text: String,
    pub certainty: Certainty,
}

/// An occurrence of a value in a text.
pub struct Occurrence {
    pub span: Range<usize>,
    pub certainty: Certainty,
}

#[derive(Clone, Default)]
pub struct ValueSet {
    values: BTreeMap<Vec<u8>, Certainty>,
    /// A Bloom filter of the values' prefixes, which rules out nearly every position in a text.
    prefix_filter: Vec<u64>,
    max_value_bytes: usize,
}

impl ValueSet {
    /// Adds a value. A value that is added twice keeps the higher certainty.
    pub fn add(&mut self, value: &str, certainty: Certainty) {
        let Some(prefix) = value.as_bytes().first_chunk() else {
            return;
        };
        self.prefix_filter.resize(FILTER_WORDS, 0);
        let (word, bit) = filter_position(prefix);
        self.prefix_filter[word] |= bit;

        self.max_value_bytes = self.max_value_bytes.max(value.len());
        let stored = self.values.entry(value.into()).or_insert(certainty);
        *stored = certainty.max(*stored);
    }

    pub fn add_all(&mut self, values: &[SecretValue]) {
        for value in values {
            self.add(&value.text, value.certainty);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn contains(&self, value: &[u8]) -> bool {
        self.values.contains_key(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Certainty)> {
        self.values.iter().map(|(value, certainty)| (&value[..], *certainty))
    }

    /// Finds every occurrence of a value in `text`, including those that overlap.
    pub fn find_all(&self, text: &[u8], found: &mut Vec<Occurrence>) {
        if self.is_empty() {
            return;
        }
        for at in 0..text.len().saturating_sub(PREFIX_BYTES - 1) {
            if self.may_start_value(&text[at..]) {
                self.find_at(text, at, found);
            }
        }
    }

    /// Finds the values that start at `at`, longest first.
    fn find_at(&self, text: &[u8], at: usize, found: &mut Vec<Occurrence>) {
        let mut rest = &text[at..];
        while rest.len() >= PREFIX_BYTES {
            // The last value that sorts at or before `rest` is either a prefix of it, or bounds how long a prefix can
            // be.
            let mut earlier = self.values.range::<[u8], _>((Unbounded, Included(rest)));
            let Some((value, &certainty)) = earlier.next_back() else {
                break;
            };
            let shared_bytes = value.iter().zip(rest).take_while(|(a, b)| a == b).count();
            if shared_bytes == value.len() {
                let span = at..at + shared_bytes;
                found.push(Occurrence { span, certainty });
            }
            rest = &rest[..shared_bytes.min(value.len() - 1)];
        }
    }

    /// The length of the longest suffix of `text` that is the start of a longer value.
    pub fn partial_match_length(&self, text: &[u8]) -> usize {
        for at in text.len().saturating_sub(self.max_value_bytes)..text.len() {
            let suffix = &text[at..];
            if self.may_start_value(suffix) && self.has_longer_value_starting_with(suffix) {
                return suffix.len();
            }
        }
        0
    }

    fn has_longer_value_starting_with(&self, prefix: &[u8]) -> bool {
        // The first value in the range may be `prefix` itself, so two are checked.
        let mut later = self.values.range::<[u8], _>((Included(prefix), Unbounded)).take(2);
        later.any(|(value, _)| value.len() > prefix.len() && value.starts_with(prefix))
    }

    fn may_start_value(&self, text: &[u8]) -> bool {
        let Some(prefix) = text.first_chunk() else { return true };
        let (word, bit) = filter_position(prefix);
        self.prefix_filter[word] & bit != 0
    }
}

/// The index of the filter's word for `prefix`, and the mask of its bit in that word.
fn filter_position(prefix: &[u8; PREFIX_BYTES]) -> (usize, u64) {
    /// The multiplier of Fibonacci hashing.
    const MULTIPLIER: u32 = 0x9e37_79b1;

    let hash = u32::from_le_bytes(*prefix).wrapping_mul(MULTIPLIER) >> (32 - FILTER_HASH_BITS);
    (hash as usize / 64, 1 << (hash % 64))
}
