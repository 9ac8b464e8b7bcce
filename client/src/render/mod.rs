//! Turns events into what the user sees.

mod captured;
mod export;
mod human;
mod json;
mod progress;
mod prose;
mod question;
mod spinner;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use devhelp_proto::text::visible;
use devhelp_proto::v1::{Event, TodoItem};

pub use captured::Captured;
pub use export::Markdown;
pub use human::{Human, Layout, tokens};
pub use json::{JsonArray, JsonLines};
pub use progress::ProgressBar;
pub use question::{answer, prompt, question, question_lines};

use crate::screen::Look;

pub const QUIET: Style = Style::new().dimmed();
pub const STRONG: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

pub trait Renderer {
    /// With `asks_on_terminal`, questions are shown there by someone else.
    fn show(&mut self, event: &Event, asks_on_terminal: bool) -> Result<()>;

    /// It wants even what the person has already seen on a lent terminal.
    fn is_for_programs(&self) -> bool {
        false
    }

    /// It wants `animate` called for each frame in which the terminal is free.
    fn is_animated(&self) -> bool {
        false
    }

    fn animate(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn choose(json: bool, layout: Layout) -> Box<dyn Renderer> {
    if json {
        Box::new(JsonLines::default())
    } else {
        Box::new(Human::new(layout))
    }
}

/// Each line is marked, so that none can pass for one of devhelp's own.
pub fn indented_diff(text: &str, look: Look) -> String {
    let inside = Look {
        columns: look.columns.map(|columns| columns.saturating_sub("  | ".len())),
        ..look
    };
    diff_lines(text, inside).map(|line| format!("  | {line}\n")).collect()
}

pub fn todo_line(item: &TodoItem) -> String {
    let mark = match item.status.as_str() {
        "done" => 'x',
        "in_progress" => '>',
        _ => ' ',
    };
    format!("[{mark}] {}", item.text)
}

pub fn diff(diff: &str, look: Look) -> String {
    diff_lines(diff, Look { columns: None, ..look })
        .map(|line| line + "\n")
        .collect()
}

fn diff_lines(diff: &str, look: Look) -> impl Iterator<Item = String> {
    diff.lines().flat_map(move |line| {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] | [b'd', ..] => STRONG,
            [b'+', ..] => GOOD,
            [b'-', ..] => BAD,
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        let line = visible(&line.replace('\t', "→   ")).into_owned();
        let wrapped = crate::wrap::hanging(&line, "↪ ", look.columns);
        wrapped
            .split('\n')
            .map(|part| look.styled(part, style))
            .collect::<Vec<_>>()
    })
}
