//! Applies the swaps of an undo step as a transaction, which can be finished or rolled back after a crash.
//!
//! The journal is synced before each phase begins:
//!
//! 1. Staging moves new content to a temporary name beside its target, so that each swap is a rename within one
//!    directory. A crash in this phase is rolled back.
//! 2. Swapping renames the old content away and the new content into place. From here on, recovery finishes the change.
//! 3. Finalizing moves the old content into the undo store.
//!
//! The order of the file operations and syncs here, in `swap` and in `finalize` is what makes a crash safe.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::swap::{Pass, TempPaths};
use super::{ApplyOutcome, Conflicts, Unfinished};
use crate::changes::disk::copy::{copy_tree, move_or_copy, partial_copy_path};
use crate::changes::disk::files::{self, exists, is_special_file, metadata_if_exists, remove_tree, rename};
use crate::changes::disk::in_use::files_open_for_writing;
use crate::changes::disk::sync::sync_trees;
use crate::changes::undo::journal::{Action, Phase};
use crate::changes::undo::step::Step;
use crate::changes::{Attributes, Change};
use crate::root::folder_id;

/// How long a change waits for other processes to close its files.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

impl Step {
    /// Runs the transaction. `changes` must be those that the journal's swaps were made from, in the same order.
    ///
    /// `announce` is called after the last check and before the first real file changes.
    pub(crate) fn apply(&mut self, changes: &[Change], announce: impl FnOnce() -> Result<()>) -> Result<ApplyOutcome> {
        let attempt = self.stage_and_swap(changes, announce);
        if matches!(attempt, Ok(ApplyOutcome::Done(_))) {
            self.finalize().context(Unfinished)?;
        } else {
            self.roll_back(changes).context(Unfinished)?;
        }
        attempt
    }

    /// After a crash, finishes the transaction if it had begun to change real files, and otherwise rolls it back.
    pub(crate) fn recover(&mut self) -> Result<Conflicts> {
        tracing::debug!(step = self.id(), phase = ?self.journal.phase, "recovering an unfinished undo step");
        let mut conflicts = Conflicts::default();
        match self.journal.phase {
            Phase::Staging => self.roll_back(&[])?,
            Phase::Swapping => {
                conflicts = self.swap_all(Pass::Recovery)?;
                self.finalize()?;
            }
            Phase::Finalizing => self.finalize()?,
            Phase::Guarding | Phase::Done => self.mark_finished()?,
        }
        Ok(conflicts)
    }

    /// Whether the directory in which the step began is still there. Another directory of the same name does not
    /// count, and neither does an empty mount point.
    pub(crate) fn is_workspace_present(&self) -> bool {
        let root = &self.journal.workspace;
        let Some(mark) = &self.journal.workspace_mark else {
            return files::children(root).is_ok_and(|entries| !entries.is_empty());
        };
        // Some file systems give a directory a new mark each time that they are mounted.
        folder_id(root).as_ref() == Some(mark) || self.has_temp_files()
    }

    fn has_temp_files(&self) -> bool {
        (0..self.journal.swaps.len()).any(|index| {
            let temp = self.temp_paths(index);
            exists(&temp.old) || exists(&temp.new)
        })
    }

    fn stage_and_swap(&mut self, changes: &[Change], announce: impl FnOnce() -> Result<()>) -> Result<ApplyOutcome> {
        self.save(Phase::Staging)?;
        self.stage(changes)?;

        // Check for edits after the wait, because a process may write to a file just before it closes it.
        let in_use = self.wait_for_files_to_close();
        if let Some((_, swap)) = self
            .swaps()
            .find(|(_, swap)| !self.is_expected_content(swap, &swap.path))
        {
            tracing::debug!(path = %swap.path.display(), "a file changed before it could be replaced");
            return Ok(ApplyOutcome::Outdated);
        }
        if !in_use.is_empty() {
            tracing::debug!(files = ?in_use, "other processes have files open for writing");
            return Ok(ApplyOutcome::InUse(in_use));
        }

        announce()?;
        self.save(Phase::Swapping)?;
        let conflicts = self.swap_all(Pass::First)?;
        Ok(ApplyOutcome::Done(conflicts))
    }

    /// Does everything that needs disk space, so that a full disk stops the change before any real file is touched.
    fn stage(&mut self, changes: &[Change]) -> Result<()> {
        let store_device = self.dir.metadata()?.dev();
        let mut to_sync = Vec::new();
        for (index, change) in changes.iter().enumerate() {
            let path = &change.path;
            if let Some(source) = change.staged() {
                let new = self.temp_paths(index).new;
                files::create_parent_dirs(path)
                    .and_then(|()| move_or_copy(source, &new))
                    .with_context(|| format!("cannot write {}", path.display()))?;
                self.journal.swaps[index].staged_inode = Some(new.symlink_metadata()?.ino());
                if self.must_sync_new_content() {
                    to_sync.push(new);
                }
            }

            // Old content on the store's device is saved later by a rename, which needs no space.
            let is_on_other_device =
                metadata_if_exists(path)?.is_some_and(|old| !is_special_file(&old) && old.dev() != store_device);
            if is_on_other_device && !change.only_sets_attributes() && self.journal.can_be_undone {
                let saved = self.saved_path(index);
                copy_tree(path, &saved)
                    .with_context(|| format!("cannot save {} for undo in {}", path.display(), self.dir.display()))?;
                to_sync.push(saved);
            }
        }
        Ok(sync_trees(&to_sync)?)
    }

    /// New build output can be generated again, but what an undo restores has no other copy.
    pub(super) fn must_sync_new_content(&self) -> bool {
        !self.is_quiet() || self.is_reversal()
    }

    /// Returns the files that are still open for writing after the timeout.
    fn wait_for_files_to_close(&self) -> Vec<PathBuf> {
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        let mut in_use = Vec::new();
        for (_, swap) in self.swaps() {
            if !swap.only_sets_attributes() {
                let time_left = deadline.saturating_duration_since(Instant::now());
                in_use.extend(files_open_for_writing(&swap.path, time_left));
            }
        }
        in_use.dedup();
        in_use
    }

    /// Restores the workspace, and removes the step. `changes` is empty during recovery.
    fn roll_back(&self, changes: &[Change]) -> Result<()> {
        for index in (0..self.journal.swaps.len()).rev() {
            if self.journal.phase == Phase::Swapping {
                self.revert_swap(index)?;
            }
            self.unstage(index, changes.get(index).and_then(Change::staged))?;
        }
        self.forget()
    }

    fn revert_swap(&self, index: usize) -> io::Result<()> {
        let swap = &self.journal.swaps[index];
        let TempPaths { old, new, .. } = self.temp_paths(index);
        self.complete_interrupted_exchange(index)?;

        match swap.action {
            Action::Mode { from, from_owner, .. } => {
                let attributes = Attributes {
                    mode: from,
                    owner: from_owner,
                };
                let _ = files::set_dir_attributes(&swap.path, attributes);
            }
            Action::Put if !exists(&new) => rename(&swap.path, &new)?,
            Action::Put | Action::Delete => {}
        }
        if exists(&old) {
            files::rename_no_replace(&old, &swap.path)?;
        }
        Ok(())
    }

    /// Moves unused new content back to where it came from, because what an undo restores has no other copy.
    ///
    /// Without a `source`, the one in the journal is used, if there is one.
    pub(super) fn unstage(&self, index: usize, source: Option<&Path>) -> io::Result<()> {
        let new = self.temp_paths(index).new;
        let journalled_source = self.source_in_reversed_step(index);
        if let Some(source) = source.or(journalled_source.as_deref())
            && exists(&new)
            && !exists(source)
        {
            move_or_copy(&new, source)?;
        }
        remove_tree(&new)?;
        remove_tree(&partial_copy_path(&new))
    }

    fn source_in_reversed_step(&self, index: usize) -> Option<PathBuf> {
        let source = self.journal.swaps[index].source.as_ref()?;
        Some(self.reversed_step_dir()?.join(source))
    }
}
