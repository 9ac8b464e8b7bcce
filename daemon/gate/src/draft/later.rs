//! `devhelp diff` and `devhelp apply`, for a draft whose turn has ended.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_proto::text::quote;
use devhelp_sandbox::spec::always_hidden;
use devhelp_sandbox::working_copy::TurnDraft;
use devhelp_workspace::changes::{self, ChangeSet, DiffPurpose, Draft, OnConflict, listed};
use devhelp_workspace::secrets::learn_overlay;
use serde_json::json;
use tokio::task::block_in_place;

use super::review::{Offer, Offered};
use crate::context::TurnContext;
use crate::env::RequestEnv;
use crate::gate::Gate;
use crate::progress::change_dir;
use crate::record::{NewRequest, Record};
use crate::result::{ChangeOutcome, DispatchResult};
use crate::review::summarize;

/// The caller keeps turns out of the session meanwhile.
pub fn diff_draft(gate: &Gate, env: &RequestEnv, session: &str) -> Result<String> {
    let draft = waiting_draft(gate, env, session)?;
    block_in_place(|| {
        let set = current_changes(gate, env, &draft.files)?;
        Ok(changes::diff(set.changes.iter(), &env.view, DiffPurpose::Patch))
    })
}

/// `only` names the paths to take, from the caller's directory. The caller keeps turns out of the session meanwhile.
pub async fn apply_draft(ctx: &TurnContext, session: &str, only: &[String]) -> Result<DispatchResult> {
    let draft = waiting_draft(&ctx.gate, &ctx.env, session)?;
    let only: Vec<PathBuf> = only.iter().map(|path| change_dir(&ctx.workspace().dir, path)).collect();
    let record = Record::open(ctx, NewRequest::new(None, json!({"tool": "apply", "session": session})))?;
    let result = if ctx.options.dry_run {
        preview(ctx, &draft, &only).await
    } else {
        apply(&record, session, &draft, &only).await
    };
    record.close(result.or_else(|error| error.downcast().map(|BadInput(reason)| DispatchResult::Refused(reason))))
}

fn waiting_draft(gate: &Gate, env: &RequestEnv, session: &str) -> Result<TurnDraft> {
    let store = gate.sandboxes.drafts().of(session);
    let Some(files) = store.waiting(&env.workspace().root) else {
        bad_input!("session {session} has no draft");
    };
    block_in_place(|| learn_overlay(env.masker(), &env.index, files.layers(), &mut None));
    Ok(TurnDraft::new(files, store))
}

/// The user's edits are merged in first, so that the draft does not seem to take them back.
fn current_changes(gate: &Gate, env: &RequestEnv, files: &Draft) -> Result<ChangeSet> {
    let hidden = always_hidden(&env.index);
    files.catch_up(OnConflict::Keep, &hidden, &env.index, &gate.undo)?;
    Ok(files.changes(&hidden, &env.index, &gate.undo)?)
}

async fn preview(ctx: &TurnContext, draft: &TurnDraft, only: &[PathBuf]) -> Result<DispatchResult> {
    let mut set = block_in_place(|| current_changes(&ctx.gate, &ctx.env, &draft.files))?;
    let temp_dir = ctx.gate.sandboxes.temp_dir()?;
    if !only.is_empty() {
        block_in_place(|| set.keep_only(only, &ctx.workspace().root, &temp_dir.dir))?;
    }
    let text = match summarize(ctx, &Arc::new(set)).await?.sentence().as_str() {
        "" => "Nothing would change.\n".to_owned(),
        sentence => format!("Would apply: {sentence}\n"),
    };
    ctx.emit(Event::Text(text)).await?;
    Ok(DispatchResult::Previewed("apply".to_owned()))
}

async fn apply(record: &Record<'_>, session: &str, draft: &TurnDraft, only: &[PathBuf]) -> Result<DispatchResult> {
    let ctx = record.ctx;
    let offer = Offer {
        only,
        ..Offer::new(record, draft)
    };
    let outcome = match offer.make().await? {
        Offered::Settled { outcome, .. } => outcome,
        Offered::Conflict(conflict) => ChangeOutcome::Failed(format!(
            "Nothing was changed: {conflict}. {}",
            advice_to_redo(session, draft, ctx)?
        )),
    };
    if outcome.went_well() {
        let news = match only {
            [] => "The user applied your draft.".to_owned(),
            _ => format!(
                "The user applied a part of your draft: {}.",
                listed(&ctx.relative_paths(only))
            ),
        };
        draft.store.leave_news(&news)?;
        block_in_place(|| draft.store.tidy())?;
        ctx.emit(Event::Text(format!("{outcome}\n"))).await?;
    }
    Ok(DispatchResult::Reviewed(outcome))
}

/// Only an open draft can be worked on, so one that was set aside is opened again.
fn advice_to_redo(session: &str, draft: &TurnDraft, ctx: &TurnContext) -> Result<String> {
    if !draft.store.open(&ctx.workspace().root).exists() {
        draft.store.reopen()?;
    }
    Ok(format!(
        "`devhelp --session {} \"go on\"` has the model redo its part.",
        quote(session)
    ))
}
