//! Starts a turn: for a prompt, or for the answer to a question that outlived its daemon.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::{Context, Result};
use devhelp_base::caller::Caller;
use devhelp_base::event::{Ending, Event, Reply, Status};
use devhelp_proto::{bad_input, limits};
use futures_util::FutureExt;

use super::Turn;
use super::choice::{Chosen, SessionChoice};
use crate::agent::Agent;
use crate::gate::{self, Advance, Resumed, TurnTerms};
use crate::model::Model;
use crate::prompts::Prompts;
use crate::relay::Relay;
use crate::state::Daemon;
use crate::store::NewTurn;
use crate::work::{Actor, Setting, Sink, Work};

const LONGEST_TITLE: usize = 80;
const USUAL_MAX_STEPS: u32 = 15;

pub struct TurnOptions {
    pub prompt: String,
    pub piped: String,
    pub session: SessionChoice,
    pub model: Option<String>,
    pub max_steps: Option<u32>,
    pub max_cost: Option<f64>,
    pub dry_run: bool,
    pub advance: Advance,
    /// When absent, as in the session's last turn.
    pub scratch: Option<bool>,
    /// In place of the prompt and the model.
    pub relay: Option<Relay>,
}

/// What sets a turn going.
enum Cue {
    Prompt { prompt: String, piped: String },
    Answer(Box<Resumed>),
}

pub async fn start(daemon: &Arc<Daemon>, caller: Caller, options: TurnOptions) -> Result<Arc<Turn>> {
    limits::check_prompt(options.prompt.len() + options.piped.len())?;
    if options.prompt.trim().is_empty() && options.relay.is_none() {
        bad_input!("the prompt is empty. Try `devhelp \"run the tests\"`");
    }
    let setting = Setting::load(daemon, caller).await?;
    let session = options.session.resolve(&daemon.store, setting.workspace())?;
    let (prompt, model) = match options.relay {
        Some(relay) => (relay.prompt(&daemon.audit, &setting)?, Model::Relay(relay)),
        None => (
            options.prompt,
            Model::select(options.model.as_deref(), session.last_model(), &setting)?,
        ),
    };
    let max_steps = options
        .max_steps
        .or(setting.config.limits.max_steps)
        .filter(|_| !matches!(model, Model::Relay(_)));
    if max_steps == Some(0) {
        bad_input!("the step limit is 0. Allow at least one step");
    }
    let max_cost = options.max_cost.or(setting.config.limits.max_cost);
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
    let terms = TurnTerms {
        dir: setting.workspace().dir.clone(),
        max_steps: max_steps.unwrap_or(USUAL_MAX_STEPS),
        counts_subagents: max_steps.is_some(),
        max_cost,
        dry_run: options.dry_run,
        grants: options.advance.grants(&setting)?,
    };
    let cue = Cue::Prompt {
        prompt: setting.masker().mask(&prompt),
        piped: options.piped,
    };
    launch(daemon, setting, session, model, terms, options.scratch, cue).await
}

/// Settles a question, by its id or its session's. Returns the session's id, or `None` if the question is not open.
pub async fn answer(daemon: &Arc<Daemon>, id: &str, reply: Reply, caller: Option<Caller>) -> Result<Option<String>> {
    let Some(parked) = daemon.store.parked(id)? else {
        return Ok(daemon.questions.answer(id, reply).then(String::new));
    };
    if daemon.turns.get(&parked.session).is_some() {
        return Ok(daemon.questions.answer(&parked.id, reply).then_some(parked.session));
    }
    let Some(caller) = caller else {
        bad_input!("the daemon has restarted since it asked, so the answer needs a `caller`")
    };
    let setting = Setting::load(
        daemon,
        Caller {
            dir: parked.turn.dir.clone(),
            interactive: true,
            window: None,
            ..caller
        },
    )
    .await?;
    let (session, terms) = (parked.session.clone(), parked.turn.clone());
    let chosen = Chosen {
        id: session.clone(),
        stored: daemon.store.session(&session)?,
    };
    let model = Model::resume(chosen.last_model(), &setting)?;
    let reply = Reply {
        answer: parked.question.offered(reply.answer),
        ..reply
    };
    match launch(
        daemon,
        setting,
        chosen,
        model,
        terms,
        None,
        Cue::Answer(Box::new(Resumed { parked, reply })),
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
    setting: Setting,
    session: Chosen,
    model: Model,
    terms: TurnTerms,
    scratch: Option<bool>,
    cue: Cue,
) -> Result<Arc<Turn>> {
    let (sandbox, session) = (session.sandbox(daemon, &setting, scratch).await?, session.id);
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
    let workspace = setting.workspace().key();
    let (preamble, notices) = match model {
        Model::Relay(_) => Default::default(),
        _ => Prompts::load(daemon, &setting).and_then(|prompts| Ok((prompts.preamble(None)?, prompts.notices())))?,
    };
    let new = NewTurn {
        session: &session,
        workspace: &workspace,
        marks: super::moved::marks(&setting.workspace().root),
        title: &title,
        model: model.name(),
        scratch: sandbox.scratch.is_some(),
        preamble: &preamble,
    };
    let mut has_withdrawn = false;
    let turn = daemon.turns.begin(daemon, &new, |is_busy| {
        match &resumed {
            // Whoever takes the question out of the store has answered it first.
            Some(resumed) => anyhow::ensure!(!is_busy && daemon.store.unpark(&resumed.parked.id)?, Settled),
            None => has_withdrawn = !is_busy && gate::withdraw(daemon, &session)?,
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
    let work = Work::new(
        daemon,
        setting,
        sandbox,
        actor,
        terms,
        Sink::Session(turn.clone()),
        turn.cancel.clone(),
    );
    *work.resumed.lock() = resumed;
    let running = turn.clone();
    daemon.tasks.spawn(async move {
        let session = &running.session;
        let conversation = async {
            work.emit(started).await?;
            if has_withdrawn {
                work.notice("The question that still waited in this session is withdrawn.")
                    .await?;
            }
            // A session's prompts are frozen at its start.
            for notice in notices
                .iter()
                .filter(|_| running.first_seq == 1 && model.hosted().is_some())
            {
                work.notice(notice).await?;
            }
            let transcript = work
                .daemon
                .store
                .transcript(session)?
                .context("the session has no transcript")?;
            anyhow::Ok(Agent::new(&work, session, model, transcript).run(prompt).await)
        };
        let ending = match AssertUnwindSafe(conversation).catch_unwind().await {
            Ok(ending) => ending.unwrap_or_else(|error| Ending::from_error(&error)),
            Err(_) => Ending::new(
                Status::Failed,
                "devhelp met a bug of its own. `devhelp daemon logs` has the details",
            ),
        };
        tracing::info!(%session, status = ?ending.status, steps = ending.steps, "turn ended");
        work.daemon.turns.end(&work.daemon.store, &running, ending);
    });
    Ok(turn)
}
