//! `tasks`, `init` and `trust`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{command_line, count, visible};
use devhelp_proto::v1::{InitRequest, ListTasksReply, ListTasksRequest, Task, TrustRequest};

use super::Invocation;
use crate::render::ProgressBar;
use crate::{screen, table};

pub async fn list(invocation: &Invocation, query: String) -> Result<u8> {
    let nothing = if query.is_empty() {
        "No tasks found. Declare some in devhelp.toml, which `devhelp init` starts."
    } else {
        "No task matches."
    };
    let request = ListTasksRequest {
        caller: invocation.caller(None)?,
        query,
        masked: false,
    };
    let mut replies = invocation.client().await?.list_tasks(request).await?.into_inner();
    let (mut reply, mut bar) = (ListTasksReply::default(), ProgressBar::default());
    let mut rows = Vec::new();
    while let Some(mut next) = replies.message().await? {
        next.downloading.iter().for_each(|progress| bar.show(progress));
        if invocation.global.json {
            reply.tasks.append(&mut next.tasks)
        } else {
            rows.extend(next.tasks.drain(..).map(row))
        }
        reply = ListTasksReply {
            tasks: reply.tasks,
            ..next
        };
    }
    reply.notice.iter().for_each(|notice| screen::note(&visible(notice)));
    for problem in &reply.problems {
        screen::note(&format!("Skipped {}", visible(problem)));
    }
    if invocation.global.json {
        screen::json_line(&reply.tasks)?;
    } else if rows.is_empty() {
        screen::note(nothing);
    } else {
        screen::out(table::format(rows.into_iter()))?;
    }
    Ok(exit::DONE)
}

fn row(task: Task) -> [String; 3] {
    let usage = task.params.iter().fold(task.id, |usage, param| usage + " " + param);
    [
        usage,
        task.runner,
        task.description.unwrap_or_else(|| command_line(&task.argv)),
    ]
}

pub async fn init(invocation: &Invocation) -> Result<u8> {
    let request = InitRequest {
        caller: invocation.caller(None)?,
    };
    let reply = invocation.client().await?.init(request).await?.into_inner();
    let (file, tasks) = (visible(&reply.file), count(reply.tasks.into(), "task"));
    match invocation.global.json {
        true => screen::json_line(&reply)?,
        false => screen::out(format!(
            "Drafted {file} with {tasks}. Check it, then run `devhelp trust`.\n"
        ))?,
    }
    Ok(exit::DONE)
}

pub async fn trust(invocation: &Invocation) -> Result<u8> {
    let request = TrustRequest {
        caller: invocation.caller(None)?,
    };
    let reply = invocation.client().await?.trust(request).await?.into_inner();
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
    if reply.file.is_empty() {
        return Ok(exit::DONE);
    }
    let effect = if reply.allows.is_empty() {
        "It has no read tasks."
    } else {
        "These tasks now run without a question:"
    };
    let tasks: String = reply
        .allows
        .iter()
        .map(|task| format!("  {}\n", visible(task)))
        .collect();
    screen::out(format!(
        "Trusted {} until it changes. {effect}\n{tasks}",
        visible(&reply.file)
    ))?;
    Ok(exit::DONE)
}
