//! How a question looks. All of it is shown, however narrow the window.

use devhelp_proto::text::visible;
use devhelp_proto::v1::{Answered, Question};

use super::{QUIET, STRONG, WARNING, indented_diff};
use crate::screen::Look;
use crate::wrap;

/// The daemon pads each line's label to this.
const LABEL: usize = 11;

pub fn question(question: &Question, look: Look, hears_reasons: bool) -> String {
    // A command's raw output may have left the terminal hiding text.
    let reset = if look.colour { "\x1b[0m" } else { "" };
    let keys = [
        question
            .always
            .as_ref()
            .map(|meaning| format!("a: {}", visible(meaning))),
        question.has_details.then(|| "d: show the diff".to_owned()),
        hears_reasons.then(|| {
            if question.options.is_empty() {
                "n REASON: tell the model why not"
            } else {
                "or answer in your own words"
            }
            .to_owned()
        }),
    ];
    let keys: Vec<String> = keys.into_iter().flatten().collect();
    let together = format!("  {}", keys.join(" · "));
    let keys = match look.columns {
        _ if keys.is_empty() => String::new(),
        Some(columns) if together.len() > columns => keys
            .iter()
            .map(|key| format!("{}\n", wrap::hanging(&format!("  {key}"), "     ", look.columns)))
            .collect(),
        _ => together + "\n",
    };
    format!(
        "{reset}\n{}{}{}",
        question_lines(question, look),
        look.styled(&keys, QUIET),
        prompt(question, look)
    )
}

pub fn question_lines(question: &Question, look: Look) -> String {
    let options = question.options.iter().zip(1..).map(|(option, number)| {
        format!(
            "{}\n",
            wrap::hanging(&format!("    {number}. {}", visible(option)), "       ", look.columns)
        )
    });
    let lines = question.lines.iter().map(|line| field(&visible(line), look));
    lines
        .chain(options)
        .chain([indented_diff(&question.diff, look)])
        .collect()
}

fn field(line: &str, look: Look) -> String {
    let is_label = |label: &str| label.ends_with("  ") || label == "model says ";
    let Some((label, value)) = line.split_at_checked(LABEL).filter(|(label, _)| is_label(label)) else {
        return format!("{}\n", wrap::hanging(&format!("  {line}"), "    ", look.columns));
    };
    let room = look.columns.map(|columns| columns.saturating_sub(2 + LABEL));
    let indent = match value.get(..2) {
        Some("| ") => "↪ ",
        Some("- ") => "  ",
        _ => "",
    };
    let (of_label, of_value) = match label.trim_end() {
        "careful" => (WARNING, WARNING),
        "command" => (QUIET, STRONG),
        _ => (QUIET, anstyle::Style::new()),
    };
    let value = wrap::hanging(value, indent, room).replace('\n', &format!("\n  {:LABEL$}", ""));
    format!("  {}{}\n", look.styled(label, of_label), look.styled(&value, of_value))
}

pub fn prompt(question: &Question, look: Look) -> String {
    let (always, details) = (
        question.always.as_ref().map_or("", |_| "/a"),
        if question.has_details { "/d" } else { "" },
    );
    let keys = match question.options.len() {
        0 => format!("y/N{always}{details}"),
        1 => "1, or Enter for none".to_owned(),
        last => format!("1-{last}, or Enter for none"),
    };
    let prompt = visible(&question.prompt);
    // The keys are never split across lines.
    let is_cramped = look
        .columns
        .is_some_and(|columns| prompt.len() + keys.len() + " [] y".len() > columns);
    let prompt = look.styled(&wrap::sentence(&prompt, "", look.columns), WARNING.bold());
    format!("{prompt}{}[{keys}] ", if is_cramped { "\n" } else { " " })
}

pub fn answer(answered: &Answered) -> String {
    visible(&format!("{} ({})", answered.answer, answered.by)).into_owned()
}
