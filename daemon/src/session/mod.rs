//! Sessions. A turn belongs to the daemon, and clients only follow its stored events.

mod follow;
mod recovery;
mod start;
mod turn;

use anyhow::Result;
use devhelp_proto::bad_input;

pub use follow::follow;
pub use recovery::recover;
pub use start::{SessionChoice, TurnOptions, start};
pub use turn::{Turn, Turns};

use crate::store::{SessionRow, Store};
use crate::workspace::Workspace;

/// The session with this id, or else the latest one of the workspace at `dir`.
pub fn find(store: &Store, id: Option<&str>, dir: &std::path::Path) -> Result<SessionRow> {
    let Some(id) = id else { return latest(store, &Workspace::at(dir)?) };
    match store.session(id)? {
        Some(session) => Ok(session),
        None => bad_input!("there is no session `{id}`. `devhelp sessions` lists them"),
    }
}

fn latest(store: &Store, workspace: &Workspace) -> Result<SessionRow> {
    match store.latest_session(&workspace.key())? {
        Some(session) => Ok(session),
        None => bad_input!("there is no session in {} yet. Start one with `devhelp \"PROMPT\"`", workspace.key()),
    }
}
