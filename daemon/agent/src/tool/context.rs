//! One call of a tool, and the steps that several tools share.

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Event;
use devhelp_gate::{DispatchResult, Request, TurnContext, change_dir};
use devhelp_llm::{Call, Message, Transcript};
use devhelp_proto::exit::BadInput;
use devhelp_workspace::files::FileOpOutput;
use devhelp_workspace::files::edit::Edit;
use devhelp_workspace::secrets::{MASK, count_masks};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::ToolResult;
use crate::context::AgentContext;
use crate::role::Role;

pub struct ToolContext<'a> {
    pub agent: &'a AgentContext,
    pub turn: &'a TurnContext,
    pub transcript: &'a Transcript,
    pub call: &'a Call,
    pub subagents: &'a dyn SubagentRunner,
}

/// Lets a tool start a subagent without depending on the agent loop, which depends on the tools.
pub trait SubagentRunner: Sync {
    /// Returns the subagent's report.
    fn run_subagent<'a>(
        &'a self,
        ctx: &'a ToolContext<'a>,
        role: Role,
        job: &'a str,
    ) -> BoxFuture<'a, Result<ToolResult>>;
}

impl ToolContext<'_> {
    pub(super) fn raw_arguments(&self) -> Result<Value, BadInput> {
        self.call.parsed_arguments().map_err(BadInput)
    }

    /// Audits the call and shows it to the user. A call that passes the gate is audited there instead.
    pub async fn announce(&self, summary: &str) -> Result<()> {
        self.audit_request()?;
        self.show(summary).await
    }

    pub fn audit_request(&self) -> Result<()> {
        let details = json!({"tool": self.call.name, "arguments": self.raw_arguments()?});
        self.turn.audit(AuditEvent::Requested, details)
    }

    async fn show(&self, summary: &str) -> Result<()> {
        let event = Event::Tool {
            name: self.call.name.clone(),
            summary: summary.to_owned(),
            call: Some(self.call.id.clone()),
            subagent: self.agent.role_name(),
        };
        self.turn.emit(event).await
    }

    /// Waits for a read or a search, unless the turn is cancelled first.
    pub async fn finish_reading(&self, reading: impl Future<Output = Result<FileOpOutput>>) -> Result<ToolResult> {
        let Some(output) = self.turn.cancel.run_until_cancelled(reading).await else {
            return Ok(ToolResult::text("Interrupted.".to_owned()));
        };
        let FileOpOutput { text, file } = output?;
        Ok(ToolResult {
            file,
            ..ToolResult::text(text)
        })
    }

    /// Hands a command to the gate. The gate scores the run, since only it sees the tasks that another one needs.
    pub async fn run_command(&self, request: Request) -> Result<ToolResult> {
        let job_news = devhelp_gate::follow_draft(self.turn).await?;
        let outcome = devhelp_gate::dispatch(self.turn, &request).await?;
        let mut lines = vec![self.report_outcome(&outcome).await?];

        match outcome.cause() {
            DispatchResult::Ran(report) if self.turn.actor().is_llm() => {
                if let Some(offer) = &report.offer {
                    lines.push(offer.advice_for_model());
                }
                if report.output.is_empty() {
                    lines.push("It printed nothing.".to_owned());
                } else {
                    lines.push(format!("Output:\n{}", report.output));
                }
            }
            DispatchResult::Ran(report) => {
                if let Some(offer) = &report.offer {
                    self.turn.notice(offer.advice_for_user()).await?;
                }
            }
            DispatchResult::Job { output, ended, .. } => {
                // The user needs the id and the URL, and to know if what they enter there is not kept.
                if self.turn.actor().is_llm() && ended.is_none() {
                    self.turn.notice(outcome.to_string()).await?;
                }
                lines.push(format!("Its output so far:\n{output}"));
            }
            DispatchResult::Refused(_) => {
                lines.push("Correct the call, or tell the user that nothing fits.".to_owned());
            }
            _ => {}
        }

        Ok(ToolResult {
            content: lines.join("\n") + &job_news,
            is_error: !outcome.went_well(),
            outcome: Some(outcome),
            file: None,
        })
    }

    /// Hands an edit to the gate. With no `old` text, `new` replaces the whole file.
    pub async fn change_file(&self, path: String, old: Option<String>, new: String) -> Result<ToolResult> {
        self.show(&path).await?;

        let full_path = change_dir(&self.turn.workspace().root, &path);
        let known_versions = self.transcript.messages().iter().filter_map(|message| match message {
            Message::Result { file: Some(file), .. } => Some((file.path.clone(), file.digest.clone())),
            _ => None,
        });
        let edit = Edit {
            has_seen_mask: new.contains(MASK) && self.transcript.messages().iter().any(holds_mask),
            known: known_versions.collect(),
            path,
            old,
            new,
        };
        let (outcome, file) = devhelp_gate::edit_file(self.turn, &self.call.id, edit).await?;

        let content = self.report_outcome(&outcome).await?;
        self.turn.progress.score.lock().record_edit(full_path, &outcome);
        Ok(ToolResult {
            content,
            is_error: !outcome.went_well(),
            outcome: Some(outcome),
            file,
        })
    }

    /// Counts the call, tells the user if the gate did not even try it, and returns the start of the model's result.
    pub async fn report_outcome(&self, outcome: &DispatchResult) -> Result<String> {
        self.turn.progress.score.lock().count_call(outcome);

        let mut text = outcome.to_string();
        if matches!(outcome, DispatchResult::Refused(_) | DispatchResult::NeedUnmet { .. }) {
            self.turn.notice(&text).await?;
        }
        if outcome.denial().is_some() {
            text += "\nDo not try another way. Tell the user what was not done.";
        }
        Ok(text)
    }
}

/// Whether the message showed the model a masked secret.
fn holds_mask(message: &Message) -> bool {
    let has_mask = |text: &str| count_masks(text, false) > 0;
    match message {
        Message::User { prompt, context, .. } => has_mask(prompt) || has_mask(context),
        Message::Result { content, .. } => has_mask(content),
        _ => false,
    }
}
