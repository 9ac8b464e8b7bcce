//! `edit`: replaces one piece of a file, through the gate.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub struct Edit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    path: String,
    #[schemars(description = "Must occur exactly once; without line numbers")]
    old: String,
    new: String,
}

impl Tool for Edit {
    const NAME: &str = "edit";
    const DESCRIPTION: &str = "Replace one exact piece of a file's text. Not for new files.";
    const PROPERTIES: Properties = Properties {
        needs_own_commands: true,
        roles: &[Role::Executor],
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, Arguments { path, old, new }: Arguments) -> Result<ToolResult> {
        ctx.change_file(path, Some(old), new).await
    }
}
