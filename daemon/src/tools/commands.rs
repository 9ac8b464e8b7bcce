//! `run_task` and `exec`: both only hand a request to the gate.

use anyhow::Result;
use devhelp_proto::command::{Command, from_json};
use serde::Deserialize;
use serde_json::Value;

use super::{ToolResult, Use};
use crate::gate::{self, Escalation, Request, Subject, Verdict};
use crate::work::Work;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunTask {
    task: String,
    args: Option<Vec<String>>,
    escalate: Option<Escalation>,
    background: Option<bool>,
    reason: Option<String>,
}

pub async fn run_task(Use { work, call, .. }: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let RunTask {
        task,
        args,
        escalate,
        background,
        reason,
    } = from_json("", arguments)?;
    let subject = Subject::Task {
        task,
        args: args.unwrap_or_default(),
    };
    dispatch(
        work,
        Request {
            subject,
            escalate,
            background: background == Some(true),
            reason,
            call: Some(call.id.clone()),
        },
    )
    .await
}

pub async fn exec(Use { work, call, .. }: &Use<'_>, mut arguments: Value) -> Result<ToolResult> {
    let mut take = |name| {
        arguments
            .as_object_mut()
            .and_then(|fields| fields.remove(name))
            .unwrap_or_default()
    };
    let (escalate, reason) = (
        from_json("escalate", take("escalate"))?,
        from_json("reason", take("reason"))?,
    );
    let background: Option<bool> = from_json("background", take("background"))?;
    let subject = Subject::Command(Command::from_value(arguments)?);
    dispatch(
        work,
        Request {
            subject,
            escalate,
            background: background == Some(true),
            reason,
            call: Some(call.id.clone()),
        },
    )
    .await
}

async fn dispatch(work: &Work, request: Request) -> Result<ToolResult> {
    let result = ToolResult::of(work, gate::dispatch(work, &request).await?).await?;
    let mut lines = vec![result.content];
    match result.verdict.as_ref().map_or(&Verdict::Cancelled, Verdict::cause) {
        Verdict::Ran(report) if work.actor.composes() => {
            lines.extend(report.offer.map(|offer| offer.advice_for_model()));
            lines.push(if report.output.is_empty() {
                "It printed nothing.".to_owned()
            } else {
                format!("Output:\n{}", report.output)
            });
        }
        Verdict::Ran(report) => {
            if let Some(offer) = report.offer {
                work.notice(offer.advice_for_user()).await?;
            }
        }
        Verdict::Job { output, .. } => lines.push(format!("Its output so far:\n{output}")),
        Verdict::Refused(_) => lines.push("Correct the call, or tell the user that nothing fits.".to_owned()),
        _ => {}
    }
    Ok(ToolResult {
        content: lines.join("\n"),
        ..result
    })
}
