//! Replaces text in a file's content, and keeps the file's line endings, byte order mark and other bytes.
//!
//! A model sees neither carriage returns nor a byte order mark, so it cannot be expected to write them. The errors here
//! are addressed to the model.

use std::time::{Duration, Instant};

use devhelp_proto::text::without_bom;
use memchr::memmem;
use similar::{Algorithm, DiffTag};

use super::LINE_CUT;
use crate::secrets::MASK;

const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Replaces all the text of `content` with `new`.
pub fn replace_whole(content: &[u8], new: &str) -> Result<Vec<u8>, String> {
    let text = std::str::from_utf8(content).map_err(|_| "it is not UTF-8, which write would damage. Use edit")?;
    let (bom, old) = text.split_at(text.len() - without_bom(text).len());
    let new = if bom.is_empty() { new } else { without_bom(new) };
    let body = if old.contains("\r\n") {
        replace_unique(old.as_bytes(), old, new)?
    } else {
        new.into()
    };
    Ok([bom.as_bytes(), &body].concat())
}

/// Replaces `old`, which must occur in `content` exactly once, with `new`. CRLF and LF match each other.
pub fn replace_unique(content: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
    let old = old.replace("\r\n", "\n");
    let new = new.replace("\r\n", "\n");
    if old.is_empty() {
        return Err("`old` is empty. Quote the text to replace, or use write".to_owned());
    }

    let normalized = Normalized::new(content);
    let match_start = find_unique(&normalized.bytes, &old)?;
    let start = normalized.original_offset(match_start);
    let end = normalized.original_offset(match_start + old.len());

    // A line that stays keeps its ending. A new line ends as the line at the start of the match does.
    let new_line_ending = line_ending_at(content, start);
    let original_lines: Vec<&[u8]> = content[start..end].split_inclusive(|byte| *byte == b'\n').collect();
    let old_lines: Vec<&str> = old.split_inclusive('\n').collect();
    let new_lines: Vec<&str> = new.split_inclusive('\n').collect();
    let deadline = Instant::now() + DIFF_TIMEOUT;

    let mut result = content[..start].to_vec();
    for hunk in similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, Some(deadline)) {
        if hunk.tag() == DiffTag::Equal {
            result.extend(original_lines[hunk.old_range()].concat());
        } else {
            let added = new_lines[hunk.new_range()].concat();
            result.extend(added.replace('\n', new_line_ending).bytes());
        }
    }
    result.extend(&content[end..]);
    Ok(result)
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

fn find_unique(content: &[u8], old: &str) -> Result<usize, String> {
    let Some(start) = memmem::find(content, old.as_bytes()) else {
        return Err(not_found_message(old));
    };
    if memmem::find(&content[start + 1..], old.as_bytes()).is_some() {
        // `find_iter` skips overlapping matches, so it can count only one.
        let count = memmem::find_iter(content, old.as_bytes()).count().max(2);
        return Err(format!(
            "`old` is in it {count} times. Quote more of the lines around the one that you mean"
        ));
    }
    Ok(start)
}

fn not_found_message(old: &str) -> String {
    const INVALID_UTF8_MARKER: &str = "\u{fffd}";

    for marker in [MASK, LINE_CUT, INVALID_UTF8_MARKER] {
        if old.contains(marker) {
            return format!("{marker} stands for bytes that you cannot see. Quote only the text beside it");
        }
    }
    "`old` is not in it. Read it again, and copy the text exactly, without line numbers".to_owned()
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
