//! `write`: creates or replaces a whole file, through the gate.

use anyhow::Result;
use devhelp_workspace::files::edit::TextChange;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub struct Write;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

impl Tool for Write {
    const NAME: &str = "write";
    const DESCRIPTION: &str = "Create a file, or replace all of one. Not for changing a part: use edit.";
    const PROPERTIES: Properties = Properties {
        needs_own_commands: true,
        roles: &[Role::Executor],
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, Arguments { path, content }: Arguments) -> Result<ToolResult> {
        ctx.change_file(path, TextChange::Whole(content)).await
    }
}
