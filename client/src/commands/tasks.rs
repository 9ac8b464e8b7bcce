//! `tasks` and `trust`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{command_line, visible};
use devhelp_proto::v1::{ListTasksRequest, Task, TrustRequest};

use super::Invocation;
use crate::{screen, table};

pub async fn list(invocation: &Invocation, query: String) -> Result<u8> {
    let nothing = if query.is_empty() { "No tasks found. Declare some in devhelp.toml." } else { "No task matches." };
    let request = ListTasksRequest { caller: invocation.caller(false)?, query };
    let reply = invocation.client().await?.list_tasks(request).await?.into_inner();
    for problem in &reply.problems {
        screen::note(&format!("Skipped {}", visible(problem)));
    }
    if invocation.global.json {
        screen::json_line(&reply.tasks)?;
    } else if reply.tasks.is_empty() {
        screen::note(nothing);
    } else {
        screen::out(table::format(reply.tasks.into_iter().map(row)))?;
    }
    Ok(exit::DONE)
}

fn row(task: Task) -> [String; 3] {
    let usage = [vec![task.id], task.params].concat().join(" ");
    [usage, task.runner, task.description.unwrap_or_else(|| command_line(&task.argv))]
}

pub async fn trust(invocation: &Invocation) -> Result<u8> {
    let request = TrustRequest { caller: invocation.caller(false)? };
    let reply = invocation.client().await?.trust(request).await?.into_inner();
    if invocation.global.json {
        screen::json_line(&reply)?;
        return Ok(exit::DONE);
    }
    let effect =
        if reply.allows.is_empty() { "It has no read tasks." } else { "These tasks now run without a question:" };
    let tasks: String = reply.allows.iter().map(|task| format!("  {}\n", visible(task))).collect();
    screen::out(format!("Trusted {} until it changes. {effect}\n{tasks}", visible(&reply.file)))?;
    Ok(exit::DONE)
}
