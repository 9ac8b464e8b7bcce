//! Fits devhelp's own lines to the window. With no window, they stay as they are.

use std::borrow::Cow;

use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// With less room than this beside the indent, the terminal's own wrapping reads better.
const LEAST_ROOM: usize = 12;

/// Later lines start with `indent`, so that none can pass for a line of its own.
pub fn hanging<'a>(line: &'a str, indent: &str, columns: Option<usize>) -> Cow<'a, str> {
    fill(line, indent, columns, true)
}

/// Never breaks a path or a `quoted command`, which someone may want to copy.
pub fn sentence<'a>(line: &'a str, indent: &str, columns: Option<usize>) -> Cow<'a, str> {
    fill(line, indent, columns, false)
}

fn fill<'a>(line: &'a str, indent: &str, columns: Option<usize>, breaks_words: bool) -> Cow<'a, str> {
    let Some(columns) = columns.filter(|columns| line.width() > *columns && *columns >= indent.width() + LEAST_ROOM)
    else {
        return line.into();
    };
    let separator = if breaks_words {
        WordSeparator::AsciiSpace
    } else {
        WordSeparator::Custom(words_and_quotes)
    };
    let options = Options::new(columns)
        .subsequent_indent(indent)
        .word_splitter(WordSplitter::NoHyphenation);
    let options = options.word_separator(separator).break_words(breaks_words);
    textwrap::fill(line, options).into()
}

fn words_and_quotes(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut is_quoted = false;
    let ends_word = move |c: char| {
        is_quoted ^= c == '`';
        c == ' ' && !is_quoted
    };
    Box::new(line.split_inclusive(ends_word).map(Word::from))
}

/// Ends in an ellipsis if it had to be shortened.
pub fn cut(line: &str, columns: Option<usize>) -> Cow<'_, str> {
    let Some(columns) = columns.filter(|columns| line.width() > *columns) else {
        return line.into();
    };
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    line.chars().take_while(fits).chain(['…']).collect::<String>().into()
}
