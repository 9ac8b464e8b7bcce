//! Makes room in the window: old results are pruned in one batch, and if that is not enough, history is summarised.
//!
//! Either voids the provider's cache, so each frees enough to last for many steps.

use anyhow::Result;
use devhelp_llm::{Compaction, Failure, FailureKind, Hosted, Message, Preamble, Request, RequestMessage, Transcript};
use devhelp_proto::text::grouped;

use super::{Agent, summary};
use crate::prompts::Prompts;

const SUMMARY_TRIES: usize = 4;

impl Agent<'_> {
    /// Returns whether anything changed. It does nothing for a small gain, unless the server `insists`.
    pub(super) async fn compact(&mut self, insists: bool) -> Result<bool> {
        let Some(model) = self.model.hosted() else {
            return Ok(false);
        };
        let (transcript, room) = (&self.transcript, self.window.room());
        let current = transcript
            .compaction()
            .map(|(_, current)| current.clone())
            .unwrap_or_default();
        let size = |compaction: &Compaction| transcript.sent_under(compaction, 0).map(|(_, sent)| sent.bytes()).sum();
        let (before, recent): (usize, _) = (size(&current), start_of_recent(transcript, &current, room / 4));
        let mut next = Compaction {
            pruned_before: recent.max(current.pruned_before),
            ..current.clone()
        };
        let least_gain = if insists { 1 } else { room / 8 };
        let as_is = Compaction {
            from: recent,
            ..current.clone()
        };
        if size(&next) > room / 2 && before - size(&as_is) >= least_gain {
            self.ctx
                .turn
                .notice("Summarising the older history, to make room.")
                .await?;
            let summary = self.summarize(model, &current, recent).await?;
            (next.summary, next.from) = (Some(summary::opening(transcript, recent, &summary, room)), recent);
        }
        if size(&next) > room || (insists && size(&next) >= before) {
            next.pruned_before = transcript.messages.len();
        }
        let after = size(&next);
        if next.from == current.from && before.saturating_sub(after) < least_gain {
            return Ok(false);
        }
        let what = if next.from == current.from {
            "Pruned old tool results"
        } else {
            "Summarised"
        };
        let [before, after] = [before, after].map(|bytes| grouped(bytes.div_ceil(1000) as u64));
        self.ctx
            .turn
            .notice(format!(
                "{what}: {before} kB of history is now {after} kB. All of it stays stored."
            ))
            .await?;
        self.append(Message::Compaction(next)).map(|()| true)
    }

    /// The history goes as plain text with no tools, so that it can be cut to any size.
    async fn summarize(&self, model: &Hosted, current: &Compaction, until: usize) -> Result<String> {
        let (ctx, longest) = (self.ctx, self.window.room() / 6);
        let preamble = Preamble {
            system: Prompts::load(ctx.turn.gate(), &ctx.turn.env)?.for_summary(),
            tools: Vec::new(),
        };
        let mut budget = self.window.capacity() / 3 * 2;
        for tries_left in (0..SUMMARY_TRIES).rev() {
            let history = summary::as_text(&self.transcript, current, until, budget);
            let words = (longest / 8).clamp(30, 1500);
            let asking = format!("<history>\n{history}</history>\nSummarise this history in at most {words} words.");
            match model
                .reply(
                    &ctx.model_call(),
                    &Request {
                        preamble: &preamble,
                        messages: vec![RequestMessage::User(asking)],
                    },
                    false,
                )
                .await
            {
                Err(error) if tries_left > 0 && Failure::kind_of(&error) == Some(FailureKind::Overflow) => budget /= 2,
                reply => {
                    let reply = reply?;
                    self.charge(&reply)?;
                    let text: String = reply.blocks.iter().filter_map(|block| block.text()).collect();
                    if !text.trim().is_empty() {
                        return Ok(ctx.turn.mask(&text[..text.floor_char_boundary(longest)]));
                    }
                    break;
                }
            }
        }
        // The end of the history itself serves better than no summary.
        Ok(summary::as_text(&self.transcript, current, until, longest))
    }
}

/// Where the messages that fit in `bytes` begin. A reply stays with its results, and the latest always stays.
fn start_of_recent(transcript: &Transcript, current: &Compaction, bytes: usize) -> usize {
    let sent: Vec<_> = transcript
        .sent_under(current, 0)
        .filter_map(|(position, sent)| Some((position?, sent)))
        .collect();
    let (mut total, mut start) = (0, None);
    for (position, message) in sent.iter().rev() {
        total += message.bytes();
        if total > bytes && start.is_some() {
            break;
        }
        start = Some(*position)
            .filter(|_| !matches!(message, RequestMessage::Result { .. }))
            .or(start);
    }
    start.unwrap_or(current.from)
}
