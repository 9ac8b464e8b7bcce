//! `run --help`, and `run TASK --help`, which describes a task and runs nothing.

use anyhow::{Context, Result};
use clap::CommandFactory;
use devhelp_proto::exit;
use devhelp_proto::text::{command_line, quote, visible};
use devhelp_proto::v1::{DescribeTaskReply, DescribeTaskRequest, Task, TaskParam};

use super::Invocation;
use crate::cli::Cli;
use crate::{screen, table};

const MAX_BODY_LINES: usize = 20;

pub fn of_run() -> Result<u8> {
    let mut cli = Cli::command();
    // Building gives each subcommand its full name and the options for every command.
    cli.build();
    cli.find_subcommand_mut("run")
        .context("there is no command `run`")?
        .print_help()?;
    Ok(exit::DONE)
}

pub async fn of_task(invocation: &Invocation, task: String) -> Result<u8> {
    let request = DescribeTaskRequest {
        caller: Some(invocation.caller()?),
        task,
    };
    let details = invocation.connect().await?.describe_task(request).await?.into_inner();
    if invocation.global.json {
        screen::json_line(&details)?;
        return Ok(exit::DONE);
    }

    let task = details.task.as_ref().context("the daemon described no task")?;
    let mut sections = Vec::new();
    if let Some(description) = &task.description {
        sections.push(format!("{}\n", visible(description)));
    }
    sections.push(format!("Usage: {}\n", visible(&usage(task, details.is_declared))));
    if !details.params.is_empty() {
        sections.push(params_section(&details));
    }
    sections.push(commands_section(task, &details));
    screen::out(sections.join("\n"))?;
    Ok(exit::DONE)
}

fn usage(task: &Task, is_declared: bool) -> String {
    let mut words = vec![format!("devhelp run {}", quote(&task.id))];
    words.extend_from_slice(&task.params);
    if !is_declared {
        words.push("[-- ARG...]".to_owned());
    }
    words.join(" ")
}

fn params_section(details: &DescribeTaskReply) -> String {
    let heading = if details.is_declared {
        "Parameters, in this order or as NAME=value:"
    } else {
        "Parameters, in this order:"
    };
    let rows = details
        .params
        .iter()
        .map(|param| [format!("  {}", param.name), describe_param(param)]);
    format!("{heading}\n{}", table::format(rows))
}

fn describe_param(param: &TaskParam) -> String {
    let values = if !param.choices.is_empty() {
        format!("one of {}", param.choices.join(", "))
    } else if let Some(pattern) = &param.pattern {
        format!("matches {pattern}")
    } else {
        "a word".to_owned()
    };
    match param.default_value.as_deref() {
        None => format!("{values} (required)"),
        Some("") => format!("{values} (optional)"),
        Some(default) => format!("{values} (default: {default})"),
    }
}

fn commands_section(task: &Task, details: &DescribeTaskReply) -> String {
    let mut lines = vec![format!("Source: {}", task.source)];
    if !details.needs.is_empty() {
        lines.push(format!("Needs: {}", details.needs.join(", ")));
    }
    if task.dir != "." {
        lines.push(format!("Directory: {}", task.dir));
    }
    let command = command_line(&task.argv);
    lines.push(format!("Command: {command}"));

    let adds_nothing = details.body.is_empty() || details.body == [command];
    if !adds_nothing {
        lines.push("Which runs:".to_owned());
        for line in details.body.iter().take(MAX_BODY_LINES) {
            lines.push(format!("  {}", line.replace('\t', "    ")));
        }
        if details.body.len() > MAX_BODY_LINES {
            lines.push(format!("  … and {} more", details.body.len() - MAX_BODY_LINES));
        }
    }
    lines.iter().map(|line| format!("{}\n", visible(line))).collect()
}
