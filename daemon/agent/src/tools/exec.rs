//! `exec`: runs a command that the model wrote, through the gate.

use anyhow::Result;
use devhelp_gate::{Escalation, Request, Subject};
use devhelp_proto::command::Command;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::run_task::{BACKGROUND_DESCRIPTION, ESCALATE_DESCRIPTION, REASON_DESCRIPTION};
use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub struct Exec;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// `Command` parses these fields in a second step, so that its errors can name the faulty one.
    #[serde(flatten)]
    #[schemars(with = "Command")]
    command: Map<String, Value>,
    #[schemars(description = ESCALATE_DESCRIPTION)]
    escalate: Option<Escalation>,
    #[schemars(description = BACKGROUND_DESCRIPTION)]
    background: Option<bool>,
    #[schemars(description = REASON_DESCRIPTION)]
    reason: Option<String>,
}

impl Tool for Exec {
    const NAME: &str = "exec";
    const DESCRIPTION: &str = "Run a command when no task fits. Set exactly one of program, shell or tempScript. \
        With program, each arg is passed as it is, with no shell. There is no terminal. Not for looking at or \
        changing files: use read, grep and edit.";
    const PROPERTIES: Properties = Properties {
        needs_own_commands: true,
        roles: &[Role::Executor],
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, arguments: Arguments) -> Result<ToolResult> {
        let command = Command::from_value(Value::Object(arguments.command))?;
        ctx.run_command(Request {
            subject: Subject::Command(command),
            escalate: arguments.escalate,
            background: arguments.background.unwrap_or(false),
            reason: arguments.reason,
            call: Some(ctx.call.id.clone()),
        })
        .await
    }
}
