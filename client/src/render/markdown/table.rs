//! Lays a Markdown table out in columns, or as one record after another in a window that is too narrow.

use devhelp_proto::text::visible;
use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};
use textwrap::core::display_width;

use super::CODE;
use super::word_wrap::WordWrap;
use crate::render::{QUIET, STRONG};

const GAP: &str = "  ";
/// A column is not narrowed further than this.
const MIN_COLUMN_WIDTH: usize = 12;

/// `None` if `source` is no table after all.
pub fn render(source: &str, columns: Option<usize>) -> Option<String> {
    let (alignments, rows) = parse(source)?;
    let room = columns.map_or(usize::MAX, |columns| {
        columns.saturating_sub(1 + GAP.len() * (alignments.len() - 1))
    });
    let Some(widths) = fit(&rows, room) else {
        return (rows.len() > 1).then(|| as_records(&rows, columns));
    };

    let mut text = String::new();
    for (index, row) in rows.iter().enumerate() {
        let cells: Vec<String> = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| wrapped(cell, 0, Some(width + 1)))
            .collect();
        let height = cells.iter().map(|cell| cell.lines().count()).max().unwrap_or(0);
        for line in 0..height {
            let parts = cells.iter().zip(&widths).zip(&alignments);
            let padded = parts
                .map(|((cell, width), alignment)| pad(cell.lines().nth(line).unwrap_or_default(), *width, *alignment));
            text += padded.collect::<Vec<_>>().join(GAP).trim_end();
            text.push('\n');
        }
        if index == 0 {
            let rules: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
            text += &format!("{QUIET}{}{QUIET:#}\n", rules.join(GAP));
        }
    }
    Some(text)
}

/// The cells are styled, word by word, so that a style never runs on into the next column.
fn parse(source: &str) -> Option<(Vec<Alignment>, Vec<Vec<String>>)> {
    let mut events = Parser::new_ext(source, Options::ENABLE_TABLES);
    let Some(Event::Start(Tag::Table(alignments))) = events.next() else {
        return None;
    };
    let mut rows = Vec::new();
    let (mut row, mut cell) = (Vec::new(), String::new());
    let mut is_strong = false;
    let mut link = None;
    for event in events {
        match event {
            Event::Start(Tag::Strong) => is_strong = true,
            Event::End(TagEnd::Strong) => is_strong = false,
            Event::Start(Tag::Link { dest_url, .. }) => link = Some(dest_url),
            // A link's target is always shown, so that the label cannot disguise it.
            Event::End(TagEnd::Link) => cell += &format!(" ({})", visible(&link.take()?)),
            Event::Code(text) => cell += &format!("{CODE}{text}{CODE:#}"),
            Event::Text(text) if is_strong || rows.is_empty() => {
                cell.extend(visible(&text).split_inclusive(' ').map(|word| {
                    let bare = word.trim_end();
                    format!("{STRONG}{bare}{STRONG:#}{}", &word[bare.len()..])
                }));
            }
            // An entity such as `&#27;` has become a control character by now.
            Event::Text(text) | Event::InlineHtml(text) => cell += &visible(&text),
            Event::End(TagEnd::TableCell) => row.push(std::mem::take(&mut cell)),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => rows.push(std::mem::take(&mut row)),
            _ => {}
        }
    }
    // The parser drops the cells of a row that has more than the heading.
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
    let shown = anstream::adapter::strip_str(&rows.concat().concat()).to_string();
    (letters(&shown) >= letters(source)).then_some((alignments, rows))
}

/// Narrows the widest columns until all fit in `room`. `None` if that would break a word.
fn fit(rows: &[Vec<String>], room: usize) -> Option<Vec<usize>> {
    let widest = |column: usize, width: Option<usize>| {
        let cells = rows.iter().map(|row| wrapped(&row[column], 0, width));
        cells
            .filter_map(|cell| cell.lines().map(display_width).max())
            .max()
            .unwrap_or(0)
    };
    let count = rows.first()?.len();
    let mut widths: Vec<usize> = (0..count).map(|column| widest(column, None).min(room)).collect();
    let least: Vec<usize> = (0..count)
        .map(|column| widest(column, Some(MIN_COLUMN_WIDTH + 1)))
        .collect();
    if least.iter().sum::<usize>() > room {
        return None;
    }
    while widths.iter().sum::<usize>() > room {
        let column = (0..count)
            .filter(|column| widths[*column] > least[*column])
            .max_by_key(|column| widths[*column])?;
        widths[column] -= 1;
    }
    Some(widths)
}

fn as_records(rows: &[Vec<String>], columns: Option<usize>) -> String {
    let record = |row: &Vec<String>| -> String {
        let fields = rows[0].iter().zip(row);
        fields
            .map(|(heading, cell)| wrapped(&format!("{heading}: {cell}\n"), 2, columns))
            .collect()
    };
    rows[1..].iter().map(record).collect::<Vec<_>>().join("\n")
}

fn wrapped(text: &str, indent: usize, columns: Option<usize>) -> String {
    let mut wrap = WordWrap::default();
    (wrap.columns, wrap.indent) = (columns, indent);
    let mut output = String::new();
    wrap.push(text, &mut output);
    wrap.finish_word(&mut output);
    output
}

fn pad(text: &str, width: usize, alignment: Alignment) -> String {
    let room = width.saturating_sub(display_width(text));
    let before = match alignment {
        Alignment::Right => room,
        Alignment::Center => room / 2,
        Alignment::Left | Alignment::None => 0,
    };
    format!("{}{text}{}", " ".repeat(before), " ".repeat(room - before))
}
