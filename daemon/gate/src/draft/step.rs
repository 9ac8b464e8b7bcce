//! Moves what a command or an edit changed into the turn's draft, and tells the model at once what that would lose.

use std::sync::Arc;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Event;
use devhelp_proto::confinement::FileAccess;
use devhelp_proto::decision::{Approver, Decider};
use devhelp_sandbox::working_copy::WorkingCopy;
use devhelp_workspace::changes::{Added, Author, ChangeSet, CheckRun, Summary, Uncommitted, inside_git, listed};
use devhelp_workspace::index::WorkspaceIndex;
use serde_json::json;
use tokio::task::block_in_place;

use crate::context::TurnContext;
use crate::plan::Plan;
use crate::progress::Attempt;
use crate::record::Record;
use crate::result::{ChangeOutcome, DispatchResult, RunReport};
use crate::review::{Completion, summarize};

/// Half of a command's work is never kept, so nothing is added unless the run was whole.
pub async fn add_run(
    record: &Record<'_>,
    plan: &Plan,
    copy: &dyn WorkingCopy,
    report: &RunReport,
) -> Result<ChangeOutcome> {
    if Completion::of(&report.outcome) != Completion::Whole {
        record.log_refusal(Decider::Cancel, "the changes were not added to the draft")?;
        return Ok(ChangeOutcome::Dropped("whatever it wrote".to_owned()));
    }
    let ctx = record.ctx;
    let may_read_temp = ctx
        .sandbox
        .draft()
        .is_some_and(|draft| draft.store.has_unseen_temp_files());
    let author = Author {
        is_model: plan.is_model_authored(&ctx.actor) || may_read_temp,
        may_know_secrets: plan.task.is_some() || report.confinement.network,
    };
    let outcome = add(record, &plan.index, copy, author).await?;
    announce(ctx, &outcome, String::new()).await?;
    Ok(outcome)
}

pub async fn add_edit(
    record: &Record<'_>,
    index: &WorkspaceIndex,
    copy: &dyn WorkingCopy,
    diff: String,
) -> Result<ChangeOutcome> {
    record.audit(
        AuditEvent::Started,
        json!({"by": Approver::Sandbox, "ran": "in the draft"}),
    )?;
    let author = Author {
        is_model: true,
        may_know_secrets: false,
    };
    let outcome = add(record, index, copy, author).await?;
    let ending = if outcome.went_well() { "written" } else { "not written" };
    record.audit(AuditEvent::Finished, json!({"outcome": ending}))?;
    announce(record.ctx, &outcome, diff).await?;

    // A command's notes go with its output. An edit has none.
    Ok(match (outcome, record.take_notes_for_model().join(" ")) {
        (ChangeOutcome::Drafted(summary), notes) if !notes.is_empty() => {
            ChangeOutcome::Drafted(format!("{summary}. {}", notes.trim_end_matches('.')))
        }
        (outcome, _) => outcome,
    })
}

async fn announce(ctx: &TurnContext, outcome: &ChangeOutcome, diff: String) -> Result<()> {
    let ChangeOutcome::Drafted(summary) = outcome else {
        return Ok(());
    };
    ctx.emit(Event::Drafted {
        summary: summary.clone(),
        diff,
        total_paths: ctx.draft_state()?.changed_paths() as u32,
    })
    .await
}

/// Call this after each command in a draft.
pub fn note_temp_files(ctx: &TurnContext, plan: &Plan) -> Result<()> {
    if let Some(draft) = ctx.sandbox.draft()
        && (plan.is_model_authored(&ctx.actor) || ctx.has_unseen_draft()?)
    {
        block_in_place(|| draft.store.note_temp_files())?;
    }
    Ok(())
}

/// Notes how a task went on the draft's files, for the review.
pub fn record_check(ctx: &TurnContext, attempt: &Attempt, result: &DispatchResult) -> Result<()> {
    let (Some(draft), Some(check), DispatchResult::Ran(report)) = (ctx.sandbox.draft(), &attempt.scope.check, result)
    else {
        return Ok(());
    };
    let passed = report.outcome.passed();
    // A pipe can hide the task's own exit code.
    let is_known = !passed || check.is_covered_by(&attempt.scope.proven);
    if is_known && report.confinement.files == FileAccess::Draft && !report.outcome.cancelled {
        let run = CheckRun {
            name: ctx.mask(&check.name),
            passed,
            // Nothing shows whether it changed the files before it checked them, or after.
            is_current: !matches!(report.changes, ChangeOutcome::Drafted(_) | ChangeOutcome::Failed(_)),
        };
        draft.files.update(|state| state.record_check(run))?;
    }
    Ok(())
}

async fn add(
    record: &Record<'_>,
    index: &WorkspaceIndex,
    copy: &dyn WorkingCopy,
    author: Author,
) -> Result<ChangeOutcome> {
    let ctx = record.ctx;
    let (Some(draft), Some(step)) = (ctx.sandbox.draft(), copy.as_draft_step()) else {
        return Ok(ChangeOutcome::Nothing);
    };
    let Added { set, changed_sources } = match block_in_place(|| draft.files.add(&step, author, index, &ctx.gate.undo))
    {
        Ok(added) => added,
        Err(error) => {
            record.log_refusal(Decider::Gate, &error.to_string())?;
            return Ok(ChangeOutcome::Failed(format!(
                "Not all of its changes are in the draft: {error}."
            )));
        }
    };
    if !set.skipped_hidden.is_empty() {
        let skipped = listed(&ctx.relative_paths(&set.skipped_hidden));
        let notice = format!("Left as it is: {skipped}. A hidden file is never overwritten, moved or deleted.");
        record.tell_user_and_model(notice).await?;
    }
    if set.changes.is_empty() && !changed_sources {
        return Ok(ChangeOutcome::Nothing);
    }

    let summary = summarize_step(ctx, index, set).await?;
    let losses = summary.losses();
    if !losses.is_empty() {
        let notice = format!(
            "As the draft stands, it {}. The real files still have that, and the review will warn of it.",
            losses.join("; ")
        );
        record.tell_user_and_model(notice).await?;
    }
    let lines = [summary.file_changes(), summary.side_effects()].concat();
    if lines.is_empty() && losses.is_empty() && !changed_sources {
        return Ok(ChangeOutcome::Nothing);
    }
    Ok(ChangeOutcome::Drafted(ctx.mask(&lines.join("; "))))
}

/// Asking git takes most of a step's time, and a file that is as git last saw it needs no asking.
async fn summarize_step(ctx: &TurnContext, index: &WorkspaceIndex, set: ChangeSet) -> Result<Summary> {
    let may_lose_work = set.changes.iter().any(|change| {
        change.replaces()
            && inside_git(&change.path, &index.root, None).is_none()
            && !index.tracked.is_unchanged(&change.path)
    });
    if may_lose_work {
        return summarize(ctx, &Arc::new(set)).await;
    }
    Ok(block_in_place(|| {
        Summary::new(&set, ctx.workspace(), &Uncommitted::new(), u64::MAX)
    }))
}
