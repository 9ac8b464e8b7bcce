//! `delegate`: a second agent with a fresh context, which passes the same gate and spends the same budget.

use anyhow::Result;
use devhelp_base::event::{Ending, Status};
use devhelp_llm::{Block, Failure, Hosted, Message, Transcript};
use devhelp_proto::bad_input;
use devhelp_proto::command::from_json;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Deserialize;

use super::Agent;
use crate::model::Model;
use crate::prompts::Prompts;
use crate::role::Role;
use crate::tools::{ToolResult, Use};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    description: String,
    role: Role,
}

impl Agent<'_> {
    /// Boxed, since the loop calls itself through this.
    pub(super) fn delegate<'a>(&'a self, using: &'a Use<'a>) -> BoxFuture<'a, Result<ToolResult>> {
        async move {
            let Arguments { description, role } = from_json("", using.arguments()?)?;
            if description.trim().is_empty() {
                bad_input!("`description` is empty. Say what to do, and what to report");
            }
            let (env, models) = (&self.ctx.turn.env, &self.ctx.turn.env.config.subagents);
            let chosen = if role == Role::Explorer {
                &models.explorer
            } else {
                &models.executor
            };
            let hosted = Hosted::new(chosen.as_deref().unwrap_or(self.model.name()), &env.config, &env.caller)?;
            if self.ctx.turn.options().max_cost.is_some() && !hosted.knows_cost() {
                bad_input!(
                    "the price of {} is not known, and a cost limit is set. Do the work yourself",
                    hosted.name
                );
            }
            let model = Model::Hosted(Box::new(hosted));
            let preamble = Prompts::load(self.ctx.turn.gate(), env)?.preamble(Some(role))?;
            using.announce(&format!("{}: {description}", role.name())).await?;

            let ctx = self.ctx.for_subagent(role, &using.call.id, model.name());
            let transcript = Transcript {
                preamble,
                messages: Vec::new(),
            };
            let mut subagent = Agent::new(&ctx, self.session, model, transcript);
            let ending = match subagent
                .converse(Some((ctx.turn.mask(&description), String::new())))
                .await
            {
                Err(error) if error.is::<Failure>() => Ending::from_error(&error),
                ended => ended?,
            };
            if ending.status == Status::Failed {
                self.ctx
                    .turn
                    .notice(format!("The {} stopped: {}", role.name(), ending.message))
                    .await?;
            }
            Ok(subagent.report(&ending))
        }
        .boxed()
    }

    /// What the gate says of its commands goes beside its own words, which could be wrong.
    fn report(&self, ending: &Ending) -> ToolResult {
        let said = self.transcript.messages.iter().rev().find_map(|message| match message {
            Message::Assistant(reply) => Some(reply.blocks.iter().filter_map(Block::text).collect::<String>())
                .filter(|text| !text.trim().is_empty()),
            _ => None,
        });
        let is_error = ending.status != Status::Done;
        let mut lines = vec![if is_error {
            format!("It did not finish. {}", ending.message)
        } else {
            "It reports:".to_owned()
        }];
        lines.extend(said);
        lines.extend((!self.verdicts.is_empty()).then(|| format!("\nWhat it ran:\n{}", self.verdicts.join("\n"))));
        ToolResult {
            is_error,
            ..ToolResult::text(lines.join("\n"))
        }
    }
}
