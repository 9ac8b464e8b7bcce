//! Aligned columns for listings.

use std::borrow::Cow;

use devhelp_proto::text::visible;
use unicode_width::UnicodeWidthStr;

use crate::{screen, wrap};

/// One long cell should not push every other row's text aside.
const WIDEST_COLUMN: usize = 44;
/// With less, the last cell goes below the others.
const LEAST_FOR_LAST: usize = 24;

/// For stdout, where it fits the window and leaves nothing out.
pub fn format<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let measured = |cell: String| {
        let cell = if let Cow::Owned(escaped) = visible(&cell) {
            escaped
        } else {
            cell
        };
        (if cell.is_ascii() { cell.len() } else { cell.width() }, cell)
    };
    let rows: Vec<[(usize, String); N]> = rows.map(|row| row.map(measured)).collect();
    let columns: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].0)
            .filter(|width| *width <= WIDEST_COLUMN)
            .max()
            .unwrap_or(0)
    });
    let (window, before_last) = (
        screen::columns(std::io::stdout()),
        columns[..N - 1].iter().map(|width| width + 2).sum(),
    );
    let longest_last = rows.iter().map(|row| row[N - 1].0).max().unwrap_or(0);
    let is_cramped = window.is_some_and(|window| window < before_last + longest_last.min(LEAST_FOR_LAST));
    let indent = " ".repeat(if is_cramped { 2 } else { before_last });
    let (mut table, mut line, padding) = (String::new(), String::new(), " ".repeat(WIDEST_COLUMN + 2));
    for row in &rows {
        line.clear();
        for ((width, cell), column) in row.iter().zip(columns).take(N - usize::from(is_cramped)) {
            line.extend([
                cell,
                &padding[..if is_cramped { 0 } else { column.saturating_sub(*width) } + 2],
            ]);
        }
        table.extend([&wrap::hanging(line.trim_end_matches(' '), &indent, window), "\n"]);
        if is_cramped && row[N - 1].0 > 0 {
            table.extend([
                &wrap::hanging(&format!("{indent}{}", row[N - 1].1), &indent, window),
                "\n",
            ]);
        }
    }
    table
}

/// A stored time, in the user's zone.
pub fn local_time(stored: &str) -> String {
    match stored.parse::<jiff::Timestamp>() {
        Ok(time) => jiff::tz::TimeZone::system()
            .to_datetime(time)
            .strftime("%Y-%m-%d %H:%M:%S")
            .to_string(),
        Err(_) => stored.to_owned(),
    }
}
