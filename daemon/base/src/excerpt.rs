//! Cuts long text down to its head and its tail, which is where a command's output says the most.
//!
//! The caller supplies the marker that goes between the two, since each tells its reader where to find the rest.

use std::collections::VecDeque;

/// The two ends of a text that is held whole in memory.
#[derive(Debug, PartialEq, Eq)]
pub struct Excerpt<'a> {
    pub head: &'a str,
    pub tail: &'a str,
}

impl<'a> Excerpt<'a> {
    /// Keeps up to half of `max_bytes` at each end, and never splits a character. Returns `None` if `text` fits whole.
    pub fn cut(text: &'a str, max_bytes: usize) -> Option<Self> {
        if text.len() <= max_bytes {
            return None;
        }
        let bytes_per_end = max_bytes / 2;
        let head_end = text.floor_char_boundary(bytes_per_end);
        let tail_start = text.ceil_char_boundary(text.len() - bytes_per_end);
        Some(Self {
            head: &text[..head_end],
            tail: &text[tail_start..],
        })
    }

    /// Returns the head, `marker` and the tail as one text.
    pub fn join(&self, marker: &str) -> String {
        [self.head, marker, self.tail].concat()
    }
}

/// The two ends of a stream of bytes, kept in bounded memory however long the stream grows.
pub struct StreamExcerpt {
    max_head_bytes: usize,
    max_tail_bytes: usize,
    head: Vec<u8>,
    /// The latest bytes after the head. The two never overlap.
    tail: VecDeque<u8>,
    total_bytes: u64,
}

impl StreamExcerpt {
    pub fn new(max_head_bytes: usize, max_tail_bytes: usize) -> Self {
        Self {
            max_head_bytes,
            max_tail_bytes,
            head: Vec::new(),
            tail: VecDeque::new(),
            total_bytes: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total_bytes += bytes.len() as u64;

        let room_in_head = self.max_head_bytes - self.head.len();
        let (for_head, rest) = bytes.split_at(bytes.len().min(room_in_head));
        self.head.extend_from_slice(for_head);

        let for_tail = last_bytes(rest, self.max_tail_bytes);
        let excess = (self.tail.len() + for_tail.len()).saturating_sub(self.max_tail_bytes);
        self.tail.drain(..excess);
        self.tail.extend(for_tail);
    }

    /// Counts bytes that the caller dropped from the middle of the stream without pushing them.
    pub fn skip(&mut self, byte_count: u64) {
        self.total_bytes += byte_count;
    }

    /// The length of the stream so far, including skipped bytes.
    pub fn total_bytes(&self) -> u64 {
        self.total_bytes
    }

    /// How many bytes are missing between the head and the tail.
    pub fn omitted_bytes(&self) -> u64 {
        self.total_bytes - (self.head.len() + self.tail.len()) as u64
    }

    /// Returns up to `max_bytes` from the end of the tail.
    pub fn end_of_tail(&mut self, max_bytes: u64) -> &[u8] {
        let max_bytes = usize::try_from(max_bytes).unwrap_or(usize::MAX);
        last_bytes(self.tail.make_contiguous(), max_bytes)
    }

    /// Returns the head and the tail as one text, with `marker` between them if any bytes were omitted.
    ///
    /// Invalid UTF-8 is replaced only after joining, so a character that spans an uncut head and tail stays whole.
    pub fn join(&self, marker: &str) -> String {
        let mut bytes = self.head.clone();
        if self.omitted_bytes() > 0 {
            bytes.extend_from_slice(marker.as_bytes());
        }
        bytes.extend(&self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

fn last_bytes(bytes: &[u8], max_bytes: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(max_bytes)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_fits_is_not_cut() {
        assert_eq!(Excerpt::cut("abcd", 4), None);
        assert_eq!(Excerpt::cut("", 0), None);
    }

    #[test]
    fn a_long_text_keeps_half_of_the_limit_at_each_end() {
        assert_eq!(Excerpt::cut("abcdefgh", 4).unwrap().join("|"), "ab|gh");
        assert_eq!(Excerpt::cut("abcdefgh", 7).unwrap().join("|"), "abc|fgh");
        assert_eq!(Excerpt::cut("abcdefgh", 0).unwrap().join("|"), "|");
    }

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(Excerpt::cut("éééééé", 6).unwrap().join("|"), "é|é");
    }

    #[test]
    fn a_stream_that_fits_has_no_marker_and_keeps_a_character_that_spans_both_ends() {
        let mut excerpt = StreamExcerpt::new(2, 3);
        excerpt.push("aébc".as_bytes());
        assert_eq!(excerpt.omitted_bytes(), 0);
        assert_eq!(excerpt.join("|"), "aébc");
    }

    #[test]
    fn a_long_stream_keeps_the_same_ends_whatever_the_size_of_its_chunks() {
        let stream = b"abcdefghijklmnopqrstuvwxyz";
        for chunk_size in 1..=stream.len() {
            let mut excerpt = StreamExcerpt::new(3, 5);
            for chunk in stream.chunks(chunk_size) {
                excerpt.push(chunk);
            }
            assert_eq!(excerpt.join("|"), "abc|vwxyz");
            assert_eq!(excerpt.omitted_bytes(), 18);
            assert_eq!(excerpt.end_of_tail(2), b"yz");
            assert_eq!(excerpt.end_of_tail(u64::MAX), b"vwxyz");
        }
    }

    #[test]
    fn skipped_bytes_count_as_omitted() {
        let mut excerpt = StreamExcerpt::new(2, 2);
        excerpt.push(b"ab");
        excerpt.skip(10);
        excerpt.push(b"yz");
        assert_eq!(excerpt.total_bytes(), 14);
        assert_eq!(excerpt.omitted_bytes(), 10);
        assert_eq!(excerpt.join("|"), "ab|yz");
    }
}
