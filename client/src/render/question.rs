//! Formats questions. A question is wrapped, never truncated, however narrow the window is.

use devhelp_proto::question::{LABEL_WIDTH, Label, Part};
use devhelp_proto::text::visible;
use devhelp_proto::v1::{Answered, Question, QuestionKind};

use super::diff::indented_diff;
use super::{QUIET, STRONG, WARNING, words};
use crate::screen::Capabilities;
use crate::wrap;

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
    if let Some(meaning) = words::always(question) {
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
    for part in question.shown_parts() {
        text += &format_part(&part, display);
    }
    for (index, option) in question.options.iter().enumerate() {
        let line = format!("    {}. {}", index + 1, visible(option));
        text += &wrap::hanging(&line, "       ", display.columns);
        text.push('\n');
    }
    text + &indented_diff(&question.diff, display)
}

fn format_part(part: &Part, display: Capabilities) -> String {
    match part {
        Part::Field(label, text) => format_row(Some(*label), text, "", display),
        Part::Code(label, lines) => {
            let mut rows = String::new();
            for (index, line) in lines.iter().enumerate() {
                let label = if index == 0 { Some(*label) } else { None };
                // Each line is marked, so that none can pass for a line of the question.
                rows += &format_row(label, &format!("| {line}"), "↪ ", display);
            }
            rows
        }
        Part::Change(text) => format_row(None, &format!("- {text}"), "  ", display),
        Part::TrustedTask(text) => format_paragraph(&format!("  {text}"), display),
        Part::Sentence(text) => format_paragraph(text, display),
    }
}

fn format_paragraph(text: &str, display: Capabilities) -> String {
    let line = format!("{INDENT}{}", visible(text));
    format!("{}\n", wrap::hanging(&line, "    ", display.columns))
}

/// Formats a value in its column, beside its label. Each line that wrapping adds starts with `continuation`.
fn format_row(label: Option<Label>, value: &str, continuation: &str, display: Capabilities) -> String {
    let (label_style, value_style) = match label {
        Some(Label::Warning) => (WARNING, WARNING),
        Some(Label::Command) => (QUIET, STRONG),
        _ => (QUIET, anstyle::Style::new()),
    };
    let padded_label = format!("{:<LABEL_WIDTH$} ", label.map_or("", Label::word));

    let value = visible(value);
    let value_start = INDENT.len() + padded_label.len();
    let value_columns = display.columns.map(|columns| columns.saturating_sub(value_start));
    let wrapped = wrap::hanging(&value, continuation, value_columns);
    let aligned = wrapped.replace('\n', &format!("\n{}", " ".repeat(value_start)));
    format!(
        "{INDENT}{}{}\n",
        display.styled(&padded_label, label_style),
        display.styled(&aligned, value_style)
    )
}

pub fn prompt(question: &Question, display: Capabilities) -> String {
    let keys = prompt_keys(question);
    let text = visible(words::prompt(question));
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
        0 if question.kind() == QuestionKind::Value => "type it, or Enter for none".to_owned(),
        0 => format!("y/N{always}{details}"),
        1 => "1, or Enter for none".to_owned(),
        last => format!("1-{last}, or Enter for none"),
    }
}

pub fn answer(answered: &Answered) -> String {
    visible(&words::answered(answered)).into_owned()
}
