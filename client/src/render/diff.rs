//! Colours unified diffs.

use anstyle::{AnsiColor, Style};
use devhelp_proto::text::visible;

use super::{BAD, GOOD, STRONG};
use crate::screen::Capabilities;
use crate::wrap;

const MARGIN: &str = "  | ";

/// Formats a diff that is shown by itself. Lines are not wrapped.
pub fn diff(text: &str, display: Capabilities) -> String {
    format_lines(
        text,
        "",
        Capabilities {
            columns: None,
            ..display
        },
    )
}

/// Formats a diff that is shown among other output. Each line gets a margin, so that none can be mistaken for one of
/// devhelp's own.
pub fn indented_diff(text: &str, display: Capabilities) -> String {
    let columns = display.columns.map(|columns| columns.saturating_sub(MARGIN.len()));
    format_lines(text, MARGIN, Capabilities { columns, ..display })
}

fn format_lines(text: &str, margin: &str, display: Capabilities) -> String {
    let mut formatted = String::new();
    for line in text.lines() {
        let style = line_style(line);
        let printable = visible(&line.replace('\t', "→   ")).into_owned();
        for row in wrap::hanging(&printable, "↪ ", display.columns).split('\n') {
            formatted += &format!("{margin}{}\n", display.styled(row, style));
        }
    }
    formatted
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
