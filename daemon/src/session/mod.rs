//! Sessions. A turn belongs to the daemon, and clients only follow its stored events.

mod choice;
mod follow;
mod manage;
mod moved;
mod preview;
mod recovery;
mod start;
mod turn;

use anyhow::Result;
pub use choice::SessionChoice;
use devhelp_proto::bad_input;
use devhelp_workspace::root::Workspace;
pub use follow::{Ownership, follow};
pub use manage::{cancel, fork, remove};
pub use preview::{Preview, preview};
pub use recovery::recover;
pub use start::{TurnRequest, answer, start};
pub use turn::{Turn, Turns};

use crate::state::Daemon;
use crate::store::{SessionRow, Store};

/// The session with this id, or else the latest one of the workspace at `dir`.
pub fn find(store: &Store, id: Option<&str>, dir: &std::path::Path) -> Result<SessionRow> {
    let Some(id) = id else {
        return latest(store, &Workspace::at(dir)?);
    };
    match store.session(id)? {
        Some(session) => Ok(session),
        None => bad_input!("there is no session `{id}`. `devhelp sessions` lists them"),
    }
}

/// The id of this scratch session, or of the workspace's latest, which must not be running.
pub fn idle_scratch(daemon: &Daemon, id: Option<&str>, workspace: &Workspace) -> Result<String> {
    moved::gather(&daemon.store, workspace)?;
    let session = match id {
        Some(_) => Some(find(&daemon.store, id, &workspace.dir)?),
        None => daemon.store.latest_scratch_session(&workspace.key())?,
    };
    match session {
        None => bad_input!(
            "there is no scratch session in {}. Start one with `--sandbox scratch`",
            workspace.key()
        ),
        Some(SessionRow {
            id, workspace: other, ..
        }) if other != workspace.key() => {
            bad_input!("session {id} belongs to {other}. Add -C")
        }
        Some(SessionRow { id, running: true, .. }) => {
            bad_input!("session {id} is running. Wait for it, or `devhelp cancel {id}`")
        }
        Some(SessionRow { id, scratch: false, .. }) if !daemon.sandboxes.session_copy(&id).exists() => {
            bad_input!("session {id} is not a scratch session, so it holds no changes back")
        }
        Some(session) => Ok(session.id),
    }
}

fn latest(store: &Store, workspace: &Workspace) -> Result<SessionRow> {
    moved::gather(store, workspace)?;
    match store.latest_session(&workspace.key())? {
        Some(session) => Ok(session),
        None => bad_input!(
            "there is no session in {} yet. Start one with `devhelp \"PROMPT\"`",
            workspace.key()
        ),
    }
}
