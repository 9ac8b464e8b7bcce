//! Models behind one interface, so that the agent loop knows no provider.

mod anthropic;
mod chat;
mod connections;
mod error;
mod hosted;
mod prices;
mod provider;
mod reading;
#[cfg(test)]
mod recordings;
mod transcript;

use anyhow::Result;

pub use connections::Connections;
pub use prices::cost;
pub use provider::{Protocol, key_variables};
pub use transcript::{Assistant, Block, Call, Message, Preamble, ToolDefinition, Transcript, Usage};

use crate::builtin;
use crate::work::{Setting, Work};
use hosted::Hosted;

const BUILTIN: &str = "builtin";
const ANTHROPIC_DEFAULT: &str = "anthropic/claude-haiku-4-5";

pub enum Model {
    Builtin,
    Hosted(Box<Hosted>),
}

pub struct Reply {
    pub blocks: Vec<Block>,
    pub stop: Stop,
    pub usage: Option<Usage>,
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
    pub fn select(requested: Option<&str>, setting: &Setting) -> Result<Self> {
        let caller = &setting.caller;
        let has_anthropic_key = provider::ANTHROPIC_KEYS.iter().any(|name| caller.var(name).is_some());
        let name = requested
            .or(caller.var("DEVHELP_MODEL"))
            .or(setting.config.model.as_deref())
            .unwrap_or(if has_anthropic_key { ANTHROPIC_DEFAULT } else { BUILTIN });
        Ok(if name == BUILTIN { Self::Builtin } else { Self::Hosted(Box::new(Hosted::new(name, setting)?)) })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Builtin => BUILTIN,
            Self::Hosted(hosted) => &hosted.name,
        }
    }

    /// Emits the reply's text as it arrives, and returns the whole.
    pub async fn reply(&self, work: &Work, transcript: &Transcript) -> Result<Reply> {
        match self {
            Self::Builtin => builtin::reply(work, transcript).await,
            Self::Hosted(hosted) => hosted.reply(work, transcript).await,
        }
    }
}
