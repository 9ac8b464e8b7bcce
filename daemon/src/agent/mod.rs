//! The agent loop: ask the model, run its calls, and again, until it is done or out of steps.

mod prompt;
mod score;

use std::collections::HashSet;

use anyhow::Result;
use devhelp_proto::text::count;

pub use prompt::preamble;

use crate::event::{Ending, Event, Status};
use crate::gate::{NOT_RUN, OUTCOME_UNKNOWN};
use crate::model::{self, Assistant, Block, Message, Model, Reply, Stop, Transcript, Usage};
use crate::tools;
use crate::work::Work;
use score::Score;

pub struct Agent<'a> {
    work: &'a Work,
    session: &'a str,
    model: Model,
    transcript: Transcript,
    call_ids: HashSet<String>,
    score: Score,
    steps: u32,
    usage: Option<Usage>,
}

impl<'a> Agent<'a> {
    pub fn new(work: &'a Work, session: &'a str, model: Model, transcript: Transcript) -> Self {
        let call_ids = transcript.calls().map(|call| call.id.clone()).collect();
        Self { work, session, model, transcript, call_ids, score: Score::default(), steps: 0, usage: None }
    }

    /// Takes a prompt and its piped input. With none, it goes on from the calls that have no result yet.
    pub async fn run(mut self, prompt: Option<(String, String)>) -> Ending {
        let ending = self.converse(prompt).await.unwrap_or_else(|error| Ending::from_error(&error));
        Ending { steps: self.steps, usage: self.usage, message: self.work.mask(&ending.message), ..ending }
    }

    async fn converse(&mut self, prompt: Option<(String, String)>) -> Result<Ending> {
        let (work, max_steps) = (self.work, self.work.terms.max_steps);
        if let Some((prompt, piped)) = prompt {
            self.close_open_calls()?;
            for problem in &work.setting.catalog().problems {
                work.notice(format!("Skipped {problem}")).await?;
            }
            let context = prompt::context(work, &prompt, &piped);
            self.append(Message::User { prompt, context })?;
        } else {
            self.run_calls().await?;
        }
        loop {
            let Some(reply) = work.cancel.run_until_cancelled(self.model.reply(work, &self.transcript)).await else {
                return Ok(Ending::new(Status::Interrupted, ""));
            };
            match self.accept(reply?).await? {
                Stop::Calls | Stop::Paused => self.run_calls().await?,
                Stop::Done if matches!(self.transcript.messages.last(), Some(Message::User { .. })) => {
                    return Ok(Ending::new(
                        Status::Failed,
                        "The model's reply was empty. Ask again, or try another model.",
                    ));
                }
                Stop::Done => return Ok(self.unless_said(self.score.ending())),
                Stop::NoMatch => return Ok(Ending::new(Status::Failed, "")),
                Stop::Refused(why) => return Ok(Ending::new(Status::Failed, format!("The model refused. {why}"))),
                Stop::CutOff => {
                    let message = "The reply was cut off at the output limit, and none of its calls ran. \
                        Raise `limits.max_output_tokens` in config.toml, or ask for less.";
                    return Ok(Ending::new(Status::Failed, message));
                }
            }
            if work.cancel.is_cancelled() {
                return Ok(Ending::new(Status::Interrupted, ""));
            }
            if self.steps == max_steps {
                let (limit, session) = (count(max_steps.into(), "step"), self.session);
                let message =
                    format!("Stopped at the limit of {limit}. Go on with `devhelp --session {session} \"go on\"`.");
                return Ok(Ending::new(Status::Limit, message));
            }
        }
    }

    /// Drops a closing message that the last reply already holds.
    fn unless_said(&self, mut ending: Ending) -> Ending {
        if let Some(Message::Assistant(last)) = self.transcript.messages.last()
            && last.blocks.iter().filter_map(Block::text).any(|text| text.contains(&ending.message))
        {
            ending.message.clear();
        }
        ending
    }

    /// Counts a reply, and adds to the transcript what of it can be sent back.
    async fn accept(&mut self, Reply { mut blocks, stop, usage }: Reply) -> Result<Stop> {
        self.steps += 1;
        if !matches!(stop, Stop::Calls | Stop::Paused | Stop::Done) {
            blocks.retain(|block| block.text().is_some());
        }
        for block in &mut blocks {
            // Some servers send no id, or the same one each time.
            while let Block::Call(call) = block
                && (call.id.is_empty() || !self.call_ids.insert(call.id.clone()))
            {
                call.id = crate::new_id()[..9].to_owned();
            }
        }
        if blocks.iter().any(|block| block.call().is_some() || block.text().is_some_and(|text| !text.trim().is_empty()))
        {
            self.append(Message::Assistant(Assistant { model: self.model.name().to_owned(), blocks }))?;
        }
        if let Some(usage) = usage {
            self.usage = Some(self.usage.unwrap_or_default() + usage);
            self.work.daemon.store.add_usage(self.session, usage, model::cost(self.model.name(), usage))?;
        }
        self.work.emit(Event::Step { number: self.steps, usage }).await?;
        Ok(stop)
    }

    async fn run_calls(&mut self) -> Result<()> {
        for call in self.transcript.open_calls() {
            if self.work.cancel.is_cancelled() {
                return self.close_open_calls();
            }
            let result = tools::call(self.work, &call).await?;
            // An answer is for the call that asked, and for no later one.
            self.work.resumed.lock().take();
            if let Some(verdict) = &result.verdict {
                self.score.record(verdict);
            }
            self.append(Message::Result { call: call.id, content: result.content, is_error: result.is_error })?;
        }
        Ok(())
    }

    /// Every call gets exactly one result, also after a cancel or a crash.
    fn close_open_calls(&mut self) -> Result<()> {
        for call in self.transcript.open_calls() {
            let outcomes = self.work.daemon.store.outcomes_of_call(self.session, &call.id)?;
            let outcomes: Vec<&str> =
                outcomes.iter().map(|outcome| outcome.as_deref().unwrap_or(OUTCOME_UNKNOWN)).collect();
            let content = if outcomes.is_empty() { NOT_RUN.to_owned() } else { outcomes.join("\n") };
            self.append(Message::Result { call: call.id, content, is_error: true })?;
        }
        Ok(())
    }

    fn append(&mut self, message: Message) -> Result<()> {
        self.work.daemon.store.append_message(self.session, &mut self.transcript, message)
    }
}
