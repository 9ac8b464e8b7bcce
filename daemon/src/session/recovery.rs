//! Closes what a killed daemon left open. Nothing is ever run again from here.

use anyhow::Result;
use serde_json::json;
use tracing::warn;

use crate::event::{Ending, Event, Status};
use crate::gate::{NOT_RUN, OUTCOME_UNKNOWN};
use crate::state::Daemon;

pub fn recover(daemon: &Daemon) -> Result<()> {
    let store = &daemon.store;
    for error in daemon.undo.recover() {
        warn!("cannot finish a change that the last daemon was applying: {error:#}");
    }
    for dispatch in store.open_dispatches()? {
        let (status, outcome) =
            if dispatch.may_have_started { ("outcome unknown", OUTCOME_UNKNOWN) } else { ("not run", NOT_RUN) };
        let closing = json!({"outcome": status, "by": "recovery", "session": dispatch.session});
        if let Err(error) = daemon.audit.record("finished", [dispatch.request, closing]) {
            // Left open, so that the next start logs it.
            warn!("{error:#}");
            continue;
        }
        if let Some(session) = dispatch.session.filter(|_| dispatch.may_have_started) {
            let notice = Event::Notice("The daemon stopped while a command ran: outcome unknown.".to_owned());
            store.append_event(&session, store.next_seq(&session)?, &notice)?;
        }
        store.finish_dispatch(&dispatch.id, outcome)?;
    }
    for session in store.running_sessions()? {
        warn!(session = session.id, "closing a turn that the last daemon left open");
        let ending = Ending::new(Status::Interrupted, "The daemon stopped during this turn.");
        store.end_turn(&session.id, store.next_seq(&session.id)?, &ending)?;
    }
    Ok(())
}
