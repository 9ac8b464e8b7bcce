//! `delegate`: hands a job to a subagent, and returns its report.

use anyhow::Result;
use devhelp_llm::Call;
use devhelp_proto::bad_input;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub struct Delegate;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    #[schemars(description = "All that it needs to know: it sees nothing of this conversation")]
    description: String,
    role: Role,
}

impl Tool for Delegate {
    const NAME: &str = "delegate";
    const DESCRIPTION: &str = "Hand a self-contained job to a subagent, and get its report. An explorer reads and \
        searches (5 steps; several run side by side). An executor also runs and edits (15 steps). Not for a call or two.";
    const PROPERTIES: Properties = Properties::DEFAULT;

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, Arguments { description, role }: Arguments) -> Result<ToolResult> {
        if description.trim().is_empty() {
            bad_input!("`description` is empty. Say what to do, and what to report");
        }
        ctx.subagents.run_subagent(ctx, role, &description).await
    }

    /// An explorer has only read-only tools.
    fn is_read_only(call: &Call) -> bool {
        call.parsed_arguments()
            .is_ok_and(|arguments| arguments["role"] == Role::Explorer.name())
    }
}
