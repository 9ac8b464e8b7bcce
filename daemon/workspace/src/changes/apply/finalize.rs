//! The last phase of a transaction: moves the replaced content out of the workspace and into the undo store.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::swap::TempPaths;
use crate::changes::disk::copy::move_or_copy;
use crate::changes::disk::files::{exists, remove_tree, rename};
use crate::changes::disk::sync::sync_paths;
use crate::changes::undo::journal::Phase;
use crate::changes::undo::step::{self, Step};

impl Step {
    /// This is safe to repeat after a crash.
    pub(super) fn finalize(&mut self) -> Result<()> {
        if self.must_sync_new_content() {
            self.sync_parent_dirs()?;
        }
        self.save(Phase::Finalizing)?;

        // For an undo or a redo: the swaps of the reversed step whose saved content could not be put in place.
        let mut unrestored = HashSet::new();
        for (index, swap) in self.journal.swaps.iter().enumerate() {
            let temp = self.temp_paths(index);
            self.store_old_content(index)
                .with_context(|| format!("cannot move {} to the undo store", temp.old.display()))?;
            if swap.is_void || exists(&temp.new) {
                if let Some(source_index) = swap.source_index() {
                    unrestored.insert(source_index);
                }
                self.unstage(index, None)?;
            }
        }
        if let Some(dir) = self.reversed_step_dir() {
            retire_reversed_step(dir, &unrestored)?;
        }

        if !self.belongs_in_history() {
            return self.forget();
        }
        self.save(Phase::Done)?;
        Ok(self.mark_finished()?)
    }

    /// Makes the renames of the swapping phase durable.
    fn sync_parent_dirs(&self) -> io::Result<()> {
        let swaps = &self.journal.swaps;
        let mut parents: Vec<&Path> = swaps.iter().filter_map(|swap| swap.path.parent()).collect();
        parents.dedup();
        sync_paths(&parents)
    }

    fn store_old_content(&self, index: usize) -> io::Result<()> {
        let swap = &self.journal.swaps[index];
        let TempPaths { old, trash, .. } = self.temp_paths(index);
        let saved = self.saved_path(index);
        if swap.is_void {
            return remove_tree(&saved);
        }

        if self.journal.can_be_undone && exists(&old) {
            // A copy from the staging phase is stale if someone wrote to the file afterwards.
            if exists(&saved) && swap.differs_from_old_stamp(&old) {
                remove_tree(&saved)?;
            }
            if !exists(&saved) {
                move_or_copy(&old, &saved)?;
            }
        }

        // Rename before removing, so that recovery cannot mistake a half-removed tree for an edited one.
        if exists(&old) {
            rename(&old, &trash)?;
        }
        remove_tree(&trash)
    }

    fn belongs_in_history(&self) -> bool {
        if self.swaps().next().is_none() {
            return false;
        }
        // An approved change that was too large to save stays listed, so that `undo` does not skip it in silence.
        let is_approved_change = !self.is_reversal() && !self.is_quiet();
        self.journal.can_be_undone || is_approved_change
    }
}

/// Removes a step that was taken back. If some of its swaps were not restored, the step stays with only those.
fn retire_reversed_step(dir: PathBuf, unrestored: &HashSet<usize>) -> Result<()> {
    if unrestored.is_empty() {
        step::remove_journal(&dir)?;
        return Ok(remove_tree(&dir)?);
    }
    let mut step = Step::load(dir)?;
    for (index, swap) in step.journal.swaps.iter_mut().enumerate() {
        swap.is_void = !unrestored.contains(&index);
    }
    step.save(Phase::Done)
}
