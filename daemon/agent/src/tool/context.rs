//! One call of a tool, and the steps that several tools share.

use std::collections::HashMap;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Event;
use devhelp_gate::{DispatchResult, Request, TurnContext, change_dir};
use devhelp_llm::{Call, Message, Transcript};
use devhelp_proto::exit::BadInput;
use devhelp_workspace::files::FileOpOutput;
use devhelp_workspace::files::edit::{Edit, KnownFile, TextChange};
use devhelp_workspace::secrets::{MASK, count_masks};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::{ToolResult, plain};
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

    pub async fn show(&self, summary: &str) -> Result<()> {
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
        let FileOpOutput { text, file, image } = output?;
        Ok(ToolResult {
            file,
            image,
            ..ToolResult::text(text)
        })
    }

    /// Hands a command to the gate. The gate scores the run, since only it sees the tasks that another one needs.
    pub async fn run_command(&self, request: Request) -> Result<ToolResult> {
        let job_news = devhelp_gate::follow_draft(self.turn).await?;
        let outcome = devhelp_gate::dispatch(self.turn, &request).await?;
        let has_prompt = self.turn.actor().is_llm() && self.turn.actor().mcp_client().is_none();
        let wording = match &outcome {
            DispatchResult::Ran(report) if has_prompt => report.for_model(),
            _ => outcome.to_string(),
        };
        let mut lines = vec![self.report_in_words(&outcome, wording).await?];

        match outcome.cause() {
            DispatchResult::Ran(report) if self.turn.actor().is_llm() => {
                if let Some(offer) = &report.offer {
                    lines.push(offer.advice_for_model());
                }
                if report.output.is_empty() {
                    lines.push("It printed nothing.".to_owned());
                } else {
                    lines.push(format!("Output:\n{}", plain(&report.output)));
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
                lines.push(format!("Its output so far:\n{}", plain(output)));
            }
            DispatchResult::Refused(_) => {
                lines.push("Correct the call, or tell the user that nothing fits.".to_owned());
            }
            _ => {}
        }

        Ok(ToolResult::of(outcome, lines.join("\n") + &job_news))
    }

    /// Hands an edit to the gate.
    pub async fn change_file(&self, path: String, change: TextChange) -> Result<ToolResult> {
        self.show(&path).await?;

        let full_path = change_dir(&self.turn.workspace().root, &path);
        let is_whole = change.is_whole();
        let edit = Edit {
            has_seen_mask: change.writes(MASK) && self.transcript.messages().iter().any(holds_mask),
            known: self.known_files(),
            path,
            change,
        };
        let (outcome, edited) = devhelp_gate::edit_file(self.turn, &self.call.id, edit).await?;

        let mut content = self.report_outcome(&outcome).await?;
        if !is_whole && !edited.lines.is_empty() {
            content += &format!(" Changed lines: {}.", edited.lines);
        }
        self.turn.progress.score.lock().record_edit(full_path, &outcome);
        Ok(ToolResult {
            file: edited.version,
            ..ToolResult::of(outcome, content)
        })
    }

    fn known_files(&self) -> HashMap<String, KnownFile> {
        let mut known = HashMap::new();
        let mut may_be_rewritten = false;
        for message in self.transcript.messages().iter().rev() {
            let Message::Result {
                file, changed_files, ..
            } = message
            else {
                continue;
            };
            may_be_rewritten |= changed_files;
            if let Some(file) = file {
                known
                    .entry(file.path.clone())
                    .and_modify(|latest: &mut KnownFile| latest.earlier_digests.push(file.digest.clone()))
                    .or_insert(KnownFile {
                        digest: file.digest.clone(),
                        may_be_rewritten,
                        earlier_digests: Vec::new(),
                    });
            }
        }
        known
    }

    /// Counts the call, tells the user if the gate did not even try it, and returns the start of the model's result.
    pub async fn report_outcome(&self, outcome: &DispatchResult) -> Result<String> {
        self.report_in_words(outcome, outcome.to_string()).await
    }

    async fn report_in_words(&self, outcome: &DispatchResult, mut text: String) -> Result<String> {
        self.turn.progress.score.lock().count_call(outcome);
        if matches!(outcome, DispatchResult::Refused(_) | DispatchResult::NeedUnmet { .. }) {
            // What follows the first line, such as a quote from a file, is only for the model.
            let is_for_model = matches!(outcome, DispatchResult::Refused(_)) && self.turn.actor().is_llm();
            let shown = text.lines().next().filter(|_| is_for_model).unwrap_or(&text);
            self.turn.notice(shown).await?;
        }
        if outcome.is_declined_with_reason() {
            text += "\nDo as the user says. If they name no other way, try none, and tell them what was not done.";
        } else if outcome.denial().is_some() {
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
