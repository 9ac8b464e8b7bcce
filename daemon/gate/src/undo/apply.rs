//! Applies a prepared undo or redo to the real files, one step at a time.

use std::io;

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_proto::decision::{Approver, Decider};
use devhelp_workspace::changes::{ApplyOutcome, Unfinished};
use tokio::task::block_in_place;
use tracing::debug;

use super::prepare::PreparedUndo;
use crate::applying;
use crate::record::Record;
use crate::result::ChangeOutcome;

enum StepResult {
    Reversed,
    /// Files have changed since the reversal was worked out.
    Outdated,
    Stopped(ChangeOutcome),
}

/// Returns `None` if files have changed since `prepared` was worked out.
pub async fn apply(record: &Record<'_>, prepared: &PreparedUndo<'_>) -> Result<Option<ChangeOutcome>> {
    for position in 0..prepared.reversals.len() {
        match reverse_step(record, prepared, position).await? {
            StepResult::Reversed => {}
            StepResult::Outdated => return Ok(None),
            StepResult::Stopped(outcome) => return Ok(Some(outcome)),
        }
    }

    let message = format!(
        "{} `{}`, and that {}.\n",
        prepared.direction.capitalized_past_tense(),
        prepared.entry.title(),
        prepared.effect
    );
    record.ctx.emit(Event::Text(message)).await?;
    applying::prune_in_background(record.ctx);
    Ok(Some(ChangeOutcome::Applied(prepared.summary())))
}

async fn reverse_step(record: &Record<'_>, prepared: &PreparedUndo<'_>, position: usize) -> Result<StepResult> {
    let ctx = record.ctx;
    let step = &prepared.entry.steps[position];
    let reversal = &prepared.reversals[position];
    let is_first_step = position == 0;
    // The audit log gets one line for the whole entry, just before the first file changes.
    let announce = || {
        if is_first_step {
            applying::log_applied(record, &prepared.summary(), Approver::User)?;
        }
        Ok(())
    };

    let mut can_be_undone = true;
    let conflicts = loop {
        match block_in_place(|| ctx.gate.undo.take_back(step, reversal, can_be_undone, announce)) {
            Ok(ApplyOutcome::Done(conflicts)) => break conflicts,
            Ok(ApplyOutcome::Outdated) => return Ok(StepResult::Outdated),
            Ok(ApplyOutcome::InUse(files)) => {
                if let Some(reason) = applying::wait_until_closed(record, &files).await? {
                    record.log_refusal(Decider::Gate, &reason)?;
                    let how_much = if is_first_step { "Nothing" } else { "Only a part" };
                    let message = format!("{how_much} was taken back: {reason}.");
                    return Ok(StepResult::Stopped(ChangeOutcome::Failed(message)));
                }
            }
            // With no later edits, only what the step itself made would be saved. A full disk need not stop that undo.
            Err(error) if can_be_undone && reversal.edited.is_empty() && is_disk_full(&error) => {
                debug!("the undo store's disk is full; retrying without saving what is replaced");
                can_be_undone = false;
            }
            Err(error) => return Ok(StepResult::Stopped(applying::failure(record, &error)?)),
        }
    };

    if !can_be_undone {
        ctx.notice("The undo store's disk is full, so this cannot be taken back in its turn.")
            .await?;
    }
    if let Some(notice) = applying::describe_conflicts(&conflicts, &ctx.workspace().root) {
        ctx.notice(notice).await?;
    }
    Ok(StepResult::Reversed)
}

/// Whether a full disk caused `error`, and left no step half applied.
fn is_disk_full(error: &anyhow::Error) -> bool {
    if error.is::<Unfinished>() {
        return false;
    }
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
}
