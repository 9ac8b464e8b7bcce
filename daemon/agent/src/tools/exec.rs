//! `exec`: runs a command that the model wrote, through the gate.

use anyhow::Result;
use devhelp_gate::{Escalation, Request, Subject};
use devhelp_proto::bad_input;
use devhelp_proto::command::Command;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::run_task::{BACKGROUND_DESCRIPTION, ESCALATE_DESCRIPTION, REASON_DESCRIPTION};
use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

pub struct Exec;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(rename = "command", alias = "cmd")]
    #[schemars(description = "A line of bash", with = "Option<String>")]
    line: Option<Value>,
    /// Other agents' tools have this, and models write it out of habit.
    #[schemars(skip)]
    description: Option<String>,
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
    const DESCRIPTION: &str = "Run a command when no task fits. Set command, or else one of program, shell and \
        tempScript. With program, each arg is passed as it is. For files, use read, grep, glob and edit.";
    const PROPERTIES: Properties = Properties {
        needs_own_commands: true,
        roles: &[Role::Executor],
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, arguments: Arguments) -> Result<ToolResult> {
        let mut fields = arguments.command;
        if let Some(line) = arguments.line {
            add_line(&mut fields, line)?;
        }
        let command = Command::from_value(Value::Object(fields))?;
        ctx.run_command(Request {
            subject: Subject::Command(command),
            escalate: arguments.escalate,
            background: arguments.background.unwrap_or(false),
            reason: arguments.reason.or(arguments.description),
            call: Some(ctx.call.id.clone()),
        })
        .await
    }
}

/// Puts `command` in the form of the other fields. As a list, it is a program with its arguments.
fn add_line(fields: &mut Map<String, Value>, line: Value) -> Result<()> {
    if let Some(other) = ["program", "shell", "tempScript"]
        .iter()
        .find(|mode| fields.contains_key(**mode))
    {
        bad_input!("the call sets `command` and `{other}`. Keep exactly one of them");
    }
    // A line of bash can start with a bracket too, but is then no JSON.
    let words = line
        .as_str()
        .and_then(|text| serde_json::from_str::<Vec<String>>(text).ok());
    match words.map_or(line, Value::from) {
        Value::Array(_) if fields.contains_key("args") => bad_input!("`command` is a list, so put `args` in it"),
        Value::Array(mut words) if !words.is_empty() => {
            fields.insert("program".into(), words.remove(0));
            fields.insert("args".into(), words.into());
        }
        program if fields.contains_key("args") => drop(fields.insert("program".into(), program)),
        script => drop(fields.insert("shell".into(), json!({"dialect": "bash", "script": script}))),
    }
    Ok(())
}
