//! Adapters for the HTTP APIs of hosted models, and the transcript that they are sent.

#![forbid(unsafe_code)]

mod anthropic;
mod chat;
mod connections;
mod dialect;

mod echo;
mod error;
mod exchange;
mod hosted;

mod provider;
mod reading;
#[cfg(test)]
mod recordings;

mod capabilities;
mod responses;
mod sent;
mod transcript;

pub use capabilities::Capabilities;
pub use connections::{Connections, count_roots};
use devhelp_base::config::{Protocol, presets};
use devhelp_base::usage::Usage;
pub use echo::echo;
pub use error::Kind as FailureKind;
pub use hosted::{Failure, Hosted, Listener, ModelCall};
pub use sent::{Compaction, RESULT_PREFIX, Request, RequestMessage};
pub use transcript::{Assistant, Block, Call, Message, Preamble, ToolDefinition, Transcript};

pub const ANTHROPIC_DEFAULT: &str = "anthropic/claude-haiku-4-5";

pub struct Reply {
    pub blocks: Vec<Block>,
    pub stop: Stop,
    pub usage: Option<Usage>,
    /// An estimate in US dollars.
    pub cost: Option<f64>,
}

/// Why a reply ended. Its calls may run only after `Calls`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    Done,
    Calls,
    /// The provider wants the reply sent back, to go on with it.
    Paused,
    CutOff,
    Refused(String),
    /// The builtin model found no clear match.
    NoMatch,
}
