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
use devhelp_workspace::changes::{self, DiffPurpose, OnConflict, listed};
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
use crate::turn_jobs;

/// The caller keeps turns out of the session meanwhile.
pub fn diff_draft(gate: &Gate, env: &RequestEnv, session: &str) -> Result<String> {
    let draft = waiting_draft(gate, env, session)?;
    block_in_place(|| {
        // The user's edits are merged in first, and conflicts left out, so that the patch takes none of them back.
        let hidden = always_hidden(&env.index);
        let conflicts = draft
            .files
            .catch_up(OnConflict::Keep, &hidden, &env.index, &gate.undo)?
            .conflicts;
        let mut set = draft.files.changes(&hidden, &env.index, &gate.undo)?;
        set.changes
            .retain(|change| !conflicts.iter().any(|conflict| change.path.starts_with(conflict)));

        let mut text = String::new();
        for conflict in &conflicts {
            let name = env.workspace().relative(conflict);
            text += &format!(
                "# {name:?} is left out: you and the draft have both changed it, and the two cannot be merged.\n"
            );
        }
        Ok(text + &changes::diff(set.changes.iter(), &env.view, DiffPurpose::Patch))
    })
}

/// `only` names the paths to take, from the caller's directory. The caller keeps turns out of the session meanwhile.
pub async fn apply_draft(ctx: &TurnContext, session: &str, only: &[String]) -> Result<DispatchResult> {
    let draft = waiting_draft(&ctx.gate, &ctx.env, session)?;
    let only: Vec<PathBuf> = only.iter().map(|path| change_dir(&ctx.workspace().dir, path)).collect();
    let record = Record::open(ctx, NewRequest::new(None, json!({"tool": "apply", "session": session})))?;
    let offer = Offer {
        only: &only,
        ..Offer::new(&record, &draft)
    };
    let result = if ctx.options.dry_run {
        preview(&offer).await
    } else {
        apply(&offer, session).await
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

async fn preview(offer: &Offer<'_>) -> Result<DispatchResult> {
    let ctx = offer.record.ctx;
    let index = &ctx.env.index;
    if let Some(conflict) = offer.catch_up_for_user(index)? {
        let outcome = ChangeOutcome::Failed(format!("Nothing would be changed: {conflict}."));
        return Ok(DispatchResult::Reviewed(outcome));
    }
    let mut set = block_in_place(|| offer.draft.files.changes(&always_hidden(index), index, &ctx.gate.undo))?;
    let temp_dir = ctx.gate.sandboxes.temp_dir()?;
    if !offer.only.is_empty() {
        offer.keep_only_chosen(&mut set, &temp_dir.dir)?;
    }
    let text = match summarize(ctx, &Arc::new(set)).await?.sentence().as_str() {
        "" => "Nothing would change.\n".to_owned(),
        sentence => format!("Would apply: {sentence}\n"),
    };
    ctx.emit(Event::Text(text)).await?;
    Ok(DispatchResult::Previewed("apply".to_owned()))
}

async fn apply(offer: &Offer<'_>, session: &str) -> Result<DispatchResult> {
    let Offer {
        record, draft, only, ..
    } = *offer;
    let ctx = record.ctx;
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
        if !draft.files.exists() {
            turn_jobs::stop_followers(ctx, session).await?;
        }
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
