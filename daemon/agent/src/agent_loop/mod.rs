//! The agent loop: asks the model, runs its calls, and repeats until the model is done or a limit is reached.

mod attachments;
mod calls;
mod compaction;
mod missteps;
mod reply;
mod subagent;
mod summary;
mod user_message;
mod window;

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use devhelp_base::event::{Ending, Status, Suspended};
use devhelp_gate::{AfterReply, DispatchResult};
use devhelp_llm::{Block, Message, Stop, Transcript};
use missteps::{Missteps, Verdict};
use tracing::Instrument;
use window::ContextWindow;

use crate::builtin::report;
use crate::context::AgentContext;
use crate::inbox::Inbox;
use crate::model::Model;

const LAST_STEP_PROMPT: &str = "This is your last reply. Call nothing, and report what you have.";
/// The system prompt asks for a reply that starts so when the job could not be done.
const NOT_DONE: &str = "Not done";
const EMPTY_REPLY: &str = "The model's reply was empty. Ask again, or try another model.";
const CUT_OFF_REPLY: &str = "The reply was cut off at the output limit, and none of its calls ran. \
    Raise `limits.max_output_tokens` in config.toml, or ask for less.";

const UNREAD_MESSAGE: &str = "The model has not read your last message. It gets it with your next one.";

/// What a turn begins with.
pub enum Opening {
    Prompt {
        prompt: String,
        piped: String,
    },
    /// The calls that have no result yet, after a restart.
    OpenCalls,
    /// The turn only summarises the history.
    Compact,
}

pub struct Agent<'a> {
    ctx: &'a AgentContext,
    session: &'a str,
    model: Model,
    transcript: Transcript,
    window: ContextWindow,
    used_call_ids: HashSet<String>,
    /// The typed form of the latest tool result. It need not be stored: a turn resumes after a restart by running
    /// its open call again.
    last_outcome: Option<DispatchResult>,
    /// The gate's account of each of a subagent's commands and edits, for the subagent's report.
    subagent_outcomes: Vec<String>,
    missteps: Missteps,
    /// Only the main agent of a language model has one.
    inbox: Option<&'a dyn Inbox>,
}

impl<'a> Agent<'a> {
    pub fn new(ctx: &'a AgentContext, session: &'a str, model: Model, transcript: Transcript) -> Self {
        Self {
            ctx,
            session,
            window: ContextWindow::new(model.max_input_tokens(), transcript.preamble().bytes()),
            used_call_ids: transcript.calls().map(|call| call.id.clone()).collect(),
            model,
            transcript,
            last_outcome: None,
            subagent_outcomes: Vec::new(),
            missteps: Missteps::default(),
            inbox: None,
        }
    }

    /// Runs a turn.
    pub async fn run(mut self, opening: Opening, inbox: &'a dyn Inbox) -> Ending {
        self.inbox = self.model.reads_text().then_some(inbox);
        let result = match opening {
            Opening::Prompt { prompt, piped } => self.start(prompt, &piped).await,
            Opening::OpenCalls => self.resume().await,
            Opening::Compact => self.compact_on_request().await,
        };
        let turn = &self.ctx.turn;
        let is_suspended = result.as_ref().is_err_and(|error| error.is::<Suspended>());
        let mut ending = match result {
            Ok(ending) if ending.status == Status::Done => self.scored_ending(),
            Ok(ending) if ending.status == Status::Limit => {
                let hint = format!("Go on with `devhelp --session {} \"go on\"`.", self.session);
                Ending::new(Status::Limit, format!("{} {hint}", ending.message))
            }
            Ok(ending) => ending,
            Err(error) => Ending::from_error(&error),
        };
        // A turn whose question waits for the next daemon has not ended.
        if !self.ctx.is_subagent() && !is_suspended {
            match devhelp_gate::end_turn(turn) {
                Ok(Some(line)) => ending.message = format!("{}\n{line}", ending.message).trim_start().to_owned(),
                Ok(None) => {}
                Err(error) => tracing::warn!(%error, "cannot tidy up after the draft"),
            }
        }

        if self.inbox.is_some_and(Inbox::close) && !is_suspended {
            ending.message = format!("{}\n{UNREAD_MESSAGE}", ending.message).trim_start().to_owned();
        }

        let spent = turn.progress.budget.spent();
        Ending {
            steps: spent.steps,
            usage: spent.usage,
            cost: spent.cost,
            message: turn.mask(&ending.message),
            ..ending
        }
    }

    async fn start(&mut self, prompt: String, piped: &str) -> Result<Ending> {
        self.push_user_message(prompt, piped).await?;
        self.run_steps().await
    }

    async fn resume(&mut self) -> Result<Ending> {
        self.restore_progress();
        // With no call open, the question was the review at the turn's end.
        if self.transcript.open_calls().is_empty()
            && matches!(self.transcript.last_message(), Some(Message::Assistant(_)))
            && let ControlFlow::Break(ending) = self.finish().await?
        {
            return Ok(ending);
        }
        self.run_open_calls().await?;
        self.run_steps().await
    }

    /// Has the user review what the model did. They may send it back to work.
    async fn finish(&mut self) -> Result<ControlFlow<Ending>> {
        let turn = &self.ctx.turn;
        if self.ctx.is_subagent() {
            return Ok(ControlFlow::Break(Ending::new(Status::Done, "")));
        }
        if self.read_inbox().await? {
            return Ok(ControlFlow::Continue(()));
        }
        let has_review = turn.is_planning() || turn.works_in_draft();
        // The user can look at the draft in a browser during the review, and at the real files afterwards.
        devhelp_gate::follow_draft(turn).await?;
        let after = devhelp_gate::review_turn(turn).await?;
        turn.forget_resumed_answer();
        devhelp_gate::follow_draft(turn).await?;
        let status = match after {
            AfterReply::GoOn { prompt, context } => {
                self.append(Message::user_with_context(prompt, context))?;
                return Ok(ControlFlow::Continue(()));
            }
            AfterReply::EndTurn if has_review && turn.cancel.is_cancelled() => Status::Interrupted,
            // A message has come during the review.
            AfterReply::EndTurn if self.inbox.is_some_and(|inbox| !inbox.close_if_empty()) => {
                let news = devhelp_gate::begin_turn(turn).await?;
                if !news.is_empty() {
                    self.append(Message::Note(news.trim_start().to_owned()))?;
                }
                return Ok(ControlFlow::Continue(()));
            }
            AfterReply::EndTurn => Status::Done,
        };
        Ok(ControlFlow::Break(Ending::new(status, "")))
    }

    async fn run_steps(&mut self) -> Result<Ending> {
        let mut step = 0;
        loop {
            let span = tracing::debug_span!("step", number = step);
            if let ControlFlow::Break(ending) = self.run_step(step).instrument(span).await? {
                tracing::debug!(status = ?ending.status, "the agent loop ended");
                return Ok(ending);
            }
            step += 1;
        }
    }

    /// Gets one reply from the model, and runs its calls. `step` counts from 0.
    async fn run_step(&mut self, step: u32) -> Result<ControlFlow<Ending>> {
        let ctx = self.ctx;
        let end = |status, message: &str| Ok(ControlFlow::Break(Ending::new(status, message)));

        if ctx.turn.cancel.is_cancelled() {
            return end(Status::Interrupted, "");
        }
        if self.read_inbox().await? {
            self.missteps = Missteps::default();
        }
        if let Some(reason) = self.missteps.dead_end() {
            return end(Status::Failed, &reason);
        }
        if let Err(limit) = self.reserve_step(step) {
            if devhelp_gate::offer_more_steps(&ctx.turn).await? || ctx.turn.cancel.is_cancelled() {
                return Ok(ControlFlow::Continue(()));
            }
            return end(Status::Limit, &format!("Stopped at {limit}."));
        }
        if ctx.role.is_some_and(|role| step + 1 == role.max_steps()) {
            self.append(Message::user(LAST_STEP_PROMPT))?;
        }

        let Some(reply) = ctx.turn.cancel.run_until_cancelled(self.ask_model()).await else {
            return end(Status::Interrupted, "");
        };
        let reply = reply?;
        let verdict = if reply.stop == Stop::Done && self.model.reads_text() {
            let text: String = reply.blocks.iter().filter_map(Block::text).collect();
            self.missteps.judge_reply(&text)
        } else {
            Verdict::Fine
        };
        let stop = self.record_reply(reply).await?;
        match verdict {
            Verdict::Fine => {}
            Verdict::Nudge(note) => return self.append(Message::Note(note.to_owned())).map(ControlFlow::Continue),
            Verdict::Stop(reason) => return end(Status::Failed, reason),
        }
        match stop {
            Stop::Calls | Stop::Paused => {
                self.run_open_calls().await?;
                Ok(ControlFlow::Continue(()))
            }
            Stop::Done if self.is_user_unanswered() => end(Status::Failed, EMPTY_REPLY),
            Stop::Done => self.finish().await,
            Stop::NoMatch => end(Status::Failed, ""),
            Stop::Refused(reason) => end(Status::Failed, &format!("The model refused. {reason}")),
            Stop::CutOff => end(Status::Failed, CUT_OFF_REPLY),
        }
    }

    /// Takes one step from the turn's budget. The error names the limit that has been reached.
    fn reserve_step(&self, step: u32) -> Result<(), String> {
        if self.ctx.role.is_some_and(|role| step == role.max_steps()) {
            return Err(format!("its limit of {step} steps"));
        }
        let turn = &self.ctx.turn;
        match turn
            .progress
            .budget
            .reserve_step(turn.options(), self.ctx.is_subagent())
        {
            Some(limit) => Err(limit),
            None => Ok(()),
        }
    }

    fn is_user_unanswered(&self) -> bool {
        matches!(self.transcript.last_message(), Some(Message::User { .. }))
    }

    /// What the turn spent before a restart, and what failed in it, still count.
    fn restore_progress(&self) {
        if self.ctx.turn.restore_progress() {
            return;
        }
        let newest_first = self.transcript.messages().iter().rev();
        let this_turn = newest_first.take_while(|message| !matches!(message, Message::User { .. }));
        let reply_count = this_turn
            .filter(|message| matches!(message, Message::Assistant(_)))
            .count();
        self.ctx.turn.progress.budget.assume_steps(reply_count as u32);
    }

    /// The ending of a turn that the model finished. A model can admit a failure, and never talk one away.
    fn scored_ending(&self) -> Ending {
        let turn = &self.ctx.turn;
        let mut ending = turn.progress.score.lock().ending(turn.gate().jobs());
        let reply = self.last_reply();
        let admits_failure = reply
            .trim_start_matches(['*', '_', '#', ' ', '\n'])
            .starts_with(NOT_DONE);
        if ending.status == Status::Done && admits_failure && turn.actor().is_llm() {
            ending = Ending::new(Status::Failed, ending.message);
        }
        // The user should not read the same sentence twice in a row.
        if reply.contains(&ending.message) || self.has_shown_failure() {
            ending.message.clear();
        }
        ending
    }

    /// Whether a turn of the builtin model ends right below the line that says what failed.
    fn has_shown_failure(&self) -> bool {
        let turn = &self.ctx.turn;
        let Some(outcome) = &self.last_outcome else {
            return false;
        };
        !turn.actor().is_llm() && !outcome.went_well() && report::has_seen_ending(turn, outcome)
    }

    fn last_reply(&self) -> String {
        match self.transcript.messages().last() {
            Some(Message::Assistant(reply)) => reply.blocks.iter().filter_map(Block::text).collect(),
            _ => String::new(),
        }
    }

    /// Adds a message to the transcript. Only the main agent's transcript is stored.
    fn append(&mut self, message: Message) -> Result<()> {
        let message = self.ctx.turn.env.masked(message);
        if !self.ctx.is_subagent() {
            let position = self.transcript.messages().len();
            self.ctx
                .services
                .history
                .append_message(self.session, position, &message)?;
        }
        self.transcript.push(message);
        Ok(())
    }
}
