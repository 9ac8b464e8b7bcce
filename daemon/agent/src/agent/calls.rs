//! Runs a reply's calls, and gives each exactly one result, in the calls' order.

use anyhow::Result;
use devhelp_gate::{DispatchResult, NOT_RUN, OUTCOME_UNKNOWN, change_dir};
use devhelp_llm::{Call, Message};
use futures_util::{FutureExt, StreamExt, TryStreamExt};

use super::Agent;
use crate::role::Role;
use crate::tools::{self, ASK_USER, DELEGATE, ToolResult, Use};

const MOST_AT_ONCE: usize = 8;
const LEAST_SHOWN: usize = 800;

impl Agent<'_> {
    pub(super) async fn run_calls(&mut self) -> Result<()> {
        let calls = self.transcript.open_calls();

        let groups: Vec<&[Call]> = calls.chunk_by(|a, b| only_reads(a) && only_reads(b)).collect();
        let (mut room, mut left) = (self.window.room() / 3, calls.len());
        for group in groups {
            if self.ctx.turn.cancel.is_cancelled() {
                return self.close_open_calls();
            }
            let running: Vec<_> = group.iter().map(|call| self.call(call).boxed()).collect();
            let results: Vec<ToolResult> = futures_util::stream::iter(running)
                .buffered(MOST_AT_ONCE)
                .try_collect()
                .await?;
            self.ctx.turn.forget_resumed_answer();
            for (
                call,
                ToolResult {
                    content,
                    is_error,
                    result,
                    file,
                },
            ) in group.iter().zip(results)
            {
                if let Some(result) = result {
                    self.score(call, &result);
                    self.verdicts
                        .extend(self.role.map(|_| self.ctx.turn.mask(&result.to_string())));
                }
                let share = (room / left).max(LEAST_SHOWN);
                (room, left) = (room.saturating_sub(content.len().min(share)), left - 1);
                let shown = (content.len() > share).then_some(share);
                // A subagent's transcript is not kept, so they go with its parent's result.
                let heard = if self.role.is_none() {
                    self.ctx.turn.take_user_replies()
                } else {
                    Vec::new()
                };
                self.append(Message::Result {
                    call: call.id.clone(),
                    content,
                    is_error,
                    shown,
                    file,
                    heard,
                })?;
            }
        }
        Ok(())
    }

    /// The gate scores what runs, since only it sees the tasks that another one needs.
    fn score(&self, call: &Call, result: &DispatchResult) {
        let mut score = self.ctx.turn.progress.score.lock();
        score.count_call(result);
        if call.name == ASK_USER {
            score.record_choice(result);
        } else if let DispatchResult::Reviewed(_) = result {
            let arguments = call.parsed_arguments().unwrap_or_default();
            let file = change_dir(
                &self.ctx.turn.workspace().root,
                arguments["path"].as_str().unwrap_or_default(),
            );
            score.record_edit(file, result);
        }
    }

    async fn call(&self, call: &Call) -> Result<ToolResult> {
        let using = Use {
            ctx: self.ctx,
            transcript: &self.transcript,
            call,
        };
        let attempt = match call.name.as_str() {
            _ if self.role.is_some_and(|role| !role.may_use(&call.name)) => Err(using.unknown_tool()),
            DELEGATE => self.delegate(&using).await,
            _ => tools::call(&using).await,
        };
        using.conclude(attempt).await
    }

    /// After a cancel or a crash.
    pub(super) fn close_open_calls(&mut self) -> Result<()> {
        for call in self.transcript.open_calls() {
            let outcomes = self.ctx.services.history.outcomes_of_call(self.session, &call.id)?;
            let outcomes: Vec<&str> = outcomes
                .iter()
                .map(|outcome| outcome.as_deref().unwrap_or(OUTCOME_UNKNOWN))
                .collect();
            let content = if outcomes.is_empty() {
                NOT_RUN.to_owned()
            } else {
                outcomes.join("\n")
            };
            self.append(Message::Result {
                call: call.id,
                content,
                is_error: true,
                shown: None,
                file: None,
                heard: Vec::new(),
            })?;
        }
        Ok(())
    }
}

/// Such calls ask nothing and change nothing, so their order does not matter.
fn only_reads(call: &Call) -> bool {
    match call.name.as_str() {
        DELEGATE => call
            .parsed_arguments()
            .is_ok_and(|arguments| arguments["role"] == Role::Explorer.name()),
        name => tools::READING.contains(&name),
    }
}
