//! `find_tasks`: the tasks beyond the few that come with a message.

use anyhow::Result;
use devhelp_proto::command::from_json;
use serde::Deserialize;
use serde_json::Value;

use super::{ToolResult, Use};

const MOST_SHOWN: usize = 15;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    query: String,
}

pub async fn call(using: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let (Arguments { query }, ctx) = (from_json("", arguments)?, using.ctx);
    using.announce(&query).await?;
    let index = ctx.turn.env.fresh_index().await?;
    let ranked = ctx
        .turn
        .cancel
        .run_until_cancelled(ctx.rank(&index, &query))
        .await
        .transpose()?
        .unwrap_or_default();
    let lines: Vec<String> = ranked
        .iter()
        .filter(|ranked| ranked.is_related())
        .take(MOST_SHOWN)
        .map(|ranked| ranked.task.for_model())
        .collect();
    Ok(ToolResult::text(if lines.is_empty() {
        "No task matches. Try other words, or grep the docs.".to_owned()
    } else {
        lines.join("\n")
    }))
}
