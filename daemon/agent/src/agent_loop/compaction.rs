//! Makes room in the context window by pruning old tool results and, if that is not enough, summarising the history.
//!
//! Either one invalidates the provider's cache, so each frees enough to last for many steps.

use anyhow::Result;
use devhelp_base::event::{Ending, Status};
use devhelp_llm::{Block, Compaction, Failure, FailureKind, Message, RequestMessage, Transcript};
use devhelp_proto::text::grouped;

use super::{Agent, summary};
use crate::prompts::Prompts;

const MAX_SUMMARY_ATTEMPTS: usize = 4;
const MIN_SUMMARY_WORDS: usize = 30;
const MAX_SUMMARY_WORDS: usize = 1500;
const BYTES_PER_WORD: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// The estimate says that the window is nearly full. A small gain is not worth the loss of the cache.
    NearlyFull,
    /// The server refused the request as too long, so any gain is worth having.
    Overflow,
}

impl Agent<'_> {
    /// Returns whether the history changed.
    pub(super) async fn compact(&mut self, trigger: Trigger) -> Result<bool> {
        if !self.model.reads_text() {
            return Ok(false);
        }
        let room = self.window.message_bytes();
        let min_gain = match trigger {
            Trigger::NearlyFull => room / 8,
            Trigger::Overflow => 1,
        };
        let current = self.current_compaction();
        let bytes_before = self.bytes_under(&current);

        let recent_start = start_of_recent_messages(&self.transcript, &current, room / 4);
        let mut next = Compaction {
            pruned_before: recent_start.max(current.pruned_before),
            ..current.clone()
        };

        let only_recent = Compaction {
            from: recent_start,
            ..current.clone()
        };
        let is_pruning_enough = self.bytes_under(&next) <= room / 2;
        if !is_pruning_enough && bytes_before - self.bytes_under(&only_recent) >= min_gain {
            self.ctx
                .turn
                .notice("Summarising the older history, to make room.")
                .await?;
            let notes = self.summarize(&current, recent_start).await?;
            next.summary = Some(summary::replacement_message(
                &self.transcript,
                recent_start,
                &notes,
                room,
            ));
            next.from = recent_start;
        }

        // As a last resort, the recent results are pruned too.
        let bytes_so_far = self.bytes_under(&next);
        if bytes_so_far > room || (trigger == Trigger::Overflow && bytes_so_far >= bytes_before) {
            next.pruned_before = self.transcript.messages().len();
        }

        let bytes_after = self.bytes_under(&next);
        let is_summarized = next.from != current.from;
        tracing::debug!(
            ?trigger,
            bytes_before,
            bytes_after,
            is_summarized,
            "planned a compaction"
        );
        if !is_summarized && bytes_before.saturating_sub(bytes_after) < min_gain {
            return Ok(false);
        }

        let action = if is_summarized {
            "Summarised"
        } else {
            "Pruned old tool results"
        };
        self.announce_and_append(action, bytes_before, next).await?;
        Ok(true)
    }

    /// Replaces all of the history with a summary.
    pub(super) async fn compact_on_request(&mut self) -> Result<Ending> {
        self.close_open_calls()?;
        let current = self.current_compaction();
        let end = self.transcript.messages().len();
        if self
            .transcript
            .request_messages(&current, 0)
            .all(|(position, _)| position.is_none())
        {
            return Ok(Ending::new(Status::Done, "There is nothing to summarise."));
        }
        let Some(notes) = self
            .ctx
            .turn
            .cancel
            .run_until_cancelled(self.summarize(&current, end))
            .await
        else {
            return Ok(Ending::new(Status::Interrupted, ""));
        };
        let next = Compaction {
            summary: Some(summary::replacement_message(
                &self.transcript,
                end,
                &notes?,
                self.window.message_bytes(),
            )),
            from: end,
            pruned_before: end,
        };
        self.announce_and_append("Summarised", self.bytes_under(&current), next)
            .await?;
        Ok(Ending::new(Status::Done, ""))
    }

    async fn announce_and_append(&mut self, action: &str, bytes_before: usize, next: Compaction) -> Result<()> {
        let before = kilobytes(bytes_before);
        let after = kilobytes(self.bytes_under(&next));
        let notice = format!("{action}: {before} kB of history is now {after} kB. All of it stays stored.");
        self.ctx.turn.notice(notice).await?;
        self.append(Message::Compaction(next))
    }

    pub(super) fn current_compaction(&self) -> Compaction {
        match self.transcript.latest_compaction() {
            Some((_, compaction)) => compaction.clone(),
            None => Compaction::default(),
        }
    }

    /// The size of the messages that would be sent under `compaction`.
    fn bytes_under(&self, compaction: &Compaction) -> usize {
        self.transcript
            .request_messages(compaction, 0)
            .map(|(_, message)| message.bytes())
            .sum()
    }

    /// Has the model summarise the messages before `until`. They go as plain text, which can be cut to any size.
    async fn summarize(&self, current: &Compaction, until: usize) -> Result<String> {
        let turn = &self.ctx.turn;
        let preamble = Prompts::load(turn.gate(), &turn.env)?.for_summary();
        let max_summary_bytes = self.window.message_bytes() / 6;
        let max_words = (max_summary_bytes / BYTES_PER_WORD).clamp(MIN_SUMMARY_WORDS, MAX_SUMMARY_WORDS);

        let mut max_history_bytes = self.window.total_bytes() / 3 * 2;
        let mut attempt = 1;
        let reply = loop {
            let history = summary::history_text(&self.transcript, current, until, max_history_bytes);
            let prompt =
                format!("<history>\n{history}</history>\nSummarise this history in at most {max_words} words.");
            let mut asking = Transcript::new(preamble.clone());
            asking.push(turn.env.masked(Message::user(prompt)));
            match self.model.reply_privately(self.ctx, &asking.request()).await {
                Ok(reply) => break reply,
                Err(error) if attempt < MAX_SUMMARY_ATTEMPTS && is_overflow(&error) => {
                    attempt += 1;
                    max_history_bytes /= 2;
                }
                Err(error) => return Err(error),
            }
        };
        self.charge(&reply)?;

        let text: String = reply.blocks.iter().filter_map(Block::text).collect();
        if text.trim().is_empty() {
            // The end of the history itself serves better than no summary.
            return Ok(summary::history_text(
                &self.transcript,
                current,
                until,
                max_summary_bytes,
            ));
        }
        Ok(turn.mask(&text[..text.floor_char_boundary(max_summary_bytes)]))
    }
}

fn is_overflow(error: &anyhow::Error) -> bool {
    Failure::kind_of(error) == Some(FailureKind::Overflow)
}

fn kilobytes(bytes: usize) -> String {
    grouped(bytes.div_ceil(1000) as u64)
}

/// Returns the position from which the messages fit in `max_bytes`.
///
/// A reply is never parted from its results, and the latest reply is kept even if it does not fit.
fn start_of_recent_messages(transcript: &Transcript, current: &Compaction, max_bytes: usize) -> usize {
    let sent: Vec<_> = transcript.request_messages(current, 0).collect();
    let mut total_bytes = 0;
    let mut start = None;
    for (position, message) in sent.into_iter().rev() {
        // The summary has no position.
        let Some(position) = position else { continue };
        total_bytes += message.bytes();
        if total_bytes > max_bytes && start.is_some() {
            break;
        }
        if !matches!(message, RequestMessage::Result { .. }) {
            start = Some(position);
        }
    }
    start.unwrap_or(current.from)
}
