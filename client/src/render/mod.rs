//! Turns events into what the user sees.

mod captured;
mod human;
mod markdown;
mod progress;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use devhelp_proto::text::visible;
use devhelp_proto::v1::{Answered, Event, Question, TodoItem};

pub use captured::Captured;
pub use human::{Human, Layout};

pub use markdown::Markdown;
pub use progress::ProgressBar;

use crate::screen::{self, styled};

pub trait Renderer {
    /// With `asks_on_terminal`, questions are shown there by someone else.
    fn show(&mut self, event: &Event, asks_on_terminal: bool) -> Result<()>;

    /// It wants even what the person has already seen on a lent terminal.
    fn is_for_programs(&self) -> bool {
        false
    }
}

/// One event a line.
pub struct JsonLines;

impl Renderer for JsonLines {
    fn show(&mut self, event: &Event, _: bool) -> Result<()> {
        // An event of a kind that only a newer daemon knows has no `type` to print.
        event.kind.as_ref().map_or(Ok(()), |_| screen::json_line(event))
    }

    fn is_for_programs(&self) -> bool {
        true
    }
}

/// All events as one document, written as they come.
#[derive(Default)]
pub struct JsonArray {
    is_open: bool,
}

impl Renderer for JsonArray {
    fn show(&mut self, event: &Event, _: bool) -> Result<()> {
        screen::out(if std::mem::replace(&mut self.is_open, true) { "," } else { "[" })?;
        screen::json_line(event)
    }
}

impl JsonArray {
    pub fn close(self) -> Result<()> {
        Ok(screen::out(if self.is_open { "]\n" } else { "[]\n" })?)
    }
}

pub fn choose(json: bool, layout: Layout) -> Box<dyn Renderer> {
    if json { Box::new(JsonLines) } else { Box::new(Human::new(layout)) }
}

pub fn question(question: &Question, colour: bool) -> String {
    // A command's raw output may have left the terminal hiding text.
    let reset = if colour { "\x1b[0m" } else { "" };
    let lines = question_lines(question, colour);
    let always = question.always.as_ref().map(|meaning| format!("a: {}", visible(meaning)));
    let keys: Vec<String> =
        always.into_iter().chain(question.has_details.then(|| "d: show the diff".to_owned())).collect();
    let keys = if keys.is_empty() {
        String::new()
    } else {
        styled(&format!("  {}\n", keys.join(" · ")), Style::new().dimmed(), colour)
    };
    format!("{reset}\n{lines}{keys}{}", prompt(question, colour))
}

pub fn question_lines(question: &Question, colour: bool) -> String {
    let options = question.options.iter().zip(1..).map(|(option, number)| format!("  {number}. {option}"));
    let lines = question.lines.iter().cloned().chain(options).map(|line| format!("  {}\n", visible(&line)));
    lines.chain([indented_diff(&question.diff, colour)]).collect()
}

/// Each line is marked, so that none can pass for one of devhelp's own.
pub fn indented_diff(text: &str, colour: bool) -> String {
    diff(text, colour).lines().map(|line| format!("  | {line}\n")).collect()
}

pub fn todo_line(item: &TodoItem) -> String {
    let mark = match item.status.as_str() {
        "done" => 'x',
        "in_progress" => '>',
        _ => ' ',
    };
    format!("[{mark}] {}", item.text)
}

pub fn prompt(question: &Question, colour: bool) -> String {
    let (always, details) =
        (question.always.as_ref().map_or("", |_| "/a"), if question.has_details { "/d" } else { "" });
    let keys = match question.options.len() {
        0 => format!("y/N{always}{details}"),
        1 => "1, or Enter for none".to_owned(),
        last => format!("1-{last}, or Enter for none"),
    };
    format!("{} [{keys}] ", styled(&visible(&question.prompt), Style::new().bold(), colour))
}

pub fn diff(diff: &str, colour: bool) -> String {
    let line = |line: &str| {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] | [b'd', ..] => Style::new().bold(),
            [b'+', ..] => AnsiColor::Green.on_default(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        styled(&visible(&line.replace('\t', "    ")), style, colour) + "\n"
    };
    diff.lines().map(line).collect()
}

pub fn answer(answered: &Answered) -> String {
    visible(&format!("{} ({})", answered.answer, answered.by)).into_owned()
}
