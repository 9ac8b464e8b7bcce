//! The backups of guarded files. Each is named after its file's stamp, so an unchanged file finds its backup again.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::changes::databases::data_files_of;
use crate::changes::describe::summarize_quiet_step;
use crate::changes::disk::compare::are_identical;
use crate::changes::disk::copy::copy_tree;
use crate::changes::disk::files::{self, children, exists, metadata_if_exists, remove_tree};
use crate::changes::disk::stamp;
use crate::changes::disk::sync::sync_trees;
use crate::changes::undo::journal::{Action, Kind, Phase, Swap};
use crate::changes::undo::step::{self, Step};
use crate::changes::{Change, NewState, UndoStore};

impl UndoStore {
    /// Makes sure that each file has a synced backup, and returns a swap for each. Removes the backups that are stale.
    pub(super) fn back_up(&self, root: &Path, paths: Vec<PathBuf>) -> Result<Vec<Swap>> {
        let backups_dir = self.backups_dir(root);
        let mut unused: HashSet<PathBuf> = children(&backups_dir).unwrap_or_default().into_iter().collect();
        let mut swaps = Vec::new();
        let mut new_backups = Vec::new();
        for path in paths {
            let old_stamp = stamp::of_tree(&path);
            let backup = backups_dir.join(&old_stamp);
            let is_reused = unused.remove(&backup);
            if !is_reused && !exists(&backup) {
                fs::create_dir_all(&backups_dir)?;
                match copy_tree(&path, &backup) {
                    Ok(()) => new_backups.push(backup),
                    // Another build has just removed the file.
                    Err(_) if !exists(&path) => continue,
                    Err(error) => return Err(error).with_context(|| format!("cannot copy {}", path.display())),
                }
            }
            swaps.push(Swap {
                path,
                old_stamp: Some(old_stamp),
                ..Swap::default()
            });
        }
        sync_trees(&new_backups)?;

        // The open step of another command may still need the backups that this one does not.
        if !self.step_dirs(Some(root)).any(|dir| step::is_open(&dir)) {
            for backup in &unused {
                remove_tree(backup)?;
            }
        }
        // Pruning goes by the directory's time.
        let _ = files::set_modified_time(&backups_dir, SystemTime::now());
        Ok(swaps)
    }
}

pub fn backup_path(swap: &Swap, backups_dir: &Path) -> PathBuf {
    backups_dir.join(swap.old_stamp.as_deref().unwrap_or_default())
}

/// Turns a step in [`Phase::Guarding`] into a finished quiet step, which holds the backups of the files that changed.
/// If none did, this removes the step.
pub fn finish_guarding_step(step: &mut Step, backups_dir: &Path) -> Result<()> {
    let mut changes = Vec::new();
    step.journal.saved_bytes = 0;
    for index in 0..step.journal.swaps.len() {
        match save_backup_if_changed(step, index, backups_dir)? {
            Some(change) => changes.push(change),
            None => step.journal.swaps[index].is_void = true,
        }
    }
    if step.journal.kind == Kind::Approved {
        changes.extend(add_new_side_files(step));
    }
    if changes.is_empty() {
        return step.forget();
    }

    sync_trees(std::slice::from_ref(&step.dir))?;
    step.journal.summary = summarize_quiet_step(&changes, &step.journal.workspace);
    step.save(Phase::Done)?;
    Ok(step.mark_finished()?)
}

/// A log that the command left beside a database holds some of its changes. Undo must remove it, or they come back.
fn add_new_side_files(step: &mut Step) -> Vec<Change> {
    let guarded: HashSet<PathBuf> = step.journal.swaps.iter().map(|swap| swap.path.clone()).collect();
    let mut changes = Vec::new();
    for path in guarded.iter().flat_map(|main| data_files_of(main)) {
        if guarded.contains(&path) || !path.symlink_metadata().is_ok_and(|metadata| metadata.len() > 0) {
            continue;
        }
        step.journal.swaps.push(Swap {
            path: path.clone(),
            action: Action::Put,
            new_digest: Some(stamp::of_sizes_and_times(&path)),
            ..Swap::default()
        });
        changes.push(Change {
            new: NewState::Content(path.clone()),
            existed: false,
            path,
        });
    }
    changes
}

/// If the command changed the file of one swap, copies its backup into the step, and returns the change.
fn save_backup_if_changed(step: &mut Step, index: usize, backups_dir: &Path) -> Result<Option<Change>> {
    let saved = step.saved_path(index);
    let swap = &mut step.journal.swaps[index];
    if swap.is_void || swap.old_stamp == Some(stamp::of_tree(&swap.path)) {
        return Ok(None);
    }

    let path = swap.path.clone();
    let backup = backup_path(swap, backups_dir);
    let backup_metadata = backup
        .symlink_metadata()
        .with_context(|| format!("{} has no backup", path.display()))?;
    let current = metadata_if_exists(&path)?;
    if let Some(current) = &current
        && are_identical(&path, current, &backup, &backup_metadata)
    {
        return Ok(None);
    }

    if !exists(&saved) {
        copy_tree(&backup, &saved).with_context(|| format!("cannot save {} for undo", path.display()))?;
    }
    step.journal.saved_bytes += files::bytes_on_disk(&backup_metadata);
    if current.is_none() {
        return Ok(Some(Change::deletion(path)));
    }

    swap.action = Action::Put;
    swap.new_digest = Some(stamp::of_sizes_and_times(&path));
    Ok(Some(Change {
        new: NewState::Content(path.clone()),
        existed: true,
        path,
    }))
}
