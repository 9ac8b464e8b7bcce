//! `job`: reads, waits for or stops a background command.

use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult, plain};

const MAX_WAIT: Duration = Duration::from_secs(60);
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
    Wait,
    Stop,
}

impl Tool for Job {
    const NAME: &str = "job";
    const DESCRIPTION: &str = "Read a background job's latest output, wait until it listens on a port, or stop it.";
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
            Action::Wait => "wait for",
            Action::Stop => "stop",
        };
        ctx.announce(&format!("{verb} {}", id.to_lowercase())).await?;

        if action == Action::Stop && !ctx.turn.options().dry_run {
            job.stop().await;
        }

        let patience = if action == Action::Wait {
            MAX_WAIT
        } else {
            Duration::ZERO
        };
        let address = ctx
            .turn
            .cancel
            .run_until_cancelled(job.wait_for_address(patience))
            .await;
        let running = match address.flatten() {
            Some(address) => format!("is running, and listens on {address}"),
            None => "is running".to_owned(),
        };
        let state = job.outcome().unwrap_or(running);
        // Only a language model needs the output of what it stopped.
        if action == Action::Stop && !ctx.turn.actor().is_llm() {
            return Ok(ToolResult::text(format!("`{}` {state}.", job.command)));
        }
        let output = job.last_output(MAX_OUTPUT_BYTES);
        let mut text = format!("`{}` {state}.\n", job.command);
        if output.is_empty() {
            text += "It printed nothing.";
        } else {
            text += &format!("The end of its output:\n{}", plain(&output));
        }
        Ok(ToolResult::text(text))
    }
}
