//! Colours unified diffs: each line by its sign, the code in it by its language, and the words that a line changes.

use std::ops::Range;

use anstyle::{AnsiColor, Style};
use devhelp_proto::text::visible;
use unicode_width::UnicodeWidthChar;

use super::highlight::{Highlight, KEYWORD};
use super::{BAD, GOOD, QUIET, STRONG};
use crate::screen::Capabilities;

const MARGIN: &str = "  | ";
const CONTINUATION: &str = "↪ ";
const MIN_COLUMNS: usize = 12;

/// A line, cut into styled pieces.
type Pieces = Vec<(String, Style)>;

/// Formats a diff that is shown by itself. Lines are not wrapped.
pub fn diff(text: &str, display: Capabilities) -> String {
    let display = Capabilities {
        columns: None,
        ..display
    };
    styled_lines(text, "", display)
        .iter()
        .map(|line| rows(line, "", "", display))
        .collect()
}

/// Formats a diff that is shown among other output. Each line gets a margin, so that none can be mistaken for one of
/// devhelp's own.
pub fn indented_diff(text: &str, display: Capabilities) -> String {
    styled_lines(text, "", display)
        .iter()
        .map(|line| rows(line, MARGIN, MARGIN, display))
        .collect()
}

/// Formats the diff of the file at `path`, with line numbers in place of the hunks' headers. Returns each line's rows.
pub fn numbered_diff(text: &str, path: &str, display: Capabilities) -> Vec<String> {
    let mut lines = Vec::new();
    let (mut old, mut new) = (1, 1);
    for (line, pieces) in text.lines().zip(styled_lines(text, path, display)) {
        let number = match line.chars().next() {
            Some('@') => {
                let start = |sign| {
                    line.split([' ', ','])
                        .find_map(|word| word.strip_prefix(sign)?.parse().ok())
                };
                (old, new) = (start('-').unwrap_or(1_u64), start('+').unwrap_or(1_u64));
                if !lines.is_empty() {
                    lines.push(display.styled("     ⋮", QUIET) + "\n");
                }
                continue;
            }
            Some('\\') => continue,
            Some('-') => old,
            _ => new,
        };
        old += u64::from(!line.starts_with('+'));
        new += u64::from(!line.starts_with('-'));
        let margin = format!("{number:>6} ");
        lines.push(rows(
            &pieces,
            &display.styled(&margin, QUIET),
            &" ".repeat(margin.len()),
            display,
        ));
    }
    lines
}

fn styled_lines(text: &str, path: &str, display: Capabilities) -> Vec<Pieces> {
    let lines: Vec<String> = text
        .lines()
        .map(|line| visible(&line.replace('\t', "→   ")).into_owned())
        .collect();
    let highlight_for = |path: &str| Highlight::new(path.rsplit_once('.').map_or("", |(_, extension)| extension));
    let mut path = path;
    let mut highlight = highlight_for(path);

    let mut styled = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let style = line_style(line);
        if let Some(name) = line.strip_prefix("+++ ") {
            path = name;
        } else if line.starts_with('@') && display.colour {
            // A hunk may begin anywhere, so a string that is still open must not run on into it.
            highlight = highlight_for(path);
        }
        let is_code = style != STRONG && line.starts_with(['+', '-', ' ']);
        if !is_code || !display.colour {
            styled.push(vec![(line.clone(), style)]);
            continue;
        }
        let (sign, code) = line.split_at(1);
        let pieces = if sign == "-" {
            vec![(code, style)]
        } else {
            highlight.pieces(code)
        };
        let changed = counterpart(&lines, index).map_or(0..0, |other| changed_part(code, &other[1..]));
        styled.push(code_line(sign, style, &pieces, changed));
    }
    styled
}

/// An added line stays green, so its keywords are bold and its comments dim.
fn code_line(sign: &str, line_style: Style, pieces: &[(&str, Style)], changed: Range<usize>) -> Pieces {
    let mut line = vec![(sign.to_owned(), line_style)];
    let mut offset = 0;
    for (text, own) in pieces {
        let style = match *own {
            _ if sign == " " => *own,
            KEYWORD => line_style.bold(),
            _ => line_style.effects(own.get_effects()),
        };
        let [start, end] = [changed.start, changed.end].map(|at| at.saturating_sub(offset).min(text.len()));
        let parts = [
            (&text[..start], style),
            (&text[start..end], line_style.invert()),
            (&text[end..], style),
        ];
        line.extend(parts.map(|(part, style)| (part.to_owned(), style)));
        offset += text.len();
    }
    line
}

/// The line that this one replaces, or is replaced by, if one line takes the place of one other.
fn counterpart(lines: &[String], index: usize) -> Option<&str> {
    let removed = if lines[index].starts_with('+') {
        index.checked_sub(1)?
    } else {
        index
    };
    let has_sign = |at: Option<usize>, sign| {
        at.and_then(|at| lines.get(at))
            .is_some_and(|line| line.starts_with(sign))
    };
    let is_pair = has_sign(Some(removed), '-')
        && has_sign(Some(removed + 1), '+')
        && !has_sign(removed.checked_sub(1), '-')
        && !has_sign(Some(removed + 2), '+');
    is_pair.then(|| lines[if index == removed { removed + 1 } else { removed }].as_str())
}

/// The words of `line` between what it shares with `other` at both ends. Empty if that is most of the line.
fn changed_part(line: &str, other: &str) -> Range<usize> {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs
            .take_while(|(one, other)| one == other)
            .map(|(c, _)| c.len_utf8())
            .sum()
    };
    let mut start = shared(&mut line.chars().zip(other.chars()));
    let mut end = line.len() - shared(&mut line[start..].chars().rev().zip(other[start..].chars().rev()));
    if line[start..end].starts_with(char::is_alphanumeric) {
        start = line[..start].trim_end_matches(char::is_alphanumeric).len();
    }
    if line[start..end].ends_with(char::is_alphanumeric) {
        end = line.len() - line[end..].trim_start_matches(char::is_alphanumeric).len();
    }
    if (end - start) * 3 > line.trim().len() * 2 {
        0..0
    } else {
        start..end
    }
}

/// Breaks a line at the window's edge. `further_margin` is plain, and as wide as `margin`.
fn rows(line: &Pieces, margin: &str, further_margin: &str, display: Capabilities) -> String {
    let room = display
        .columns
        .map(|columns| columns.saturating_sub(further_margin.len()));
    let room = room.filter(|room| *room >= MIN_COLUMNS).unwrap_or(usize::MAX);
    let mut text = margin.to_owned();
    let mut column = 0;
    for (piece, style) in line {
        let mut start = 0;
        for (at, c) in piece.char_indices() {
            let width = c.width().unwrap_or(0);
            if column + width > room {
                text += &format!(
                    "{}\n{further_margin}{CONTINUATION}",
                    display.styled(&piece[start..at], *style)
                );
                (start, column) = (at, CONTINUATION.chars().count());
            }
            column += width;
        }
        text += &display.styled(&piece[start..], *style);
    }
    text + "\n"
}

fn line_style(line: &str) -> Style {
    let is_file_header = line.starts_with("+++ ") || line.starts_with("--- ") || line.starts_with('d');
    if is_file_header {
        return STRONG;
    }
    match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('@') => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const COLOUR: Capabilities = Capabilities {
        colour: true,
        columns: None,
    };

    #[test]
    fn the_word_that_changes_stands_out() {
        let shown = diff("@@ -1 +1 @@\n-total = price * 10\n+total = price * 12\n", COLOUR);
        assert!(shown.contains(&COLOUR.styled("12", GOOD.invert())), "{shown:?}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn colours_never_change_the_text(hunk in "([-+ @][aé漢1 \"#]{0,6}\n){0,6}") {
            let text = format!("+++ b/a.py\n{hunk}");
            prop_assert_eq!(anstream::adapter::strip_str(&diff(&text, COLOUR)).to_string(), text);
        }
    }
}
