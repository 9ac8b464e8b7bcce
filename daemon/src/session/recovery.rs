//! Closes what a killed daemon left open. Nothing is ever run again from here.

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, Origin, join};
use devhelp_base::event::{Ending, Event, Status, Suspended};
use devhelp_base::masked::{Exemption, Masked};
use devhelp_gate::{DispatchState, Ledger, NOT_RUN, OUTCOME_UNKNOWN};
use serde_json::json;
use tracing::warn;

use crate::state::Daemon;

const RESULT_LOST: &str =
    "It ran to its end, but devhelp stopped before it kept the result. No rehearsed change was applied.";
const QUESTION_LOST: &str = "The question that waited cannot be read any more, so it counts as a no. Ask again.";

pub fn recover(daemon: &Daemon) -> Result<()> {
    let store = &daemon.store;
    recover_changes(daemon);
    if let Err(error) = store.erase_partial_sessions() {
        warn!("cannot remove a session that the last daemon was copying or removing: {error:#}");
    }
    for dispatch in store.open_dispatches()? {
        let (status, outcome) = match dispatch.state {
            DispatchState::Running => ("outcome unknown", OUTCOME_UNKNOWN),
            DispatchState::Captured => ("ended; any changes were not applied", RESULT_LOST),
            _ => ("not run", NOT_RUN),
        };
        let closing = json!({"outcome": status, "by": "recovery", "session": dispatch.session});
        if let Err(error) = daemon.audit.record(
            AuditEvent::Finished,
            &Origin::default(),
            Masked::exempt(join([dispatch.request, closing]), Exemption::Stored),
        ) {
            // Left open, so that the next start logs it.
            warn!("{error:#}");
            continue;
        }
        if let Some(session) = dispatch.session.filter(|_| dispatch.state == DispatchState::Running) {
            let notice = Event::Notice("The daemon stopped while a command ran: outcome unknown.".to_owned());
            store.append_event(&session, store.next_seq(&session)?, &notice)?;
        }
        store.finish_dispatch(&dispatch.id, &Masked::exempt(outcome.to_owned(), Exemption::OwnWords))?;
    }
    for (question, session) in store.unreadable_pending()? {
        warn!(question, session, "dropping a waiting question that cannot be read");
        let _ = daemon.audit.record(
            AuditEvent::Answered,
            &Origin::default(),
            Masked::exempt(
                json!({"session": session, "answer": "no", "by": "recovery"}),
                Exemption::OwnWords,
            ),
        );
        store.remove_pending(&question)?;
        // As the turn's last word, in place of the one that says how to answer.
        store.end_turn(
            &session,
            store.next_seq(&session)?,
            &Ending::new(Status::Interrupted, QUESTION_LOST),
        )?;
    }
    for pending in store
        .all_pending()?
        .into_iter()
        .filter(|pending| pending.expires_on_restart)
    {
        store.remove_pending(&pending.id)?;
    }
    for session in store.running_sessions()? {
        warn!(session = session.id, "closing a turn that the last daemon left open");
        let waits = store.pending(&session.id)?.map(|pending| {
            Suspended {
                question_id: pending.id,
            }
            .to_string()
        });
        let ending = Ending::new(
            Status::Interrupted,
            waits.unwrap_or("The daemon stopped during this turn.".to_owned()),
        );
        store.end_turn(&session.id, store.next_seq(&session.id)?, &ending)?;
    }
    Ok(())
}

/// Finishes the changes that the last daemon was applying. Whoever comes next hears of any that it could not.
fn recover_changes(daemon: &Daemon) {
    let mut notices = Vec::new();
    for recovered in daemon.undo.recover(None) {
        match recovered {
            Ok(step) => {
                if let Some(conflicts) = devhelp_gate::describe_conflicts(&step.conflicts, &step.workspace) {
                    let place = step.workspace.display();
                    notices.push(format!(
                        "The interrupted changes of `{}` in {place} are finished. {conflicts}",
                        step.title
                    ));
                }
            }
            Err(error) => notices.push(format!(
                "A change that the last daemon was applying is unfinished: {error:#}."
            )),
        }
    }
    if notices.is_empty() {
        return;
    }
    let mut notice = daemon.store.notice.lock();
    notices.extend(notice.take());
    warn!("{}", notices.join(" "));
    *notice = Some(notices.join("\n"));
}
