//! Applies build output without asking. What it replaces is saved in a quiet step, unless it can be generated again.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use super::ApplyOutcome;
use super::disposable::apply_disposable;
use super::output_plan::Plan;
use super::sanitize::sanitize;
use crate::changes::change_set::replaced_bytes;
use crate::changes::describe::summarize_quiet_step;
use crate::changes::disk::compare::starts_with_file;
use crate::changes::disk::files::{copy_modified_time, join_relative, metadata_if_exists, visit_tree};
use crate::changes::provenance::Provenance;
use crate::changes::undo::journal::{Journal, Kind, Priority};
use crate::changes::undo::step::swaps_for;
use crate::changes::{Change, ChangeSet, UndoStore};
use crate::index::WorkspaceIndex;

/// An attempt fails only if someone writes to a file in the moment between planning and swapping.
const MAX_ATTEMPTS: usize = 5;

/// The build output of one run.
pub struct RunOutput<'a> {
    pub index: &'a WorkspaceIndex,
    pub set: &'a ChangeSet,
    /// When the command's copy of the workspace was taken.
    pub since: SystemTime,
    /// The id that users see for the run's steps.
    pub id: &'a str,
    pub title: &'a str,
    /// Whether the run also has approved changes. Undoing those should take all of its output back too.
    pub goes_with_changes: bool,
    /// The most that the quiet step may save.
    pub max_bytes: u64,
    /// Whether the user has agreed to lose the replaced files if they exceed `max_bytes`.
    pub may_lose: bool,
    /// A directory that discarded files are moved to, because removing them would take time.
    pub trash_dir: &'a Path,
}

/// The result of applying build output.
#[derive(Default)]
pub struct AppliedOutput {
    /// If this is not empty, nothing was applied, because these changes replace more than can be saved.
    pub too_large: Vec<Change>,
    /// Whether a quiet step was added to the undo store.
    pub has_step: bool,
    /// Deleted files that may be hand-made. The step has their only copy.
    pub deleted: Vec<PathBuf>,
    /// Paths that were left alone, because someone else has written to them or has them open.
    pub skipped: Vec<PathBuf>,
}

impl UndoStore {
    pub fn apply_build_output(&self, output: &RunOutput) -> Result<AppliedOutput> {
        let lock = self.workspace_lock(&output.index.root);
        let _locked = lock.lock();
        for _ in 0..MAX_ATTEMPTS {
            if let Some(kept) = self.try_to_keep(output)? {
                return Ok(kept);
            }
        }
        bail!("something else keeps writing to the same build folder")
    }

    /// Returns `None` if a file changed between planning and swapping. Nothing was applied then.
    fn try_to_keep(&self, output: &RunOutput) -> Result<Option<AppliedOutput>> {
        let mut provenance = self.provenance(output.index).for_command(output.title);
        let mut plan = Plan::new(&output.set.build_output, output.since, &mut provenance)?;

        let unproven_bytes = replaced_bytes(&plan.journalled);
        let can_be_undone = unproven_bytes <= output.max_bytes;
        if !can_be_undone && !output.may_lose {
            tracing::debug!(unproven_bytes, "build output replaces more than undo can save");
            return Ok(Some(AppliedOutput {
                too_large: plan.journalled,
                ..AppliedOutput::default()
            }));
        }

        for change in plan.journalled.iter().chain(&plan.disposable) {
            if let Some(staged) = change.staged() {
                sanitize(staged)?;
            }
        }
        record_provenance(&plan, output.set, &mut provenance);

        let mut kept = AppliedOutput {
            skipped: std::mem::take(&mut plan.skipped),
            ..AppliedOutput::default()
        };
        let journal = prepare_journal(output, &mut plan, unproven_bytes)?;
        if !plan.journalled.is_empty() {
            let attempt = self.begin_step(journal)?.apply(&plan.journalled, || Ok(()))?;
            let ApplyOutcome::Done(conflicts) = attempt else {
                return Ok(None);
            };
            kept.skipped.extend(conflicts.skipped);
            if can_be_undone {
                kept.has_step = true;
                kept.deleted = std::mem::take(&mut plan.deleted_unproven);
            }
        }

        // A failure with one disposable file is reported last, so that the rest of the output is still applied.
        let disposable_result = apply_disposable_changes(&plan, output.trash_dir, &mut kept.skipped);
        for (path, touched) in output
            .set
            .touched
            .iter()
            .chain(&plan.touched)
            .chain(&output.set.rewritten)
        {
            advance_modified_time(path, touched, &mut provenance)?;
        }
        let _ = provenance.save();
        disposable_result?;
        Ok(Some(kept))
    }
}

/// Builds the journal for the plan's journalled changes.
///
/// If the run has approved changes too, and there is room, this first moves the plan's disposable changes to its
/// journalled ones, so that one undo takes the whole run back.
fn prepare_journal(output: &RunOutput, plan: &mut Plan, unproven_bytes: u64) -> Result<Journal> {
    let root = &output.index.root;
    let unproven_count = plan.journalled.len();
    let priority = if unproven_count == 0 {
        Priority::Cache
    } else {
        Priority::BuildFolder
    };
    let mut journal = Journal {
        run_id: Some(output.id.to_owned()),
        summary: summarize_quiet_step(&plan.journalled, root),
        priority,
        can_be_undone: unproven_bytes <= output.max_bytes,
        saved_bytes: unproven_bytes,
        ..Journal::new(root, output.title, Kind::Quiet)
    };

    if output.goes_with_changes {
        let total_bytes = unproven_bytes + replaced_bytes(&plan.disposable);
        if total_bytes <= output.max_bytes {
            journal.saved_bytes = total_bytes;
            plan.journalled.append(&mut plan.disposable);
        }
    }

    if !plan.journalled.is_empty() {
        journal.swaps = swaps_for(&journal, &plan.journalled)?;
        for swap in &mut journal.swaps[unproven_count..] {
            swap.is_disposable = true;
        }
    }
    Ok(journal)
}

/// Records which files the run generated. A file that was only moved or appended to does not count, because it still
/// holds whatever someone wrote by hand.
fn record_provenance(plan: &Plan, set: &ChangeSet, provenance: &mut Provenance) {
    for change in &plan.journalled {
        visit_tree(&change.path, &mut |_, metadata| provenance.record_removed(metadata));
    }
    for metadata in &set.replaced_sources {
        provenance.record_removed(metadata);
    }

    let rewritten = plan.journalled.iter().filter(|change| !only_appends(change));
    for change in rewritten.chain(&plan.disposable) {
        let Some(staged) = change.staged() else {
            continue;
        };
        visit_tree(staged, &mut |content, metadata| {
            if !metadata.is_dir()
                && let Ok(relative) = content.strip_prefix(staged)
            {
                provenance.record_generated(&join_relative(&change.path, relative), content, metadata);
            }
        });
    }
}

fn only_appends(change: &Change) -> bool {
    change
        .staged()
        .is_some_and(|staged| starts_with_file(staged, &change.path))
}

/// Tries every disposable change, and returns the first error. Adds to `skipped` the paths that someone else changed.
fn apply_disposable_changes(plan: &Plan, trash_dir: &Path, skipped: &mut Vec<PathBuf>) -> Result<()> {
    let mut result = Ok(());
    for (index, change) in plan.disposable.iter().enumerate() {
        let trash = trash_dir.join(index.to_string());
        match apply_disposable(change, &plan.old_stamps[&change.path], &trash) {
            Ok(true) => {}
            Ok(false) => skipped.push(change.path.clone()),
            Err(error) if result.is_ok() => {
                result = Err(error).with_context(|| format!("cannot write {}", change.path.display()));
            }
            Err(_) => {}
        }
    }
    result
}

/// Gives `path` the modification time in `touched`, if that is later than its own.
fn advance_modified_time(path: &Path, touched: &Metadata, provenance: &mut Provenance) -> Result<()> {
    let Some(current) = metadata_if_exists(path)? else {
        return Ok(());
    };
    if (current.mtime(), current.mtime_nsec()) >= (touched.mtime(), touched.mtime_nsec()) {
        return Ok(());
    }
    provenance.record_touched(path, &current, touched);
    copy_modified_time(touched, path).with_context(|| format!("cannot set the time of {}", path.display()))
}
