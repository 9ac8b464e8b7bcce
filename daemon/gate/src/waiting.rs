//! What can be done with a waiting question from outside its turn, also after the daemon that asked it has gone.

use std::sync::Arc;

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, Origin};
use devhelp_base::caller::Caller;
use devhelp_base::masked::{Exemption, Masked};
use devhelp_proto::decision::Decider;
use devhelp_proto::home::Home;
use devhelp_workspace::changes;
use devhelp_workspace::index::IndexCache;
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::env::RequestEnv;
use crate::gate::Gate;
use crate::pending::PendingApproval;

/// The diff behind a question. Empty if the question has none, or is not open.
pub async fn diff_behind(gate: &Gate, home: &Home, indexes: &Arc<IndexCache>, question_id: &str) -> Result<String> {
    if let Some(write_diff) = gate.questions().diff_writer(question_id) {
        return Ok(spawn_blocking(move || write_diff()).await?);
    }
    let Some(pending) = gate.ledger.pending(question_id)? else {
        return Ok(String::new());
    };
    let copy = match &pending.captured_run {
        Some(run) if pending.question.has_details => &run.copy,
        _ => return Ok(pending.diff.unwrap_or(pending.question.diff)),
    };
    if !copy.is_intact() {
        return Ok("The machine has restarted, so these changes are gone. A yes runs the command again.\n".to_owned());
    }

    let env = RequestEnv::load(home, indexes, daemon_as_caller(&pending)).await?;
    let set = copy.peek(&env.index, &gate.undo).await?;
    Ok(spawn_blocking(move || changes::diff(set.changes.iter(), &env.view, changes::DiffPurpose::Reading)).await?)
}

/// A request for a diff names no caller. Nothing is run for it, so the daemon's own environment will do.
fn daemon_as_caller(pending: &PendingApproval) -> Caller {
    let env = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
        .collect();
    Caller {
        dir: pending.options.dir.clone(),
        env,
        interactive: false,
        umask: 0o022,
        rlimits: Default::default(),
        window: None,
        shell_failure: None,
        typed_commands: Vec::new(),
    }
}

/// Drops a session's question that no turn waits on. Returns whether there was one.
pub fn withdraw(gate: &Gate, session: &str) -> Result<bool> {
    let Some(pending) = gate.ledger.pending(session)? else {
        return Ok(false);
    };
    // The ledger also finds a question by its own id, which is not what was meant.
    if pending.session != session || !gate.ledger.remove_pending(&pending.id)? {
        return Ok(false);
    }

    let origin = Origin {
        session: Some(pending.session),
        ..Origin::default()
    };
    let details = json!({"question": pending.question.kind.prompt(), "answer": "no", "by": Decider::Cancel});
    gate.audit.record(
        AuditEvent::Answered,
        &origin,
        Masked::exempt(details, Exemption::OwnWords),
    )?;
    if let Some(run) = pending.captured_run {
        run.copy.discard();
    }
    Ok(true)
}
