//! `run_task` and `exec`: both only hand a request to the gate.

use anyhow::Result;
use devhelp_proto::command::{Command, from_json};
use serde::Deserialize;
use serde_json::Value;

use super::ToolResult;
use crate::gate::{self, Escalation, Request, Subject, Verdict};
use crate::model::Call;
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

pub async fn run_task(work: &Work, call: &Call, arguments: Value) -> Result<ToolResult> {
    let RunTask { task, args, escalate, background, reason } = from_json("", arguments)?;
    let subject = Subject::Task { task, args: args.unwrap_or_default() };
    dispatch(
        work,
        Request { subject, escalate, background: background == Some(true), reason, call: Some(call.id.clone()) },
    )
    .await
}

pub async fn exec(work: &Work, call: &Call, mut arguments: Value) -> Result<ToolResult> {
    let mut take = |name| arguments.as_object_mut().and_then(|fields| fields.remove(name)).unwrap_or_default();
    let (escalate, reason) = (from_json("escalate", take("escalate"))?, from_json("reason", take("reason"))?);
    let background: Option<bool> = from_json("background", take("background"))?;
    let subject = Subject::Command(Command::from_value(arguments)?);
    dispatch(
        work,
        Request { subject, escalate, background: background == Some(true), reason, call: Some(call.id.clone()) },
    )
    .await
}

async fn dispatch(work: &Work, request: Request) -> Result<ToolResult> {
    let verdict = gate::dispatch(work, &request).await?;
    if matches!(verdict, Verdict::Refused(_) | Verdict::NeedUnmet { .. }) {
        work.notice(verdict.to_string()).await?;
    }
    let mut lines = vec![verdict.to_string()];
    lines.extend(verdict.denial().map(|_| "Do not try another way. Tell the user what was not done.".to_owned()));
    match verdict.cause() {
        Verdict::Ran(report) if work.actor.composes() => {
            lines.extend(report.offer.map(|offer| offer.advice_for_model()));
            lines.push(if report.output.is_empty() {
                "It printed nothing.".to_owned()
            } else {
                format!("Output:\n{}", report.output)
            });
        }
        Verdict::Ran(report) => {
            if let Some(offer) = report.offer.filter(|offer| offer.sign.is_some()) {
                work.notice(offer.advice_for_user()).await?;
            }
        }
        Verdict::Job { output, .. } => lines.push(format!("Its output so far:\n{output}")),
        Verdict::Refused(_) => lines.push("Correct the call, or tell the user that nothing fits.".to_owned()),
        _ => {}
    }
    Ok(ToolResult { content: lines.join("\n"), is_error: !verdict.went_well(), verdict: Some(verdict) })
}
