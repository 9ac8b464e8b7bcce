//! Models behind one interface, so that the agent loop knows no provider.

mod anthropic;
mod chat;
mod connections;
mod dialect;
#[cfg(any(test, fuzzing))]
mod echo;
mod error;
mod exchange;
mod hosted;
mod presets;
mod provider;
mod reading;
#[cfg(test)]
mod recordings;
mod relay;
mod responses;
mod sent;
mod traits;
mod transcript;

use anyhow::Result;
use devhelp_proto::RELAY_PREFIX;

pub use connections::{Connections, count_roots};
#[cfg(any(test, fuzzing))]
pub use echo::echo;
pub use error::Kind as FailureKind;
pub use hosted::{Failure, Hosted};
pub use provider::{Protocol, ProviderConfig, key_variables};
pub use relay::Relay;
pub use sent::{Compaction, RESULT_PREFIX, Request, Sent};
pub use traits::{ModelConfig, Traits};
pub use transcript::{Assistant, Block, Call, FileVersion, Message, Preamble, ToolDefinition, Transcript, Usage};

use crate::builtin;
use crate::work::{Setting, Work};

pub const BUILTIN: &str = "builtin";
const ANTHROPIC_DEFAULT: &str = "anthropic/claude-haiku-4-5";

pub enum Model {
    Builtin,
    Hosted(Box<Hosted>),
    Relay(Relay),
}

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

impl Model {
    /// A session's `last` model outranks a guess from a key, which would send a local model's history to a vendor.
    pub fn select(requested: Option<&str>, last: Option<&str>, setting: &Setting) -> Result<Self> {
        let caller = &setting.caller;
        let has_anthropic_key = presets::ANTHROPIC_KEYS.iter().any(|name| caller.var(name).is_some());
        let name = requested
            .or(caller.var("DEVHELP_MODEL"))
            .or(setting.config.model.as_deref())
            .or(last.filter(|last| *last != BUILTIN))
            .unwrap_or(if has_anthropic_key { ANTHROPIC_DEFAULT } else { BUILTIN });
        Ok(if name == BUILTIN {
            Self::Builtin
        } else {
            Self::Hosted(Box::new(Hosted::new(name, setting)?))
        })
    }

    /// The model of a turn whose question outlived its daemon.
    pub fn resume(name: Option<&str>, setting: &Setting) -> Result<Self> {
        match name {
            Some(name) if name.starts_with(RELAY_PREFIX) => Ok(Self::Relay(Relay::resumed(name))),
            _ => Self::select(name, None, setting),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Builtin => BUILTIN,
            Self::Hosted(hosted) => &hosted.name,
            Self::Relay(relay) => &relay.name,
        }
    }

    pub fn hosted(&self) -> Option<&Hosted> {
        if let Self::Hosted(hosted) = self {
            Some(hosted)
        } else {
            None
        }
    }

    /// Returns the whole reply. Its text is emitted as it arrives, but for a subagent's.
    pub async fn reply(&self, work: &Work, transcript: &Transcript) -> Result<Reply> {
        match self {
            Self::Builtin => builtin::reply(work, transcript).await,
            Self::Relay(relay) => relay.reply(work, transcript).await,
            Self::Hosted(hosted) => hosted.reply(work, &transcript.request(), work.role().is_none()).await,
        }
    }
}
