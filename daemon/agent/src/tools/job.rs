//! `job`: reads or stops a background command.

use anyhow::Result;
use devhelp_proto::command::from_json;
use serde::Deserialize;
use serde_json::Value;

use super::{ToolResult, Use};

const OUTPUT_BYTES: u64 = 12 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    id: String,
    action: Action,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Read,
    Stop,
}

pub async fn call(using: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let (Arguments { id, action }, ctx) = (from_json("", arguments)?, using.ctx);
    let job = ctx
        .turn
        .gate()
        .jobs()
        .find(Some(&id), Some(&ctx.turn.workspace().key()))?;
    using.announce(&format!("{action:?} {id}").to_lowercase()).await?;
    if action == Action::Stop && !ctx.turn.options().dry_run {
        job.stop().await;
    }
    let state = job.outcome().unwrap_or("is running".to_owned());
    Ok(ToolResult::text(format!(
        "`{}` {state}. The end of its output:\n{}",
        job.command,
        job.last_output(OUTPUT_BYTES)
    )))
}
