//! The part of a transcript that is sent: what its latest compaction leaves, with long texts cut.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Assistant, Block, Call, Message, Preamble, Transcript};

/// Names a stored message where a path could stand, as in `result:12`.
pub const RESULT_PREFIX: &str = "result:";
/// What stays of a pruned text: enough to say how a command came out.
const PRUNED_BYTES: usize = 240;
/// Its role, ids and punctuation.
const FRAMING_BYTES: usize = 60;

/// Positions count a transcript's messages from 0. Reasoning from before it is never sent again, since
/// providers sign reasoning together with all that precedes it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compaction {
    /// Stands for the messages before `from`.
    pub summary: Option<String>,
    pub from: usize,
    pub pruned_before: usize,
}

pub enum RequestMessage<'a> {
    User(String),
    Assistant(SentReply<'a>),
    Result {
        call: &'a str,
        content: Cow<'a, str>,
        is_error: bool,
    },
}

#[derive(Clone, Copy)]
pub struct SentReply<'a> {
    reply: &'a Assistant,
    keeps_reasoning: bool,
}

/// One request, in no provider's format.
pub struct Request<'a> {
    pub preamble: &'a Preamble,
    pub messages: Vec<RequestMessage<'a>>,
}

impl Transcript {
    pub fn request(&self) -> Request<'_> {
        static NONE: Compaction = Compaction {
            summary: None,
            from: 0,
            pruned_before: 0,
        };
        let (at, compaction) = self.compaction().unwrap_or((0, &NONE));
        Request {
            preamble: &self.preamble,
            messages: self.sent_under(compaction, at).map(|(_, sent)| sent).collect(),
        }
    }

    /// The latest, with its position.
    pub fn compaction(&self) -> Option<(usize, &Compaction)> {
        self.messages
            .iter()
            .enumerate()
            .rev()
            .find_map(|(position, message)| match message {
                Message::Compaction(compaction) => Some((position, compaction)),
                _ => None,
            })
    }

    /// What would be sent with `compaction` at position `at`. Each comes with its position, but for the summary.
    pub fn sent_under<'a>(
        &'a self,
        compaction: &Compaction,
        at: usize,
    ) -> impl Iterator<Item = (Option<usize>, RequestMessage<'a>)> + use<'a> {
        let pruned_before = compaction.pruned_before;
        let kept = self
            .messages
            .iter()
            .enumerate()
            .skip(compaction.from)
            .filter_map(move |(position, message)| {
                let cut = |text: &'a str, shown: Option<usize>| match shown {
                    _ if position < pruned_before => pruned(text, position),
                    Some(shown) => head_and_tail(text, shown, position),
                    None => text.into(),
                };
                let sent = match message {
                    Message::User { prompt, context, .. } if context.is_empty() => RequestMessage::User(prompt.clone()),
                    Message::User { prompt, context, shown } => {
                        RequestMessage::User(format!("{}\n\n{prompt}", cut(context, *shown)))
                    }
                    Message::Assistant(reply) => RequestMessage::Assistant(SentReply {
                        reply,
                        keeps_reasoning: position >= at,
                    }),
                    Message::Result {
                        call,
                        content,
                        is_error,
                        shown,
                        ..
                    } => RequestMessage::Result {
                        call,
                        content: cut(content, *shown),
                        is_error: *is_error,
                    },
                    Message::Compaction(_) => return None,
                };
                Some((Some(position), sent))
            });
        compaction
            .summary
            .clone()
            .map(|summary| (None, RequestMessage::User(summary)))
            .into_iter()
            .chain(kept)
    }
}

fn pruned(text: &str, position: usize) -> Cow<'_, str> {
    if text.len() <= 2 * PRUNED_BYTES {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(PRUNED_BYTES)];
    format!("{start}\n[… pruned to save room: read the path {RESULT_PREFIX}{position} for all of it]").into()
}

fn head_and_tail(text: &str, shown: usize, position: usize) -> Cow<'_, str> {
    if text.len() <= shown {
        return text.into();
    }
    let (head, tail) = (
        &text[..text.floor_char_boundary(shown / 2)],
        &text[text.ceil_char_boundary(text.len() - shown / 2)..],
    );
    let line = head.lines().count();
    format!("{head}\n[… cut here: read the path {RESULT_PREFIX}{position} with offset {line} for the rest …]\n{tail}")
        .into()
}

impl Request<'_> {
    pub fn bytes(&self) -> usize {
        self.preamble.bytes() + self.messages.iter().map(RequestMessage::bytes).sum::<usize>()
    }
}

impl RequestMessage<'_> {
    /// About what it takes on the wire, reasoning aside.
    pub fn bytes(&self) -> usize {
        FRAMING_BYTES
            + match self {
                Self::User(text) => text.len(),
                Self::Result { content, .. } => content.len(),
                Self::Assistant(SentReply { reply, .. }) => {
                    let calls = reply.calls().map(|call| FRAMING_BYTES + call.arguments.len());
                    reply
                        .blocks
                        .iter()
                        .filter_map(Block::text)
                        .map(str::len)
                        .chain(calls)
                        .sum()
                }
            }
    }
}

impl<'a> SentReply<'a> {
    pub fn blocks(self) -> impl Iterator<Item = &'a Block> {
        self.reply.blocks.iter()
    }

    pub fn calls(self) -> impl Iterator<Item = &'a Call> {
        self.reply.calls()
    }

    /// Whether it came from the vendor of `model`, which is `PROVIDER/ID`, or `GATEWAY/VENDOR/ID`.
    pub(super) fn is_from(self, model: &str) -> bool {
        self.reply.model.rsplit_once('/').map(|(vendor, _)| vendor) == model.rsplit_once('/').map(|(vendor, _)| vendor)
    }

    pub(super) fn has_reasoning_for(self, model: &str) -> bool {
        self.keeps_reasoning && self.is_from(model)
    }
}
