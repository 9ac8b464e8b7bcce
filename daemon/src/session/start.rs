//! Starts a turn for a prompt.

use std::sync::Arc;

use anyhow::Result;
use devhelp_agent::{Model, Relay};
use devhelp_base::caller::Caller;
use devhelp_base::config::ReviewMode;
use devhelp_gate::{PreApprovals, RequestEnv, TurnOptions};
use devhelp_proto::{bad_input, limits};
use devhelp_sandbox::working_copy::Lifetime;
use tokio::task::block_in_place;

use super::choice::{SandboxWish, SessionChoice};
use super::launch::{PreparedTurn, TurnInput};
use crate::active::Turn;
use crate::state::Daemon;

const DEFAULT_MAX_STEPS: u32 = 60;

pub struct TurnRequest {
    pub prompt: String,
    /// The text that was piped to the client's stdin.
    pub piped: String,
    pub session: SessionChoice,
    pub model: Option<String>,
    pub max_steps: Option<u32>,
    pub max_cost: Option<f64>,
    pub dry_run: bool,
    pub pre_approvals: PreApprovals,
    /// If this is `None`, the configuration and the pre-approvals decide.
    pub review: Option<ReviewMode>,
    pub plan: bool,
    pub effort: Option<String>,
    /// The turn only summarises the history, and needs no prompt.
    pub compact: bool,
    pub sandbox: SandboxWish,
    /// Another agent's tool call, which replaces both the prompt and the model.
    pub relay: Option<Relay>,
}

pub async fn start(daemon: &Arc<Daemon>, caller: Caller, request: TurnRequest) -> Result<Arc<Turn>> {
    limits::check_prompt(request.prompt.len() + request.piped.len())?;
    if request.prompt.trim().is_empty() && request.relay.is_none() && !request.compact {
        bad_input!("the prompt is empty. Try `devhelp \"run the tests\"`");
    }

    let mut env = daemon.request_env(caller).await?;
    env.config.requested_effort.clone_from(&request.effort);
    let session = request.session.resolve(&daemon.store, env.workspace())?;
    let unmasked_prompt = match &request.relay {
        Some(relay) => relay.prompt(&daemon.audit, &env)?,
        None => request.prompt,
    };
    let model = match request.relay {
        Some(relay) => Model::Relay(relay),
        None => Model::select(request.model.as_deref(), session.last_model(), &env)?,
    };

    let max_steps = step_limit(request.max_steps, &model, &env)?;
    let drafts = daemon.sandboxes.drafts().of(&session.id);
    let has_open_draft = !drafts.is_trial() && drafts.open(&env.workspace().root).state()?.has_changes;
    let can_draft = model.hosted().is_some();
    if request.plan && !can_draft {
        bad_input!("`--plan` needs a language model. With the builtin one, `--dry-run` shows what would run");
    }
    if request.compact && (!can_draft || session.stored.is_none()) {
        bad_input!("only a session that a language model has worked in can be compacted");
    }
    if request.compact && session.stored.as_ref().is_some_and(|stored| stored.waiting) {
        bad_input!("a question waits in this session. Answer it first");
    }
    if request.plan && has_open_draft {
        bad_input!("a draft waits in this session. Apply it first, or plan in a new session");
    }
    // A yes in advance is for changes that are applied at once.
    let is_pre_approved = request.pre_approvals.changes || !request.pre_approvals.tasks.is_empty();
    let default_review = if is_pre_approved {
        ReviewMode::Step
    } else {
        env.config.review
    };
    let reviews_by_turn = request.review.unwrap_or(default_review) == ReviewMode::Turn;
    let options = TurnOptions {
        wants_draft: can_draft && !request.dry_run && (reviews_by_turn || has_open_draft || request.plan),
        plan: request.plan,
        effort: request.effort,
        dir: env.workspace().dir.clone(),
        max_steps: max_steps.unwrap_or(DEFAULT_MAX_STEPS),
        counts_subagents: max_steps.is_some(),
        max_cost: cost_limit(request.max_cost, &model, &env)?,
        dry_run: request.dry_run,
        grants: request.pre_approvals.grants(&env)?,
    };
    let prompt = env.masker().mask(&unmasked_prompt);
    let sandbox = session.sandbox(daemon, &env, request.sandbox).await?;
    if request.plan && sandbox.lifetime() == Lifetime::Session {
        bad_input!("a scratch session keeps what the model tries, so it cannot plan. Leave one of the two out");
    }
    let sandbox = session.with_draft(daemon, sandbox, &env, &options);

    block_in_place(|| {
        let prepared = PreparedTurn::new(daemon, env, sandbox, model, options)?;
        let idle = daemon.turns.lock_idle(&session.id)?;
        let withdrew_question = devhelp_gate::withdraw(&daemon.gate, &session.id)?;
        // A turn that was planning may have been cut off.
        drafts.end_trial()?;
        if request.compact {
            return prepared.launch(idle, TurnInput::Compact);
        }
        let input = TurnInput::Prompt {
            prompt,
            piped: request.piped,
            withdrew_question,
        };
        prepared.launch(idle, input)
    })
}

/// The step limit that the user set, in the request or in the configuration. A relayed call has none.
fn step_limit(requested: Option<u32>, model: &Model, env: &RequestEnv) -> Result<Option<u32>> {
    if matches!(model, Model::Relay(_)) {
        return Ok(None);
    }
    let limit = requested.or(env.config.limits.max_steps);
    if limit == Some(0) {
        bad_input!("the step limit is 0. Allow at least one step");
    }
    Ok(limit)
}

/// The cost limit in dollars that the user set, in the request or in the configuration.
fn cost_limit(requested: Option<f64>, model: &Model, env: &RequestEnv) -> Result<Option<f64>> {
    let Some(dollars) = requested.or(env.config.limits.max_cost) else {
        return Ok(None);
    };
    if !dollars.is_finite() || dollars <= 0.0 {
        bad_input!("the cost limit must be an amount above 0, such as 0.50");
    }
    if let Some(hosted) = model.hosted()
        && !hosted.knows_cost()
    {
        bad_input!(
            "the price of {0} is not known, so a cost limit cannot hold. Set `prices = {{ input = …, output = … }}` \
             under `[models.\"{0}\"]` in config.toml, in dollars for a million tokens",
            hosted.name
        );
    }
    Ok(Some(dollars))
}
