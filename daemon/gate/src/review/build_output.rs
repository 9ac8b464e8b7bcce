//! Keeps a run's build output, which needs no yes as long as whatever it replaces can be got back.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::ids::new_id;
use devhelp_proto::decision::Decider;
use devhelp_sandbox::working_copy::PendingChanges;
use devhelp_workspace::changes::{AppliedOutput, Change, ChangeSet, RunOutput, Summary, Uncommitted, listed};
use devhelp_workspace::folders::Folder;
use serde_json::json;
use tokio::task::block_in_place;

use super::{Completion, Consent, Proposal, Review};
use crate::applying;
use crate::context::TurnContext;
use crate::ledger::UNSEEN_BUILD_OUTPUT;
use crate::result::ChangeOutcome;

impl Review<'_> {
    /// `approved_step` is the undo step of the same run's approved changes, if it made any.
    pub(super) async fn keep_build_output(
        &self,
        pending: &PendingChanges<'_>,
        approved_step: Option<&str>,
        is_unseen_code: bool,
    ) -> Result<ChangeOutcome> {
        let ctx = self.record.ctx;
        let Some(description) = describe(ctx, &pending.set) else {
            return Ok(ChangeOutcome::Nothing);
        };
        if approved_step.is_none() && self.completion != Completion::Whole {
            return self.drop_changes(description);
        }
        self.record
            .audit(AuditEvent::AppliedOutput, json!({"changes": description}))?;
        if is_unseen_code {
            ctx.gate
                .ledger
                .add_unseen_changes(&ctx.workspace().key(), &[UNSEEN_BUILD_OUTPUT.to_owned()])?;
        }

        let step_id = approved_step.map_or_else(new_id, str::to_owned);
        let trash_dir = ctx.gate.sandboxes.temp_dir()?;
        let mut output = RunOutput {
            index: &pending.index,
            set: &pending.set,
            since: pending.since,
            id: &step_id,
            title: &ctx.mask(&self.title),
            goes_with_changes: approved_step.is_some(),
            max_bytes: ctx.env.config.limits.undo_bytes(),
            may_lose: false,
            trash_dir: &trash_dir.dir,
        };
        loop {
            let kept = match block_in_place(|| ctx.gate.undo.apply_build_output(&output)) {
                Ok(kept) => kept,
                Err(error) => {
                    let reason = format!("{error:#}");
                    self.log_not_applied(Decider::Gate, &reason, &description)?;
                    return Ok(ChangeOutcome::Failed(format!(
                        "Not all of the {description} was kept: {reason}."
                    )));
                }
            };
            if kept.too_large.is_empty() {
                self.report_kept(&kept, &step_id).await?;
                return Ok(ChangeOutcome::Nothing);
            }
            if let Some(declined) = self.ask_to_lose(kept.too_large).await? {
                if approved_step.is_some() {
                    ctx.notice(format!("The {description} was not kept.")).await?;
                }
                return Ok(declined);
            }
            output.may_lose = true;
        }
    }

    /// Asks whether build output may replace files that are too large for undo. Returns the outcome after a no.
    async fn ask_to_lose(&self, changes: Vec<Change>) -> Result<Option<ChangeOutcome>> {
        let set = Arc::new(ChangeSet {
            changes,
            ..ChangeSet::default()
        });
        let summary = block_in_place(|| Summary::new(&set, self.record.ctx.workspace(), &Uncommitted::new(), 0));
        let proposal = Proposal {
            set: &set,
            summary,
            overwritten_edits: Vec::new(),
            diff: String::new(),
        };
        match self.get_consent(&proposal).await? {
            Consent::Given(by) => {
                applying::log_applied(self.record, &proposal.summary.sentence(), by)?;
                Ok(None)
            }
            Consent::Refused(reply) => Ok(Some(self.decline(&proposal.summary, reply)?)),
        }
    }

    async fn report_kept(&self, kept: &AppliedOutput, step_id: &str) -> Result<()> {
        let ctx = self.record.ctx;
        if kept.has_step {
            applying::prune_in_background(ctx);
        }
        notify_deleted(ctx, &kept.deleted, step_id).await?;
        if !kept.skipped.is_empty() {
            let skipped = listed(&ctx.relative_paths(&kept.skipped));
            let notice = format!("Left as it is, since something else wrote it meanwhile or has it open: {skipped}.");
            self.record.tell_user_and_model(notice).await?;
        }
        Ok(())
    }
}

/// Names deleted files that might be hand-made, and that only the undo step `step_id` has now.
pub async fn notify_deleted(ctx: &TurnContext, deleted: &[PathBuf], step_id: &str) -> Result<()> {
    // CMake keeps only its own notes there, and replaces some at each build.
    let is_cmakes = |path: &&PathBuf| path.iter().any(|name| name == "CMakeFiles");
    let deleted: Vec<PathBuf> = deleted.iter().filter(|path| !is_cmakes(path)).cloned().collect();
    if deleted.is_empty() {
        return Ok(());
    }
    let pronoun = if deleted.len() == 1 { "it" } else { "them" };
    let names = listed(&ctx.relative_paths(&deleted));
    ctx.notice(format!(
        "It deleted {names}. `devhelp undo {step_id}` brings {pronoun} back."
    ))
    .await
}

/// `None` if the set has no build output.
pub fn describe(ctx: &TurnContext, set: &ChangeSet) -> Option<String> {
    let changed = set.build_output.iter().map(|change| &change.path);
    let touched = set.touched.iter().map(|(path, _)| path);
    let mut places: Vec<String> = changed
        .chain(touched)
        .map(|path| build_folder_of(&ctx.workspace().relative(path)))
        .collect();
    places.dedup();
    if places.is_empty() {
        return None;
    }
    Some(format!("build output in {}", listed(&places)))
}

/// The build folder that a path lies in, or else the path itself.
fn build_folder_of(path: &str) -> String {
    let parts: Vec<&str> = path.split('/').collect();
    match parts
        .iter()
        .position(|part| Folder::named(part.as_ref()) == Some(Folder::Build))
    {
        Some(folder) => parts[..=folder].join("/") + "/",
        None => path.to_owned(),
    }
}
