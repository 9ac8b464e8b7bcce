//! The swapping phase of a transaction: renames old content away and new content into place.
//!
//! Each real file is checked as it is swapped, so that a version that someone has just saved is never lost.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::Conflicts;
use crate::changes::Attributes;
use crate::changes::disk::files::{self, exists, metadata_if_exists, rename};
use crate::changes::disk::in_use::files_open_for_writing;
use crate::changes::disk::stamp;
use crate::changes::undo::journal::{Action, Swap};
use crate::changes::undo::step::Step;

/// The temporary paths of one swap, in the same directory as its target.
pub struct TempPaths {
    /// The old content, after it has been swapped out.
    pub old: PathBuf,
    /// The new content, until it is swapped in.
    pub new: PathBuf,
    /// Old content that is only waiting to be removed.
    pub trash: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    First,
    /// After a crash, when any swap may be done, half done or not begun.
    Recovery,
}

enum SwapOutcome {
    Swapped,
    /// Someone else's version is at the path, and stays there.
    Skipped,
    /// Someone wrote to the file between the check and the rename, and their version was swapped out.
    Displaced,
}

impl Step {
    pub(super) fn temp_paths(&self, index: usize) -> TempPaths {
        let path = &self.journal.swaps[index].path;
        let with_suffix = |suffix| path.with_file_name(format!(".devhelp-{}-{index}.{suffix}", self.journal.id));
        TempPaths {
            old: with_suffix("old"),
            new: with_suffix("new"),
            trash: with_suffix("trash"),
        }
    }

    /// Whether `tree` is still the content that the swap was meant to replace.
    pub(super) fn is_expected_content(&self, swap: &Swap, tree: &Path) -> bool {
        if swap.only_sets_attributes() {
            return true;
        }
        match &swap.old_stamp {
            Some(old_stamp) => *old_stamp == stamp::of_tree(tree),
            // Journals of format 1 have no stamps.
            None => stamp::changed_since(tree, self.time).is_empty(),
        }
    }

    /// Performs every swap. This is safe to repeat with [`Pass::Recovery`].
    pub(super) fn swap_all(&mut self, pass: Pass) -> Result<Conflicts> {
        let mut conflicts = Conflicts::default();
        for index in 0..self.journal.swaps.len() {
            let path = self.journal.swaps[index].path.clone();
            let outcome = self
                .swap(index, pass)
                .with_context(|| format!("cannot change {}", path.display()))?;
            match outcome {
                SwapOutcome::Swapped => {}
                SwapOutcome::Displaced => conflicts.displaced.push(path),
                SwapOutcome::Skipped => {
                    // If the old content was already moved away, the swap still counts, so that undo keeps it.
                    self.journal.swaps[index].is_void = !exists(&self.temp_paths(index).old);
                    conflicts.skipped.push(path);
                }
            }
        }
        Ok(conflicts)
    }

    fn swap(&self, index: usize, pass: Pass) -> io::Result<SwapOutcome> {
        let swap = &self.journal.swaps[index];
        if let Action::Mode { to, to_owner, .. } = swap.action {
            let attributes = Attributes {
                mode: to,
                owner: to_owner,
            };
            files::set_dir_attributes(&swap.path, attributes)?;
            return Ok(SwapOutcome::Swapped);
        }

        let temp = self.temp_paths(index);
        if pass == Pass::Recovery {
            self.complete_interrupted_exchange(index)?;
            if is_already_swapped(swap, &temp) {
                return Ok(SwapOutcome::Swapped);
            }
            if exists(&temp.old) {
                return move_new_content_in(swap, &temp, SwapOutcome::Swapped);
            }
        }
        self.check_and_replace(swap, &temp, pass)
    }

    fn check_and_replace(&self, swap: &Swap, temp: &TempPaths, pass: Pass) -> io::Result<SwapOutcome> {
        let path = &swap.path;
        let current = metadata_if_exists(path)?;
        if !self.is_expected_content(swap, path) {
            return Ok(SwapOutcome::Skipped);
        }
        // The first pass has just checked for open files, but a recovery may come much later.
        if pass == Pass::Recovery && !files_open_for_writing(path, Duration::ZERO).is_empty() {
            return Ok(SwapOutcome::Skipped);
        }
        let Some(current) = current else {
            return move_new_content_in(swap, temp, SwapOutcome::Swapped);
        };

        // An exchange is preferred, because the path is then never missing.
        let is_exchanged = swap.action == Action::Put && files::exchange(&temp.new, path).is_ok();
        let old_content = if is_exchanged { &temp.new } else { path };
        rename(old_content, &temp.old)?;

        let outcome = if !current.is_dir() && swap.differs_from_old_stamp(&temp.old) {
            SwapOutcome::Displaced
        } else {
            SwapOutcome::Swapped
        };
        if is_exchanged {
            return Ok(outcome);
        }
        move_new_content_in(swap, temp, outcome)
    }

    /// A crash just after an exchange leaves the old content under the new content's temporary name. This gives the
    /// old content its own.
    pub(super) fn complete_interrupted_exchange(&self, index: usize) -> io::Result<()> {
        let temp = self.temp_paths(index);
        if let Some(metadata) = metadata_if_exists(&temp.new)?
            && let Some(staged_inode) = self.journal.swaps[index].staged_inode
            && metadata.ino() != staged_inode
            && !exists(&temp.old)
        {
            rename(&temp.new, &temp.old)?;
        }
        Ok(())
    }
}

fn is_already_swapped(swap: &Swap, temp: &TempPaths) -> bool {
    if swap.action == Action::Put {
        !exists(&temp.new)
    } else {
        exists(&temp.old) || !exists(&swap.path)
    }
}

/// Moves the swap's new content, if it has any, to its vacant path. Returns `outcome` unless someone took the path.
fn move_new_content_in(swap: &Swap, temp: &TempPaths, outcome: SwapOutcome) -> io::Result<SwapOutcome> {
    if swap.action != Action::Put {
        return Ok(outcome);
    }
    match files::rename_no_replace(&temp.new, &swap.path) {
        Ok(()) => Ok(outcome),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(SwapOutcome::Skipped),
        Err(error) => Err(error),
    }
}
