//! What the three protocol adapters have in common, and the choice among them.
//!
//! Each adapter has two halves: a function that serializes a request, and a [`StreamParser`] for the reply.

mod anthropic;
mod chat;
mod openai_usage;
mod responses;
mod wire_call;

use devhelp_base::config::Protocol;
use devhelp_base::config::presets::Quirk;
use devhelp_base::files::Image;
use devhelp_base::usage::Usage;

use crate::capabilities::Thinking;
use crate::error::ModelError;
use crate::{Block, Request, Stop};

const DEFAULT_EFFORT: &str = "medium";
/// The lowest that every model takes.
const LEAST_EFFORT: &str = "low";

pub fn serialize_request(protocol: Protocol, target: &Target, request: &Request) -> serde_json::Result<Vec<u8>> {
    match protocol {
        Protocol::Anthropic => anthropic::serialize_request(target, request),
        Protocol::Chat => chat::serialize_request(target, request),
        Protocol::Responses => responses::serialize_request(target, request),
    }
}

pub fn new_parser(protocol: Protocol) -> Box<dyn StreamParser> {
    match protocol {
        Protocol::Anthropic => Box::new(anthropic::Parser::default()),
        Protocol::Chat => Box::new(chat::Parser::default()),
        Protocol::Responses => Box::new(responses::Parser::default()),
    }
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

/// The model that a request is for, and the settings that shape the request.
pub struct Target<'a> {
    /// The model's full name, `PROVIDER/ID`.
    pub name: &'a str,
    /// The model's name without the provider, as the server knows it.
    pub id: &'a str,
    pub max_output_tokens: u32,
    pub effort: Option<&'a str>,
    pub thinking: Thinking,
    pub quirks: &'a [Quirk],
    /// The key to the provider's prompt cache. Requests that share a prefix have the same key.
    pub cache_key: &'a str,
}

impl Target<'_> {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}

/// Builds a reply from the server-sent events of one response.
pub trait StreamParser: Send {
    /// Parses the `data` of one event, and appends to `pending` whatever the user should see of it.
    fn feed(&mut self, data: &str, pending: &mut PendingText) -> Result<Flow, ModelError>;
    fn finish(self: Box<Self>) -> ParsedReply;
}

/// Whether a parser expects more events.
#[derive(PartialEq, Eq)]
pub enum Flow {
    More,
    End,
}

/// Text that has arrived and has not been shown to the user yet.
#[derive(Default)]
pub struct PendingText {
    pub text: String,
    pub reasoning: String,
}

impl PendingText {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.reasoning.is_empty()
    }
}

/// What a stream held. If `stop` is an error, the other fields have what arrived before it.
pub struct ParsedReply {
    pub blocks: Vec<Block>,
    pub usage: Option<Usage>,
    /// What a gateway says that it charged, in US dollars.
    pub cost: Option<f64>,
    pub stop: Result<Stop, ModelError>,
}
