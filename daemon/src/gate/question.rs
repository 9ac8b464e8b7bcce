//! The wording of questions. A question shows everything that a yes would run.

use devhelp_proto::text::{command_line, quote};

use super::plan::Plan;
use super::trust;
use crate::event::Question;
use crate::tasks::{Catalog, FILE};

const BODY_LINES: usize = 6;

pub fn to_run(plan: &Plan, reason: Option<&str>) -> Question {
    let mut lines = describe(plan);
    lines.extend(reason.map(|reason| field("model", &format!("says: {reason}"))));
    lines.push(field("why", &why_asked(plan)));
    Question { lines, prompt: "Run it?".to_owned() }
}

pub fn to_trust(catalog: &Catalog, plan: &Plan, was_trusted: bool) -> Question {
    let mut lines = describe(plan);
    let why =
        if was_trusted { "it or its scripts changed since you trusted it" } else { "you have not trusted it yet" };
    lines.push(field("why", &format!("{FILE} calls this a read task, but {why}")));
    lines.push("Trusting the file lets these tasks run without a question, until it changes:".to_owned());
    lines.extend(trust::allowances(catalog).into_iter().map(|allowance| format!("  {allowance}")));
    Question { lines, prompt: format!("Trust {FILE} and run it?") }
}

fn describe(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    lines.extend(plan.task.iter().map(|task| field("task", &format!("{} ({})", task.id, task.source()))));
    match plan.argv.split_last() {
        // A script reads better line by line than as one quoted word.
        Some((script, shell)) if script.contains('\n') && shell.last().is_some_and(|flag| flag == "-c") => {
            lines.push(field("command", &command_line(shell)));
            lines.extend(block("script", script.split('\n')));
        }
        _ => lines.push(field("command", &command_line(&plan.argv))),
    }
    lines.extend(plan.script.iter().flat_map(|script| block("script", script.content.split('\n'))));
    if let Some(task) = plan.task.as_ref().filter(|task| task.declared.is_none() && task.runner != "script") {
        let more = task.body.lines().count().saturating_sub(BODY_LINES);
        let rest = (more > 0).then(|| format!("… and {more} more lines in {}", task.file));
        lines.extend(block("which runs", task.body.lines().take(BODY_LINES).chain(rest.as_deref())));
    }
    lines.extend(plan.env.iter().map(|(name, value)| match value {
        Some(value) => field("env", &format!("{}={}", quote(name), quote(value))),
        None => field("env", &format!("{} removed", quote(name))),
    }));
    lines.extend(plan.stdin.iter().flat_map(|stdin| block("stdin", stdin.split('\n'))));
    lines.push(field("directory", &plan.dir.to_string_lossy()));
    lines
}

fn why_asked(plan: &Plan) -> String {
    match &plan.task {
        Some(task) if trust::is_read_task(task) => format!("{FILE} is not trusted, and no sandbox confines this task"),
        Some(task) if task.declared.is_some() => "it is a write task, which runs with your full access".to_owned(),
        _ => "no sandbox confines it, so it runs with your full access".to_owned(),
    }
}

fn field(label: &str, value: &str) -> String {
    format!("{label:<10} {value}")
}

/// Each line is marked, so that none can pass for a line of the question.
fn block<'a>(label: &str, lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut lines: Vec<&str> = lines.collect();
    lines.pop_if(|last| last.is_empty());
    let marked = lines.into_iter().map(|line| format!("| {}", line.replace('\t', "    ")));
    marked.enumerate().map(|(index, line)| field(if index == 0 { label } else { "" }, &line)).collect()
}
