//! `devhelp diff` and `devhelp apply`, for the working copy of a scratch session.

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_proto::decision::Approver;
use devhelp_proto::question::{Label, Part};
use devhelp_sandbox::working_copy::WorkingCopy;
use devhelp_workspace::changes;
use serde_json::json;
use tokio::task::{block_in_place, spawn_blocking};

use crate::context::TurnContext;
use crate::env::RequestEnv;
use crate::gate::Gate;
use crate::record::{NewRequest, Record};
use crate::result::DispatchResult;
use crate::review::{Review, summarize};

pub async fn diff_scratch(gate: &Gate, env: &RequestEnv, session: &str) -> Result<String> {
    let set = gate
        .sandboxes
        .session_copy(session)
        .peek(&env.index, &gate.undo)
        .await?;
    let view = env.view.clone();
    Ok(spawn_blocking(move || changes::diff(set.changes.iter(), &view, changes::DiffPurpose::Patch)).await?)
}

/// The session's copy stays locked throughout, so nothing can be added to it while a question waits.
pub async fn apply_scratch(ctx: &TurnContext, session: &str) -> Result<DispatchResult> {
    let record = Record::open(ctx, NewRequest::new(None, json!({"tool": "apply", "session": session})))?;
    let mut copy = ctx.gate.sandboxes.session_copy(session).open().await;
    let result = if ctx.options.dry_run {
        preview(ctx, copy.as_mut()).await
    } else {
        apply(&record, session, copy.as_mut()).await
    };
    record.close(result)
}

async fn preview(ctx: &TurnContext, copy: &mut dyn WorkingCopy) -> Result<DispatchResult> {
    let pending = copy.changes(&ctx.env.index, &ctx.gate.undo).await?;
    let sentence = summarize(ctx, &pending.set).await?.sentence();
    let text = if sentence.is_empty() {
        "Nothing would change.\n".to_owned()
    } else {
        format!("Would apply: {sentence}\n")
    };
    ctx.emit(Event::Text(text)).await?;
    Ok(DispatchResult::Previewed("apply".to_owned()))
}

async fn apply(record: &Record<'_>, session: &str, copy: &mut dyn WorkingCopy) -> Result<DispatchResult> {
    let ctx = record.ctx;
    let review = Review {
        approved_in_advance: Some(Approver::ApplyCommand),
        ..Review::new(
            record,
            format!("apply {session}"),
            vec![Part::field(Label::Session, session)],
        )
    };
    let outcome = review.review_copy(copy, &ctx.env.index).await?;
    if outcome.went_well() {
        block_in_place(|| copy.clear())?;
        ctx.emit(Event::Text(format!("{outcome}\n"))).await?;
    }
    Ok(DispatchResult::Reviewed(outcome))
}
