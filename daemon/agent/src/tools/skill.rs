//! `skill`: a skill's instructions, or a file of its folder.

use anyhow::Result;
use devhelp_proto::command::from_json;
use serde::Deserialize;
use serde_json::Value;

use super::{ToolResult, Use};
use crate::prompts::Skills;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    name: String,
}

pub async fn call(using: &Use<'_>, arguments: Value) -> Result<ToolResult> {
    let (Arguments { name }, ctx) = (from_json("", arguments)?, using.ctx);
    using.announce(&name).await?;
    Ok(ToolResult::text(
        Skills::find(&ctx.turn.env.view, &ctx.turn.env.home).load(&name)?,
    ))
}
