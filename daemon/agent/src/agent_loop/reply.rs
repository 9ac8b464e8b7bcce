//! Gets the model's next reply, and records it.

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_base::ids::new_id;
use devhelp_llm::{Assistant, Block, Call, Failure, FailureKind, Message, Reply, Stop};

use super::Agent;
use super::compaction::Trigger;

/// Each overflow in a row shrinks the history by about half.
const MAX_OVERFLOWS: u32 = 6;
const CALL_ID_LEN: usize = 9;

impl Agent<'_> {
    /// Compacts the history first if the window is nearly full, and again whenever the server finds it too long.
    pub(super) async fn ask_model(&mut self) -> Result<Reply> {
        let mut request_bytes = self.request_bytes();
        if self.window.is_nearly_full(request_bytes) && self.compact(Trigger::NearlyFull).await? {
            request_bytes = self.request_bytes();
        }

        let mut overflows = 0;
        let mut has_dropped_reasoning = false;
        loop {
            let error = match self
                .model
                .reply(self.ctx, &self.transcript, self.last_outcome.as_ref())
                .await
            {
                Ok(reply) => {
                    if let Some(usage) = reply.usage {
                        self.window.calibrate(request_bytes, usage.input);
                    }
                    return Ok(reply);
                }
                Err(error) => error,
            };

            match Failure::kind_of(&error) {
                Some(FailureKind::Overflow) if overflows < MAX_OVERFLOWS => {
                    overflows += 1;
                    tracing::debug!(request_bytes, overflows, "the request overflowed the context window");
                    self.window.shrink_below(request_bytes);
                    if !self.compact(Trigger::Overflow).await? {
                        return Err(error);
                    }
                    request_bytes = self.request_bytes();
                }
                Some(FailureKind::StaleReasoning) if !has_dropped_reasoning => {
                    has_dropped_reasoning = true;
                    self.drop_earlier_reasoning().await?;
                }
                _ => return Err(error),
            }
        }
    }

    /// The size of the messages in the next request.
    fn request_bytes(&self) -> usize {
        self.transcript.request().message_bytes()
    }

    /// Reasoning from before the latest compaction is never sent, so repeating that compaction drops all of it.
    async fn drop_earlier_reasoning(&mut self) -> Result<()> {
        let notice = "The provider no longer takes the earlier reasoning, so that is left out.";
        self.ctx.turn.notice(notice).await?;
        self.append(Message::Compaction(self.current_compaction()))
    }

    /// Counts a reply, and adds to the transcript the parts of it that can be sent back.
    pub(super) async fn record_reply(&mut self, reply: Reply) -> Result<Stop> {
        self.charge(&reply)?;
        let Reply {
            mut blocks,
            stop,
            usage,
            cost,
        } = reply;

        let is_complete = matches!(stop, Stop::Calls | Stop::Paused | Stop::Done);
        if !is_complete {
            blocks.retain(|block| block.text().is_some());
        }
        for block in &mut blocks {
            if let Block::Call(call) = block {
                self.ensure_unique_id(call);
            }
        }
        if blocks.iter().any(has_content) {
            let model = self.model.name().to_owned();
            self.append(Message::Assistant(Assistant { model, blocks }))?;
        }

        let turn = &self.ctx.turn;
        let event = Event::Step {
            number: turn.progress.budget.count_step(),
            usage,
            cost,
            subagent: self.ctx.role_name(),
            context_tokens: self.model.hosted().map(|hosted| hosted.capabilities.context_tokens),
        };
        turn.emit(event).await?;
        Ok(stop)
    }

    /// Some servers send no id, or the same one each time.
    fn ensure_unique_id(&mut self, call: &mut Call) {
        while call.id.is_empty() || self.used_call_ids.contains(&call.id) {
            call.id = new_id()[..CALL_ID_LEN].to_owned();
        }
        self.used_call_ids.insert(call.id.clone());
    }

    /// Adds a reply's tokens and cost to the turn's budget and to the session's total.
    pub(super) fn charge(&self, reply: &Reply) -> Result<()> {
        if self.model.is_metered() {
            self.ctx.turn.progress.budget.charge(reply.usage, reply.cost);
        }
        if let Some(usage) = reply.usage {
            self.ctx.services.history.add_usage(self.session, usage, reply.cost)?;
        }
        Ok(())
    }
}

fn has_content(block: &Block) -> bool {
    match block {
        Block::Call(_) => true,
        Block::Text(text) => !text.trim().is_empty(),
        Block::Opaque(_) => false,
    }
}
