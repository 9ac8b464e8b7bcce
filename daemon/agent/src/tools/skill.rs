//! `skill`: loads a skill's instructions, or a file from its folder.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::block_in_place;

use crate::skills::Skills;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub struct Skill;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    name: String,
}

impl Tool for Skill {
    const NAME: &str = "skill";
    const DESCRIPTION: &str = "Load one of the listed skills before work that it describes. Not when none fits, or \
        its text is still above.";
    const PROPERTIES: Properties = Properties {
        read_only: true,
        needs_skills: true,
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, Arguments { name }: Arguments) -> Result<ToolResult> {
        ctx.announce(&name).await?;

        let env = &ctx.turn.env;
        let text = block_in_place(|| Skills::find(&env.view, &env.home).load(&name))?;
        Ok(ToolResult::text(text))
    }
}
