//! `devhelp undo` and `devhelp redo`.
//!
//! `history` picks the entry to reverse, `prepare` works out what reversing it would do, `confirm` asks the user if
//! there is a doubt, and `apply` changes the files.

mod apply;
mod confirm;
mod direction;
mod history;
mod news;
mod prepare;

use anyhow::{Context, Result};
use devhelp_base::event::Event;
use devhelp_workspace::changes::{Entry, State};
use serde_json::json;
use tokio::task::block_in_place;
use tracing::debug;

pub use self::direction::Direction;
pub use self::news::describe_undos_since;
use self::prepare::PreparedUndo;
use crate::applying;
use crate::context::TurnContext;
use crate::record::{NewRequest, Record};
use crate::result::{ChangeOutcome, DispatchResult};

pub struct UndoRequest {
    pub direction: Direction,
    /// The step to reverse. The default is the latest.
    pub id: Option<String>,
}

impl UndoRequest {
    /// Whether this is a bare `devhelp undo`, for which devhelp chooses the step.
    fn is_undo_of_latest(&self) -> bool {
        self.direction == Direction::Undo && self.id.is_none()
    }
}

pub async fn undo(ctx: &TurnContext, request: &UndoRequest) -> Result<DispatchResult> {
    let details = json!({"tool": request.direction.verb(), "step": request.id});
    let record = Record::open(ctx, NewRequest::new(None, details))?;
    record.close(run(&record, request).await)
}

async fn run(record: &Record<'_>, request: &UndoRequest) -> Result<DispatchResult> {
    let ctx = record.ctx;
    let root = &ctx.workspace().root;
    let direction = request.direction;
    block_in_place(|| ctx.gate.undo.adopt_moved_steps(root))?;
    if !ctx.options.dry_run {
        recover_unfinished_steps(ctx).await?;
    }

    let mut id = request.id.clone();
    loop {
        let (entries, read_errors) = block_in_place(|| ctx.gate.undo.history(root));
        let Some(position) = history::find(&entries, direction, id.as_deref()) else {
            // The step that is wanted may be one that cannot be read.
            if let Some(error) = read_errors.into_iter().next() {
                return Err(error);
            }
            let reason = history::explain_not_found(ctx.workspace(), &entries, direction, id.as_deref());
            return Ok(DispatchResult::Refused(reason));
        };
        let entry = &entries[position];
        let later_entries = &entries[..position];
        debug!(?direction, step = entry.id(), "chose the step to reverse");
        if entry.state() == State::TooLarge {
            return refuse_too_large(ctx, entry);
        }
        // If the loop repeats, it must choose the same step.
        id = Some(entry.id().to_owned());

        let prepared = PreparedUndo::new(ctx, entry, direction).await?;
        if let Some(reason) = prepared.reason_to_refuse(ctx.workspace(), later_entries) {
            return Ok(DispatchResult::Refused(reason));
        }

        let mut warnings = Vec::from_iter(history::lasting_runs_warning(later_entries));
        warnings.extend(read_errors.iter().map(|error| format!("{error:#}")));
        if let Some(result) = confirm_and_apply(record, request, &prepared, &warnings).await? {
            let is_applied = matches!(result, DispatchResult::Reviewed(ChangeOutcome::Applied(_)));
            if is_applied && request.is_undo_of_latest() {
                for notice in history::skipped_step_notices(later_entries) {
                    ctx.notice(notice).await?;
                }
            }
            return Ok(result);
        }
        ctx.notice("Files changed meanwhile, so this is checked again.").await?;
    }
}

/// Recovers the steps that a crash interrupted. Otherwise the step before such a one would be taken back.
async fn recover_unfinished_steps(ctx: &TurnContext) -> Result<()> {
    let root = &ctx.workspace().root;
    for result in block_in_place(|| ctx.gate.undo.recover(Some(root))) {
        let recovered = result.context("nothing was taken back")?;
        if let Some(notice) = applying::describe_conflicts(&recovered.conflicts, root) {
            ctx.notice(notice).await?;
        }
    }
    Ok(())
}

/// Forgets an entry whose files were too large to save, so that the next undo reaches the entry before it.
fn refuse_too_large(ctx: &TurnContext, entry: &Entry) -> Result<DispatchResult> {
    if !ctx.options.dry_run {
        for step in entry.steps.iter().filter(|step| !step.is_quiet()) {
            block_in_place(|| step.forget())?;
        }
    }
    Ok(DispatchResult::Refused(format!(
        "the change `{}` was too large to keep. The next `devhelp undo` takes back the one before it",
        entry.title()
    )))
}

/// Returns `None` if files have changed since `prepared` was worked out.
async fn confirm_and_apply(
    record: &Record<'_>,
    request: &UndoRequest,
    prepared: &PreparedUndo<'_>,
    warnings: &[String],
) -> Result<Option<DispatchResult>> {
    let ctx = record.ctx;
    let direction = prepared.direction;
    let result = if ctx.options.dry_run {
        let preview = format!("Would apply the {}\n", prepared.summary());
        ctx.emit(Event::Text(preview)).await?;
        DispatchResult::Previewed(direction.verb().to_owned())
    } else {
        // A user who names no step may mean the later thing that a warning is about, which would not be taken back.
        let may_be_wrong_step = request.is_undo_of_latest() && !warnings.is_empty();
        let needs_confirmation = may_be_wrong_step || prepared.overwrites_edits();
        if needs_confirmation && let Some(denial) = confirm::ask(record, prepared, warnings).await? {
            return Ok(Some(DispatchResult::NotApproved(denial)));
        }
        let Some(outcome) = apply::apply(record, prepared).await? else {
            return Ok(None);
        };
        DispatchResult::Reviewed(outcome)
    };

    if direction == Direction::Undo {
        for warning in warnings {
            ctx.notice(format!("{warning}.")).await?;
        }
    }
    Ok(Some(result))
}
