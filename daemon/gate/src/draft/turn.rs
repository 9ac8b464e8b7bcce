//! What happens to a session's draft when a turn begins, when the model is done, and when the turn ends.

use std::time::Duration;

use anyhow::Result;
use devhelp_proto::text::quote;
use devhelp_sandbox::working_copy::TurnDraft;
use serde_json::json;
use tokio::task::{block_in_place, spawn_blocking};

use super::plan;
use super::review::{Offer, Offered, catch_up_for_model};
use crate::context::TurnContext;
use crate::record::{NewRequest, Record};
use crate::refresh::refresh_masker;
use crate::result::{ChangeOutcome, Denial, DispatchResult};
use crate::turn_jobs;

/// What follows the model's last reply.
pub enum AfterReply {
    EndTurn,
    /// The model goes back to work. `prompt` has the user's own words, if there are any.
    GoOn {
        prompt: String,
        context: String,
    },
}

/// Returns what the model should know about its earlier drafts. Each sentence starts on a new line.
pub async fn begin_turn(ctx: &TurnContext) -> Result<String> {
    let Some(session) = ctx.session() else {
        return Ok(String::new());
    };
    let store = ctx.gate.sandboxes.drafts().of(session);
    if ctx.is_planning() && ctx.works_in_draft() {
        store.begin_trial()?;
    }
    let mut lines: Vec<String> = store.take_news().lines().map(str::to_owned).collect();
    if let Some(draft) = ctx.sandbox.draft().filter(|draft| draft.files.exists()) {
        store.touch();
        lines.extend(catch_up_for_model(ctx, draft, &ctx.env.index).await?);
        refresh_masker(ctx).await?;
        if ctx.draft_state()?.has_changes {
            lines.push("The draft still holds your earlier changes, which the user has not applied yet.".to_owned());
        }
    }
    Ok(lines.iter().map(|line| format!("\n{line}")).collect())
}

/// Has the user review the draft, or the plan. Call this when the model has nothing more to do.
pub async fn review_turn(ctx: &TurnContext) -> Result<AfterReply> {
    if ctx.is_planning() {
        return plan::review(ctx).await;
    }
    if let Some(draft) = ctx.sandbox.draft() {
        draft.store.set_redoing(false)?;
    }
    let Some(draft) = ctx.sandbox.draft().filter(|draft| draft.files.exists()) else {
        return Ok(AfterReply::EndTurn);
    };
    // The user may be about to judge the draft by a page that does not show it.
    for job in turn_jobs::running(ctx).iter().filter(|job| job.address(None).is_some()) {
        if turn_jobs::warn_if_draft_is_unseen(ctx, job)?.is_some() {
            ctx.notice(format!(
                "Job {} still shows your real files, and not this draft.",
                job.id
            ))
            .await?;
        }
    }
    let record = Record::open(ctx, NewRequest::new(None, json!({"tool": "draft"})))?;
    let offered = match Offer::new(&record, draft).make().await {
        Ok(offered) => offered,
        Err(error) => return record.close(Err(error)).map(|_| AfterReply::EndTurn),
    };
    match offered {
        Offered::Conflict(conflict) => {
            record.close(Ok(DispatchResult::Refused(
                "the draft conflicts with the user's edits".to_owned(),
            )))?;
            Ok(AfterReply::GoOn {
                prompt: "Nothing is applied yet.".to_owned(),
                context: conflict,
            })
        }
        Offered::Settled { outcome, .. } => {
            record.close(Ok(DispatchResult::Reviewed(outcome.clone())))?;
            settle(ctx, draft, outcome)
        }
    }
}

fn settle(ctx: &TurnContext, draft: &TurnDraft, mut outcome: ChangeOutcome) -> Result<AfterReply> {
    match &mut outcome {
        ChangeOutcome::Declined(_, Denial::User { reason: Some(reason) }) => {
            // The reason is the next message, and need not come again with a tool's result.
            ctx.take_user_replies();
            return Ok(AfterReply::GoOn {
                prompt: reason.clone(),
                context: "This is why the user said no to the draft. It still holds your changes. Go on in it."
                    .to_owned(),
            });
        }
        ChangeOutcome::Declined(_, Denial::User { reason: None }) => {
            block_in_place(|| draft.store.set_aside())?;
            let news = "The user said no to your last draft. None of its changes are in the files that you see now.";
            draft.store.leave_news(news)?;
        }
        // The turn's last line says how to apply it.
        ChangeOutcome::Declined(_, Denial::NoTerminal { remedy }) => remedy.clear(),
        ChangeOutcome::Applied(_) => draft.store.leave_news("The user applied your last draft.")?,
        _ => {}
    }
    ctx.progress.score.lock().record_draft(&outcome);
    Ok(AfterReply::EndTurn)
}

/// Tidies up, however the turn ended. Returns a line for the user if the turn leaves a draft that waits.
pub fn end_turn(ctx: &TurnContext) -> Result<Option<String>> {
    let (Some(draft), Some(session)) = (ctx.sandbox.draft(), ctx.session()) else {
        return Ok(None);
    };
    let is_open = ctx.draft_state()?.has_changes;
    block_in_place(|| {
        draft.store.end_trial()?;
        draft.store.tidy()
    })?;

    let sandboxes = ctx.gate.sandboxes.clone();
    let max_age = Duration::from_secs(ctx.env.config.limits.undo_days.saturating_mul(24 * 60 * 60));
    let waits = !ctx.is_planning() && (is_open || ctx.progress.score.lock().has_declined_draft());
    let waiting_sessions = ctx.gate.ledger.waiting_sessions()?;
    spawn_blocking(move || sandboxes.drafts().expire(max_age, &waiting_sessions));

    let id = quote(session);
    Ok(waits.then(|| format!("The draft waits. `devhelp diff {id}` shows it, and `devhelp apply {id}` keeps it.")))
}
