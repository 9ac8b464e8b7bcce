//! Finds the line on which a part of a text starts.

pub struct LineNumbers<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> LineNumbers<'a> {
    pub fn new(text: &'a str) -> Self {
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { text, line_ends }
    }

    /// Counted from 1. `part` must be a slice of the text.
    pub fn of(&self, part: &str) -> usize {
        let offset = part.as_ptr().addr() - self.text.as_ptr().addr();
        self.line_ends.partition_point(|end| *end < offset) + 1
    }
}
