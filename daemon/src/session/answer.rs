//! Delivers the answer to a question. If the daemon has restarted since it asked, the answer starts a new turn.

use std::sync::Arc;

use anyhow::Result;
use devhelp_agent::Model;
use devhelp_base::caller::Caller;
use devhelp_base::event::Reply;
use devhelp_gate::{AnsweredApproval, Ledger, PendingApproval};
use devhelp_proto::bad_input;
use tokio::task::block_in_place;
use tracing::debug;

use super::choice::ChosenSession;
use super::launch::{PreparedTurn, TurnInput};
use crate::active::Unavailable;
use crate::state::Daemon;

enum Resumption {
    Started,
    /// Another client answered or withdrew the question first.
    AlreadySettled,
}

/// Answers a question, which `id` names by its own id or by its session's.
///
/// Returns the session's id, which is empty for a direct run, or `None` if the question is not open.
pub async fn answer(daemon: &Arc<Daemon>, id: &str, reply: Reply, caller: Option<Caller>) -> Result<Option<String>> {
    let Some(pending) = daemon.store.pending(id)? else {
        // A direct run's question is never stored.
        let is_accepted = daemon.gate.questions().answer(id, reply);
        debug!(question = id, is_accepted, "answering a question that is not stored");
        return Ok(is_accepted.then(String::new));
    };

    let session = pending.session.clone();
    if daemon.turns.get(&session).is_some() {
        let is_accepted = daemon.gate.questions().answer(&pending.id, reply);
        debug!(session, question = pending.id, is_accepted, "answering a running turn");
        return Ok(is_accepted.then_some(session));
    }

    let Some(caller) = caller else {
        bad_input!("the daemon has restarted since it asked, so the answer needs a `caller`")
    };
    match resume(daemon, pending, reply, caller).await? {
        Resumption::Started => Ok(Some(session)),
        Resumption::AlreadySettled => {
            debug!(session, "another client settled the question first");
            Ok(None)
        }
    }
}

/// Starts a turn that continues from a question that an earlier daemon asked.
async fn resume(daemon: &Arc<Daemon>, pending: PendingApproval, reply: Reply, caller: Caller) -> Result<Resumption> {
    let caller = Caller {
        dir: pending.options.dir.clone(),
        interactive: true,
        window: None,
        ..caller
    };
    let mut env = daemon.request_env(caller).await?;
    env.config.requested_effort.clone_from(&pending.options.effort);
    let session = ChosenSession {
        id: pending.session.clone(),
        stored: daemon.store.session(&pending.session)?,
    };
    let model = Model::resume(session.last_model(), &env)?;
    let reply = Reply {
        answer: pending.question.admit(reply.answer),
        ..reply
    };
    let sandbox = session.sandbox(daemon, &env, Default::default()).await?;
    let sandbox = session.with_draft(daemon, sandbox, &env, &pending.options);
    if pending.options.wants_draft
        && sandbox.draft().is_none()
        && daemon.sandboxes.drafts().of(&session.id).has_waiting()
    {
        bad_input!(
            "the session's draft needs the rehearsal tier, and this is {sandbox}. `devhelp cancel` drops the question"
        );
    }

    block_in_place(|| {
        let prepared = PreparedTurn::new(daemon, env, sandbox, model, pending.options.clone())?;
        let idle = match daemon.turns.lock_idle(&session.id) {
            Ok(idle) => idle,
            Err(Unavailable::Busy(_)) => return Ok(Resumption::AlreadySettled),
            Err(reserved @ Unavailable::Reserved(_)) => return Err(reserved.into()),
        };
        // If several clients answer at once, the one that removes the question from the store wins.
        if !daemon.store.remove_pending(&pending.id)? {
            return Ok(Resumption::AlreadySettled);
        }
        prepared.launch(idle, TurnInput::Answer(Box::new(AnsweredApproval { pending, reply })))?;
        Ok(Resumption::Started)
    })
}
