//! Applies a [`Reversal`], which is an undo or a redo.

use std::ffi::OsStr;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::journal::{Journal, Priority};
use super::reversal::Reversal;
use super::step::{self, Step, swaps_for};
use super::store::UndoStore;
use crate::changes::disk::files::{join_relative, set_modified_time, visit_tree};
use crate::changes::{ApplyOutcome, Change};
use crate::folders::Folder;

const SECOND: Duration = Duration::from_secs(1);

impl UndoStore {
    /// Applies the reversal of `step` as a new step, which takes its place in the history.
    ///
    /// If `can_be_undone` is false, what the reversal replaces is not saved. `announce` is called after the last check
    /// and before the first real file changes.
    pub fn take_back(
        &self,
        step: &Step,
        reversal: &Reversal,
        can_be_undone: bool,
        announce: impl FnOnce() -> Result<()>,
    ) -> Result<ApplyOutcome> {
        let root = &step.journal.workspace;
        let changes = &reversal.set.changes;
        let lock = self.workspace_lock(root);
        let _locked = lock.lock();

        // Another request may have taken the step back, or evicted it, since it was loaded.
        if step::journal_time(&step.dir) != Some(step.time) {
            return Ok(ApplyOutcome::Outdated);
        }
        if !step.is_quiet() {
            for change in changes {
                touch_restored_sources(change, root);
            }
        }

        let journal = Journal {
            can_be_undone,
            ..journal_for_reversal(step, reversal)?
        };
        if reversal.set.real_state() != reversal.real_state {
            tracing::debug!(step = step.id(), "files changed after the reversal was worked out");
            return Ok(ApplyOutcome::Outdated);
        }
        self.begin_step(journal)?.apply(changes, announce)
    }
}

fn journal_for_reversal(step: &Step, reversal: &Reversal) -> Result<Journal> {
    let changes = &reversal.set.changes;
    let overwrites_edits = !reversal.edited.is_empty();
    let priority = if overwrites_edits {
        Priority::Work
    } else {
        step.journal.priority
    };
    let mut journal = Journal {
        run_id: Some(step.id().to_owned()),
        is_undo: !step.journal.is_undo,
        summary: step.journal.summary.clone(),
        priority,
        saved_bytes: reversal.set.replaced_bytes(),
        reversed_step: step.dir.file_name().map(|name| name.to_string_lossy().into_owned()),
        head: step.journal.head.clone(),
        ..Journal::new(&step.journal.workspace, step.title(), step.journal.kind)
    };

    journal.swaps = swaps_for(&journal, changes)?;
    for (swap, change) in journal.swaps.iter_mut().zip(changes) {
        let saved_copy = change.staged().and_then(|saved| saved.strip_prefix(&step.dir).ok());
        swap.source = saved_copy.map(|path| path.to_string_lossy().into_owned());
        if let Some(index) = step.swap_covering(&swap.path) {
            let reversed_swap = &step.journal.swaps[index];
            swap.had_users_work = reversed_swap.had_users_work || overwrites_edits;
            swap.is_disposable = reversed_swap.is_disposable;
        }
    }
    Ok(journal)
}

/// Sets the modification time of the source files that `change` restores to the present.
///
/// With its old time, a restored source would look older than what was built from the change, and not be rebuilt.
fn touch_restored_sources(change: &Change, root: &Path) {
    let Some(saved) = change.staged() else {
        return;
    };
    if !is_source_path(&change.path, root) {
        return;
    }
    let now = SystemTime::now();
    visit_tree(saved, &mut |file, metadata| {
        if metadata.is_file() && is_source_path(file, saved) {
            let real = join_relative(&change.path, file.strip_prefix(saved).unwrap_or(file));
            let _ = set_modified_time(
                file,
                if would_fool_python(&real, now) {
                    now + SECOND
                } else {
                    now
                },
            );
        }
    });
}

/// Python takes its bytecode for current if the source's size and its time in whole seconds are the same.
fn would_fool_python(replaced: &Path, time: SystemTime) -> bool {
    let seconds = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let modified = || replaced.metadata().and_then(|metadata| metadata.modified());
    replaced.extension() == Some("py".as_ref()) && modified().is_ok_and(|modified| seconds(modified) == seconds(time))
}

/// Whether `path` is in `base`, with no git, build or dependency folder on the way from there.
fn is_source_path(path: &Path, base: &Path) -> bool {
    let is_source_name = |name: &OsStr| name != ".git" && Folder::named(name).is_none();
    path.strip_prefix(base)
        .is_ok_and(|relative| relative.iter().all(is_source_name))
}
