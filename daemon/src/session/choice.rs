//! Which session a turn is to be in, and what it takes over from that session's last turn.

use anyhow::Result;
use devhelp_gate::RequestEnv;
use devhelp_proto::exit::BadInput;
use devhelp_proto::{RELAY_PREFIX, bad_input};
use devhelp_sandbox::Sandbox;
use devhelp_workspace::root::Workspace;

use crate::state::Daemon;
use crate::store::{SessionRow, Store};

const LONGEST_ID: usize = 128;

pub enum SessionChoice {
    New,
    Named(String),
    Latest,
}

pub(super) struct Chosen {
    pub id: String,
    /// Absent for a new session.
    pub stored: Option<SessionRow>,
}

impl SessionChoice {
    pub(super) fn resolve(self, store: &Store, workspace: &Workspace) -> Result<Chosen> {
        let id = match self {
            Self::New => {
                return Ok(Chosen {
                    id: devhelp_base::ids::new_id(),
                    stored: None,
                });
            }
            Self::Latest => {
                return super::latest(store, workspace).map(|last| Chosen {
                    id: last.id.clone(),
                    stored: Some(last),
                });
            }
            Self::Named(id) => id,
        };
        check_id(&id)?;
        match super::moved::session_here(store, &id, workspace)? {
            Some(session) if session.workspace != workspace.key() => {
                bad_input!(
                    "session {id} belongs to {}. Resume it there with -C, or pick another id",
                    session.workspace
                )
            }
            Some(session) if session.model.starts_with(RELAY_PREFIX) => {
                bad_input!("session {id} is one call of another agent's, and takes no prompt. Pick another id")
            }
            stored => Ok(Chosen { id, stored }),
        }
    }
}

impl Chosen {
    pub fn last_model(&self) -> Option<&str> {
        self.stored.as_ref().map(|stored| &*stored.model)
    }

    /// Without `scratch`, as in the session's last turn.
    pub async fn sandbox(&self, daemon: &Daemon, env: &RequestEnv, scratch: Option<bool>) -> Result<Sandbox> {
        let is_scratch = scratch.unwrap_or(self.stored.as_ref().is_some_and(|stored| stored.scratch));
        let sandbox = daemon.sandboxes.choose(&env.sandbox_inputs()).await?;
        if is_scratch {
            return Ok(sandbox.in_session_copy(daemon.sandboxes.session_copy(&self.id)));
        }
        Ok(sandbox)
    }
}

pub(super) fn check_id(id: &str) -> Result<(), BadInput> {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.:@/".contains(c);
    if !id.starts_with(char::is_alphanumeric) || id.len() > LONGEST_ID || !id.chars().all(is_allowed) {
        bad_input!(
            "a session id is up to {LONGEST_ID} letters, digits and `-_.:@/`, and starts with a letter or digit"
        );
    }
    Ok(())
}
