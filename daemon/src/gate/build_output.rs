//! Keeps a run's build output, which needs no yes as long as whatever it replaces can be got back.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use devhelp_workspace::changes;
use devhelp_workspace::changes::{ChangeSet, Kept, Output, Summary, Uncommitted};
use devhelp_workspace::folders::Folder;
use serde_json::json;
use tokio::task::block_in_place;

use super::record::Record;
use super::review::{Completion, Proposal, Review, names};
use super::{Fate, applying};
use crate::work::Work;

/// Stands for all build output among the changes that a model made unasked. It is no file's path.
pub const UNSEEN_OUTPUT: &str = "/";

impl Review<'_> {
    /// `step` is the id of the same run's approved changes.
    pub(super) async fn keep_build_output(&self, proposal: &Proposal, step: Option<&str>) -> Result<Fate> {
        let work = self.record.work;
        let Some(described) = describe(work, &proposal.set) else {
            return Ok(Fate::Nothing);
        };
        if step.is_none() && self.completion != Completion::Whole {
            return self.give_up(&described);
        }
        self.record.audit("kept", json!({"changes": described}))?;
        if self.is_models_own {
            work.daemon
                .store
                .add_unseen_changes(&work.workspace().key(), &[UNSEEN_OUTPUT.to_owned()])?;
        }
        let id = step.map_or_else(devhelp_base::ids::new_id, str::to_owned);
        let bin = work.daemon.sandboxes.empty_cell()?;
        let mut output = Output {
            index: &proposal.index,
            set: &proposal.set,
            since: proposal.since,
            id: &id,
            title: &work.mask(&self.title),
            goes_with_changes: step.is_some(),
            max_bytes: work.setting.config.limits.undo_bytes(),
            may_lose: false,
            bin: &bin.dir,
        };
        let kept = loop {
            let kept = match block_in_place(|| work.daemon.undo.keep_build_output(&output)) {
                Ok(kept) => kept,
                Err(error) => {
                    let reason = work.mask(&format!("{error:#}"));
                    self.record
                        .audit("refused", json!({"by": "gate", "reason": reason, "changes": described}))?;
                    return Ok(Fate::Failed(format!("Not all of the {described} was kept: {reason}.")));
                }
            };
            if kept.too_large.is_empty() {
                break kept;
            }
            let set = Arc::new(ChangeSet {
                changes: kept.too_large,
                ..ChangeSet::default()
            });
            let summary = block_in_place(|| Summary::new(&set, work.workspace(), &Uncommitted::new(), 0));
            let Some(by) = self.get_yes(&set, &summary, &[], "").await? else {
                if step.is_some() {
                    work.notice(format!("The {described} was not kept.")).await?;
                }
                return self.decline(&summary);
            };
            applying::announce(self.record, &summary.sentence(), by)?;
            output.may_lose = true;
        };
        report(self.record, &kept, &id).await?;
        Ok(Fate::Nothing)
    }
}

async fn report(record: &Record<'_>, kept: &Kept, id: &str) -> Result<()> {
    let work = record.work;
    if kept.has_step {
        applying::prune_in_background(work);
    }
    tell_of_deleted(work, &kept.deleted, id).await?;
    if !kept.left.is_empty() {
        let left = changes::listed(&names(work, &kept.left));
        record
            .tell(format!(
                "Left as it is, since something else wrote it meanwhile or has it open: {left}."
            ))
            .await?;
    }
    Ok(())
}

/// For files that might be hand-made, and that only the quiet step `id` has now.
pub async fn tell_of_deleted(work: &Work, deleted: &[PathBuf], id: &str) -> Result<()> {
    if deleted.is_empty() {
        return Ok(());
    }
    let pronoun = if deleted.len() == 1 { "it" } else { "them" };
    let deleted = changes::listed(&names(work, deleted));
    work.notice(format!(
        "It deleted {deleted}. `devhelp undo {id}` brings {pronoun} back."
    ))
    .await
}

/// `None` if there is none.
fn describe(work: &Work, set: &ChangeSet) -> Option<String> {
    let paths = set
        .build_output
        .iter()
        .map(|change| &change.path)
        .chain(set.touched.iter().map(|(path, _)| path));
    let mut places: Vec<String> = paths
        .map(|path| build_place(&work.workspace().relative(path)))
        .collect();
    places.dedup();
    (!places.is_empty()).then(|| format!("build output in {}", changes::listed(&places)))
}

/// The build directory that a path lies in, or else the path.
fn build_place(path: &str) -> String {
    let parts: Vec<&str> = path.split('/').collect();
    match parts
        .iter()
        .position(|part| Folder::named(part.as_ref()) == Some(Folder::Build))
    {
        Some(top) => parts[..=top].join("/") + "/",
        None => path.to_owned(),
    }
}
