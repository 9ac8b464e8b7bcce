//! The builtin model's few fixed sentences, around the repository's own words.

use devhelp_proto::text::{command_line, quote, visible};
use devhelp_workspace::tasks::{Catalog, TASK_FILE};

use super::answer::credentials;
use super::invocation::Invocation;
use super::step::Step;

/// Gives the command, where it is defined, and what the docs say of it.
pub fn explain(invocation: &Invocation, catalog: &Catalog) -> String {
    let Invocation { task, args } = invocation;
    let cd_prefix = if task.working_dir() == "." {
        String::new()
    } else {
        format!("cd {} && ", quote(task.working_dir()))
    };

    let mut lines = Vec::new();
    if let Some(description) = &task.description {
        lines.push(description.clone());
        lines.push(String::new());
    }

    if let Some(declared) = &task.declared {
        let names = task.params.iter().map(|param| param.name.clone());
        let values = names.zip(task.args_in_order(args).unwrap_or_default()).collect();
        lines.push(format!("    devhelp run {}", invocation.usage()));
        lines.push(String::new());
        lines.push(format!(
            "It runs: {cd_prefix}{}",
            command_line(&task.argv_with(args, &values))
        ));
        if !declared.needs.is_empty() {
            lines.push(format!("First it needs: {}", declared.needs.join(", ")));
        }
    } else {
        let placeholders: String = task.params.iter().map(|param| format!(" {}", param.usage())).collect();
        lines.push(format!("    {cd_prefix}{}{placeholders}", command_line(&task.argv)));
        lines.push(String::new());
        lines.push(format!("Or: devhelp run {}", invocation.usage()));
    }

    lines.push(format!("Source: {}", task.source()));
    if let Some(mention) = catalog.mentions_of(task).first() {
        lines.push(format!("Docs: {}:{}: {}", mention.file, mention.line, mention.context));
    }
    lines
        .iter()
        .map(|line| format!("{}\n", visible(&without_passwords(line))))
        .collect()
}

/// A command's words are judged one by one, since a value ends with its word.
fn without_passwords(line: &str) -> String {
    let mask = |word: &str| {
        if word.contains('=') {
            credentials::masked(word, false)
        } else {
            word.to_owned()
        }
    };
    line.split(' ').map(mask).collect::<Vec<_>>().join(" ")
}

pub fn task_list(invocations: &[Invocation]) -> String {
    let steps = invocations.iter().cloned().map(Step::Task);
    steps.map(|step| suggestion(&step)).collect()
}

/// A line with the command that runs the step.
pub fn suggestion(step: &Step) -> String {
    let (command, about) = match step {
        Step::Task(invocation) => (format!("run {}", invocation.usage()), invocation.task.about()),
        Step::Program(program) => (
            format!("exec -- {}", command_line(&program.argv)),
            format!("in {}/", program.dir),
        ),
    };
    format!("    devhelp {}  ({})\n", visible(&command), visible(&about))
}

pub fn nothing_fits(catalog: &Catalog) -> String {
    if catalog.tasks.is_empty() {
        format!("This repository has no tasks that devhelp can find, so nothing ran. Declare some in {TASK_FILE}.\n")
    } else {
        "No task fits, so nothing ran. `devhelp tasks` lists them all.\n".to_owned()
    }
}
