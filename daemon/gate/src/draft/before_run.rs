//! Joins the question about a command with the draft that the command would run on, or that it installs into.

use std::sync::Arc;

use anyhow::Result;
use devhelp_base::event::{Question, Reply};
use devhelp_proto::decision::Approver;
use devhelp_sandbox::Permissions;
use devhelp_sandbox::spec::always_hidden;
use devhelp_workspace::changes::{self, DiffPurpose};

use super::is_open;
use super::review::{Offer, Offered};
use crate::context::TurnContext;
use crate::open_questions::DiffWriter;
use crate::plan::Plan;
use crate::record::{Ask, Record};
use crate::result::{ChangeOutcome, Denial, DispatchResult};

pub enum BeforeRun {
    /// The real files now have all of the draft. This holds the user's yes, if they were asked.
    Applied(Option<Reply>),
    /// The command must not run, and the request ends with this result.
    NotApplied(DispatchResult),
}

impl BeforeRun {
    pub fn refusal(self) -> Option<DispatchResult> {
        match self {
            Self::Applied(_) => None,
            Self::NotApplied(result) => Some(result),
        }
    }
}

/// Asks whether `plan` may run. For an unconfined command, the same yes applies the draft first.
///
/// The inner error is the result for a request that ends here.
pub async fn ask_to_run(
    record: &Record<'_>,
    plan: &Plan,
    mut ask: Ask,
    permissions: Permissions,
) -> Result<Result<Reply, DispatchResult>> {
    let ctx = record.ctx;
    if is_open(ctx) && permissions.unconfined {
        match apply_before(record, plan, Some(ask.question.clone())).await? {
            BeforeRun::Applied(Some(yes)) => return Ok(Ok(yes)),
            BeforeRun::NotApplied(result) => return Ok(Err(result)),
            // It held only build output.
            BeforeRun::Applied(None) => {}
        }
    } else if ctx.draft_state()?.has_changes {
        ask.diff_writer = diff_writer(ctx);
        ask.stored_diff_writer = Some(Arc::new(String::new));
    }
    Ok(Ok(record.ask(ask).await?))
}

/// Applies the turn's draft for a command that sees only the real files. After a no, the draft stays as it is.
pub async fn apply_before(record: &Record<'_>, plan: &Plan, run_question: Option<Question>) -> Result<BeforeRun> {
    let ctx = record.ctx;
    let Some(draft) = ctx.sandbox.draft() else {
        return Ok(BeforeRun::Applied(None));
    };
    let reason = format!("`{}` sees only your real files", plan.masked_command_line(record));
    let offer = Offer {
        reason: run_question.is_none().then_some(reason),
        run_question,
        ..Offer::new(record, draft)
    };
    let (outcome, yes) = match offer.make().await? {
        Offered::Settled { outcome, yes } => (outcome, yes),
        Offered::Conflict(conflict) => (ChangeOutcome::Failed(conflict), None),
    };

    Ok(match outcome {
        ChangeOutcome::Nothing | ChangeOutcome::Applied(_) | ChangeOutcome::Drafted(_) => {
            ctx.progress.score.lock().record_draft(&outcome);
            BeforeRun::Applied(yes)
        }
        ChangeOutcome::Declined(_, Denial::NoTerminal { .. }) => {
            BeforeRun::NotApplied(DispatchResult::NotApproved(record.denial(Reply::NO, None)))
        }
        ChangeOutcome::Declined(_, denial) => BeforeRun::NotApplied(DispatchResult::NotApproved(denial)),
        ChangeOutcome::Dropped(_) => BeforeRun::NotApplied(DispatchResult::Cancelled),
        ChangeOutcome::Failed(message) => {
            let reason = format!("the draft must be applied first. {}", message.trim_end_matches('.'));
            BeforeRun::NotApplied(DispatchResult::Refused(reason))
        }
    })
}

/// Applies a draft that holds only an install, which got a yes from `by`. `None` if it stays in the draft.
pub async fn apply_install(record: &Record<'_>, by: Approver) -> Result<Option<ChangeOutcome>> {
    let Some(draft) = record.ctx.sandbox.draft() else {
        return Ok(None);
    };
    let offer = Offer {
        install_yes: Some(by),
        ..Offer::new(record, draft)
    };
    Ok(match offer.make().await? {
        Offered::Settled { outcome, .. } => outcome.went_well().then_some(outcome),
        Offered::Conflict(conflict) => Some(ChangeOutcome::Failed(conflict)),
    })
}

/// Writes the draft's diff when the user asks to see it.
fn diff_writer(ctx: &TurnContext) -> Option<DiffWriter> {
    let files = ctx.sandbox.draft()?.files.clone();
    let env = ctx.env.clone();
    let undo = ctx.gate.undo.clone();
    Some(Arc::new(move || {
        match files.changes(&always_hidden(&env.index), &env.index, &undo) {
            Ok(set) => changes::diff(set.changes.iter(), &env.view, DiffPurpose::Reading),
            Err(error) => format!("The draft cannot be read: {error}\n"),
        }
    }))
}
