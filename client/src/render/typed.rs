//! Draws the line that the user types during a turn.

use anstyle::Style;
use devhelp_proto::text::visible;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{GOOD, QUIET};
use crate::screen::Capabilities;
use crate::wrap;

/// The terminal's own cursor stays at the end of the output, which is what keeps the screen right through a resize.
const CURSOR: Style = Style::new().invert();
/// More than any window shows of a long line.
const MAX_SHOWN_BYTES: usize = 2000;

#[derive(Clone, Copy)]
pub struct Typed<'a> {
    pub before_cursor: &'a str,
    pub after_cursor: &'a str,
    /// The lines that wait for the turn's end.
    pub queued: &'a [String],
}

impl Typed<'_> {
    pub fn is_empty(self) -> bool {
        self.before_cursor.is_empty() && self.after_cursor.is_empty()
    }

    /// One row, which scrolls to keep the cursor in view. While it is empty, it has as many `hints` as fit.
    pub fn row(self, hints: &[&str], display: Capabilities) -> String {
        let room = display.columns.unwrap_or(80).saturating_sub(6);
        let shown = |text: &str| visible(&text.replace('\n', "⏎").replace('\t', " ")).into_owned();

        let start = self
            .before_cursor
            .ceil_char_boundary(self.before_cursor.len().saturating_sub(MAX_SHOWN_BYTES));
        let mut before = shown(&self.before_cursor[start..]);
        let mut width = 0;
        let mut from_end = before.char_indices().rev();
        let too_far = from_end.find(|(_, c)| {
            width += c.width().unwrap_or(0);
            width >= room
        });
        if let Some((at, c)) = too_far {
            before.replace_range(..at + c.len_utf8(), "…");
        }

        let after = shown(&self.after_cursor[..self.after_cursor.floor_char_boundary(MAX_SHOWN_BYTES)]);
        let (under_cursor, after) = after.split_at(after.ceil_char_boundary(1));
        let cursor = display.styled(if under_cursor.is_empty() { " " } else { under_cursor }, CURSOR);
        let rest = if self.is_empty() {
            let fitting = (0..hints.len())
                .map(|first| hints[first..].join(" · "))
                .find(|hint| hint.width() <= room);
            display.styled(&fitting.unwrap_or_default(), QUIET)
        } else {
            wrap::truncate(after, Some(room.saturating_sub(before.width()) + 1)).into_owned()
        };
        format!("{}{before}{cursor}{rest}", display.styled("> ", GOOD.bold()))
    }
}
