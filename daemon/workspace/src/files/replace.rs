//! Replaces text in a file's content, and keeps the file's line endings, byte order mark and other bytes.
//!
//! A model sees neither carriage returns nor a byte order mark, so it cannot be expected to write them. The errors here
//! are addressed to the model.

use std::iter;
use std::ops::Range;
use std::time::{Duration, Instant};

use devhelp_proto::text::without_bom;
use memchr::memmem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

use super::edit::MAX_FILE_BYTES;
use super::{LINE_CUT, near_miss};
use crate::secrets::{MASK, Masker};

const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_NAMED_LINES: usize = 10;

/// Replaces all the text of `content` with `new`.
pub fn replace_whole(content: &[u8], new: &str) -> Result<Vec<u8>, String> {
    let text = std::str::from_utf8(content).map_err(|_| "it is not UTF-8, which write would damage. Use edit")?;
    let (bom, old) = text.split_at(text.len() - without_bom(text).len());
    let new = if bom.is_empty() { new } else { without_bom(new) };
    let body = if old.contains("\r\n") {
        replace_spans(
            old.as_bytes(),
            iter::once(0..old.len()),
            &old.replace("\r\n", "\n"),
            new,
        )
    } else {
        new.into()
    };
    Ok([bom.as_bytes(), &body].concat())
}

/// One piece of text to replace.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    #[serde(alias = "old_string", alias = "oldText")]
    pub old: String,
    #[serde(alias = "new_string", alias = "newText")]
    pub new: String,
    /// Without this, `old` must occur exactly once.
    #[serde(default, alias = "replace_all")]
    #[schemars(description = "")]
    pub all: bool,
}

impl Replacement {
    /// CRLF and LF match each other. `masker` is for the file's lines that an error quotes.
    pub fn apply(&self, content: &[u8], masker: &Masker) -> Result<Vec<u8>, String> {
        let old = self.old.replace("\r\n", "\n");
        if old.is_empty() {
            return Err("`old` is empty. Quote the text to replace, or use write".to_owned());
        }
        let normalized = Normalized::new(content);
        let starts: Vec<usize> = memmem::find_iter(&normalized.bytes, &old).collect();
        let Some(first) = starts.first() else {
            return Err(not_found_message(&normalized.bytes, &old, masker));
        };
        // `find_iter` skips overlapping matches.
        if !self.all && memmem::find(&normalized.bytes[first + 1..], old.as_bytes()).is_some() {
            return Err(ambiguous_message(&normalized.bytes, &starts));
        }
        if starts.len().saturating_mul(self.new.len()) > 2 * MAX_FILE_BYTES {
            return Err("it would grow too large".to_owned());
        }
        let spans = starts
            .iter()
            .map(|start| normalized.original_offset(*start)..normalized.original_offset(start + old.len()));
        Ok(replace_spans(content, spans, &old, &self.new))
    }
}

/// Each span holds `old`, but for its line endings.
fn replace_spans(content: &[u8], spans: impl Iterator<Item = Range<usize>>, old: &str, new: &str) -> Vec<u8> {
    let new = new.replace("\r\n", "\n");
    let old_lines: Vec<&str> = old.split_inclusive('\n').collect();
    let new_lines: Vec<&str> = new.split_inclusive('\n').collect();
    let deadline = Instant::now() + DIFF_TIMEOUT;
    let hunks = similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, Some(deadline));
    let has_crlf = memmem::find(content, b"\r\n").is_some();

    let mut result = Vec::new();
    let mut copied = 0;
    for span in spans {
        result.extend(&content[copied..span.start]);
        copied = span.end;
        // A line that stays keeps its ending. A new line ends as the line at the start of the match does.
        let new_line_ending = if has_crlf {
            line_ending_at(content, span.start)
        } else {
            "\n"
        };
        let original_lines: Vec<&[u8]> = content[span].split_inclusive(|byte| *byte == b'\n').collect();
        for hunk in &hunks {
            if hunk.tag() == DiffTag::Equal {
                result.extend(original_lines[hunk.old_range()].concat());
            } else {
                let added = new_lines[hunk.new_range()].concat();
                result.extend(added.replace('\n', new_line_ending).bytes());
            }
        }
    }
    result.extend(&content[copied..]);
    result
}

/// A file's content with each CRLF turned into LF, as a model sees it.
struct Normalized {
    bytes: Vec<u8>,
    /// The position in `bytes` of each LF whose CR was removed.
    crlf_positions: Vec<usize>,
}

impl Normalized {
    fn new(content: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(content.len());
        let mut crlf_positions = Vec::new();
        let mut copied = 0;
        for carriage_return in memmem::find_iter(content, b"\r\n") {
            bytes.extend_from_slice(&content[copied..carriage_return]);
            crlf_positions.push(bytes.len());
            copied = carriage_return + 1;
        }
        bytes.extend_from_slice(&content[copied..]);
        Self { bytes, crlf_positions }
    }

    fn original_offset(&self, offset: usize) -> usize {
        let removed_before = self.crlf_positions.partition_point(|position| *position < offset);
        offset + removed_before
    }
}

fn ambiguous_message(content: &[u8], starts: &[usize]) -> String {
    let line_at = |start: &usize| (1 + memchr::memchr_iter(b'\n', &content[..*start]).count()).to_string();
    let lines: Vec<String> = starts.iter().take(MAX_NAMED_LINES).map(line_at).collect();
    format!(
        "`old` is in it {} times, at lines {}. Quote more of the lines around the one that you mean, or set `all`",
        starts.len().max(2),
        lines.join(", ")
    )
}

fn not_found_message(content: &[u8], old: &str, masker: &Masker) -> String {
    const INVALID_UTF8_MARKER: &str = "\u{fffd}";

    for marker in [MASK, LINE_CUT, INVALID_UTF8_MARKER] {
        if old.contains(marker) {
            return format!("{marker} stands for bytes that you cannot see. Quote only the text beside it");
        }
    }
    near_miss::describe(&String::from_utf8_lossy(content), old, masker)
        .unwrap_or_else(|| "`old` is not in it. Read it again, and copy the text exactly".to_owned())
}

/// The ending of the line at `offset`. If that line has none, this is the ending of the line before it.
fn line_ending_at(content: &[u8], offset: usize) -> &'static str {
    let line_feed = match memchr::memchr(b'\n', &content[offset..]) {
        Some(distance) => Some(offset + distance),
        None => memchr::memrchr(b'\n', content),
    };
    let is_crlf = line_feed.is_some_and(|at| content[..at].ends_with(b"\r"));
    if is_crlf { "\r\n" } else { "\n" }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn replace_unique(content: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
        let replacement = Replacement {
            old: old.to_owned(),
            new: new.to_owned(),
            all: false,
        };
        replacement.apply(content, &Masker::new(&[]))
    }

    #[test]
    fn each_line_keeps_its_own_ending() {
        let after = replace_unique(b"\xffa\r\nb\nc\r\nd\n", "a\nb\nc\n", "A\nb\nnew\nc\n");
        assert_eq!(after.unwrap(), b"\xffA\r\nb\nnew\r\nc\r\nd\n");
        assert!(replace_unique(b"aaa", "aa", "b").unwrap_err().contains("2 times"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_the_quoted_text_changes(parts in ["[ab\n]{0,8}", "[aé\n]{0,5}", "[aé\n]{0,5}", "[aéc\n]{0,8}", "[ab\n]{0,8}"], crlf: bool) {
            let [head, old_start, old_end, new, tail] = parts;
            let old = format!("{old_start}X{old_end}");
            let saved = |middle: &str| format!("first\n{head}{middle}{tail}").replace('\n', if crlf { "\r\n" } else { "\n" });
            prop_assert_eq!(replace_unique(saved(&old).as_bytes(), &old, &new).unwrap(), saved(&new).into_bytes());
        }
    }
}
