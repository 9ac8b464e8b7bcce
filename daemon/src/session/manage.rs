//! Forking, removing and cancelling sessions.

use anyhow::{Result, bail};
use devhelp_gate::Ledger;
use devhelp_proto::bad_input;

use super::choice::check_id;
use crate::state::Daemon;

/// A new session with the same history. It gets neither the old one's remembered yeses nor its scratch changes.
pub fn fork(daemon: &Daemon, from: &str, id: Option<String>) -> Result<String> {
    let id = id.unwrap_or_else(devhelp_base::ids::new_id);
    check_id(&id)?;
    let check_is_free = || {
        if daemon.store.session(&id)?.is_some() {
            bad_input!("there is a session {id} already. Pick another id");
        }
        anyhow::Ok(())
    };
    check_is_free()?;
    if daemon.store.pending(from)?.is_some() {
        bail!("a question waits in session {from}. Settle it first: `devhelp approvals` shows it");
    }
    let copy = || check_is_free().and_then(|()| daemon.store.fork_session(from, &id));
    daemon.turns.while_idle(from, || daemon.turns.while_idle(&id, copy))?;
    Ok(id)
}

pub fn remove(daemon: &Daemon, id: &str) -> Result<()> {
    let scratch = daemon.sandboxes.session_copy(id);
    daemon.turns.while_idle(id, || {
        devhelp_gate::withdraw(&daemon.gate, id)?;
        daemon.store.delete_session(id)
    })?;
    if let Err(error) = scratch.remove() {
        bail!("the session is removed, but not its scratch view: {error}");
    }
    Ok(())
}

/// Returns whether there was a turn to stop or a question to withdraw. A turn's processes are gone by then.
pub async fn cancel(daemon: &Daemon, id: &str) -> Result<bool> {
    let Some(turn) = daemon.turns.get(id) else {
        return daemon.turns.while_idle(id, || devhelp_gate::withdraw(&daemon.gate, id));
    };
    turn.cancel.cancel();
    let _ = turn
        .progress
        .subscribe()
        .wait_for(|progress| progress.finished.is_some())
        .await;
    Ok(true)
}
