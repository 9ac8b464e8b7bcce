//! `run_task` and `exec`: both only hand a request to the gate.

use anyhow::Result;
use devhelp_gate::{DispatchResult, Escalation, Request, Subject};
use devhelp_proto::command::{Command, from_json};
use serde::Deserialize;
use serde_json::Value;

use super::{ToolResult, Use};
use crate::context::AgentContext;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunTask {
    task: String,
    args: Option<Vec<String>>,
    escalate: Option<Escalation>,
    background: Option<bool>,
    reason: Option<String>,
}

pub async fn run_task(Use { ctx, call, .. }: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let RunTask {
        task,
        args,
        escalate,
        background,
        reason,
    } = from_json("", arguments)?;
    let subject = Subject::Task(devhelp_gate::TaskCall {
        task,
        args: args.unwrap_or_default(),
    });
    dispatch(
        ctx,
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

pub async fn exec(Use { ctx, call, .. }: &Use<'_>, mut arguments: Value) -> Result<ToolResult> {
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
        ctx,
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

async fn dispatch(ctx: &AgentContext, request: Request) -> Result<ToolResult> {
    let result = ToolResult::of(ctx, devhelp_gate::dispatch(&ctx.turn, &request).await?).await?;
    let mut lines = vec![result.content];
    match result
        .result
        .as_ref()
        .map_or(&DispatchResult::Cancelled, DispatchResult::cause)
    {
        DispatchResult::Ran(report) if ctx.turn.actor().is_llm() => {
            lines.extend(report.offer.as_ref().map(|offer| offer.advice_for_model()));
            lines.push(if report.output.is_empty() {
                "It printed nothing.".to_owned()
            } else {
                format!("Output:\n{}", report.output)
            });
        }
        DispatchResult::Ran(report) => {
            if let Some(offer) = &report.offer {
                ctx.turn.notice(offer.advice_for_user()).await?;
            }
        }
        DispatchResult::Job { output, .. } => lines.push(format!("Its output so far:\n{output}")),
        DispatchResult::Refused(_) => lines.push("Correct the call, or tell the user that nothing fits.".to_owned()),
        _ => {}
    }
    Ok(ToolResult {
        content: lines.join("\n"),
        ..result
    })
}
