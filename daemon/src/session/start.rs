//! Checks a prompt, picks its session, and starts the turn.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::{Context, Result};
use devhelp_proto::{bad_input, limits};
use futures_util::FutureExt;

use super::Turn;
use crate::agent::{self, Agent};
use crate::caller::Caller;
use crate::event::{Ending, Event, Status};
use crate::gate::Advance;
use crate::model::Model;
use crate::state::Daemon;
use crate::store::NewTurn;
use crate::work::{Actor, Setting, Sink, Work};
use crate::workspace::Workspace;

const LONGEST_ID: usize = 128;
const LONGEST_TITLE: usize = 80;

pub enum SessionChoice {
    New,
    Named(String),
    Latest,
}

pub struct TurnOptions {
    pub prompt: String,
    pub piped: String,
    pub session: SessionChoice,
    pub model: Option<String>,
    pub max_steps: Option<u32>,
    pub dry_run: bool,
    pub advance: Advance,
    /// When absent, as in the session's last turn.
    pub scratch: Option<bool>,
}

pub async fn start(daemon: &Arc<Daemon>, caller: Caller, options: TurnOptions) -> Result<Arc<Turn>> {
    limits::check_prompt(options.prompt.len() + options.piped.len())?;
    if options.prompt.trim().is_empty() {
        bad_input!("the prompt is empty. Try `devhelp \"run the tests\"`");
    }
    let setting = Setting::load(daemon, caller).await?;
    let model = Model::select(options.model.as_deref(), &setting)?;
    let grants = options.advance.grants(&setting)?;
    let max_steps = options.max_steps.unwrap_or(setting.config.limits.max_steps);
    if max_steps == 0 {
        bad_input!("the step limit is 0. Allow at least one step");
    }
    let session = choose_session(daemon, setting.workspace(), options.session)?;
    let was_scratch = daemon.store.session(&session)?.is_some_and(|known| known.scratch);
    let scratch = options.scratch.unwrap_or(was_scratch);
    let mut sandbox = daemon.sandboxes.choose(&setting.site(daemon)).await?;
    sandbox.scratch = scratch.then(|| daemon.sandboxes.scratch(&session));
    let prompt = setting.masker().mask(&options.prompt);
    let title: String = prompt.trim().lines().next().unwrap_or_default().chars().take(LONGEST_TITLE).collect();
    let workspace = setting.workspace().key();
    let preamble = agent::preamble(&setting)?;
    let new = NewTurn {
        session: &session,
        workspace: &workspace,
        title: &title,
        model: model.name(),
        scratch,
        preamble: &preamble,
    };
    let turn = daemon.turns.begin(daemon, &new)?;

    let started = Event::Started {
        id: session,
        workspace,
        sandbox: sandbox.to_string(),
        model: model.name().to_owned(),
        prompt: prompt.clone(),
    };
    let work = Work {
        daemon: daemon.clone(),
        setting,
        sandbox,
        spare: Default::default(),
        embedder: Default::default(),
        actor: if matches!(model, Model::Builtin) { Actor::Builtin } else { Actor::Model(model.name().to_owned()) },
        dry_run: options.dry_run,
        grants,
        sink: Sink::Session(turn.clone()),
        cancel: turn.cancel.clone(),
    };
    let running = turn.clone();
    daemon.tasks.spawn(async move {
        let session = &running.session;
        let conversation = async {
            work.emit(started).await?;
            let transcript = work.daemon.store.transcript(session)?.context("the session has no transcript")?;
            anyhow::Ok(Agent::new(&work, session, model, transcript).run(prompt, &options.piped, max_steps).await)
        };
        let ending = match AssertUnwindSafe(conversation).catch_unwind().await {
            Ok(ending) => ending.unwrap_or_else(|error| Ending::from_error(&error)),
            Err(_) => {
                Ending::new(Status::Failed, "devhelp met a bug of its own. `devhelp daemon logs` has the details")
            }
        };
        tracing::info!(%session, status = ?ending.status, steps = ending.steps, "turn ended");
        work.daemon.turns.end(&work.daemon.store, &running, ending);
    });
    Ok(turn)
}

fn choose_session(daemon: &Daemon, workspace: &Workspace, choice: SessionChoice) -> Result<String> {
    let id = match choice {
        SessionChoice::New => return Ok(crate::new_id()),
        SessionChoice::Latest => return Ok(super::latest(&daemon.store, workspace)?.id),
        SessionChoice::Named(id) => id,
    };
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.:@/".contains(c);
    if !id.starts_with(char::is_alphanumeric) || id.len() > LONGEST_ID || !id.chars().all(is_allowed) {
        bad_input!(
            "a session id is up to {LONGEST_ID} letters, digits and `-_.:@/`, and starts with a letter or digit"
        );
    }
    match daemon.store.session(&id)? {
        Some(session) if session.workspace != workspace.key() => {
            bad_input!("session {id} belongs to {}. Resume it there with -C, or pick another id", session.workspace)
        }
        _ => Ok(id),
    }
}
