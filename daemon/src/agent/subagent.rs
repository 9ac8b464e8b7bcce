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
use crate::tools::{ToolResult, Use};
use crate::work::Delegation;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Explorer,
    Executor,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    description: String,
    role: Role,
}

impl Role {
    pub fn name(self) -> &'static str {
        if self == Self::Explorer { "explorer" } else { "executor" }
    }

    pub fn max_steps(self) -> u32 {
        if self == Self::Explorer { 5 } else { 15 }
    }

    pub fn prompt_file(self) -> String {
        format!("{}.md", self.name())
    }

    /// Neither can delegate, or ask the user to choose.
    pub fn may_use(self, tool: &str) -> bool {
        const ACTING: [&str; 6] = ["run_task", "find_tasks", "exec", "job", "edit", "write"];
        ["read", "grep"].contains(&tool) || (self == Self::Executor && ACTING.contains(&tool))
    }
}

impl Agent<'_> {
    /// Boxed, since the loop calls itself through this.
    pub(super) fn delegate<'a>(&'a self, using: &'a Use<'a>) -> BoxFuture<'a, Result<ToolResult>> {
        async move {
            let Arguments { description, role } = from_json("", using.arguments()?)?;
            if description.trim().is_empty() {
                bad_input!("`description` is empty. Say what to do, and what to report");
            }
            let (setting, models) = (&self.work.setting, &self.work.setting.config.subagents);
            let chosen = if role == Role::Explorer {
                &models.explorer
            } else {
                &models.executor
            };
            let hosted = Hosted::new(
                chosen.as_deref().unwrap_or(self.model.name()),
                &setting.config,
                &setting.caller,
            )?;
            if self.work.terms.max_cost.is_some() && !hosted.knows_cost() {
                bad_input!(
                    "the price of {} is not known, and a cost limit is set. Do the work yourself",
                    hosted.name
                );
            }
            let model = Model::Hosted(Box::new(hosted));
            let preamble = Prompts::load(&self.work.daemon, setting)?.preamble(Some(role))?;
            using.announce(&format!("{}: {description}", role.name())).await?;

            let work = self.work.for_subagent(
                Delegation {
                    role,
                    call: using.call.id.clone(),
                },
                model.name(),
            );
            let transcript = Transcript {
                preamble,
                messages: Vec::new(),
            };
            let mut subagent = Agent::new(&work, self.session, model, transcript);
            let ending = match subagent.converse(Some((work.mask(&description), String::new()))).await {
                Err(error) if error.is::<Failure>() => Ending::from_error(&error),
                ended => ended?,
            };
            if ending.status == Status::Failed {
                self.work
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
