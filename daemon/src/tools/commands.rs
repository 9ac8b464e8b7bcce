//! `run_task` and `exec`: both only hand a request to the gate.

use anyhow::Result;
use devhelp_proto::command::{Command, from_json};
use serde::Deserialize;
use serde_json::Value;

use super::ToolResult;
use crate::gate::{self, Request, Subject, Verdict};
use crate::model::Call;
use crate::work::Work;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunTask {
    task: String,
    args: Option<Vec<String>>,
    reason: Option<String>,
}

pub async fn run_task(work: &Work, call: &Call, arguments: Value) -> Result<ToolResult> {
    let RunTask { task, args, reason } = from_json("", arguments)?;
    dispatch(work, call, Subject::Task { task, args: args.unwrap_or_default() }, reason).await
}

pub async fn exec(work: &Work, call: &Call, mut arguments: Value) -> Result<ToolResult> {
    let reason = arguments.as_object_mut().and_then(|fields| fields.remove("reason"));
    let reason = from_json("reason", reason.unwrap_or_default())?;
    dispatch(work, call, Subject::Command(Command::from_value(arguments)?), reason).await
}

async fn dispatch(work: &Work, call: &Call, subject: Subject, reason: Option<String>) -> Result<ToolResult> {
    let request = Request { subject, reason, call: Some(call.id.clone()) };
    let verdict = gate::dispatch(work, &request).await?;
    if matches!(verdict, Verdict::Refused(_) | Verdict::NeedUnmet { .. }) {
        work.notice(verdict.to_string()).await?;
    }
    let more = match verdict.cause() {
        Verdict::Ran(report) if report.output.is_empty() => "It printed nothing.".to_owned(),
        Verdict::Ran(report) => format!("Output:\n{}", report.output),
        Verdict::Refused(_) => "Correct the call, or tell the user that nothing fits.".to_owned(),
        Verdict::NotApproved(_) => "Do not try another way. Tell the user what was not done.".to_owned(),
        _ => String::new(),
    };
    let content = format!("{verdict}\n{more}");
    Ok(ToolResult { content, is_error: !verdict.went_well(), dispatched: Some((request.subject, verdict)) })
}
