//! `read`: shows a page of a file, of a directory, or of a stored text that was cut.

use anyhow::Result;
use devhelp_workspace::files::read::{Arguments, page_of};

use crate::recall;
use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub struct Read;

impl Tool for Read {
    const NAME: &str = "read";
    const DESCRIPTION: &str = "Read a file as numbered lines, 500 at most, list a directory, or see an image. Paths \
        start at the repository's root. Secret files are hidden.";
    const PROPERTIES: Properties = Properties {
        read_only: true,
        roles: Role::ALL,
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, arguments: Arguments) -> Result<ToolResult> {
        ctx.announce(&arguments.to_string()).await?;

        if let Some(text) = recall::stored_text(ctx, &arguments.path, arguments.last_line()).await? {
            let page = page_of(&ctx.turn.env.view, &text, &arguments)?;
            return Ok(ToolResult::text(page));
        }
        ctx.finish_reading(devhelp_gate::read_file(ctx.turn, arguments)).await
    }
}
