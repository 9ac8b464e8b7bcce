//! Models behind one interface, so that the agent loop knows no kind of model.

use anyhow::{Result, bail};
use devhelp_base::config::presets::ANTHROPIC_KEY_VARIABLES;
use devhelp_gate::{Actor, DispatchResult, RequestEnv, TurnContext};
use devhelp_llm::{DEFAULT_ANTHROPIC_MODEL, Hosted, Reply, Request, Transcript};
use devhelp_proto::{RELAY_PREFIX, bad_input};

use crate::builtin;
use crate::context::AgentContext;
use crate::relay::Relay;
use crate::role::Role;

pub const BUILTIN: &str = "builtin";

pub enum Model {
    Builtin,
    Hosted(Box<Hosted>),
    Relay(Relay),
}

impl Model {
    /// The session's `last` model outranks the default. Otherwise an API key in the environment would be enough to
    /// send a local model's history to a vendor.
    pub fn select(requested: Option<&str>, last: Option<&str>, env: &RequestEnv) -> Result<Self> {
        let caller = &env.caller;
        let name = requested
            .or(caller.var("DEVHELP_MODEL"))
            .or(env.config.model.as_deref())
            .or(last.filter(|last| *last != BUILTIN))
            .unwrap_or(default_model_name(env));

        if name == BUILTIN {
            return Ok(Self::Builtin);
        }
        let hosted = Hosted::new(name, &env.config, caller)?;
        Ok(Self::Hosted(Box::new(hosted)))
    }

    /// The model of a turn that resumes after a daemon restart.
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

    /// Who the gate takes the model's calls to come from.
    pub fn actor(&self) -> Actor {
        match self {
            Self::Builtin => Actor::Builtin,
            Self::Hosted(_) | Self::Relay(_) => Actor::Model(self.name().to_owned()),
        }
    }

    pub fn hosted(&self) -> Option<&Hosted> {
        match self {
            Self::Hosted(hosted) => Some(hosted),
            Self::Builtin | Self::Relay(_) => None,
        }
    }

    /// Whether the turn has a system prompt, and context with the user's message. A relayed call has neither.
    pub fn takes_prompts(&self) -> bool {
        !matches!(self, Self::Relay(_))
    }

    /// Whether the model reads free text, and so can use attached files and write summaries.
    pub(crate) fn reads_text(&self) -> bool {
        self.hosted().is_some()
    }

    /// Whether the model's replies count against the cost limit.
    pub(crate) fn is_metered(&self) -> bool {
        self.hosted().is_some()
    }

    /// The size of the context window without the room for a reply, or `None` if there is no limit.
    pub(crate) fn max_input_tokens(&self) -> Option<u64> {
        let capabilities = &self.hosted()?.capabilities;
        Some(
            capabilities
                .context_tokens
                .saturating_sub(capabilities.max_output_tokens.into()),
        )
    }

    /// The model for a subagent of this one: the model that is configured for `role`, or else the same.
    pub(crate) fn for_subagent(&self, role: Role, turn: &TurnContext) -> Result<Self> {
        let config = &turn.env.config;
        let configured = match role {
            Role::Explorer => &config.subagents.explorer,
            Role::Executor => &config.subagents.executor,
        };
        let hosted = Hosted::new(configured.as_deref().unwrap_or(self.name()), config, &turn.env.caller)?;
        if turn.options().max_cost.is_some() && !hosted.knows_cost() {
            bad_input!(
                "the price of {} is not known, and a cost limit is set. Do the work yourself",
                hosted.name
            );
        }
        Ok(Self::Hosted(Box::new(hosted)))
    }

    /// Returns the whole reply. The main agent's text is also emitted as it arrives.
    ///
    /// `last_outcome` is the typed form of the transcript's last tool result, for a model that cannot read its text.
    pub(crate) async fn reply(
        &self,
        ctx: &AgentContext,
        transcript: &Transcript,
        last_outcome: Option<&DispatchResult>,
    ) -> Result<Reply> {
        match self {
            Self::Builtin => builtin::reply(ctx, transcript, last_outcome).await,
            Self::Relay(relay) => relay.reply(ctx, transcript).await,
            Self::Hosted(hosted) => {
                let is_shown = !ctx.is_subagent();
                hosted.reply(&ctx.model_call(), &transcript.request(), is_shown).await
            }
        }
    }

    /// Answers a request that is no part of the conversation, and shows the user nothing of it.
    pub(crate) async fn reply_privately(&self, ctx: &AgentContext, request: &Request<'_>) -> Result<Reply> {
        let Some(hosted) = self.hosted() else {
            bail!("{} cannot read free text", self.name());
        };
        hosted.reply(&ctx.model_call(), request, false).await
    }
}

fn default_model_name(env: &RequestEnv) -> &'static str {
    if ANTHROPIC_KEY_VARIABLES
        .iter()
        .any(|name| env.caller.var(name).is_some())
    {
        DEFAULT_ANTHROPIC_MODEL
    } else {
        BUILTIN
    }
}
