//! Fits devhelp's own lines to the window. When `columns` is `None`, there is no window and lines are unchanged.

use std::borrow::Cow;

use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// With less room than this beside the indent, the terminal's own wrapping reads better.
const MIN_TEXT_COLUMNS: usize = 12;

/// Wraps at spaces, and inside overlong words. Continuation lines start with `indent`, so that none can be mistaken
/// for a separate line.
pub fn hanging<'a>(line: &'a str, indent: &str, columns: Option<usize>) -> Cow<'a, str> {
    let Some(options) = options_if_too_wide(line, indent, columns) else {
        return line.into();
    };
    textwrap::fill(
        line,
        options.word_separator(WordSeparator::AsciiSpace).break_words(true),
    )
    .into()
}

/// Wraps like [`hanging`], but never inside a word or a `quoted command`, which the user may want to copy.
pub fn sentence<'a>(line: &'a str, indent: &str, columns: Option<usize>) -> Cow<'a, str> {
    let Some(options) = options_if_too_wide(line, indent, columns) else {
        return line.into();
    };
    let separator = WordSeparator::Custom(split_outside_backticks);
    textwrap::fill(line, options.word_separator(separator).break_words(false)).into()
}

/// Shortens a line that is wider than the window, and ends it with an ellipsis.
pub fn truncate(line: &str, columns: Option<usize>) -> Cow<'_, str> {
    let Some(columns) = columns.filter(|columns| line.width() > *columns) else {
        return line.into();
    };
    let mut shortened = String::new();
    let mut width = 0;
    for c in line.chars() {
        width += c.width().unwrap_or(0);
        if width >= columns {
            break;
        }
        shortened.push(c);
    }
    shortened.push('…');
    shortened.into()
}

/// Like [`truncate`], and leaves the last column empty, so that the terminal never wraps the line.
pub fn row(line: &str, columns: Option<usize>) -> String {
    truncate(line, columns.map(|columns| columns.saturating_sub(1))).into_owned()
}

fn options_if_too_wide<'a>(line: &str, indent: &'a str, columns: Option<usize>) -> Option<Options<'a>> {
    let columns = columns?;
    if line.width() <= columns || columns < indent.width() + MIN_TEXT_COLUMNS {
        return None;
    }
    let options = Options::new(columns).subsequent_indent(indent);
    Some(options.word_splitter(WordSplitter::NoHyphenation))
}

fn split_outside_backticks(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut is_quoted = false;
    let ends_word = move |c: char| {
        if c == '`' {
            is_quoted = !is_quoted;
        }
        c == ' ' && !is_quoted
    };
    Box::new(line.split_inclusive(ends_word).map(Word::from))
}
