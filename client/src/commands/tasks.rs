//! `tasks`, `init` and `trust`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{command_line, count, visible};
use devhelp_proto::v1::{InitRequest, ListTasksRequest, Task, TrustRequest};

use super::Invocation;
use crate::render::ProgressBar;
use crate::{screen, table};

pub async fn list(invocation: &Invocation, query: String) -> Result<u8> {
    let empty_message = if query.is_empty() {
        "No tasks found. Declare some in devhelp.toml, which `devhelp init` starts."
    } else {
        "No task matches."
    };
    let request = ListTasksRequest {
        caller: Some(invocation.caller()?),
        query,
        masked: false,
    };
    let mut client = invocation.connect().await?;
    let mut replies = client.list_tasks(request).await?.into_inner();

    let mut progress_bar = ProgressBar::default();
    let mut tasks = Vec::new();
    let mut rows = Vec::new();
    let mut notice = None;
    let mut problems = Vec::new();
    while let Some(reply) = replies.message().await? {
        if let Some(progress) = &reply.downloading {
            progress_bar.show(progress);
        }
        // Rows are built as the batches arrive, so that a long listing need not keep every task in memory.
        if invocation.global.json {
            tasks.extend(reply.tasks);
        } else {
            rows.extend(reply.tasks.into_iter().map(row));
        }
        // Only the last reply's notice and problems count.
        notice = reply.notice;
        problems = reply.problems;
    }

    if let Some(notice) = &notice {
        screen::note(&visible(notice));
    }
    for problem in &problems {
        screen::note(&format!("Skipped {}", visible(problem)));
    }
    if invocation.global.json {
        screen::json_line(&tasks)?;
    } else if rows.is_empty() {
        screen::note(empty_message);
    } else {
        screen::out(table::format(rows.into_iter()))?;
    }
    Ok(exit::DONE)
}

fn row(task: Task) -> [String; 3] {
    let mut usage = task.id;
    for param in &task.params {
        usage.push(' ');
        usage.push_str(param);
    }
    let about = task.description.or(task.first_command);
    [usage, task.runner, about.unwrap_or_else(|| command_line(&task.argv))]
}

pub async fn init(invocation: &Invocation) -> Result<u8> {
    let request = InitRequest {
        caller: Some(invocation.caller()?),
    };
    let mut client = invocation.connect().await?;
    let reply = client.init(request).await?.into_inner();
    if invocation.global.json {
        screen::json_line(&reply)?;
    } else {
        let file = visible(&reply.file);
        let tasks = count(reply.tasks.into(), "task");
        screen::out(format!(
            "Drafted {file} with {tasks}. Check it, then run `devhelp trust`.\n"
        ))?;
    }
    Ok(exit::DONE)
}

pub async fn trust(invocation: &Invocation) -> Result<u8> {
    let request = TrustRequest {
        caller: Some(invocation.caller()?),
    };
    let mut client = invocation.connect().await?;
    let reply = client.trust(request).await?.into_inner();
    if invocation.global.json {
        screen::json_line(&reply)?;
        return Ok(exit::DONE);
    }
    if let Some(folder) = &reply.prompts {
        screen::out(format!(
            "Trusted the prompts in {} until they change.\n",
            visible(folder)
        ))?;
    }
    if let Some(file) = &reply.devcontainer {
        let allowed = reply.devcontainer_allows.join("; ");
        screen::out(format!(
            "Trusted {} until it changes. devhelp may {}.\n",
            visible(file),
            visible(&allowed)
        ))?;
    }
    if reply.file.is_empty() {
        return Ok(exit::DONE);
    }
    let effect = if reply.allows.is_empty() {
        "It has no read tasks."
    } else {
        "These tasks now run without a question:"
    };
    let mut report = format!("Trusted {} until it changes. {effect}\n", visible(&reply.file));
    for task in &reply.allows {
        report += &format!("  {}\n", visible(task));
    }
    screen::out(report)?;
    Ok(exit::DONE)
}
