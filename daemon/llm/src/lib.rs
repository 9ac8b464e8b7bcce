//! Adapters for the HTTP APIs of hosted models, and the transcript that they are sent.
//!
//! A [`Transcript`] yields a provider-neutral [`Request`]. [`Hosted`] has the adapter for its protocol (`anthropic`,
//! `chat` or `responses`) serialize the request, sends it, and has the same adapter parse the streamed [`Reply`].

#![forbid(unsafe_code)]

mod adapters;
mod json;

mod capabilities;

mod connections;
mod dialect;
mod endpoint;
mod error;
mod failure;
mod hosted;
mod http;
mod round_trip;

mod provider;
#[cfg(test)]
mod recordings;
mod reply;
mod request;

mod stream;
mod transcript;

pub use capabilities::Capabilities;
pub use connections::{Connections, count_roots};
pub use error::FailureKind;
pub use failure::Failure;
pub use hosted::{Hosted, Listener, ModelCall};
pub use reply::{Reply, Stop};
pub use request::{Compaction, RESULT_PREFIX, Request, RequestMessage};
pub use round_trip::assert_reply_round_trips;
pub use transcript::{Assistant, Block, Call, Message, Preamble, ToolDefinition, Transcript};

/// The model that is used when the user has an Anthropic key and has chosen no model.
pub const DEFAULT_ANTHROPIC_MODEL: &str = "anthropic/claude-haiku-4-5";
