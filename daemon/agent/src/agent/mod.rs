//! The agent loop: ask the model, run its calls, and again, until it is done or at a limit.

mod calls;
mod compaction;
mod subagent;
mod summary;
mod window;

use std::collections::HashSet;

use anyhow::Result;
use devhelp_base::event::{Ending, Event, Status};
use devhelp_llm::{Assistant, Block, Failure, FailureKind, Message, Reply, RequestMessage, Stop, Transcript};
use window::Window;

use crate::context::AgentContext;
use crate::model::Model;
use crate::role::Role;
use crate::{prompts, tools};

/// Each overflow in a row shrinks the history by about half.
const MOST_OVERFLOWS: u32 = 6;

pub struct Agent<'a> {
    ctx: &'a AgentContext,
    session: &'a str,
    /// Of a subagent, whose transcript is not stored.
    role: Option<Role>,
    model: Model,
    transcript: Transcript,
    window: Window,
    call_ids: HashSet<String>,
    /// How each of a subagent's commands came out.
    verdicts: Vec<String>,
}

impl<'a> Agent<'a> {
    pub fn new(ctx: &'a AgentContext, session: &'a str, model: Model, transcript: Transcript) -> Self {
        let call_ids = transcript.calls().map(|call| call.id.clone()).collect();
        let (window, role) = (Window::new(&model, &transcript), ctx.role);
        Self {
            ctx,
            session,
            role,
            model,
            transcript,
            window,
            call_ids,
            verdicts: Vec::new(),
        }
    }

    /// Takes a prompt and its piped input. With none, it goes on from the calls that have no result yet.
    pub async fn run(mut self, prompt: Option<(String, String)>) -> Ending {
        let ending = match self.converse(prompt).await {
            Ok(Ending {
                status: Status::Done, ..
            }) => self.unless_said(self.ctx.turn.progress.score.lock().ending(self.ctx.turn.gate().jobs())),
            Ok(Ending {
                status: Status::Limit,
                message,
                ..
            }) => Ending::new(
                Status::Limit,
                format!("{message} Go on with `devhelp --session {} \"go on\"`.", self.session),
            ),
            other => other.unwrap_or_else(|error| Ending::from_error(&error)),
        };
        let spent = self.ctx.turn.progress.budget.spent();
        Ending {
            steps: spent.steps,
            usage: spent.usage,
            cost: spent.cost,
            message: self.ctx.turn.mask(&ending.message),
            ..ending
        }
    }

    async fn converse(&mut self, prompt: Option<(String, String)>) -> Result<Ending> {
        let ctx = self.ctx;
        match prompt {
            Some((prompt, piped)) => self.hear(prompt, &piped).await?,
            None => {
                self.restore_tally();
                self.run_calls().await?
            }
        }
        for step in 0.. {
            if ctx.turn.cancel.is_cancelled() {
                break;
            }
            let own_limit = self.role.map(Role::max_steps).filter(|limit| step == *limit);
            let own_limit = own_limit.map(|limit| format!("its limit of {limit} steps"));
            if let Some(limit) = own_limit.or_else(|| {
                self.ctx
                    .turn
                    .progress
                    .budget
                    .take_step(ctx.turn.options(), self.role.is_some())
            }) {
                return Ok(Ending::new(Status::Limit, format!("Stopped at {limit}.")));
            }
            if self.role.is_some_and(|role| step + 1 == role.max_steps()) {
                let prompt = "This is your last reply. Call nothing, and report what you have.".to_owned();
                self.append(Message::User {
                    prompt,
                    context: String::new(),
                    shown: None,
                })?;
            }
            let Some(reply) = ctx.turn.cancel.run_until_cancelled(self.ask_model()).await else {
                break;
            };
            let failure = match self.accept(reply?).await? {
                Stop::Calls | Stop::Paused => {
                    self.run_calls().await?;
                    continue;
                }
                Stop::Done if matches!(self.transcript.last_said(), Some(Message::User { .. })) => {
                    "The model's reply was empty. Ask again, or try another model.".to_owned()
                }
                Stop::Done => return Ok(Ending::new(Status::Done, "")),
                Stop::NoMatch => String::new(),
                Stop::Refused(why) => format!("The model refused. {why}"),
                Stop::CutOff => "The reply was cut off at the output limit, and none of its calls ran. \
                    Raise `limits.max_output_tokens` in config.toml, or ask for less."
                    .to_owned(),
            };
            return Ok(Ending::new(Status::Failed, failure));
        }
        Ok(Ending::new(Status::Interrupted, ""))
    }

    /// The turn goes on after a restart, so what it has spent and what has failed still count.
    fn restore_tally(&self) {
        if self.ctx.turn.restore_progress() {
            return;
        }
        let this_turn = self
            .transcript
            .messages
            .iter()
            .rev()
            .take_while(|said| !matches!(said, Message::User { .. }));
        let replies = this_turn.filter(|said| matches!(said, Message::Assistant(_))).count();
        self.ctx.turn.progress.budget.assume_steps(replies as u32);
    }

    async fn hear(&mut self, prompt: String, piped: &str) -> Result<()> {
        let env = &self.ctx.turn.env;
        self.close_open_calls()?;
        for problem in env.catalog().problems.iter().filter(|_| self.role.is_none()) {
            self.ctx.turn.notice(format!("Skipped {problem}")).await?;
        }
        let context = match (self.role, &self.model) {
            (Some(Role::Explorer), _) | (_, Model::Relay(_)) => String::new(),
            (role, model) => {
                let mut context = prompts::context(
                    env,
                    &self.ctx.turn.describe_sandbox(),
                    self.ctx.turn.options().dry_run,
                    &prompt,
                    piped,
                );
                if role.is_none() && model.hosted().is_some() {
                    context += &self.news_of_undos()?;
                    context += &tools::attachments(self.ctx, &prompt).await?;
                }
                env.masker().mask(&context)
            }
        };
        let shown = Some(self.window.room() / 2).filter(|shown| context.len() > *shown);
        if shown.is_some() && !piped.is_empty() {
            let said = "The piped input is too long for the model's window. It gets both ends, and can read the rest.";
            self.ctx.turn.notice(said).await?;
        }
        self.append(Message::User { prompt, context, shown })
    }

    fn news_of_undos(&self) -> Result<String> {
        if self.transcript.messages.is_empty() {
            return Ok(String::new());
        }
        let last_turn = self.ctx.services.history.start_of_previous_turn(self.session)?;
        Ok(last_turn
            .map(|time| devhelp_gate::news_of_undos(&self.ctx.turn, time))
            .unwrap_or_default())
    }

    /// Makes room first if need be, and again whenever the server finds the request too long.
    async fn ask_model(&mut self) -> Result<Reply> {
        let size = |transcript: &Transcript| {
            transcript
                .request()
                .messages
                .iter()
                .map(RequestMessage::bytes)
                .sum::<usize>()
        };
        let (mut bytes, mut overflows, mut has_dropped_reasoning) = (size(&self.transcript), 0, false);
        if self.window.is_nearly_full(bytes) && self.compact(false).await? {
            bytes = size(&self.transcript);
        }
        loop {
            let error = match self.model.reply(self.ctx, &self.transcript).await {
                Ok(reply) => {
                    reply
                        .usage
                        .iter()
                        .for_each(|usage| self.window.measured(bytes, usage.input));
                    return Ok(reply);
                }
                Err(error) => error,
            };
            match Failure::kind_of(&error) {
                Some(FailureKind::Overflow) if overflows < MOST_OVERFLOWS => {
                    overflows += 1;
                    self.window.overflowed(bytes);
                    anyhow::ensure!(self.compact(true).await?, error);
                    bytes = size(&self.transcript);
                }
                Some(FailureKind::StaleReasoning) if !std::mem::replace(&mut has_dropped_reasoning, true) => {
                    self.ctx
                        .turn
                        .notice("The provider no longer takes the earlier reasoning, so that is left out.")
                        .await?;
                    let same = self
                        .transcript
                        .compaction()
                        .map(|(_, current)| current.clone())
                        .unwrap_or_default();
                    self.append(Message::Compaction(same))?;
                }
                _ => return Err(error),
            }
        }
    }

    /// Drops a closing message that the last reply already holds.
    fn unless_said(&self, mut ending: Ending) -> Ending {
        if let Some(Message::Assistant(last)) = self.transcript.messages.last()
            && last
                .blocks
                .iter()
                .filter_map(Block::text)
                .any(|text| text.contains(&ending.message))
        {
            ending.message.clear();
        }
        ending
    }

    /// Counts a reply, and adds to the transcript what of it can be sent back.
    async fn accept(&mut self, reply: Reply) -> Result<Stop> {
        self.charge(&reply)?;
        let Reply {
            mut blocks,
            stop,
            usage,
            cost,
        } = reply;
        if !matches!(stop, Stop::Calls | Stop::Paused | Stop::Done) {
            blocks.retain(|block| block.text().is_some());
        }
        for block in &mut blocks {
            // Some servers send no id, or the same one each time.
            while let Block::Call(call) = block
                && (call.id.is_empty() || !self.call_ids.insert(call.id.clone()))
            {
                call.id = devhelp_base::ids::new_id()[..9].to_owned();
            }
        }
        if blocks
            .iter()
            .any(|block| block.call().is_some() || block.text().is_some_and(|text| !text.trim().is_empty()))
        {
            self.append(Message::Assistant(Assistant {
                model: self.model.name().to_owned(),
                blocks,
            }))?;
        }
        let (number, subagent) = (
            self.ctx.turn.progress.budget.count_step(),
            self.role.map(|role| role.name().to_owned()),
        );
        self.ctx
            .turn
            .emit(Event::Step {
                number,
                usage,
                cost,
                subagent,
            })
            .await?;
        Ok(stop)
    }

    fn charge(&self, &Reply { usage, cost, .. }: &Reply) -> Result<()> {
        if self.model.hosted().is_some() {
            self.ctx.turn.progress.budget.charge(usage, cost);
        }
        usage.map_or(Ok(()), |usage| {
            self.ctx.services.history.add_usage(self.session, usage, cost)
        })
    }

    fn append(&mut self, message: Message) -> Result<()> {
        if self.role.is_none() {
            self.ctx
                .services
                .history
                .append_message(self.session, self.transcript.messages.len(), &message)?;
        }
        self.transcript.messages.push(message);
        Ok(())
    }
}
