//! The tools that a model can call. A failure is a result with a hint, and the loop goes on.

mod ask_user;
mod attach;
mod commands;
mod files;
mod find_tasks;

mod job;

mod recall;
mod skill;
mod todo;

use anyhow::Result;
pub use ask_user::chosen_option;
pub use attach::attachments;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Event;
use devhelp_base::files::FileVersion;
use devhelp_gate::DispatchResult;
use devhelp_llm::{Call, Transcript};
use devhelp_proto::exit::BadInput;
use devhelp_workspace::files::{grep, read};
use serde_json::{Value, json};

use crate::context::AgentContext;

pub const RUN_TASK: &str = "run_task";
pub const ASK_USER: &str = "ask_user";
pub const DELEGATE: &str = "delegate";
pub const JOB: &str = "job";
pub const SKILL: &str = "skill";

pub const TODO: &str = "todo";
pub const READING: [&str; 4] = ["read", "grep", "find_tasks", SKILL];
/// With these, a model runs or writes something of its own making.
pub const COMPOSING: [&str; 3] = ["exec", "edit", "write"];

/// One call of a tool.
pub struct Use<'a> {
    pub ctx: &'a AgentContext,
    pub transcript: &'a Transcript,
    pub call: &'a Call,
}

pub struct ToolResult {
    pub content: String,
    pub is_error: bool,
    /// How it came out, if it was to run or change something.
    pub result: Option<DispatchResult>,
    pub file: Option<FileVersion>,
}

impl ToolResult {
    pub fn text(content: String) -> Self {
        Self {
            content,
            is_error: false,
            result: None,
            file: None,
        }
    }

    /// Its first line says how the request came out.
    async fn of(ctx: &AgentContext, result: DispatchResult) -> Result<Self> {
        if matches!(result, DispatchResult::Refused(_) | DispatchResult::NeedUnmet { .. }) {
            ctx.turn.notice(result.to_string()).await?;
        }
        let advice = result
            .denial()
            .map_or("", |_| "\nDo not try another way. Tell the user what was not done.");
        Ok(Self {
            content: format!("{result}{advice}"),
            is_error: !result.went_well(),
            result: Some(result),
            file: None,
        })
    }
}

/// Any tool but `delegate`, which is the agent's own.
pub async fn call(using: &Use<'_>) -> Result<ToolResult> {
    let arguments = using.arguments()?;
    match using.call.name.as_str() {
        RUN_TASK => commands::run_task(using, arguments).await,
        "exec" => commands::exec(using, arguments).await,
        "find_tasks" => find_tasks::call(using, arguments).await,
        "read" => files::read(using, arguments).await,
        "grep" => files::grep(using, arguments).await,
        "edit" => files::edit(using, arguments).await,
        "write" => files::write(using, arguments).await,
        JOB => job::call(using, arguments).await,
        ASK_USER => ask_user::call(using, arguments).await,
        TODO => todo::call(using, arguments).await,
        SKILL => skill::call(using, arguments).await,
        _ => Err(using.unknown_tool()),
    }
}

impl Use<'_> {
    pub fn arguments(&self) -> Result<Value, BadInput> {
        self.call.parsed_arguments().map_err(BadInput)
    }

    pub fn unknown_tool(&self) -> anyhow::Error {
        let names: Vec<&str> = self
            .transcript
            .preamble
            .tools
            .iter()
            .map(|tool| tool.name.as_str())
            .collect();
        BadInput(format!(
            "you have no tool `{}`. Use one of {}",
            self.call.name,
            names.join(", ")
        ))
        .into()
    }

    /// For a call that does not pass the gate, which logs its own.
    pub async fn announce(&self, summary: &str) -> Result<()> {
        self.log()?;
        self.show(summary).await
    }

    fn log(&self) -> Result<()> {
        self.ctx.turn.audit(
            AuditEvent::Requested,
            json!({"tool": self.call.name, "arguments": self.arguments()?}),
        )
    }

    async fn show(&self, summary: &str) -> Result<()> {
        let (name, subagent) = (self.call.name.clone(), self.ctx.role.map(|role| role.name().to_owned()));
        self.ctx
            .turn
            .emit(Event::Tool {
                name,
                summary: summary.to_owned(),
                call: Some(self.call.id.clone()),
                subagent,
            })
            .await
    }

    /// Whatever the model got wrong becomes the result. An error that is left ends the turn.
    pub async fn conclude(&self, attempt: Result<ToolResult>) -> Result<ToolResult> {
        let Self { ctx, call, .. } = self;
        let result = match attempt.map_err(anyhow::Error::downcast::<BadInput>) {
            Ok(result) => result,
            Err(Ok(BadInput(reason))) => {
                let arguments = call
                    .parsed_arguments()
                    .unwrap_or_else(|_| call.arguments.as_str().into());
                ctx.turn.audit(
                    AuditEvent::Refused,
                    json!({"tool": call.name, "arguments": arguments, "by": "gate", "reason": reason}),
                )?;
                ctx.turn.notice(format!("Refused {}: {reason}.", call.name)).await?;
                let content = format!("Refused: {reason}.");
                let fails_turn = call.name == RUN_TASK || ctx.turn.actor().mcp_client().is_some();
                let result = fails_turn.then_some(DispatchResult::Refused(reason));
                ToolResult {
                    content,
                    is_error: true,
                    result,
                    file: None,
                }
            }
            Err(Err(fault)) => return Err(fault),
        };
        // A command's own output has brought the masker up to date.
        if !matches!(result.result, Some(DispatchResult::Ran(_))) {
            devhelp_gate::refresh_masker(&ctx.turn).await?;
        }
        Ok(ToolResult {
            content: ctx.turn.mask(&result.content),
            ..result
        })
    }
}
