//! Models behind one interface, so that the agent loop knows no provider.

use anyhow::Result;
use devhelp_gate::RequestEnv;
use devhelp_llm::{ANTHROPIC_DEFAULT, Hosted, Reply, Transcript};
use devhelp_proto::RELAY_PREFIX;

use crate::builtin;
use crate::context::AgentContext;
use crate::relay::Relay;

pub const BUILTIN: &str = "builtin";

pub enum Model {
    Builtin,
    Hosted(Box<Hosted>),
    Relay(Relay),
}

impl Model {
    /// A session's `last` model outranks a guess from a key, which would send a local model's history to a vendor.
    pub fn select(requested: Option<&str>, last: Option<&str>, env: &RequestEnv) -> Result<Self> {
        let caller = &env.caller;
        let has_anthropic_key = devhelp_base::config::presets::ANTHROPIC_KEYS
            .iter()
            .any(|name| caller.var(name).is_some());
        let name = requested
            .or(caller.var("DEVHELP_MODEL"))
            .or(env.config.model.as_deref())
            .or(last.filter(|last| *last != BUILTIN))
            .unwrap_or(if has_anthropic_key { ANTHROPIC_DEFAULT } else { BUILTIN });
        Ok(if name == BUILTIN {
            Self::Builtin
        } else {
            Self::Hosted(Box::new(Hosted::new(name, &env.config, caller)?))
        })
    }

    /// The model of a turn whose question outlived its daemon.
    pub fn resume(name: Option<&str>, env: &RequestEnv) -> Result<Self> {
        match name {
            Some(name) if name.starts_with(RELAY_PREFIX) => Ok(Self::Relay(Relay::resumed(name))),
            _ => Self::select(name, None, env),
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
    pub async fn reply(&self, ctx: &AgentContext, transcript: &Transcript) -> Result<Reply> {
        match self {
            Self::Builtin => builtin::reply(ctx, transcript).await,
            Self::Relay(relay) => relay.reply(ctx, transcript).await,
            Self::Hosted(hosted) => {
                hosted
                    .reply(&ctx.model_call(), &transcript.request(), ctx.role.is_none())
                    .await
            }
        }
    }
}
