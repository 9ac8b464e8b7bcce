//! Runs a subagent: a second agent with a fresh context, which passes the same gate and spends the same budget.

use anyhow::Result;
use devhelp_base::event::{Ending, Status};
use devhelp_llm::{Block, Failure, Message, Transcript};
use futures_util::future::BoxFuture;

use super::Agent;
use crate::prompts::Prompts;
use crate::role::Role;
use crate::tool::{SubagentRunner, ToolContext, ToolResult};

impl SubagentRunner for Agent<'_> {
    fn run_subagent<'a>(
        &'a self,
        ctx: &'a ToolContext<'a>,
        role: Role,
        job: &'a str,
    ) -> BoxFuture<'a, Result<ToolResult>> {
        Box::pin(async move {
            let turn = ctx.turn;
            let model = self.model.for_subagent(role, turn)?;
            let transcript = Transcript::new(Prompts::load(turn.gate(), &turn.env)?.preamble(Some(role))?);
            ctx.announce(&format!("{}: {job}", role.name())).await?;

            let subagent_ctx = self.ctx.for_subagent(role, &ctx.call.id, model.name());
            let mut subagent = Agent::new(&subagent_ctx, self.session, model, transcript);
            let ending = match subagent.start(turn.mask(job), "").await {
                Ok(ending) => ending,
                // The parent can go on without a subagent whose model fails.
                Err(error) if error.is::<Failure>() => Ending::from_error(&error),
                Err(error) => return Err(error),
            };

            if ending.status == Status::Failed {
                turn.notice(format!("The {} stopped: {}", role.name(), ending.message))
                    .await?;
            }
            Ok(subagent.report(&ending))
        })
    }
}

impl Agent<'_> {
    /// The subagent's own words could be wrong, so the gate's account of its commands goes beside them.
    fn report(&self, ending: &Ending) -> ToolResult {
        let is_error = ending.status != Status::Done;
        let heading = if is_error {
            format!("It did not finish. {}", ending.message)
        } else {
            "It reports:".to_owned()
        };

        let mut lines = vec![heading];
        if let Some(text) = self.last_reply_text() {
            lines.push(text);
        }
        if !self.subagent_outcomes.is_empty() {
            lines.push(format!("\nWhat it ran:\n{}", self.subagent_outcomes.join("\n")));
        }
        ToolResult {
            is_error,
            ..ToolResult::text(lines.join("\n"))
        }
    }

    /// The text of the latest reply that has any.
    fn last_reply_text(&self) -> Option<String> {
        for message in self.transcript.messages().iter().rev() {
            if let Message::Assistant(reply) = message {
                let text: String = reply.blocks.iter().filter_map(Block::text).collect();
                if !text.trim().is_empty() {
                    return Some(text);
                }
            }
        }
        None
    }
}
