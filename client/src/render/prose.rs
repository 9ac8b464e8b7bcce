//! Markdown as it streams. Nothing is redrawn, so scrollback, copying and resizing are the terminal's own.

use std::ops::Range;

use anstyle::{AnsiColor, Style};
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::{QUIET, STRONG};

const CODE: Style = AnsiColor::Cyan.on_default();
/// A mark that has not been closed after this many bytes is shown as it is.
const LONGEST_WAIT: usize = 200;

#[derive(Default)]
pub struct Prose {
    /// What cannot be shown until more has come.
    held: String,
    /// Known once the start of the line is.
    line_style: Option<Style>,
    /// The marks that opened the code block.
    fence: Option<String>,
    is_mid_word: bool,
    /// An indented line here is code, and not the rest of a paragraph or a list.
    may_be_code: bool,
}

/// Text between two marks.
struct Span {
    outer: Range<usize>,
    inner: Range<usize>,
    style: Style,
}

impl Prose {
    /// Takes inert text, and returns what can be shown so far.
    pub fn push(&mut self, text: &str) -> String {
        let (text, mut shown) = (std::mem::take(&mut self.held) + text, String::new());
        for line in text.split_inclusive('\n') {
            self.held = self.show(line, line.ends_with('\n'), &mut shown).to_owned();
        }
        shown
    }

    /// At the end of a reply.
    pub fn finish(&mut self) -> String {
        let (held, mut shown) = (std::mem::take(&mut self.held), String::new());
        self.show(&held, true, &mut shown);
        *self = Self::default();
        shown
    }

    /// Returns what has to wait.
    fn show<'a>(&mut self, mut line: &'a str, is_whole: bool, shown: &mut String) -> &'a str {
        let may_wait = |rest: &str| !is_whole && rest.len() < LONGEST_WAIT;
        if self.line_style.is_none() && is_whole && self.takes_fence(line) {
            return "";
        }
        let style = match self.line_style {
            Some(style) => style,
            None if may_wait(line) && could_start_block(line) => return line,
            None => {
                let style = self.start_line(&mut line, shown);
                self.may_be_code = style == CODE || (is_whole && line.trim().is_empty());
                style
            }
        };
        let text = line.trim_end_matches('\n');
        let mut end = text.len();
        if style == CODE {
            paint(text, style, shown);
        } else {
            let spans = self.spans(text);
            end = self
                .first_open_mark(text, &spans)
                .filter(|open| may_wait(&text[*open..]))
                .unwrap_or(end);
            paint_spans(text, 0..end, &mut spans.iter().peekable(), style, shown);
        }
        self.is_mid_word = !is_whole
            && text[..end]
                .chars()
                .last()
                .map_or(self.is_mid_word, |last| !opens_after(last));
        self.line_style = Some(style).filter(|_| !is_whole);
        shown.push_str(&line[text.len()..]);
        &text[end..]
    }

    fn takes_fence(&mut self, line: &str) -> bool {
        let line = line.trim();
        let info = line.trim_start_matches(line.chars().next().filter(|first| "`~".contains(*first)).unwrap_or('`'));
        let marks = &line[..line.len() - info.len()];
        match &self.fence {
            Some(fence) if marks.starts_with(fence.as_str()) && info.is_empty() => self.fence = None,
            None if marks.len() >= 3 && !info.contains('`') => self.fence = Some(marks.to_owned()),
            _ => return false,
        }
        true
    }

    /// Takes the marks of a heading, a list item or a quotation off the line.
    fn start_line(&self, line: &mut &str, shown: &mut String) -> Style {
        let indent = &line[..line.len() - line.trim_start_matches(' ').len()];
        let (lead, rest, style) = match line[indent.len()..].split_once(' ') {
            _ if self.fence.is_some() => return CODE,
            _ if self.may_be_code && (indent.len() >= 4 || line.starts_with('\t')) => return CODE,
            Some(("-" | "*", rest)) => ("• ", rest, Style::new()),
            Some((">", rest)) => ("│ ", rest, Style::new().italic()),
            Some((marks, rest)) if !marks.is_empty() && "######".starts_with(marks) => ("", rest, STRONG.underline()),
            _ => return Style::new(),
        };
        shown.push_str(indent);
        paint(lead, QUIET, shown);
        *line = rest;
        style
    }

    /// In order of their starts. Underscores, and stars that may belong to a glob or a product, stay as they are.
    fn spans(&self, text: &str) -> Vec<Span> {
        if !text.contains(['*', '`', '[']) {
            return Vec::new();
        }
        // The lead keeps the parser from seeing the start of a block.
        let lead = if self.is_mid_word { "x" } else { "x " };
        let source = format!("{lead}{text}");
        let spans = Parser::new(&source).into_offset_iter().filter_map(|(event, range)| {
            let (all, start) = (&source[range.clone()], range.start.checked_sub(lead.len())?);
            let is_emphasis = all.starts_with('*')
                && source[..range.start].ends_with(opens_after)
                && all
                    .trim_start_matches('*')
                    .starts_with(|first: char| first.is_alphanumeric() || "`\"[".contains(first));
            let ticks = all.len() - all.trim_start_matches('`').len();
            let (inner, style) = match event {
                Event::Code(_) => (ticks..all.len() - ticks, CODE),
                Event::Start(Tag::Strong) if is_emphasis => (2..all.len() - 2, STRONG),
                Event::Start(Tag::Emphasis) if is_emphasis => (1..all.len() - 1, Style::new().italic()),
                Event::Start(Tag::Link {
                    link_type: LinkType::Inline,
                    ..
                }) if source[..range.start].ends_with(opens_after) => (1..all.rfind("](")?, Style::new().underline()),
                _ => return None,
            };
            Some(Span {
                outer: start..start + all.len(),
                inner: start + inner.start..start + inner.end,
                style,
            })
        });
        spans.collect()
    }

    /// Where a mark stands whose meaning depends on what is still to come.
    fn first_open_mark(&self, text: &str, spans: &[Span]) -> Option<usize> {
        let (mut spans, mut settled) = (spans.iter().peekable(), 0);
        text.match_indices(['*', '`', '[']).map(|(at, _)| at).find(|at| {
            while let Some(span) = spans.next_if(|span| span.outer.start <= *at) {
                settled = settled.max(if span.outer.end < text.len() { span.outer.end } else { 0 });
            }
            let (mark, rest) = text[*at..].split_at(1);
            let starts_word = text[..*at].chars().last().map_or(!self.is_mid_word, opens_after);
            let rest = &rest[..rest.floor_char_boundary(LONGEST_WAIT)];
            *at >= settled
                && match mark {
                    "*" => starts_word && !rest.starts_with([' ', '.', '/']),
                    "[" => {
                        starts_word
                            && rest
                                .split_once(']')
                                .is_none_or(|(_, after)| after.is_empty() || after.starts_with('('))
                    }
                    _ => true,
                }
        })
    }
}

fn opens_after(c: char) -> bool {
    c.is_whitespace() || "(\"*|".contains(c) || !(c.is_ascii() || c.is_alphanumeric()) || c >= '\u{2e80}'
}

fn could_start_block(line: &str) -> bool {
    let line = line.trim_start_matches(' ');
    line.starts_with("```") || line.starts_with("~~~") || line.chars().all(|c| "#>*-`~".contains(c))
}

fn paint_spans<'a>(
    text: &str,
    range: Range<usize>,
    spans: &mut std::iter::Peekable<impl Iterator<Item = &'a Span>>,
    style: Style,
    shown: &mut String,
) {
    let mut at = range.start;
    while let Some(span) = spans.next_if(|span| span.outer.start >= at && span.outer.end <= range.end) {
        paint(&text[at..span.outer.start], style, shown);
        let combined = span.style.effects(style.get_effects() | span.style.get_effects());
        // Each style counts once, which also bounds the depth.
        match combined == style {
            true => paint(&text[span.inner.clone()], style, shown),
            false => paint_spans(text, span.inner.clone(), spans, combined, shown),
        }
        while spans.next_if(|inside| inside.outer.start < span.outer.end).is_some() {}
        // Where a link leads is always shown.
        if let Some(target) = text[span.inner.end..span.outer.end].strip_prefix(']') {
            paint(&format!(" {target}"), QUIET, shown);
        }
        at = span.outer.end;
    }
    paint(&text[at..range.end], style, shown);
}

fn paint(text: &str, style: Style, shown: &mut String) {
    if !text.is_empty() {
        shown.push_str(&format!("{style}{text}{style:#}"));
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

    fn streamed(text: &str, sizes: &[usize]) -> String {
        let (mut prose, mut rest, mut shown) = (Prose::default(), text, String::new());
        for size in sizes.iter().cycle().take(text.len()) {
            let piece;
            (piece, rest) = rest.split_at(rest.ceil_char_boundary(*size));
            shown += &prose.push(piece);
        }
        anstream::adapter::strip_str(&(shown + &prose.finish())).to_string()
    }

    #[test]
    fn plain_words_are_never_held() {
        assert_eq!(Prose::default().push("Half a wor"), "Half a wor");
        assert_eq!(
            Prose::default().push("So **bold** and **mo"),
            format!("So {STRONG}bold{STRONG:#} and ")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn where_the_pieces_break_does_not_matter(sizes in prop::collection::vec(1..12usize, 1..9)) {
            prop_assert_eq!(streamed(DOCUMENT, &sizes), SHOWN);
        }

        #[test]
        fn only_marks_are_ever_left_out(text in "[aé漢*`\\[\\]()#> \t\n_\\\\<-]{0,40}", sizes in prop::collection::vec(1..9usize, 1..4)) {
            let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).collect::<String>();
            prop_assume!(!text.contains("```"));
            prop_assert_eq!(letters(&streamed(&text, &sizes)), letters(&text));
        }
    }
}
