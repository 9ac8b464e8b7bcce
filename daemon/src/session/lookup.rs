//! Finds the existing session that a command refers to.

use std::path::Path;

use anyhow::Result;
use devhelp_proto::bad_input;
use devhelp_proto::error::RequestError;
use devhelp_workspace::root::Workspace;
use tokio::task::block_in_place;

use super::moved;
use crate::state::Daemon;
use crate::store::{SessionRow, Store};

/// The session with this id, or without an id the latest session of the workspace at `dir`.
pub fn find(store: &Store, id: Option<&str>, dir: &Path) -> Result<SessionRow> {
    match id {
        Some(id) => by_id(store, id),
        None => block_in_place(|| latest(store, &Workspace::at(dir)?)),
    }
}

fn by_id(store: &Store, id: &str) -> Result<SessionRow> {
    match store.session(id)? {
        Some(session) => Ok(session),
        None => {
            Err(RequestError::NotFound(format!("there is no session `{id}`. `devhelp sessions` lists them")).into())
        }
    }
}

pub(super) fn latest(store: &Store, workspace: &Workspace) -> Result<SessionRow> {
    moved::adopt_sessions(store, workspace)?;
    match store.latest_session(&workspace.key())? {
        Some(session) => Ok(session),
        None => Err(RequestError::NotFound(format!(
            "there is no session in {} yet. Start one with `devhelp \"PROMPT\"`",
            workspace.key()
        ))
        .into()),
    }
}

/// A session that holds changes back.
pub enum Holder {
    Draft(String),
    Scratch(String),
}

/// Finds the session `id`, or the workspace's latest one that holds changes back. Fails if that session is running.
pub fn idle_holder(daemon: &Daemon, id: Option<&str>, workspace: &Workspace) -> Result<Holder> {
    block_in_place(|| moved::adopt_sessions(&daemon.store, workspace))?;
    let session = match id {
        Some(id) => by_id(&daemon.store, id)?,
        None => block_in_place(|| latest_holder(daemon, workspace))?,
    };

    let id = session.id;
    if session.workspace != workspace.key() {
        bad_input!("session {id} belongs to {}. Add -C", session.workspace);
    }
    if session.waiting {
        bad_input!("a question waits in session {id}. `devhelp attach {id}` shows it");
    }
    if session.running {
        bad_input!("session {id} is running. Wait for it, or `devhelp cancel {id}`");
    }
    if daemon.sandboxes.drafts().of(&id).has_waiting() && !session.scratch {
        return Ok(Holder::Draft(id));
    }
    if !session.scratch && !daemon.sandboxes.session_copy(&id).exists() {
        bad_input!("session {id} has no draft and is not a scratch session, so it holds no changes back");
    }
    Ok(Holder::Scratch(id))
}

fn latest_holder(daemon: &Daemon, workspace: &Workspace) -> Result<SessionRow> {
    let holds_changes =
        |session: &SessionRow| session.scratch || daemon.sandboxes.drafts().of(&session.id).has_waiting();
    match daemon
        .store
        .sessions_in(&workspace.key())?
        .into_iter()
        .find(holds_changes)
    {
        Some(session) => Ok(session),
        None => bad_input!("there is no draft and no scratch session in {}", workspace.key()),
    }
}
