//! Puts a question to the user and waits. Every question of the gate goes through here.

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::{Answer, Event, Question, Reply, Suspended};
use devhelp_base::ids::new_id;
use devhelp_base::time::now;
use devhelp_proto::decision::Decider;
use devhelp_proto::question::{Label, Part};
use futures_util::future::OptionFuture;
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::Record;
use crate::ledger::DispatchState;
use crate::open_questions::DiffWriter;
use crate::pending::{AnsweredApproval, PendingApproval};
use crate::result::Denial;
use crate::topic::{Asked, Topic};

/// How much of a question the model is shown beside the user's reply to it.
const MAX_QUOTED_WORDS: usize = 40;

/// A question, with what the gate needs beside its text.
pub struct Ask {
    pub question: Question,
    pub topic: Topic,
    pub diff_writer: Option<DiffWriter>,
    /// Writes the diff that is stored with the question, where the whole one would be too slow to write.
    pub stored_diff_writer: Option<DiffWriter>,
    /// For a question about a running command: cancelled when that ends, which withdraws the question.
    pub withdrawn_by: Option<CancellationToken>,
}

impl Ask {
    pub fn new(question: Question) -> Self {
        Self {
            question,
            topic: Topic::Other,
            diff_writer: None,
            stored_diff_writer: None,
            withdrawn_by: None,
        }
    }

    fn asked(&self) -> Asked<'_> {
        Asked {
            question: &self.question,
            topic: &self.topic,
        }
    }
}

impl Record<'_> {
    /// With no terminal the answer is no, at once. In a session the question outlives the daemon.
    pub async fn ask(&self, mut ask: Ask) -> Result<Reply> {
        let ctx = self.ctx;
        // A command that runs or has run keeps its state, which recovery needs after a crash.
        if ask.withdrawn_by.is_none() && self.resume_point.captured_run.is_none() {
            self.set_state(DispatchState::Waiting)?;
        }
        if ctx.cancel.is_cancelled() {
            return Ok(Reply::NO);
        }

        ask.question.parts.extend(self.asked_by());
        ask.question.has_details = ask.diff_writer.is_some();
        ask.question = ctx.env.masked(ask.question).into_inner();
        let shown = [ask.question.lines(), ask.question.options.clone()].concat();
        self.audit(
            AuditEvent::Asked,
            json!({"question": ask.question.kind.prompt(), "shown": shown}),
        )?;

        let id = new_id();
        let diff = self.diff_to_store(&ask).await?;
        let (mut reply, by) = match self.answer_from_before_restart(&ask, &diff).await? {
            Some(reply) => {
                self.show(&id, &ask).await?;
                (reply, Decider::User)
            }
            None if ctx.can_ask() => self.wait_for_reply(&id, &ask, diff).await?,
            None => {
                self.show(&id, &ask).await?;
                (Reply::NO, Decider::NoTerminal)
            }
        };
        debug!(kind = ?ask.question.kind, answer = %reply.answer, ?by, "question settled");

        self.audit(
            AuditEvent::Answered,
            json!({"answer": reply.answer.to_string(), "by": by, "reason": reply.reason}),
        )?;
        reply.reason = match reply.reason {
            Some(reason) if reply.answer == Answer::No => Some(ctx.mask(&reason)),
            _ => None,
        };
        if let Some(quoted) = quote_reply(&ask.question, &reply) {
            ctx.user_replies.lock().push(quoted);
        }
        ctx.emit(Event::Answered {
            id,
            answer: reply.answer,
            by,
        })
        .await?;
        Ok(reply)
    }

    /// Why a question got a no. `how_to_approve` completes "To say yes in advance, …".
    pub fn denial(&self, reply: Reply, how_to_approve: Option<String>) -> Denial {
        if self.ctx.can_ask() {
            return Denial::User { reason: reply.reason };
        }
        let remedy = match how_to_approve {
            Some(how) => format!("To say yes in advance, {how}."),
            None => "Ask again on a terminal.".to_owned(),
        };
        Denial::NoTerminal { remedy }
    }

    fn asked_by(&self) -> Option<Part> {
        if let Some(subagent) = &self.ctx.subagent {
            return Some(Part::field(Label::AskedBy, format!("the {} subagent", subagent.role)));
        }
        let client = self.ctx.actor.mcp_client()?;
        Some(Part::field(Label::AskedBy, format!("{client}, through MCP")))
    }

    async fn show(&self, id: &str, ask: &Ask) -> Result<()> {
        self.ctx
            .emit(Event::Question {
                id: id.to_owned(),
                question: ask.question.clone(),
            })
            .await
    }

    /// A captured run's diff can be written again from its files. Other changes are made anew after a restart, so
    /// their diff is stored: to be shown meanwhile, and to tell whether the answer still fits.
    async fn diff_to_store(&self, ask: &Ask) -> Result<Option<String>> {
        let may_wait = self.ctx.can_ask() && self.ctx.session().is_some();
        match ask.stored_diff_writer.clone().or(ask.diff_writer.clone()) {
            Some(write_diff) if may_wait && self.resume_point.captured_run.is_none() => {
                Ok(Some(spawn_blocking(move || write_diff()).await?))
            }
            _ => Ok(None),
        }
    }

    /// The answer that started this turn, if it counts for this question.
    async fn answer_from_before_restart(&self, ask: &Ask, diff: &Option<String>) -> Result<Option<Reply>> {
        let is_for_this_kind = |answered: &mut AnsweredApproval| answered.pending.asked().is_same_kind(ask.asked());
        let Some(AnsweredApproval { mut pending, reply }) = self.ctx.answered.lock().take_if(is_for_this_kind) else {
            return Ok(None);
        };

        let is_same_diff = pending.diff.is_none() || pending.diff == *diff;
        let mut is_same_request = pending.fingerprint == self.resume_point.fingerprint && is_same_diff;
        if let Some(unused_run) = pending.captured_run.take() {
            // The answer was about that run's changes, and this question is about another run's.
            is_same_request = false;
            unused_run.copy.discard();
        }
        // A no is safe whatever has changed.
        if reply.is_no() || (is_same_request && pending.asked().covers(ask.asked())) {
            return Ok(Some(reply));
        }
        self.audit(
            AuditEvent::Answered,
            json!({"answer": "yes", "by": Decider::User, "outcome": "not counted: the request has changed"}),
        )?;
        self.ctx
            .notice("The request has changed since that yes, so it is asked again.")
            .await?;
        Ok(None)
    }

    async fn wait_for_reply(&self, id: &str, ask: &Ask, diff: Option<String>) -> Result<(Reply, Decider)> {
        let ctx = self.ctx;
        let expires_on_restart = ask.withdrawn_by.is_some() || ctx.subagent.is_some();
        // The question is open and stored before anyone sees it, so that no answer can come too early.
        let mut awaited = ctx
            .gate
            .questions()
            .open(id, ask.question.clone(), ask.diff_writer.clone());
        if let Some(session) = ctx.session() {
            let pending = PendingApproval {
                id: id.to_owned(),
                session: session.to_owned(),
                asked_at: now(),
                question: ask.question.clone(),
                topic: ask.topic.clone(),
                fingerprint: self.resume_point.fingerprint.clone(),
                options: ctx.options.clone(),
                passed_needs: self.resume_point.passed_needs.clone(),
                captured_run: self.resume_point.captured_run.clone(),
                expires_on_restart,
                diff,
                progress: Some(ctx.progress.save()?),
            };
            ctx.gate.ledger.save_pending(&ctx.env.masked(pending))?;
        }
        self.show(id, ask).await?;
        ctx.notify_user("waits for your answer");

        let withdrawn = OptionFuture::from(ask.withdrawn_by.as_ref().map(CancellationToken::cancelled));
        let (reply, by) = tokio::select! {
            biased;
            Ok(reply) = &mut awaited.receiver => (reply, Decider::User),
            () = ctx.cancel.cancelled() => (Reply::NO, Decider::Cancel),
            () = ctx.events.abandoned() => (Reply::NO, Decider::NoTerminal),
            Some(()) = withdrawn => (Reply::NO, Decider::NoLongerAsked),
        };

        if ctx.session().is_some() {
            let is_daemon_stopping = by == Decider::Cancel && ctx.gate.shutdown.is_cancelled();
            if is_daemon_stopping && !expires_on_restart {
                return Err(Suspended {
                    question_id: id.to_owned(),
                }
                .into());
            }
            ctx.gate.ledger.remove_pending(id)?;
        }
        Ok((reply, by))
    }
}

/// The reply with what it was about, for the model, if it says more than yes or no.
fn quote_reply(question: &Question, reply: &Reply) -> Option<String> {
    let words = match reply.answer {
        Answer::Option(number) => question.options.get(number - 1)?.clone(),
        _ if question.options.is_empty() => format!("no, {}", reply.reason.as_ref()?),
        _ => reply.reason.clone()?,
    };
    let lines = question.lines();
    let about: Vec<&str> = lines.first()?.split_whitespace().take(MAX_QUOTED_WORDS).collect();
    Some(format!("[asked about: {}] {words}", about.join(" ")))
}
