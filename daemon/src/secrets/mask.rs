//! Replaces known secret values, also when one is split between two writes.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use devhelp_proto::text::unfinished_character;
use serde_json::Value;

pub const MASK: &str = "[secret]";

#[derive(Clone)]
pub struct Masker {
    /// Each with whether it has turned out to be a mere placeholder.
    values: Arc<[(String, OnceLock<bool>)]>,
    finder: AhoCorasick,
    is_placeholder: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Masker {
    /// `is_placeholder` may be slow: it is asked once, and only about a value that turns up.
    pub fn new(values: Vec<String>, is_placeholder: impl Fn(&str) -> bool + Send + Sync + 'static) -> Result<Self> {
        let finder = AhoCorasick::builder().kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA)).build(&values)?;
        let values = values.into_iter().map(|value| (value, OnceLock::new())).collect();
        Ok(Self { finder, values, is_placeholder: Arc::new(is_placeholder) })
    }

    pub fn secrets(&self) -> Vec<String> {
        (0..self.values.len())
            .filter(|index| self.is_secret(*index))
            .map(|index| self.values[index].0.clone())
            .collect()
    }

    pub fn finds_secret(&self, text: &str) -> bool {
        !self.spans(text.as_bytes()).is_empty()
    }

    fn is_secret(&self, index: usize) -> bool {
        let (value, is_placeholder) = &self.values[index];
        !is_placeholder.get_or_init(|| (self.is_placeholder)(value))
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.replace(text.as_bytes(), &self.spans(text.as_bytes()))).into_owned()
    }

    pub fn mask_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.mask(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.mask_json(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, self.mask_json(field))).collect(),
            other => other,
        }
    }

    /// Where secrets stand, with overlapping ones joined so that no part of either shows.
    fn spans(&self, bytes: &[u8]) -> Vec<(usize, usize)> {
        let mut spans: Vec<(usize, usize)> = Vec::new();
        if self.values.is_empty() || !self.finder.is_match(bytes) {
            return spans;
        }
        for found in self.finder.find_overlapping_iter(bytes).filter(|found| self.is_secret(found.pattern().as_usize()))
        {
            let mut start = found.start();
            while let Some((earlier, _)) = spans.pop_if(|(_, end)| *end > start) {
                start = start.min(earlier);
            }
            spans.push((start, found.end()));
        }
        spans
    }

    fn replace<'a>(&self, bytes: &'a [u8], spans: &[(usize, usize)]) -> Cow<'a, [u8]> {
        if spans.is_empty() {
            return bytes.into();
        }
        let (mut masked, mut copied) = (Vec::with_capacity(bytes.len()), 0);
        for &(start, end) in spans {
            masked.extend_from_slice(&bytes[copied..start]);
            masked.extend_from_slice(MASK.as_bytes());
            copied = end;
        }
        masked.extend_from_slice(&bytes[copied..]);
        masked.into()
    }

    /// The length of the longest end of `bytes` that could be the start of a secret.
    fn unfinished_secret(&self, bytes: &[u8]) -> usize {
        let started = |(value, _): &(String, _)| {
            (1..value.len().min(bytes.len() + 1)).rev().find(|length| bytes.ends_with(&value.as_bytes()[..*length]))
        };
        self.values.iter().filter_map(started).max().unwrap_or(0)
    }
}

/// Masks one stream of output. It holds back only what may be half a secret or half a character.
pub struct StreamMask {
    masker: Masker,
    held: Vec<u8>,
}

impl StreamMask {
    /// Only a secret that overlaps itself again and again can reach this.
    const MOST_HELD: usize = 1 << 20;

    pub fn new(masker: &Masker) -> Self {
        Self { masker: masker.clone(), held: Vec::new() }
    }

    pub fn push<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if self.held.is_empty() {
            return self.release(bytes);
        }
        let mut joined = std::mem::take(&mut self.held);
        joined.extend_from_slice(bytes);
        self.release(&joined).into_owned().into()
    }

    pub fn finish(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        self.masker.replace(&held, &self.masker.spans(&held)).into_owned()
    }

    fn release<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut spans = self.masker.spans(bytes);
        let mut cut = bytes.len() - self.masker.unfinished_secret(bytes).max(unfinished_character(bytes));
        while let Some((start, end)) = spans.pop_if(|(_, end)| *end > cut) {
            if end - start > Self::MOST_HELD {
                spans.push((start, cut.max(start)));
                cut = cut.max(start);
                break;
            }
            cut = cut.min(start);
        }
        self.held = bytes[cut..].to_vec();
        self.masker.replace(&bytes[..cut], &spans)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_split_masks_like_the_whole(
            secrets in prop::collection::vec("[abé]{3,6}", 1..4),
            text in "[abé ]{0,60}",
            piece in 1..9usize,
        ) {
            let masker = Masker::new(secrets.clone(), |_| false).unwrap();
            let mut stream = StreamMask::new(&masker);
            let mut streamed = String::new();
            for bytes in text.as_bytes().chunks(piece) {
                streamed += std::str::from_utf8(&stream.push(bytes)).unwrap();
            }
            streamed += std::str::from_utf8(&stream.finish()).unwrap();
            prop_assert_eq!(&streamed, &masker.mask(&text));
            prop_assert!(secrets.iter().all(|secret| !streamed.contains(secret)));
        }
    }
}
