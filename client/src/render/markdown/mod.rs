//! Styles Markdown as it streams in. Nothing is ever redrawn, so scrollback, copying and resizing work as usual.
//!
//! Text is held back only while its meaning depends on what comes next, as after an opening `**`, in a
//! table, or in a line of code.

mod table;
mod word_wrap;

use std::iter::Peekable;
use std::ops::Range;

use anstyle::{AnsiColor, Style};
use devhelp_proto::text::inert;
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use self::word_wrap::WordWrap;
use super::highlight::Highlight;
use super::{QUIET, STRONG};
use crate::screen::Capabilities;

const CODE: Style = AnsiColor::Cyan.on_default();
const INLINE_MARKERS: [char; 3] = ['*', '`', '['];
/// A marker that is still unclosed after this many bytes is shown literally.
const MAX_PENDING_BYTES: usize = 200;
/// A longer row of a table, or line of code, is shown as it comes.
const MAX_WHOLE_LINE_BYTES: usize = 2000;
/// The rest of a longer table is shown as it was written.
const MAX_TABLE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct MarkdownStream {
    /// Text that cannot be styled until more has arrived.
    pending: String,
    /// The style of the current line, once its start has been shown.
    line_style: Option<Style>,
    /// The backticks or tildes that opened the current code block.
    open_fence: Option<String>,
    is_mid_word: bool,
    /// Whether an indented line at this point is code, rather than the continuation of a paragraph or a list.
    indent_starts_code: bool,
    /// Set in a code block that names its language.
    highlight: Option<Highlight>,
    /// The rows so far of what seems to be a table.
    table: String,
    wrap: WordWrap,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineState {
    Partial,
    Complete,
}

/// An inline element, such as `**bold**`.
struct Span {
    /// The element's byte range, including its markers.
    outer: Range<usize>,
    /// The byte range of the text between the markers.
    inner: Range<usize>,
    style: Style,
}

/// Formats a whole text.
pub fn markdown(text: &str, display: Capabilities) -> String {
    if !display.colour {
        return inert(text).into_owned();
    }
    let mut stream = MarkdownStream::default();
    stream.push(&inert(text), display.columns) + &stream.finish()
}

impl MarkdownStream {
    /// Returns the styled text that can be shown so far. The caller must have escaped control characters in `text`.
    pub fn push(&mut self, text: &str, columns: Option<usize>) -> String {
        self.wrap.columns = columns;
        let input = std::mem::take(&mut self.pending) + text;
        let mut output = String::new();
        for line in input.split_inclusive('\n') {
            let state = if line.ends_with('\n') {
                LineState::Complete
            } else {
                LineState::Partial
            };
            self.pending = self.take_line(line, state, &mut output).to_owned();
        }
        output
    }

    /// Returns whatever was held back, and resets the stream for the next reply.
    pub fn finish(&mut self) -> String {
        let pending = std::mem::take(&mut self.pending);
        let mut output = String::new();
        self.take_line(&pending, LineState::Complete, &mut output);
        self.end_table(&mut output);
        self.wrap.finish_word(&mut output);
        *self = Self::default();
        output
    }

    /// Like [`Self::render_line`], and first takes what can only be shown whole: a table, or a highlighted line.
    fn take_line<'a>(&mut self, line: &'a str, state: LineState, output: &mut String) -> &'a str {
        if self.line_style.is_some() || line.len() > MAX_WHOLE_LINE_BYTES {
            self.end_table(output);
            return self.render_line(line, state, output);
        }
        let is_row = self.open_fence.is_none() && line.trim_start().starts_with('|');
        if state == LineState::Partial && (is_row || self.highlight.is_some() || line.trim().is_empty()) {
            return line;
        }
        if is_row && self.table.len() < MAX_TABLE_BYTES {
            self.table += line.trim_start();
            return "";
        }
        self.end_table(output);
        if self.highlight.is_none() {
            return self.render_line(line, state, output);
        }
        if !self.consume_fence(line)
            && let Some(highlight) = &mut self.highlight
        {
            let code = line.trim_end_matches('\n');
            *output += &(highlight.line(code) + &line[code.len()..]);
        }
        ""
    }

    fn end_table(&mut self, output: &mut String) {
        if !self.table.is_empty() {
            let source = std::mem::take(&mut self.table);
            *output += &table::render(&source, self.wrap.columns).unwrap_or(source);
        }
    }

    /// Appends as much of `line` as possible to `output`, and returns the part that must be held back.
    fn render_line<'a>(&mut self, mut line: &'a str, state: LineState, output: &mut String) -> &'a str {
        let is_complete = state == LineState::Complete;
        let can_hold_back = |rest: &str| !is_complete && rest.len() < MAX_PENDING_BYTES;

        let mut styled = String::new();
        let style = match self.line_style {
            Some(style) => style,
            None => {
                if is_complete && self.consume_fence(line) {
                    return "";
                }
                if can_hold_back(line) && could_start_block(line) {
                    return line;
                }
                self.wrap.indent = hanging_indent(line);
                let style = self.consume_block_marker(&mut line, &mut styled);
                self.indent_starts_code = style == CODE || (is_complete && line.trim().is_empty());
                style
            }
        };

        let text = line.trim_end_matches('\n');
        let mut shown_len = text.len();
        if style == CODE {
            push_styled(text, style, &mut styled);
        } else {
            let spans = self.parse_spans(text);
            if let Some(marker) = self.first_undecided_marker(text, &spans)
                && can_hold_back(&text[marker..])
            {
                shown_len = marker;
            }
            push_spans(text, 0..shown_len, &mut spans.iter().peekable(), style, &mut styled);
        }
        let newline = &line[text.len()..];
        styled.push_str(newline);
        // Code is never wrapped, so that it can be copied.
        if style == CODE {
            output.push_str(&styled);
        } else {
            self.wrap.push(&styled, output);
        }

        if is_complete {
            self.line_style = None;
            self.is_mid_word = false;
        } else {
            self.line_style = Some(style);
            self.is_mid_word = !self.starts_word_after(&text[..shown_len]);
        }
        &text[shown_len..]
    }

    /// Returns whether `line` opens or closes a code block, and records the change if so.
    fn consume_fence(&mut self, line: &str) -> bool {
        let line = line.trim();
        let fence_char = if line.starts_with('~') { '~' } else { '`' };
        let info = line.trim_start_matches(fence_char);
        let fence = &line[..line.len() - info.len()];
        match &self.open_fence {
            Some(open) if fence.starts_with(open.as_str()) && info.is_empty() => self.open_fence = None,
            None if fence.len() >= 3 && !info.contains('`') => self.open_fence = Some(fence.to_owned()),
            _ => return false,
        }
        self.highlight = info.split_whitespace().next().map(Highlight::new);
        true
    }

    /// Moves the marker of a heading, list item or quotation from `line` to `output`. Returns the line's style.
    fn consume_block_marker(&self, line: &mut &str, output: &mut String) -> Style {
        let content = line.trim_start_matches(' ');
        let indent = &line[..line.len() - content.len()];
        let is_indented = indent.len() >= 4 || line.starts_with('\t');
        if self.open_fence.is_some() || (self.indent_starts_code && is_indented) {
            return CODE;
        }

        let Some((marker, rest)) = content.split_once(' ') else {
            return Style::new();
        };
        let (replacement, style) = match marker {
            "-" | "*" => ("• ", Style::new()),
            ">" => ("│ ", Style::new().italic()),
            "#" | "##" | "###" | "####" | "#####" | "######" => ("", STRONG.underline()),
            _ => return Style::new(),
        };
        output.push_str(indent);
        push_styled(replacement, QUIET, output);
        *line = rest;
        style
    }

    /// Returns the inline elements of `text`, ordered by their starts.
    fn parse_spans(&self, text: &str) -> Vec<Span> {
        if !text.contains(INLINE_MARKERS) {
            return Vec::new();
        }
        // The prefix stops the parser from reading the text as the start of a block.
        let prefix = if self.is_mid_word { "x" } else { "x " };
        let source = format!("{prefix}{text}");

        let mut spans = Vec::new();
        for (event, range) in Parser::new(&source).into_offset_iter() {
            let Some(start) = range.start.checked_sub(prefix.len()) else {
                continue;
            };
            let preceding = &source[..range.start];
            let element = &source[range];
            if let Some((inner, style)) = inline_content(&event, element, preceding) {
                spans.push(Span {
                    outer: start..start + element.len(),
                    inner: start + inner.start..start + inner.end,
                    style,
                });
            }
        }
        spans
    }

    /// Returns the position of the first marker whose meaning depends on text that has not arrived yet.
    fn first_undecided_marker(&self, text: &str, spans: &[Span]) -> Option<usize> {
        let mut spans = spans.iter().peekable();
        let mut decided_until = 0;
        for (index, marker) in text.match_indices(INLINE_MARKERS) {
            while let Some(span) = spans.next_if(|span| span.outer.start <= index) {
                // A span at the very end of the text could still change, as `*a*` does when `*` follows.
                if span.outer.end < text.len() {
                    decided_until = decided_until.max(span.outer.end);
                }
            }
            if index < decided_until {
                continue;
            }

            let rest = &text[index + 1..];
            let lookahead = &rest[..rest.floor_char_boundary(MAX_PENDING_BYTES)];
            let starts_word = self.starts_word_after(&text[..index]);
            let may_open_span = match marker {
                "*" => starts_word && !lookahead.starts_with([' ', '.', '/']),
                "[" => starts_word && could_be_link(lookahead),
                _ => true,
            };
            if may_open_span {
                return Some(index);
            }
        }
        None
    }

    /// Whether a new word would start after `preceding`, which continues the text already shown.
    fn starts_word_after(&self, preceding: &str) -> bool {
        match preceding.chars().next_back() {
            Some(last) => is_word_boundary(last),
            None => !self.is_mid_word,
        }
    }
}

/// Returns the range of `element` between its markers, and its style. Returns `None` for an element that is shown
/// literally, which includes underscores, and stars that may belong to a glob or a multiplication.
fn inline_content(event: &Event, element: &str, preceding: &str) -> Option<(Range<usize>, Style)> {
    let starts_word = preceding.ends_with(is_word_boundary);
    let after_stars = element.trim_start_matches('*');
    let is_emphasis = starts_word
        && element.starts_with('*')
        && after_stars.starts_with(|first: char| first.is_alphanumeric() || "`\"[".contains(first));
    match event {
        Event::Code(_) => {
            let backticks = element.len() - element.trim_start_matches('`').len();
            Some((backticks..element.len() - backticks, CODE))
        }
        Event::Start(Tag::Strong) if is_emphasis => Some((2..element.len() - 2, STRONG)),
        Event::Start(Tag::Emphasis) if is_emphasis => Some((1..element.len() - 1, Style::new().italic())),
        Event::Start(Tag::Link { link_type, .. }) if starts_word && *link_type == LinkType::Inline => {
            Some((1..element.rfind("](")?, Style::new().underline()))
        }
        _ => None,
    }
}

/// Whether a word can start after `c`. CJK scripts have no spaces, so each of their characters counts.
fn is_word_boundary(c: char) -> bool {
    let is_non_ascii_symbol = !c.is_ascii() && !c.is_alphanumeric();
    let is_cjk = c >= '\u{2e80}';
    c.is_whitespace() || "(\"*|".contains(c) || is_non_ascii_symbol || is_cjk
}

fn could_be_link(after_bracket: &str) -> bool {
    match after_bracket.split_once(']') {
        Some((_, after_label)) => after_label.is_empty() || after_label.starts_with('('),
        None => true,
    }
}

fn could_start_block(line: &str) -> bool {
    let content = line.trim_start_matches(' ');
    content.starts_with("```")
        || content.starts_with("~~~")
        || content.chars().all(|c| "#>*-`~.".contains(c) || c.is_ascii_digit())
}

/// The column at which the text of a list's item or of a quotation starts.
fn hanging_indent(line: &str) -> usize {
    let content = line.trim_start_matches(' ');
    let marker = content.split_once(' ').map_or("", |(marker, _)| marker);
    let is_number = marker
        .strip_suffix('.')
        .is_some_and(|digits| digits.parse::<u16>().is_ok());
    let marker_width = if is_number || ["-", "*", ">"].contains(&marker) {
        marker.len() + 1
    } else {
        0
    };
    line.len() - content.len() + marker_width
}

/// Appends `text[range]` to `output`, styling and consuming the spans that lie within the range.
fn push_spans<'a>(
    text: &str,
    range: Range<usize>,
    spans: &mut Peekable<impl Iterator<Item = &'a Span>>,
    style: Style,
    output: &mut String,
) {
    let mut position = range.start;
    while let Some(span) = spans.next_if(|span| span.outer.start >= position && span.outer.end <= range.end) {
        push_styled(&text[position..span.outer.start], style, output);

        let combined = span.style.effects(style.get_effects() | span.style.get_effects());
        // Recursion stops at a span that adds no style, which bounds the depth.
        if combined == style {
            push_styled(&text[span.inner.clone()], style, output);
        } else {
            push_spans(text, span.inner.clone(), spans, combined, output);
        }
        // Skip any nested spans that were shown literally.
        while spans.next_if(|nested| nested.outer.start < span.outer.end).is_some() {}

        // A link's target is always shown, so that the label cannot disguise it.
        if let Some(target) = text[span.inner.end..span.outer.end].strip_prefix(']') {
            push_styled(&format!(" {target}"), QUIET, output);
        }
        position = span.outer.end;
    }
    push_styled(&text[position..range.end], style, output);
}

fn push_styled(text: &str, style: Style, output: &mut String) {
    if !text.is_empty() {
        output.push_str(&format!("{style}{text}{style:#}"));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const DOCUMENT: &str = "## Done\nI **fixed `pay.rs`**, *twice*: see [docs](http://x/y).\n- one\n  * two\n> said\n\
        ```sh title=a\n# not a heading\nrm **/*.o\n```\n\n    - `date` **x**\n__init__.py, src/*/a/*.rs, 2*3*4, a[i](j) and [x] *open";
    const SHOWN: &str = "Done\nI fixed pay.rs, twice: see docs (http://x/y).\n• one\n  • two\n│ said\n\
        # not a heading\nrm **/*.o\n\n    - `date` **x**\n__init__.py, src/*/a/*.rs, 2*3*4, a[i](j) and [x] *open";

    const WIDE: &str = "12. Run `npm ci --silent` before **all** of the other steps\n\n| File | Lines |\n|---|--:|\n\
        | `a.rs` is the one that was changed | 7 |\n\n| First heading | Second heading | Third |\n|-|-|-|\n| one | two | a rather long cell |\n";
    const WIDE_IN_30_COLUMNS: &str = "12. Run npm ci --silent\n    before all of the other\n    steps\n\n\
        File                    Lines\n──────────────────────  ─────\na.rs is the one that        7\nwas changed\n\n\
        First     Second    Third\nheading   heading\n────────  ────────  ─────────\none       two       a rather\n                    long cell\n";

    fn streamed(text: &str, sizes: &[usize], columns: Option<usize>) -> String {
        let mut stream = MarkdownStream::default();
        let mut rest = text;
        let mut shown = String::new();
        for size in sizes.iter().cycle().take(text.len()) {
            let (piece, remainder) = rest.split_at(rest.ceil_char_boundary(*size));
            rest = remainder;
            shown += &stream.push(piece, columns);
        }
        anstream::adapter::strip_str(&(shown + &stream.finish())).to_string()
    }

    #[test]
    fn plain_words_are_never_held() {
        assert_eq!(MarkdownStream::default().push("Half a wor", None), "Half a wor");
        assert_eq!(
            MarkdownStream::default().push("So **bold** and **mo", None),
            format!("So {STRONG}bold{STRONG:#} and ")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn where_the_pieces_break_does_not_matter(sizes in prop::collection::vec(1..12usize, 1..9)) {
            prop_assert_eq!(streamed(DOCUMENT, &sizes, None), SHOWN);
            prop_assert_eq!(streamed(WIDE, &sizes, Some(30)), WIDE_IN_30_COLUMNS);
        }

        #[test]
        fn only_marks_are_ever_left_out(text in "[aé漢*`\\[\\]()#> \t\n_\\\\<|-]{0,40}", sizes in prop::collection::vec(1..9usize, 1..4)) {
            let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).collect::<String>();
            prop_assume!(!text.contains("```"));
            prop_assert_eq!(letters(&streamed(&text, &sizes, Some(14))), letters(&text));
        }
    }
}
