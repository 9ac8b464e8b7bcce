//! Forking, removing and cancelling sessions.

use anyhow::{Result, bail};
use devhelp_gate::Ledger;
use devhelp_proto::bad_input;
use tracing::debug;

use super::choice::check_id;
use crate::state::Daemon;
use crate::store::Store;

/// Makes a new session with the same history, but without the old one's grants, draft or scratch changes. Returns its id.
///
/// This can take long, so call it from a blocking thread.
pub fn fork(daemon: &Daemon, from: &str, id: Option<String>) -> Result<String> {
    let id = id.unwrap_or_else(devhelp_base::ids::new_id);
    check_id(&id)?;
    check_id_is_unused(&daemon.store, &id)?;
    if daemon.store.pending(from)?.is_some() {
        bail!("a question waits in session {from}. Settle it first: `devhelp approvals` shows it");
    }

    let _source = daemon.turns.reserve(from)?;
    let _destination = daemon.turns.reserve(&id)?;
    // Another request may have taken the id before it was reserved.
    check_id_is_unused(&daemon.store, &id)?;
    debug!(from, to = id, "forking the session");
    daemon.store.fork_session(from, &id)?;
    Ok(id.clone())
}

fn check_id_is_unused(store: &Store, id: &str) -> Result<()> {
    if store.session(id)?.is_some() {
        bad_input!("there is a session {id} already. Pick another id");
    }
    Ok(())
}

/// This can take long, so call it from a blocking thread.
pub fn remove(daemon: &Daemon, id: &str) -> Result<()> {
    debug!(session = id, "removing the session");
    let scratch_copy = daemon.sandboxes.session_copy(id);
    daemon.turns.while_idle(id, || {
        devhelp_gate::withdraw(&daemon.gate, id)?;
        daemon.store.delete_session(id)
    })?;
    daemon.sandboxes.links().end_session(id);
    if let Err(error) = scratch_copy.remove().and(daemon.sandboxes.drafts().of(id).remove_all()) {
        bail!("the session is removed, but not the changes that it held back: {error}");
    }
    Ok(())
}

/// Stops the session's turn and waits until its processes are gone, or withdraws the session's waiting question.
///
/// Returns false if the session had neither.
pub async fn cancel(daemon: &Daemon, id: &str) -> Result<bool> {
    let Some(turn) = daemon.turns.get(id) else {
        let withdraw = || devhelp_gate::withdraw(&daemon.gate, id);
        return tokio::task::block_in_place(|| daemon.turns.while_idle(id, withdraw));
    };
    debug!(session = id, "cancelling the turn");
    turn.cancel.cancel();
    turn.ended().await;
    Ok(true)
}
