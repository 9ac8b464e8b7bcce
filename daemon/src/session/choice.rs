//! Which session a new turn belongs to, and what the turn inherits from that session's last one.

use anyhow::Result;
use devhelp_base::config::engines::LOCAL;
use devhelp_gate::{RequestEnv, TurnOptions};
use devhelp_proto::exit::BadInput;
use devhelp_proto::{RELAY_PREFIX, bad_input};
use devhelp_sandbox::Sandbox;
use devhelp_workspace::root::Workspace;
use tokio::task::block_in_place;

use super::{lookup, moved};
use crate::state::Daemon;
use crate::store::{SessionRow, Store};

const MAX_ID_BYTES: usize = 128;

pub enum SessionChoice {
    New,
    /// The session with this id, which is created if it does not exist.
    Named(String),
    Latest,
}

/// What a request says about its sandbox.
#[derive(Default)]
pub struct SandboxWish {
    pub scratch: Option<bool>,
    pub engine: Option<String>,
}

pub(super) struct ChosenSession {
    pub id: String,
    /// `None` for a new session.
    pub stored: Option<SessionRow>,
}

impl SessionChoice {
    pub(super) fn resolve(self, store: &Store, workspace: &Workspace) -> Result<ChosenSession> {
        match self {
            Self::New => Ok(ChosenSession {
                id: devhelp_base::ids::new_id(),
                stored: None,
            }),
            Self::Named(id) => block_in_place(|| resolve_named(store, id, workspace)),
            Self::Latest => {
                let latest = block_in_place(|| lookup::latest(store, workspace))?;
                Ok(ChosenSession {
                    id: latest.id.clone(),
                    stored: Some(latest),
                })
            }
        }
    }
}

fn resolve_named(store: &Store, id: String, workspace: &Workspace) -> Result<ChosenSession> {
    check_id(&id)?;
    let Some(mut session) = store.session(&id)? else {
        return Ok(ChosenSession { id, stored: None });
    };

    moved::adopt_named_session(store, &mut session, workspace)?;
    if session.workspace != workspace.key() {
        bad_input!(
            "session {id} belongs to {}. Resume it there with -C, or pick another id",
            session.workspace
        );
    }
    if session.model.starts_with(RELAY_PREFIX) {
        bad_input!("session {id} is one call of another agent's, and takes no prompt. Pick another id");
    }
    Ok(ChosenSession {
        id,
        stored: Some(session),
    })
}

impl ChosenSession {
    pub fn last_model(&self) -> Option<&str> {
        self.stored.as_ref().map(|stored| stored.model.as_str())
    }

    /// The sandbox for the next turn. If `wish` says nothing, the turn does as the session's last turn did.
    pub async fn sandbox(&self, daemon: &Daemon, env: &RequestEnv, wish: SandboxWish) -> Result<Sandbox> {
        let stored = self.stored.as_ref();
        let was_scratch = stored.is_some_and(|stored| stored.scratch);
        if wish.scratch.unwrap_or(was_scratch && wish.engine.is_none()) {
            if wish.engine.is_some_and(|name| name != LOCAL) {
                bad_input!("a scratch session cannot use an engine. Leave one of the two out");
            }
            let sandbox = daemon.sandbox(env, None).await?;
            return Ok(sandbox.in_session_copy(daemon.sandboxes.session_copy(&self.id)));
        }
        let engine = wish
            .engine
            .as_deref()
            .or(stored.and_then(|stored| stored.engine.as_deref()));
        daemon.sandbox(env, engine).await
    }

    pub fn with_draft(&self, daemon: &Daemon, sandbox: Sandbox, env: &RequestEnv, options: &TurnOptions) -> Sandbox {
        if !options.wants_draft {
            return sandbox;
        }
        sandbox.in_draft(daemon.sandboxes.drafts().of(&self.id), &env.workspace().root)
    }
}

pub(super) fn check_id(id: &str) -> Result<(), BadInput> {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.:@/".contains(c);
    if !id.starts_with(char::is_alphanumeric) || id.len() > MAX_ID_BYTES || !id.chars().all(is_allowed) {
        bad_input!(
            "a session id is up to {MAX_ID_BYTES} letters, digits and `-_.:@/`, and starts with a letter or digit"
        );
    }
    Ok(())
}
