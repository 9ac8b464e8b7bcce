//! Starts a guard before a command runs, and works out afterwards what the command did to the guarded files.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::backups::{backup_path, finish_guarding_step};
use super::listing::{Content, Obstacle, select_dirs};
use crate::changes::disk::copy::copy_tree;
use crate::changes::disk::files::{self, exists, metadata_if_exists, visit_tree};
use crate::changes::disk::stamp;
use crate::changes::provenance::Provenance;
use crate::changes::undo::journal::{Journal, Kind, Phase, Priority, Swap};
use crate::changes::undo::step::Step;
use crate::changes::{Change, UndoStore};
use crate::index::WorkspaceIndex;

/// Protects build folders while one command runs.
///
/// Call [`Guard::finish`] when a foreground command ends. A job's guard is closed or dropped, which still saves
/// the backups of the changed files for undo.
pub struct Guard {
    store: Arc<UndoStore>,
    index: Arc<WorkspaceIndex>,
    title: String,
    dirs: Vec<PathBuf>,
    started: SystemTime,
    /// This is `None` if no file needed a backup.
    step: Option<Step>,
}

/// What a command did to the guarded files.
#[derive(Default)]
pub struct Guarded {
    /// The id of the step that can restore `deleted`.
    pub id: Option<String>,
    /// Deleted files that may be hand-made.
    pub deleted: Vec<PathBuf>,
    /// Deletions that were not part of a build, and so need approval. Their files have been restored.
    pub held_back: Vec<Change>,
}

impl UndoStore {
    /// Backs up the files in `dirs` that may be hand-made. Also returns the folders that cannot be guarded.
    ///
    /// `started` is the current time by the file system's clock.
    pub fn guard(
        self: &Arc<Self>,
        index: &Arc<WorkspaceIndex>,
        dirs: &[PathBuf],
        content: Content,
        title: &str,
        started: SystemTime,
        max_bytes: u64,
    ) -> Result<(Guard, Vec<(PathBuf, Obstacle)>)> {
        let lock = self.workspace_lock(&index.root);
        let _locked = lock.lock();

        let mut provenance = self.provenance(index).for_command(title);
        let selection = select_dirs(dirs, content, max_bytes, &mut provenance);
        let swaps = self
            .back_up(&index.root, selection.files_to_back_up)
            .context("cannot save the build folders' files for undo")?;
        let step = if swaps.is_empty() {
            None
        } else {
            Some(self.begin_guarding_step(&index.root, title, content, swaps)?)
        };

        let guard = Guard {
            store: self.clone(),
            index: index.clone(),
            title: title.to_owned(),
            dirs: selection.guarded_dirs,
            started,
            step,
        };
        Ok((guard, selection.refused_dirs))
    }

    fn begin_guarding_step(&self, root: &Path, title: &str, content: Content, swaps: Vec<Swap>) -> Result<Step> {
        let (kind, priority) = match content {
            Content::BuildOutput => (Kind::Quiet, Priority::BuildFolder),
            Content::Data => (Kind::Approved, Priority::Work),
        };
        let journal = Journal {
            swaps,
            priority,
            ..Journal::new(root, title, kind)
        };
        let mut step = self.begin_step(journal)?;
        step.save(Phase::Guarding)?;
        self.steps_being_written.lock().insert(step.dir.clone());
        Ok(step)
    }
}

impl Guard {
    /// Saves what the command replaced or deleted, and restores the files whose deletion needs approval.
    ///
    /// Nothing shows who wrote a new file. It is recorded as the command's output only if the command
    /// `ended_by_itself`, because a server may run for hours while someone works in the same folders.
    pub fn finish(mut self, ended_by_itself: bool) -> Result<Guarded> {
        let store = self.store.clone();
        let index = self.index.clone();
        let lock = store.workspace_lock(&index.root);
        let _locked = lock.lock();
        let backups_dir = store.backups_dir(&index.root);
        let mut provenance = store.provenance(&index).for_command(&self.title);

        // Read the earlier provenance before this run's output is recorded over it.
        let generated_swaps = self.swaps_of_generated_files(&backups_dir, &mut provenance)?;
        let built_dirs = self.record_output(&backups_dir, &mut provenance);
        if ended_by_itself {
            let _ = provenance.save();
        }

        let Some(mut step) = self.step.take() else {
            return Ok(Guarded::default());
        };
        store.steps_being_written.lock().remove(&step.dir);

        let review = DeletionReview {
            backups_dir: &backups_dir,
            provenance: &provenance,
            generated_swaps,
            built_dirs,
        };
        let guarded = review.run(&mut step)?;
        finish_guarding_step(&mut step, &backups_dir)?;
        Ok(guarded)
    }

    /// Like dropping the guard, but returns only once its step can be undone.
    pub fn close(mut self) {
        if let Some(step) = self.step.take() {
            self.store.steps_being_written.lock().remove(&step.dir);
            self.store.recover(Some(&step.journal.workspace));
        }
    }

    fn swaps(&self) -> impl Iterator<Item = (usize, &Swap)> {
        self.step.iter().flat_map(Step::swaps)
    }

    /// The indexes of the swaps whose backed-up version was generated by an earlier command.
    fn swaps_of_generated_files(&self, backups_dir: &Path, provenance: &mut Provenance) -> io::Result<HashSet<usize>> {
        let mut indexes = HashSet::new();
        for (index, swap) in self.swaps() {
            if let Some(backup_metadata) = metadata_if_exists(&backup_path(swap, backups_dir))?
                && provenance.was_generated(&swap.path, &backup_metadata)
            {
                indexes.insert(index);
            }
        }
        Ok(indexes)
    }

    /// Records the files that the command generated. Returns the guarded folders that received any output.
    fn record_output(&self, backups_dir: &Path, provenance: &mut Provenance) -> Vec<PathBuf> {
        let mut swap_by_path = HashMap::new();
        let mut possibly_hand_made = HashSet::new();
        for (_, swap) in self.swaps() {
            swap_by_path.insert(swap.path.as_path(), swap);
            if let Ok(backup_metadata) = backup_path(swap, backups_dir).symlink_metadata() {
                provenance.record_removed(&backup_metadata);
                if !provenance.was_generated(&swap.path, &backup_metadata) {
                    possibly_hand_made.insert(swap.path.as_path());
                }
            }
        }

        let mut built_dirs = Vec::new();
        for dir in &self.dirs {
            let mut has_output = false;
            visit_tree(dir, &mut |file, metadata| {
                if metadata.is_dir() || stamp::change_time(metadata) < self.started {
                    return;
                }
                let is_unchanged = |swap: &&Swap| !swap.differs_from_old_stamp(file);
                if swap_by_path.get(file).is_some_and(is_unchanged) {
                    return;
                }
                has_output |= !files::is_dotfile(file);
                // A file that may be hand-made may also have been saved by hand while the command ran.
                if !possibly_hand_made.contains(file) {
                    provenance.record_generated(file, file, metadata);
                }
            });
            if has_output {
                built_dirs.push(dir.clone());
            }
        }
        built_dirs
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let Some(step) = self.step.take() else {
            return;
        };
        let store = self.store.clone();
        // Recovery finishes an open step that has no active guard, just as it would after a crash.
        store.steps_being_written.lock().remove(&step.dir);
        tokio::task::spawn_blocking(move || store.recover(Some(&step.journal.workspace)));
    }
}

/// Decides which of a command's deletions stand, and which need approval.
///
/// A deletion in a folder that also received output is part of a build, and stands. Any other is part of a clean.
struct DeletionReview<'a> {
    backups_dir: &'a Path,
    provenance: &'a Provenance<'a>,
    /// The indexes of the swaps whose files were generated by an earlier command.
    generated_swaps: HashSet<usize>,
    built_dirs: Vec<PathBuf>,
}

impl DeletionReview<'_> {
    fn run(&self, step: &mut Step) -> io::Result<Guarded> {
        let mut guarded = Guarded {
            id: Some(step.id().to_owned()),
            ..Guarded::default()
        };
        let deleted_swaps: Vec<usize> = step
            .swaps()
            .filter(|(_, swap)| !exists(&swap.path))
            .map(|(index, _)| index)
            .collect();
        // If a clean removes anything that may be hand-made, the whole clean waits, with the generated files too.
        let clean_needs_approval = deleted_swaps.iter().any(|index| {
            !self.generated_swaps.contains(index) && !self.is_in_built_dir(&step.journal.swaps[*index].path)
        });

        for index in deleted_swaps {
            let swap = &mut step.journal.swaps[index];
            let is_part_of_build = self.is_in_built_dir(&swap.path);
            // Undo can restore another command's output, but its deletion is not worth reporting.
            if self.generated_swaps.contains(&index) && (is_part_of_build || !clean_needs_approval) {
                continue;
            }

            let backup = backup_path(swap, self.backups_dir);
            let is_data_file = self
                .provenance
                .is_data_file(&swap.path, &backup, &backup.symlink_metadata()?);
            if is_part_of_build && !is_data_file {
                guarded.deleted.push(swap.path.clone());
            } else {
                guarded.hold_back(swap, &backup);
            }
        }
        Ok(guarded)
    }

    fn is_in_built_dir(&self, path: &Path) -> bool {
        self.built_dirs.iter().any(|dir| path.starts_with(dir))
    }
}

impl Guarded {
    /// Restores a deleted file, and lists its deletion for approval. If that fails, the file is reported as deleted.
    fn hold_back(&mut self, swap: &mut Swap, backup: &Path) {
        let path = &swap.path;
        let missing_ancestors = path.ancestors().take_while(|ancestor| !exists(ancestor));
        let outermost_deleted = missing_ancestors.last().unwrap_or(path).to_owned();

        let restored = files::create_parent_dirs(path).and_then(|()| copy_tree(backup, path));
        if let Err(error) = restored {
            tracing::debug!(path = %path.display(), %error, "cannot restore a deleted file from its backup");
            self.deleted.push(path.clone());
            return;
        }
        swap.is_void = true;

        let is_already_listed = self.held_back.last().is_some_and(|last| path.starts_with(&last.path));
        if !is_already_listed {
            self.held_back.push(Change::deletion(outermost_deleted));
        }
    }
}
