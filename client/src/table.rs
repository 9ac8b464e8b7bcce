//! Aligned columns for listings.

use std::borrow::Cow;

use devhelp_proto::text::visible;
use unicode_width::UnicodeWidthStr;

/// One long cell should not push every other row's text aside.
const WIDEST_COLUMN: usize = 44;

pub fn format<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let measured = |cell: String| {
        let cell = if let Cow::Owned(escaped) = visible(&cell) { escaped } else { cell };
        (if cell.is_ascii() { cell.len() } else { cell.width() }, cell)
    };
    let rows: Vec<[(usize, String); N]> = rows.map(|row| row.map(measured)).collect();
    let columns: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].0).filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0)
    });
    let (mut table, padding) = (String::new(), " ".repeat(WIDEST_COLUMN + 2));
    for row in &rows {
        for ((width, cell), column) in row.iter().zip(columns) {
            table.extend([cell, &padding[..column.saturating_sub(*width) + 2]]);
        }
        table.truncate(table.trim_end_matches(' ').len());
        table.push('\n');
    }
    table
}

/// A stored time, in the user's zone.
pub fn local_time(stored: &str) -> String {
    match stored.parse::<jiff::Timestamp>() {
        Ok(time) => jiff::tz::TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string(),
        Err(_) => stored.to_owned(),
    }
}
