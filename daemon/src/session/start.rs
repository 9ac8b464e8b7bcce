//! Starts a turn: for a prompt, or for the answer to a question that outlived its daemon.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::{Context, Result};
use devhelp_agent::prompts::Prompts;
use devhelp_agent::{Agent, AgentContext, Model, Relay};
use devhelp_base::caller::Caller;
use devhelp_base::event::{Ending, Event, Reply, Status};
use devhelp_gate::{Actor, AnsweredApproval, Ledger, PreApprovals, RequestEnv, TurnContext, TurnOptions};
use devhelp_proto::{bad_input, limits};
use devhelp_sandbox::working_copy::Lifetime;
use futures_util::FutureExt;

use super::Turn;
use super::choice::{Chosen, SessionChoice};
use crate::state::Daemon;
use crate::store::NewTurn;

const LONGEST_TITLE: usize = 80;
const USUAL_MAX_STEPS: u32 = 15;

pub struct TurnRequest {
    pub prompt: String,
    pub piped: String,
    pub session: SessionChoice,
    pub model: Option<String>,
    pub max_steps: Option<u32>,
    pub max_cost: Option<f64>,
    pub dry_run: bool,
    pub advance: PreApprovals,
    /// When absent, as in the session's last turn.
    pub scratch: Option<bool>,
    /// In place of the prompt and the model.
    pub relay: Option<Relay>,
}

/// What sets a turn going.
enum Cue {
    Prompt { prompt: String, piped: String },
    Answer(Box<AnsweredApproval>),
}

pub async fn start(daemon: &Arc<Daemon>, caller: Caller, options: TurnRequest) -> Result<Arc<Turn>> {
    limits::check_prompt(options.prompt.len() + options.piped.len())?;
    if options.prompt.trim().is_empty() && options.relay.is_none() {
        bad_input!("the prompt is empty. Try `devhelp \"run the tests\"`");
    }
    let env = daemon.request_env(caller).await?;
    let session = options.session.resolve(&daemon.store, env.workspace())?;
    let (prompt, model) = match options.relay {
        Some(relay) => (relay.prompt(&daemon.audit, &env)?, Model::Relay(relay)),
        None => (
            options.prompt,
            Model::select(options.model.as_deref(), session.last_model(), &env)?,
        ),
    };
    let max_steps = options
        .max_steps
        .or(env.config.limits.max_steps)
        .filter(|_| !matches!(model, Model::Relay(_)));
    if max_steps == Some(0) {
        bad_input!("the step limit is 0. Allow at least one step");
    }
    let max_cost = options.max_cost.or(env.config.limits.max_cost);
    if max_cost.is_some_and(|dollars| !dollars.is_finite() || dollars <= 0.0) {
        bad_input!("the cost limit must be an amount above 0, such as 0.50");
    }
    if let Some(unpriced) = model
        .hosted()
        .filter(|hosted| max_cost.is_some() && !hosted.knows_cost())
    {
        bad_input!(
            "the price of {0} is not known, so a cost limit cannot hold. Set `prices = {{ input = …, output = … }}` \
             under `[models.\"{0}\"]` in config.toml, in dollars for a million tokens",
            unpriced.name
        );
    }
    let terms = TurnOptions {
        dir: env.workspace().dir.clone(),
        max_steps: max_steps.unwrap_or(USUAL_MAX_STEPS),
        counts_subagents: max_steps.is_some(),
        max_cost,
        dry_run: options.dry_run,
        grants: options.advance.grants(&env)?,
    };
    let cue = Cue::Prompt {
        prompt: env.masker().mask(&prompt),
        piped: options.piped,
    };
    launch(daemon, env, session, model, terms, options.scratch, cue).await
}

/// Settles a question, by its id or its session's. Returns the session's id, or `None` if the question is not open.
pub async fn answer(daemon: &Arc<Daemon>, id: &str, reply: Reply, caller: Option<Caller>) -> Result<Option<String>> {
    let Some(pending) = daemon.store.pending(id)? else {
        return Ok(daemon.gate.questions().answer(id, reply).then(String::new));
    };
    if daemon.turns.get(&pending.session).is_some() {
        return Ok(daemon
            .gate
            .questions()
            .answer(&pending.id, reply)
            .then_some(pending.session));
    }
    let Some(caller) = caller else {
        bad_input!("the daemon has restarted since it asked, so the answer needs a `caller`")
    };
    let env = daemon
        .request_env(Caller {
            dir: pending.options.dir.clone(),
            interactive: true,
            window: None,
            ..caller
        })
        .await?;
    let (session, terms) = (pending.session.clone(), pending.options.clone());
    let chosen = Chosen {
        id: session.clone(),
        stored: daemon.store.session(&session)?,
    };
    let model = Model::resume(chosen.last_model(), &env)?;
    let reply = Reply {
        answer: pending.question.admit(reply.answer),
        ..reply
    };
    match launch(
        daemon,
        env,
        chosen,
        model,
        terms,
        None,
        Cue::Answer(Box::new(AnsweredApproval { pending, reply })),
    )
    .await
    {
        Err(error) if error.is::<Settled>() => Ok(None),
        launched => launched.map(|_| Some(session)),
    }
}

#[derive(Debug)]
struct Settled;

impl std::fmt::Display for Settled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the question is already settled")
    }
}

impl std::error::Error for Settled {}

async fn launch(
    daemon: &Arc<Daemon>,
    env: RequestEnv,
    session: Chosen,
    model: Model,
    terms: TurnOptions,
    scratch: Option<bool>,
    cue: Cue,
) -> Result<Arc<Turn>> {
    let (sandbox, session) = (session.sandbox(daemon, &env, scratch).await?, session.id);
    let (prompt, resumed) = match cue {
        Cue::Prompt { prompt, piped } => (Some((prompt, piped)), None),
        Cue::Answer(resumed) => (None, Some(*resumed)),
    };
    let said = prompt.as_ref().map(|(prompt, _)| prompt.clone()).unwrap_or_default();
    let title: String = said
        .trim()
        .lines()
        .next()
        .unwrap_or_default()
        .chars()
        .take(LONGEST_TITLE)
        .collect();
    let workspace = env.workspace().key();
    let (preamble, notices) = match model {
        Model::Relay(_) => Default::default(),
        _ => Prompts::load(&daemon.gate, &env).and_then(|prompts| Ok((prompts.preamble(None)?, prompts.notices())))?,
    };
    let new = NewTurn {
        session: &session,
        workspace: &workspace,
        marks: super::moved::marks(&env.workspace().root),
        title: &title,
        model: model.name(),
        scratch: sandbox.lifetime() == Lifetime::Session,
        preamble: &preamble,
    };
    let mut has_withdrawn = false;
    let turn = daemon.turns.begin(daemon, &new, |is_busy| {
        match &resumed {
            // Whoever takes the question out of the store has answered it first.
            Some(resumed) => anyhow::ensure!(!is_busy && daemon.store.remove_pending(&resumed.pending.id)?, Settled),
            None => has_withdrawn = !is_busy && devhelp_gate::withdraw(&daemon.gate, &session)?,
        }
        Ok(())
    })?;

    let started = Event::Started {
        id: session,
        workspace,
        sandbox: sandbox.to_string(),
        model: model.name().to_owned(),
        prompt: said,
    };
    let actor = if matches!(model, Model::Builtin) {
        Actor::Builtin
    } else {
        Actor::Model(model.name().to_owned())
    };
    let mut ctx = TurnContext::new(
        daemon.gate.clone(),
        env,
        sandbox,
        actor,
        terms,
        turn.clone(),
        turn.cancel.clone(),
    );
    if let Some(answered) = resumed {
        ctx = ctx.resuming(answered);
    }
    let ctx = AgentContext::new(ctx, daemon.agents.clone());
    let shared = daemon.clone();
    let running = turn.clone();
    daemon.tasks.spawn(async move {
        let session = &running.session;
        let conversation = async {
            ctx.turn.emit(started).await?;
            if has_withdrawn {
                ctx.turn
                    .notice("The question that still waited in this session is withdrawn.")
                    .await?;
            }
            // A session's prompts are frozen at its start.
            for notice in notices
                .iter()
                .filter(|_| running.first_seq == 1 && model.hosted().is_some())
            {
                ctx.turn.notice(notice).await?;
            }
            let transcript = shared
                .store
                .transcript(session)?
                .context("the session has no transcript")?;
            anyhow::Ok(Agent::new(&ctx, session, model, transcript).run(prompt).await)
        };
        let ending = match AssertUnwindSafe(conversation).catch_unwind().await {
            Ok(ending) => ending.unwrap_or_else(|error| Ending::from_error(&error)),
            Err(_) => Ending::new(
                Status::Failed,
                "devhelp met a bug of its own. `devhelp daemon logs` has the details",
            ),
        };
        tracing::info!(%session, status = ?ending.status, steps = ending.steps, "turn ended");
        shared.turns.end(&shared.store, &running, ending);
    });
    Ok(turn)
}
