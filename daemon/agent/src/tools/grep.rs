//! `grep`: searches files, or a stored text that was cut.

use anyhow::Result;
use devhelp_workspace::files::grep::{Arguments, grep_text};

use crate::recall;
use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub struct Grep;

impl Tool for Grep {
    const NAME: &str = "grep";
    const DESCRIPTION: &str = "Search file contents with a regular expression. Skips ignored and secret files. \
        Gives 50 matches and the total.";
    const PROPERTIES: Properties = Properties {
        read_only: true,
        roles: Role::ALL,
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, arguments: Arguments) -> Result<ToolResult> {
        ctx.announce(&arguments.to_string()).await?;

        let path = arguments.path.as_deref().unwrap_or_default();
        if let Some(text) = recall::stored_text(ctx, path, usize::MAX).await? {
            let matches = grep_text(&ctx.turn.env.view, &text, arguments)?;
            return Ok(ToolResult::text(matches));
        }
        ctx.finish_reading(devhelp_gate::grep_files(ctx.turn, arguments)).await
    }
}
