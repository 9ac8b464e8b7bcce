//! Formats questions. A question is wrapped, never truncated, however narrow the window is.

use devhelp_proto::text::visible;
use devhelp_proto::v1::{Answered, Question};

use super::diff::indented_diff;
use super::{QUIET, STRONG, WARNING};
use crate::screen::Capabilities;
use crate::wrap;

/// The daemon pads the label at the start of a line to this width.
const LABEL_COLUMNS: usize = 11;
const INDENT: &str = "  ";

/// Whether to tell the user that a no can carry a reason. Only a language model makes use of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReasonHint {
    Show,
    Hide,
}

/// Formats a whole question: its lines, the help for its keys, and its prompt.
pub fn question(question: &Question, display: Capabilities, reason_hint: ReasonHint) -> String {
    // A command's raw output may have left the terminal in a style that hides text.
    let reset = if display.colour { "\x1b[0m" } else { "" };
    let lines = question_lines(question, display);
    let key_help = format_key_hints(&key_hints(question, reason_hint), display.columns);
    format!(
        "{reset}\n{lines}{}{}",
        display.styled(&key_help, QUIET),
        prompt(question, display)
    )
}

fn key_hints(question: &Question, reason_hint: ReasonHint) -> Vec<String> {
    let mut hints = Vec::new();
    if let Some(meaning) = &question.always {
        hints.push(format!("a: {}", visible(meaning)));
    }
    if question.has_details {
        hints.push("d: show the diff".to_owned());
    }
    if reason_hint == ReasonHint::Show {
        let hint = if question.options.is_empty() {
            "n REASON: tell the model why not"
        } else {
            "or answer in your own words"
        };
        hints.push(hint.to_owned());
    }
    hints
}

/// Puts the hints on one line if they fit, and otherwise on a line each.
fn format_key_hints(hints: &[String], columns: Option<usize>) -> String {
    if hints.is_empty() {
        return String::new();
    }
    let one_line = format!("{INDENT}{}", hints.join(" · "));
    if columns.is_none_or(|columns| one_line.len() <= columns) {
        return one_line + "\n";
    }

    let mut lines = String::new();
    for hint in hints {
        lines += &wrap::hanging(&format!("{INDENT}{hint}"), "     ", columns);
        lines.push('\n');
    }
    lines
}

/// Formats everything above the prompt: the description, any options and any diff.
pub fn question_lines(question: &Question, display: Capabilities) -> String {
    let mut text = String::new();
    for line in &question.lines {
        text += &format_line(&visible(line), display);
        text.push('\n');
    }
    for (index, option) in question.options.iter().enumerate() {
        let line = format!("    {}. {}", index + 1, visible(option));
        text += &wrap::hanging(&line, "       ", display.columns);
        text.push('\n');
    }
    text + &indented_diff(&question.diff, display)
}

fn format_line(line: &str, display: Capabilities) -> String {
    let Some((label, value)) = split_label(line) else {
        return wrap::hanging(&format!("{INDENT}{line}"), "    ", display.columns).into_owned();
    };
    let (label_style, value_style) = match label.trim_end() {
        "careful" => (WARNING, WARNING),
        "command" => (QUIET, STRONG),
        _ => (QUIET, anstyle::Style::new()),
    };
    let continuation = match value.get(..2) {
        Some("| ") => "↪ ",
        Some("- ") => "  ",
        _ => "",
    };

    let value_start = INDENT.len() + LABEL_COLUMNS;
    let value_columns = display.columns.map(|columns| columns.saturating_sub(value_start));
    let wrapped = wrap::hanging(value, continuation, value_columns);
    let aligned = wrapped.replace('\n', &format!("\n{}", " ".repeat(value_start)));
    format!(
        "{INDENT}{}{}",
        display.styled(label, label_style),
        display.styled(&aligned, value_style)
    )
}

/// Splits a line into its padded label and its value. Returns `None` if the line has no label.
fn split_label(line: &str) -> Option<(&str, &str)> {
    let (label, value) = line.split_at_checked(LABEL_COLUMNS)?;
    // The longest label leaves room for only one space of padding.
    let is_label = label.ends_with("  ") || label == "model says ";
    if is_label { Some((label, value)) } else { None }
}

pub fn prompt(question: &Question, display: Capabilities) -> String {
    let keys = prompt_keys(question);
    let text = visible(&question.prompt);
    // The keys move to the next line rather than being split. The line must also have room for the answer.
    let needed_columns = text.len() + keys.len() + " [] y".len();
    let fits = display.columns.is_none_or(|columns| needed_columns <= columns);
    let separator = if fits { " " } else { "\n" };
    let styled = display.styled(&wrap::sentence(&text, "", display.columns), WARNING.bold());
    format!("{styled}{separator}[{keys}] ")
}

fn prompt_keys(question: &Question) -> String {
    let always = if question.always.is_some() { "/a" } else { "" };
    let details = if question.has_details { "/d" } else { "" };
    match question.options.len() {
        0 => format!("y/N{always}{details}"),
        1 => "1, or Enter for none".to_owned(),
        last => format!("1-{last}, or Enter for none"),
    }
}

pub fn answer(answered: &Answered) -> String {
    visible(&format!("{} ({})", answered.answer, answered.by)).into_owned()
}
