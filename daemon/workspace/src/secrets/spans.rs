//! Byte ranges in a text: locating, merging and replacing them.

use std::ops::Range;

/// The position of `part` in `text`. `part` must be a slice of `text` itself, since this compares addresses.
pub fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Sorts the spans, drops the empty ones and merges those that overlap.
pub fn merge_overlapping(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| span.start);

    let mut merged: Vec<Range<usize>> = Vec::new();
    for span in spans {
        match merged.last_mut() {
            Some(last) if span.start < last.end => last.end = last.end.max(span.end),
            _ => merged.push(span),
        }
    }
    merged
}

/// Puts `replacement` in place of each span. The spans must be sorted and must not overlap.
pub fn replace_spans(bytes: &[u8], spans: &[Range<usize>], replacement: &str) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for span in spans {
        replaced.extend_from_slice(&bytes[copied..span.start]);
        replaced.extend_from_slice(replacement.as_bytes());
        copied = span.end;
    }
    replaced.extend_from_slice(&bytes[copied..]);
    replaced
}

/// Up to `max_bytes` of the text that ends at `end`.
pub fn text_before(text: &str, end: usize, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(end.saturating_sub(max_bytes))..end]
}

/// Up to `max_bytes` of the text that begins at `start`.
pub fn text_from(text: &str, start: usize, max_bytes: usize) -> &str {
    &text[start..text.floor_char_boundary(start + max_bytes)]
}
