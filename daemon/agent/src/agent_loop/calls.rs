//! Runs a reply's tool calls, and gives each exactly one result, in the calls' order.

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_gate::{DispatchResult, NOT_RUN, OUTCOME_UNKNOWN};
use devhelp_llm::{Call, Message, RequestMessage};
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::task::block_in_place;
use tracing::Instrument;

use super::Agent;
use crate::prompts::instructions;
use crate::tool::{ToolContext, ToolResult};
use crate::tools;

const MAX_CONCURRENT_CALLS: usize = 8;
const MIN_RESULT_BYTES: usize = 800;

/// Shares a part of the context window among the results of one reply.
struct ResultBudget {
    bytes_left: usize,
    results_left: usize,
}

impl ResultBudget {
    /// Returns how many bytes of the next result are sent, or `None` if it fits whole.
    fn allot(&mut self, result_bytes: usize) -> Option<usize> {
        let share = (self.bytes_left / self.results_left).max(MIN_RESULT_BYTES);
        self.bytes_left = self.bytes_left.saturating_sub(result_bytes.min(share));
        self.results_left -= 1;
        (result_bytes > share).then_some(share)
    }
}

impl Agent<'_> {
    /// Neighbouring read-only calls run concurrently. Every other call runs alone.
    pub(super) async fn run_open_calls(&mut self) -> Result<()> {
        let calls = self.transcript.open_calls();
        let mut budget = ResultBudget {
            bytes_left: self.window.message_bytes() / 3,
            results_left: calls.len(),
        };

        let batches: Vec<&[Call]> = calls.chunk_by(|a, b| is_read_only(a) && is_read_only(b)).collect();
        for batch in batches {
            if self.ctx.turn.cancel.is_cancelled() {
                return self.close_open_calls();
            }
            let results = self.run_batch(batch).await?;
            self.ctx.turn.forget_resumed_answer();
            let has_failed = results.iter().any(|result| result.is_error);
            for (call, result) in batch.iter().zip(results) {
                self.append_result(call, result, &mut budget)?;
            }
            // The builtin model's calls are the steps of one order, such as "test and then deploy".
            if has_failed && !self.ctx.turn.actor().is_llm() {
                return self.close_open_calls();
            }
        }
        Ok(())
    }

    async fn run_batch(&self, calls: &[Call]) -> Result<Vec<ToolResult>> {
        let mut running = Vec::new();
        for call in calls {
            let span = tracing::debug_span!("tool_call", name = call.name, id = call.id);
            running.push(self.run_call(call).instrument(span).boxed());
        }
        stream::iter(running).buffered(MAX_CONCURRENT_CALLS).try_collect().await
    }

    /// A mistake of the model's becomes the call's result, and the loop goes on. Any other error ends the turn.
    async fn run_call(&self, call: &Call) -> Result<ToolResult> {
        let mut result = match self.call_tool(call).await {
            Ok(result) => result,
            Err(error) => {
                let BadInput(reason) = error.downcast()?;
                self.refuse(call, reason).await?
            }
        };

        // Running a command has already brought the masker up to date.
        if !matches!(result.outcome, Some(DispatchResult::Ran(_))) {
            devhelp_gate::refresh_masker(&self.ctx.turn).await?;
        }
        if !self.ctx.is_subagent() && self.ctx.turn.actor().is_llm() {
            result.content += &devhelp_gate::tell_of_failed_jobs(&self.ctx.turn).await?;
        }
        result.content = self.ctx.turn.mask(&result.content);
        Ok(result)
    }

    async fn call_tool(&self, call: &Call) -> Result<ToolResult> {
        let Some(tool) = tools::find(&call.name).filter(|tool| tool.properties.allows(self.ctx.role)) else {
            // The main agent hears of malformed arguments before it hears of a wrong name.
            if !self.ctx.is_subagent() {
                call.parsed_arguments().map_err(BadInput)?;
            }
            let offered = &self.transcript.preamble().tools;
            let names: Vec<&str> = offered.iter().map(|tool| tool.name.as_str()).collect();
            bad_input!("you have no tool `{}`. Use one of {}", call.name, names.join(", "));
        };

        let ctx = ToolContext {
            agent: self.ctx,
            turn: &self.ctx.turn,
            transcript: &self.transcript,
            call,
            subagents: self,
        };
        (tool.call)(&ctx).await
    }

    async fn refuse(&self, call: &Call, reason: String) -> Result<ToolResult> {
        let turn = &self.ctx.turn;
        let arguments = call
            .parsed_arguments()
            .unwrap_or_else(|_| call.arguments.as_str().into());
        let details = json!({"tool": call.name, "arguments": arguments, "by": "gate", "reason": reason});
        turn.audit(AuditEvent::Refused, details)?;
        turn.notice(format!("Refused {}: {reason}.", call.name)).await?;

        let outcome = DispatchResult::Refused(reason);
        let mut result = ToolResult::error(outcome.to_string());
        // An MCP client's turn is this one call.
        let fails_turn = turn.actor().mcp_client().is_some()
            || tools::find(&call.name).is_some_and(|tool| tool.properties.refusal_fails_turn);
        if fails_turn {
            turn.progress.score.lock().count_call(&outcome);
            result.outcome = Some(outcome);
        }
        Ok(result)
    }

    fn append_result(&mut self, call: &Call, mut result: ToolResult, budget: &mut ResultBudget) -> Result<()> {
        let turn = &self.ctx.turn;
        // A subagent's transcript is not stored, so the user's replies to it wait for its parent's result.
        let mut user_replies = Vec::new();
        if !self.ctx.is_subagent() {
            user_replies = turn.take_user_replies();
        } else if let Some(outcome) = &result.outcome {
            self.subagent_outcomes.push(turn.mask(&outcome.to_string()));
        }

        if self.model.reads_text() {
            self.missteps.judge_result(call, &mut result);
            self.add_folder_instructions(call, &mut result);
        }

        let changed_files = result.changed_files();
        let worth_sending = result.max_sent_bytes.filter(|bytes| *bytes < result.content.len());
        self.last_outcome = result.outcome;
        self.append(Message::Result {
            call: call.id.clone(),
            image: result.image,
            changed_files,
            max_sent_bytes: budget
                .allot(worth_sending.unwrap_or(result.content.len()))
                .or(worth_sending),
            content: result.content,
            is_error: result.is_error,
            file: result.file,
            user_replies,
        })
    }

    /// A folder's `AGENTS.md` goes with the first call that touches the folder, and again after a compaction drops it.
    fn add_folder_instructions(&self, call: &Call, result: &mut ToolResult) {
        let env = &self.ctx.turn.env;
        let arguments = call.parsed_arguments().unwrap_or_default();
        let path = match &result.file {
            Some(file) => Some(file.path.as_str()),
            None => arguments["path"].as_str().or(arguments["cwd"].as_str()),
        };
        let Some(path) = path.and_then(|path| env.view.resolve(path).ok()) else {
            return;
        };
        let was_sent = |opening: &str| {
            let has_it =
                |(_, message)| matches!(message, RequestMessage::Result { content, .. } if content.contains(opening));
            self.transcript.preamble().system.contains(opening)
                || self
                    .transcript
                    .request_messages(&self.current_compaction(), 0)
                    .any(has_it)
        };
        match block_in_place(|| instructions::for_folder(env, &path, &was_sent)) {
            Ok(text) => result.content += &text,
            Err(BadInput(problem)) => result.content += &format!("\n[devhelp: {problem}.]"),
        }
    }

    /// Gives a result to each call that a cancel, a crash or a failed step left without one.
    pub(super) fn close_open_calls(&mut self) -> Result<()> {
        for call in self.transcript.open_calls() {
            let outcomes = self.ctx.services.history.outcomes_of_call(self.session, &call.id)?;
            let lines: Vec<&str> = outcomes
                .iter()
                .map(|outcome| outcome.as_deref().unwrap_or(OUTCOME_UNKNOWN))
                .collect();
            let content = if lines.is_empty() {
                NOT_RUN.to_owned()
            } else {
                lines.join("\n")
            };
            self.append(Message::Result {
                call: call.id,
                content,
                is_error: true,
                max_sent_bytes: None,
                file: None,
                user_replies: Vec::new(),
                image: None,
                changed_files: false,
            })?;
        }
        Ok(())
    }
}

fn is_read_only(call: &Call) -> bool {
    tools::find(&call.name).is_some_and(|tool| (tool.is_read_only)(call))
}
