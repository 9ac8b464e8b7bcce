//! Aligned columns for listings.

use std::borrow::Cow;

use devhelp_proto::text::visible;
use unicode_width::UnicodeWidthStr;

use crate::{screen, wrap};

/// A wider cell does not widen its column, so that one long cell cannot push every other row's text aside.
const MAX_COLUMN_WIDTH: usize = 44;
/// If the window leaves less room than this for the last column, each row's last cell gets a line of its own.
const MIN_LAST_COLUMN_WIDTH: usize = 24;
const COLUMN_GAP: usize = 2;

struct Cell {
    text: String,
    width: usize,
}

impl Cell {
    fn new(mut text: String) -> Self {
        if let Cow::Owned(escaped) = visible(&text) {
            text = escaped;
        }
        let width = if text.is_ascii() { text.len() } else { text.width() };
        Self { text, width }
    }
}

pub fn format_with_heading<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    format(std::iter::once(heading.map(str::to_owned)).chain(rows))
}

/// Formats rows to fit the window of stdout. Long rows are wrapped, never truncated.
pub fn format<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<[Cell; N]> = rows.map(|row| row.map(Cell::new)).collect();
    let widths: [usize; N] = std::array::from_fn(|column| column_width(&rows, column));
    let last_column_start: usize = widths[..N - 1].iter().map(|width| width + COLUMN_GAP).sum();
    let widest_last_cell = rows.iter().map(|row| row[N - 1].width).max().unwrap_or(0);
    let needed_width = last_column_start + widest_last_cell.min(MIN_LAST_COLUMN_WIDTH);

    let window = screen::columns(std::io::stdout());
    if window.is_some_and(|columns| columns < needed_width) {
        return format_stacked(&rows, window);
    }

    let indent = " ".repeat(last_column_start);
    let spaces = " ".repeat(MAX_COLUMN_WIDTH + COLUMN_GAP);
    let mut table = String::new();
    let mut line = String::new();
    for row in &rows {
        line.clear();
        for (cell, width) in row.iter().zip(widths) {
            let padding = width.saturating_sub(cell.width) + COLUMN_GAP;
            line += &cell.text;
            line += &spaces[..padding];
        }
        table += &wrap::hanging(line.trim_end_matches(' '), &indent, window);
        table.push('\n');
    }
    table
}

fn column_width<const N: usize>(rows: &[[Cell; N]], column: usize) -> usize {
    let widths = rows.iter().map(|row| row[column].width);
    widths.filter(|width| *width <= MAX_COLUMN_WIDTH).max().unwrap_or(0)
}

/// The layout for a narrow window: cells are not aligned, and the last cell goes below the others.
fn format_stacked<const N: usize>(rows: &[[Cell; N]], window: Option<usize>) -> String {
    let gap = " ".repeat(COLUMN_GAP);
    let mut table = String::new();
    for row in rows {
        let leading_cells: Vec<&str> = row[..N - 1].iter().map(|cell| cell.text.as_str()).collect();
        table += &wrap::hanging(leading_cells.join(&gap).trim_end_matches(' '), &gap, window);
        table.push('\n');

        let last_cell = &row[N - 1];
        if last_cell.width > 0 {
            table += &wrap::hanging(&format!("{gap}{}", last_cell.text), &gap, window);
            table.push('\n');
        }
    }
    table
}

/// Formats an RFC 3339 timestamp in the user's time zone. Any other text is returned unchanged.
pub fn local_time(timestamp: &str) -> String {
    let Ok(time) = timestamp.parse::<jiff::Timestamp>() else {
        return timestamp.to_owned();
    };
    let local = jiff::tz::TimeZone::system().to_datetime(time);
    local.strftime("%Y-%m-%d %H:%M:%S").to_string()
}
