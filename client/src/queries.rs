//! Read-only requests to the daemon that several commands share.

use std::path::Path;

use anyhow::Result;
use devhelp_proto::v1::{Approval, ListApprovalsRequest, ListTasksRequest, Task};

use crate::caller;
use crate::connect::Client;

/// Returns every task of the repository that contains `dir`.
pub async fn tasks(client: &mut Client, dir: &Path) -> Result<Vec<Task>> {
    let request = ListTasksRequest {
        caller: Some(caller::describe(dir, None)),
        ..Default::default()
    };
    let mut replies = client.list_tasks(request).await?.into_inner();
    let mut tasks = Vec::new();
    while let Some(reply) = replies.message().await? {
        tasks.extend(reply.tasks);
    }
    Ok(tasks)
}

/// Returns the questions that wait for an answer, in all sessions.
pub async fn pending_approvals(client: &mut Client) -> Result<Vec<Approval>> {
    let reply = client.list_approvals(ListApprovalsRequest {}).await?;
    Ok(reply.into_inner().approvals)
}

pub async fn is_question_pending(client: &mut Client, question_id: &str) -> Result<bool> {
    let approvals = pending_approvals(client).await?;
    Ok(approvals.iter().any(|approval| approval.id == question_id))
}
