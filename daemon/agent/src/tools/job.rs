//! `job`: reads or stops a background command.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

const MAX_OUTPUT_BYTES: u64 = 12 << 10;

pub struct Job;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    id: String,
    action: Action,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Read,
    Stop,
}

impl Tool for Job {
    const NAME: &str = "job";
    const DESCRIPTION: &str = "Read the latest output of a background job, or stop it. Do not call it again and \
        again to wait.";
    const PROPERTIES: Properties = Properties {
        relayable: true,
        roles: &[Role::Executor],
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, Arguments { id, action }: Arguments) -> Result<ToolResult> {
        let workspace = ctx.turn.workspace().key();
        let job = ctx.turn.gate().jobs().find(Some(&id), Some(&workspace))?;
        let verb = match action {
            Action::Read => "read",
            Action::Stop => "stop",
        };
        ctx.announce(&format!("{verb} {}", id.to_lowercase())).await?;

        if action == Action::Stop && !ctx.turn.options().dry_run {
            job.stop().await;
        }

        let state = job.outcome().unwrap_or("is running".to_owned());
        // Only a language model needs the output of what it stopped.
        if action == Action::Stop && !ctx.turn.actor().is_llm() {
            return Ok(ToolResult::text(format!("`{}` {state}.", job.command)));
        }
        let output = job.last_output(MAX_OUTPUT_BYTES);
        let mut text = format!("`{}` {state}.\n", job.command);
        if output.is_empty() {
            text += "It printed nothing.";
        } else {
            text += &format!("The end of its output:\n{output}");
        }
        Ok(ToolResult::text(text))
    }
}
