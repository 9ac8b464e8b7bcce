//! `undo`: takes back the latest change, for "undo that". Only the builtin model has it.

use anyhow::Result;
use devhelp_gate::{Direction, UndoRequest};
use devhelp_proto::bad_input;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub struct Undo;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {}

impl Tool for Undo {
    const NAME: &str = "undo";
    const DESCRIPTION: &str = "Take back the latest change.";
    const PROPERTIES: Properties = Properties::DEFAULT;

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, _: Arguments) -> Result<ToolResult> {
        if ctx.turn.actor().is_llm() {
            bad_input!("you have no tool `undo`. Tell the user to run `devhelp undo`");
        }
        let request = UndoRequest {
            direction: Direction::Undo,
            id: None,
        };
        let outcome = devhelp_gate::undo(ctx.turn, &request).await?;
        let content = ctx.report_outcome(&outcome).await?;
        Ok(ToolResult::of(outcome, content))
    }
}
