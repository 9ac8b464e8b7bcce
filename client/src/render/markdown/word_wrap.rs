//! Wraps styled text at words as it streams in. Only the word that is still arriving is held back.

use unicode_width::UnicodeWidthChar;

use super::CODE;

/// A longer word is shown before it has ended.
const MAX_WORD_BYTES: usize = 400;

#[derive(Default)]
pub struct WordWrap {
    /// With `None`, text passes through.
    pub columns: Option<usize>,
    /// Where the further rows of the current line start.
    pub indent: usize,
    column: usize,
    spaces: usize,
    word: String,
    word_width: usize,
    /// The style sequence that is being read.
    escape: String,
    /// A command in backticks stays on one row, so that it can be copied.
    is_in_code: bool,
}

impl WordWrap {
    /// The only escape sequences in `styled` must be styles.
    pub fn push(&mut self, styled: &str, output: &mut String) {
        if self.columns.is_none() {
            return output.push_str(styled);
        }
        for c in styled.chars() {
            if c == '\x1b' || !self.escape.is_empty() {
                self.push_escape(c);
            } else if c == '\n' {
                self.finish_word(output);
                output.push(c);
                (self.column, self.spaces) = (0, 0);
            } else if c == ' ' && !self.is_in_code {
                self.finish_word(output);
                self.spaces += 1;
            } else {
                let width = c.width().unwrap_or(1);
                self.word.push(c);
                self.word_width += width;
                // Chinese and Japanese have no spaces, and can break after any character.
                if width == 2 || self.word.len() > MAX_WORD_BYTES {
                    self.finish_word(output);
                }
            }
        }
    }

    fn push_escape(&mut self, c: char) {
        self.escape.push(c);
        if c == 'm' {
            self.is_in_code = self.escape == CODE.to_string();
            self.word += &std::mem::take(&mut self.escape);
        }
    }

    pub fn finish_word(&mut self, output: &mut String) {
        let columns = self.columns.unwrap_or(usize::MAX);
        if self.word_width > 0 {
            // The last column stays empty, since a cursor there cannot be saved and restored.
            if self.column > self.indent && self.column + self.spaces + self.word_width >= columns {
                output.push('\n');
                (self.column, self.spaces) = (0, self.indent.min(columns / 2));
            }
            output.push_str(&" ".repeat(self.spaces));
            self.column = (self.column + self.spaces + self.word_width) % columns;
            (self.spaces, self.word_width) = (0, 0);
        }
        output.push_str(&std::mem::take(&mut self.word));
    }
}
