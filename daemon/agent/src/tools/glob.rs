//! `glob`: finds files by their paths.

use anyhow::Result;
use devhelp_workspace::files::glob::Arguments;

use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub struct Glob;

impl Tool for Glob {
    const NAME: &str = "glob";
    const DESCRIPTION: &str = "List the files whose paths match a pattern.";
    const PROPERTIES: Properties = Properties {
        read_only: true,
        roles: Role::ALL,
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, arguments: Arguments) -> Result<ToolResult> {
        ctx.announce(&arguments.to_string()).await?;
        ctx.finish_reading(devhelp_gate::glob_files(ctx.turn, arguments)).await
    }
}
