//! A set of secret values to search text for. Unlike an automaton, it can grow during a turn at no cost.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::ops::Range;

/// How many first bytes of a value the filter goes by.
const START: usize = 4;
const FILTER_BITS: u32 = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// Unless it also stands in an ordinary tracked file, as `changethis` does in `.env.example`.
    Likely,
    Sure,
}

pub type Value = (String, Certainty);

#[derive(Clone, Default)]
pub struct Known {
    values: BTreeMap<Vec<u8>, Certainty>,
    /// A bit for the hash of each value's start, which rules out nearly every place in a text.
    filter: Vec<u64>,
    longest: usize,
}

impl Known {
    pub fn add(&mut self, value: &str, certainty: Certainty) {
        let Some(start) = value.as_bytes().first_chunk() else {
            return;
        };
        self.filter.resize((1 << FILTER_BITS) / 64, 0);
        let (word, bit) = slot(start);
        self.filter[word] |= bit;
        self.longest = self.longest.max(value.len());
        let known = self.values.entry(value.into()).or_insert(certainty);
        *known = certainty.max(*known);
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn contains(&self, value: &[u8]) -> bool {
        self.values.contains_key(value)
    }

    pub fn values(&self) -> impl Iterator<Item = (&[u8], Certainty)> {
        self.values.iter().map(|(value, certainty)| (&value[..], *certainty))
    }

    /// Every place where a value stands, overlapping ones too.
    pub fn find(&self, text: &[u8], found: &mut Vec<(Range<usize>, Certainty)>) {
        if self.is_empty() {
            return;
        }
        for at in (0..text.len().saturating_sub(START - 1)).filter(|at| self.may_start(&text[*at..])) {
            let mut rest = &text[at..];
            // The nearest value that sorts before the text is a prefix of it, or shows how long a prefix can be.
            while rest.len() >= START {
                let Some((value, certainty)) = self.values.range::<[u8], _>((Unbounded, Included(rest))).next_back()
                else {
                    break;
                };
                let shared = value.iter().zip(rest).take_while(|(a, b)| a == b).count();
                if shared == value.len() {
                    found.push((at..at + shared, *certainty));
                }
                rest = &rest[..shared.min(value.len() - 1)];
            }
        }
    }

    /// The length of the longest end of `text` that could be the start of a value.
    pub fn unfinished(&self, text: &[u8]) -> usize {
        let is_start = |end: &&[u8]| {
            let mut later = self.values.range::<[u8], _>((Included(*end), Unbounded)).take(2);
            later.any(|(value, _)| value.len() > end.len() && value.starts_with(end))
        };
        let ends = (text.len().saturating_sub(self.longest)..text.len()).map(|at| &text[at..]);
        ends.filter(|end| self.may_start(end))
            .find(is_start)
            .map_or(0, <[u8]>::len)
    }

    fn may_start(&self, text: &[u8]) -> bool {
        let Some(start) = text.first_chunk() else { return true };
        let (word, bit) = slot(start);
        self.filter[word] & bit != 0
    }
}

fn slot(start: &[u8; START]) -> (usize, u64) {
    let hash = u32::from_le_bytes(*start).wrapping_mul(0x9e37_79b1) >> (32 - FILTER_BITS);
    (hash as usize / 64, 1 << (hash % 64))
}
