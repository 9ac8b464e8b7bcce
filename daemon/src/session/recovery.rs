//! Closes what a killed daemon left open. Recovery never runs a command again.

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, Origin, join};
use devhelp_base::event::{Ending, Event, Status, Suspended};
use devhelp_base::masked::{Exemption, Masked};
use devhelp_gate::{DispatchState, Ledger, NOT_RUN, OUTCOME_UNKNOWN};
use devhelp_proto::decision::Decider;
use serde_json::json;
use tracing::{debug, warn};

use crate::state::Daemon;
use crate::store::{OpenDispatch, Store};

const RESULT_LOST: &str =
    "It ran to its end, but devhelp stopped before it kept the result. No rehearsed change was applied.";
const QUESTION_LOST: &str = "The question that waited cannot be read any more, so it counts as a no. Ask again.";
const STOPPED_DURING_COMMAND: &str = "The daemon stopped while a command ran: outcome unknown.";
const STOPPED_DURING_TURN: &str = "The daemon stopped during this turn.";

pub fn recover(daemon: &Daemon) -> Result<()> {
    finish_interrupted_changes(daemon);
    if let Err(error) = daemon.store.erase_partial_sessions() {
        warn!("cannot remove a session that the last daemon was copying or removing: {error:#}");
    }
    for dispatch in daemon.store.open_dispatches()? {
        close_dispatch(daemon, dispatch)?;
    }
    drop_unreadable_questions(daemon)?;
    drop_expired_questions(&daemon.store)?;
    close_running_turns(&daemon.store)
}

/// Finishes the changes that the last daemon was applying. The next client is told of any problem.
fn finish_interrupted_changes(daemon: &Daemon) {
    let mut notices = Vec::new();
    for recovered in daemon.undo.recover(None) {
        match recovered {
            Ok(step) => {
                if let Some(conflicts) = devhelp_gate::describe_conflicts(&step.conflicts, &step.workspace) {
                    notices.push(format!(
                        "The interrupted changes of `{}` in {} are finished. {conflicts}",
                        step.title,
                        step.workspace.display()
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

    let mut startup_notice = daemon.store.startup_notice.lock();
    notices.extend(startup_notice.take());
    warn!("{}", notices.join(" "));
    *startup_notice = Some(notices.join("\n"));
}

fn close_dispatch(daemon: &Daemon, dispatch: OpenDispatch) -> Result<()> {
    let (outcome_for_audit, outcome_for_model) = match dispatch.state {
        DispatchState::Running => ("outcome unknown", OUTCOME_UNKNOWN),
        DispatchState::Captured => ("ended; any changes were not applied", RESULT_LOST),
        DispatchState::Requested | DispatchState::Waiting => ("not run", NOT_RUN),
    };
    debug!(
        id = dispatch.id,
        outcome = outcome_for_audit,
        "closing a dispatch that the last daemon left open"
    );

    let closing = json!({"outcome": outcome_for_audit, "by": Decider::Recovery, "session": dispatch.session});
    let details = Masked::exempt(join([dispatch.request, closing]), Exemption::Stored);
    if let Err(error) = daemon.audit.record(AuditEvent::Finished, &Origin::default(), details) {
        // The dispatch stays open, so that the next daemon tries again to log it.
        warn!("{error:#}");
        return Ok(());
    }

    let store = &daemon.store;
    if dispatch.state == DispatchState::Running
        && let Some(session) = &dispatch.session
    {
        let notice = own_words(Event::Notice(STOPPED_DURING_COMMAND.to_owned()));
        store.append_event(session, store.next_seq(session)?, &notice)?;
    }
    store.finish_dispatch(&dispatch.id, &own_words(outcome_for_model.to_owned()))
}

fn drop_unreadable_questions(daemon: &Daemon) -> Result<()> {
    for (question, session) in daemon.store.unreadable_pending()? {
        warn!(question, session, "dropping a waiting question that cannot be read");
        let details = own_words(json!({"session": session, "answer": "no", "by": Decider::Recovery}));
        let _ = daemon.audit.record(AuditEvent::Answered, &Origin::default(), details);
        daemon.store.remove_pending(&question)?;
        // The session's last event may still tell the user how to answer, so a new ending supersedes it.
        end_as_interrupted(&daemon.store, &session, QUESTION_LOST)?;
    }
    Ok(())
}

fn drop_expired_questions(store: &Store) -> Result<()> {
    for pending in store.all_pending()? {
        if pending.expires_on_restart {
            debug!(
                question = pending.id,
                "dropping a question that does not outlive its daemon"
            );
            store.remove_pending(&pending.id)?;
        }
    }
    Ok(())
}

fn close_running_turns(store: &Store) -> Result<()> {
    for session in store.running_sessions()? {
        warn!(session = session.id, "closing a turn that the last daemon left open");
        let message = match store.pending(&session.id)? {
            Some(pending) => Suspended {
                question_id: pending.id,
            }
            .to_string(),
            None => STOPPED_DURING_TURN.to_owned(),
        };
        end_as_interrupted(store, &session.id, &message)?;
    }
    Ok(())
}

fn end_as_interrupted(store: &Store, session: &str, message: &str) -> Result<()> {
    let ending = own_words(Ending::new(Status::Interrupted, message));
    store.end_turn(session, store.next_seq(session)?, &ending)
}

fn own_words<T>(value: T) -> Masked<T> {
    Masked::exempt(value, Exemption::OwnWords)
}
