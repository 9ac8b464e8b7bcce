//! Builds a provider-neutral request from a transcript: the messages that its latest compaction keeps, with long texts
//! cut short.

use std::borrow::Cow;

use devhelp_base::excerpt::Excerpt;
use devhelp_base::files::Image;
use serde::{Deserialize, Serialize};

use crate::{Assistant, Block, Call, Message, Preamble, Transcript};

/// A model can read a stored message in full by giving this prefix and the message's position as a path: `result:12`.
pub const RESULT_PREFIX: &str = "result:";
/// How much is kept of a pruned text. This is enough to tell how a command ended.
const PRUNED_TEXT_BYTES: usize = 240;
/// The approximate size of the role, ids and punctuation around a message or a tool call.
const FRAMING_BYTES: usize = 60;
/// An image takes about as much of the context window as this much text.
const IMAGE_BYTES: usize = 6000;
/// Past this number Anthropic takes only small images, and past this size no request at all.
const MAX_IMAGES: usize = 20;
const MAX_IMAGES_BASE64_BYTES: usize = 20_000_000;
const IMAGE_LEFT_OUT: &str = "\n[An image is left out here.]";

/// Shortens what is sent of a transcript. Positions count the transcript's messages from 0.
///
/// Reasoning from before a compaction is never sent again, because providers sign reasoning together with everything
/// that precedes it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compaction {
    /// The text that is sent in place of the messages before `from`.
    pub summary: Option<String>,
    /// The position of the first message that is still sent.
    pub from: usize,
    /// Before this position, only the start of each tool result and of each prompt's context is sent.
    pub pruned_before: usize,
}

/// One request, in no provider's format.
#[derive(Clone)]
pub struct Request<'a> {
    pub(crate) preamble: &'a Preamble,
    pub(crate) messages: Vec<RequestMessage<'a>>,
}

impl Request<'_> {
    /// The approximate size of the messages on the wire, without the preamble.
    pub fn message_bytes(&self) -> usize {
        self.messages.iter().map(RequestMessage::bytes).sum()
    }

    pub(crate) fn has_images(&self) -> bool {
        self.messages.iter().any(|message| !message.images().is_empty())
    }

    /// Leaves out the oldest images of too many. That loses the provider's cache, so it makes room for several more.
    pub(crate) fn limit_images(&mut self, max_count: usize) {
        let size =
            |message: &RequestMessage| -> usize { message.images().iter().map(|image| image.base64.len()).sum() };
        let (mut count, mut bytes, mut oldest) = (0, 0, 0);
        for newest in 0..self.messages.len() {
            count += self.messages[newest].images().len();
            bytes += size(&self.messages[newest]);
            if count <= max_count && bytes <= MAX_IMAGES_BASE64_BYTES {
                continue;
            }
            while count > max_count / 2 || bytes > MAX_IMAGES_BASE64_BYTES / 2 {
                count -= self.messages[oldest].images().len();
                bytes -= size(&self.messages[oldest]);
                self.messages[oldest].leave_out_images();
                oldest += 1;
            }
        }
    }
}

#[derive(Clone)]
pub enum RequestMessage<'a> {
    User(String, &'a [Image]),
    Assistant(PastReply<'a>),
    Result {
        /// The id of the tool call that this is the result of.
        call: &'a str,
        content: Cow<'a, str>,
        is_error: bool,
        images: &'a [Image],
    },
}

/// An earlier reply of a model, as it is sent back in a request.
#[derive(Clone, Copy)]
pub struct PastReply<'a> {
    reply: &'a Assistant,
    is_after_compaction: bool,
}

impl Transcript {
    pub fn request(&self) -> Request<'_> {
        let no_compaction = Compaction::default();
        let (compaction_position, compaction) = self.latest_compaction().unwrap_or((0, &no_compaction));
        let messages = self
            .request_messages(compaction, compaction_position)
            .map(|(_, message)| message)
            .collect();
        let mut request = Request {
            preamble: &self.preamble,
            messages,
        };
        request.limit_images(MAX_IMAGES);
        request
    }

    /// Returns the position of the latest compaction, and the compaction.
    pub fn latest_compaction(&self) -> Option<(usize, &Compaction)> {
        for (position, message) in self.messages.iter().enumerate().rev() {
            if let Message::Compaction(compaction) = message {
                return Some((position, compaction));
            }
        }
        None
    }

    /// Returns the messages that would be sent if `compaction` stood at `compaction_position`.
    ///
    /// Each message comes with its position in the transcript, except the summary, which has none.
    pub fn request_messages<'a>(
        &'a self,
        compaction: &Compaction,
        compaction_position: usize,
    ) -> impl Iterator<Item = (Option<usize>, RequestMessage<'a>)> + use<'a> {
        let summary = compaction
            .summary
            .clone()
            .map(|text| (None, RequestMessage::User(text, &[])));
        let pruned_before = compaction.pruned_before;
        let kept = self.messages.iter().enumerate().skip(compaction.from);
        let converted = kept.filter_map(move |(position, message)| {
            let placement = Placement {
                position,
                is_pruned: position < pruned_before,
                is_after_compaction: position >= compaction_position,
            };
            let mut sent = to_request_message(message, placement)?;
            if placement.is_pruned {
                sent.leave_out_images();
            }
            Some((Some(position), sent))
        });
        summary.into_iter().chain(converted)
    }
}

/// Where a message stands in its transcript, which decides how much of it is sent.
#[derive(Clone, Copy)]
struct Placement {
    position: usize,
    is_pruned: bool,
    is_after_compaction: bool,
}

/// Returns `None` for a compaction, which is not sent itself.
fn to_request_message(message: &Message, placement: Placement) -> Option<RequestMessage<'_>> {
    match message {
        Message::User {
            prompt,
            context,
            images,
            ..
        } if context.is_empty() => Some(RequestMessage::User(prompt.clone(), images)),
        Message::Note(text) => Some(RequestMessage::User(format!("[devhelp: {text}]"), &[])),
        Message::User {
            prompt,
            context,
            max_sent_bytes,
            images,
        } => {
            let sent_context = shorten(context, *max_sent_bytes, placement);
            Some(RequestMessage::User(format!("{sent_context}\n\n{prompt}"), images))
        }
        Message::Assistant(reply) => Some(RequestMessage::Assistant(PastReply {
            reply,
            is_after_compaction: placement.is_after_compaction,
        })),
        Message::Result {
            call,
            content,
            is_error,
            max_sent_bytes,
            image,
            ..
        } => Some(RequestMessage::Result {
            call,
            content: shorten(content, *max_sent_bytes, placement),
            is_error: *is_error,
            images: image.as_slice(),
        }),
        Message::Compaction(_) => None,
    }
}

fn shorten(text: &str, max_bytes: Option<usize>, placement: Placement) -> Cow<'_, str> {
    if placement.is_pruned {
        return prune(text, placement.position);
    }
    match max_bytes {
        Some(max_bytes) => cut_middle(text, max_bytes, placement.position),
        None => text.into(),
    }
}

/// Keeps only the start of a text, unless that would save little.
fn prune(text: &str, position: usize) -> Cow<'_, str> {
    if text.len() <= 2 * PRUNED_TEXT_BYTES {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(PRUNED_TEXT_BYTES)];
    format!("{start}\n[… pruned to save room: read the path {RESULT_PREFIX}{position} for all of it]").into()
}

fn cut_middle(text: &str, max_bytes: usize, position: usize) -> Cow<'_, str> {
    let Some(excerpt) = Excerpt::cut(text, max_bytes) else {
        return text.into();
    };
    let line = excerpt.head.lines().count();
    let marker = format!("\n[… cut here: read the path {RESULT_PREFIX}{position} with offset {line} for the rest …]\n");
    excerpt.join(&marker).into()
}

impl Request<'_> {
    /// The approximate size on the wire, not counting reasoning.
    pub fn bytes(&self) -> usize {
        self.preamble.bytes() + self.messages.iter().map(RequestMessage::bytes).sum::<usize>()
    }
}

impl RequestMessage<'_> {
    /// The approximate size on the wire, not counting reasoning.
    pub fn bytes(&self) -> usize {
        let content_bytes = match self {
            Self::User(text, _) => text.len(),
            Self::Result { content, .. } => content.len(),
            Self::Assistant(reply) => {
                let text_bytes: usize = reply.blocks().filter_map(Block::text).map(str::len).sum();
                let call_bytes: usize = reply.calls().map(|call| FRAMING_BYTES + call.arguments.len()).sum();
                text_bytes + call_bytes
            }
        };
        FRAMING_BYTES + content_bytes + self.images().len() * IMAGE_BYTES
    }

    fn images(&self) -> &[Image] {
        match self {
            Self::User(_, images) | Self::Result { images, .. } => images,
            Self::Assistant(_) => &[],
        }
    }

    fn leave_out_images(&mut self) {
        let (text, images) = match self {
            Self::User(text, images) if !images.is_empty() => (text, images),
            Self::Result { content, images, .. } if !images.is_empty() => (content.to_mut(), images),
            _ => return,
        };
        text.push_str(IMAGE_LEFT_OUT);
        *images = &[];
    }
}

impl<'a> PastReply<'a> {
    pub fn blocks(self) -> impl Iterator<Item = &'a Block> {
        self.reply.blocks.iter()
    }

    pub fn calls(self) -> impl Iterator<Item = &'a Call> {
        self.reply.calls()
    }

    pub(crate) fn has_same_vendor_as(self, model_name: &str) -> bool {
        vendor(&self.reply.model) == vendor(model_name)
    }

    /// Whether the named model can still verify this reply's signed or encrypted reasoning.
    pub(crate) fn can_send_reasoning_to(self, model_name: &str) -> bool {
        self.is_after_compaction && self.has_same_vendor_as(model_name)
    }
}

/// Returns all but the id of a name of the form `PROVIDER/ID` or `GATEWAY/VENDOR/ID`.
fn vendor(model_name: &str) -> Option<&str> {
    model_name.rsplit_once('/').map(|(vendor, _)| vendor)
}
