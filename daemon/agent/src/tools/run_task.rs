//! `run_task`: runs one of the repository's tasks, through the gate.

use anyhow::Result;
use devhelp_gate::{Escalation, Request, Subject, TaskCall};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

// `exec` takes these three arguments too.
pub const ESCALATE_DESCRIPTION: &str = "More than the sandbox gives; the user is asked";
pub const BACKGROUND_DESCRIPTION: &str = "For a server or a log tail: starts it as a job";
pub const REASON_DESCRIPTION: &str = "Why, in a few words; the user sees it";

pub struct RunTask;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    #[schemars(description = "The task's id, without its arguments")]
    task: String,
    #[schemars(description = "Values for its parameters, in order")]
    args: Option<Vec<String>>,
    #[schemars(description = ESCALATE_DESCRIPTION)]
    escalate: Option<Escalation>,
    #[schemars(description = BACKGROUND_DESCRIPTION)]
    background: Option<bool>,
    #[schemars(description = REASON_DESCRIPTION)]
    reason: Option<String>,
}

impl Tool for RunTask {
    const NAME: &str = "run_task";
    const DESCRIPTION: &str =
        "Run one of the repository's tasks by its id. Prefer it to exec. Not for a question about how to do something.";
    const PROPERTIES: Properties = Properties {
        refusal_fails_turn: true,
        relayable: true,
        roles: &[Role::Executor],
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, arguments: Arguments) -> Result<ToolResult> {
        let mut task = TaskCall {
            task: arguments.task,
            args: arguments.args.unwrap_or_default(),
        };
        // A language model hears what is missing, and can ask for it in its own words.
        if !ctx.turn.actor().is_llm() {
            devhelp_gate::ask_for_missing_params(ctx.turn, &mut task).await?;
        }
        ctx.run_command(Request {
            subject: Subject::Task(task),
            escalate: arguments.escalate,
            background: arguments.background.unwrap_or(false),
            reason: arguments.reason,
            call: Some(ctx.call.id.clone()),
        })
        .await
    }
}
