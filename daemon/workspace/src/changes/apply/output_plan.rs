//! Decides, for each change of build output, whether to apply it and whether undo must save what it replaces.
//!
//! The decisions go by the real tree as it is now. A question can wait for hours, so what the scan saw may be stale.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::changes::disk::compare::are_identical;
use crate::changes::disk::files::{children, is_real_dir, metadata_if_exists, same_name_in, with_access};
use crate::changes::disk::in_use::files_open_for_writing;
use crate::changes::disk::stamp;
use crate::changes::provenance::{Provenance, Removal};
use crate::changes::{Change, NewState};

/// This is short, because every build that runs beside a server may have to wait this long.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Plan {
    /// The changes that go through an undo step, because what they replace may not be reproducible.
    pub journalled: Vec<Change>,
    /// The changes that replace nothing, or only what can be generated again.
    pub disposable: Vec<Change>,
    /// For the path of each disposable change, the stamp of what it may replace.
    pub old_stamps: HashMap<PathBuf, String>,
    /// Files that were rewritten with the same content, with their new metadata. Only their time changes.
    pub touched: Vec<(PathBuf, Metadata)>,
    /// The files that `journalled` deletes and that may be hand-made.
    pub deleted_unproven: Vec<PathBuf>,
    /// Paths that are left alone, because someone else has written to them or has them open.
    pub skipped: Vec<PathBuf>,
}

struct Planner<'a, 'index> {
    plan: Plan,
    /// When the command's copy of the workspace was taken.
    since: SystemTime,
    provenance: &'a mut Provenance<'index>,
    /// This drops to zero after the first file that stays open, so that a plan waits in vain only once.
    close_timeout: Duration,
}

impl Plan {
    /// `since` is when the command's copy of the workspace was taken.
    pub fn new(changes: &[Change], since: SystemTime, provenance: &mut Provenance) -> io::Result<Self> {
        let mut planner = Planner {
            plan: Self::default(),
            since,
            provenance,
            close_timeout: CLOSE_TIMEOUT,
        };
        for change in changes {
            planner.add(change.path.clone(), change.new.clone())?;
        }
        Ok(planner.plan)
    }
}

impl Planner<'_, '_> {
    fn add(&mut self, path: PathBuf, new: NewState) -> io::Result<()> {
        let current = metadata_if_exists(&path)?;
        if let NewState::Content(staged) = &new
            && current.as_ref().is_some_and(Metadata::is_dir)
            && is_real_dir(staged)
        {
            return self.merge_dir(staged, &path);
        }

        // Take the stamp before any check of provenance. If someone writes to a disposable file during the checks, the
        // stamp no longer matches, and the file is left alone.
        let old_stamp = stamp::of_tree(&path);
        let change = Change {
            path,
            existed: current.is_some(),
            new,
        };
        match current {
            None => self.add_creation(change, old_stamp),
            Some(_) if change.only_sets_attributes() => self.add_disposable(change, old_stamp),
            Some(current) => self.add_replacement(change, &current, old_stamp)?,
        }
        Ok(())
    }

    /// Adds each entry of a staged directory separately, so that the other entries of the real directory stay.
    fn merge_dir(&mut self, staged: &Path, real: &Path) -> io::Result<()> {
        with_access(staged, || {
            for child in children(staged)? {
                self.add(same_name_in(real, &child), NewState::Content(child))?;
            }
            Ok(())
        })
    }

    /// Adds a change to a path at which nothing exists.
    fn add_creation(&mut self, change: Change, old_stamp: String) {
        if change.staged().is_none() {
            return;
        }
        // Even a new file is unsafe if it is a side file of a database that is open.
        if self.is_in_use(&change.path) {
            self.plan.skipped.push(change.path);
        } else {
            self.add_disposable(change, old_stamp);
        }
    }

    /// Adds a change that overwrites or deletes something. `current` is the metadata of what is there.
    fn add_replacement(&mut self, change: Change, current: &Metadata, old_stamp: String) -> io::Result<()> {
        let removal = if change.deletes() || current.is_dir() {
            Removal::Deleted
        } else {
            Removal::Overwritten
        };
        let needs_copy = self.needs_copy(&change, current, removal);
        let unproven = if needs_copy {
            self.provenance.unproven_files(&change.path)
        } else {
            Vec::new()
        };

        if self.has_new_edits(&unproven) || self.is_in_use(&change.path) {
            return self.add_conflict(change, current);
        }
        if !needs_copy {
            self.add_disposable(change, old_stamp);
            return Ok(());
        }
        match staged_metadata_if_identical(&change, current) {
            Some(_) if unproven.is_empty() => self.add_disposable(change, old_stamp),
            Some(staged_metadata) => self.plan.touched.push((change.path, staged_metadata)),
            None => {
                if removal == Removal::Deleted {
                    self.note_deleted(unproven);
                }
                self.plan.journalled.push(change);
            }
        }
        Ok(())
    }

    /// Adds a change to a path where someone else has written, or has a file open.
    fn add_conflict(&mut self, change: Change, current: &Metadata) -> io::Result<()> {
        if current.is_dir() && change.deletes() {
            // The entries that nobody else has touched can still be deleted.
            for child in children(&change.path)? {
                self.add(child, NewState::Nothing)?;
            }
        } else if staged_metadata_if_identical(&change, current).is_none() {
            self.plan.skipped.push(change.path);
        }
        Ok(())
    }

    fn add_disposable(&mut self, change: Change, old_stamp: String) {
        self.plan.old_stamps.insert(change.path.clone(), old_stamp);
        self.plan.disposable.push(change);
    }

    fn note_deleted(&mut self, unproven: Vec<PathBuf>) {
        for file in unproven {
            let was_generated = file
                .symlink_metadata()
                .is_ok_and(|metadata| self.provenance.was_generated(&file, &metadata));
            if !was_generated {
                self.plan.deleted_unproven.push(file);
            }
        }
    }

    fn needs_copy(&mut self, change: &Change, current: &Metadata, removal: Removal) -> bool {
        // A new version that has lost half of the file is more than a rebuild.
        let staged_metadata = change.staged().and_then(|staged| staged.symlink_metadata().ok());
        let shrinks = current.is_file() && staged_metadata.is_some_and(|new| new.len() < current.len() / 2);

        self.provenance.tree_needs_copy(&change.path, removal)
            || (shrinks && !self.provenance.caches.contains(&change.path, current))
    }

    /// Whether someone changed one of the files after the command's copy was taken.
    fn has_new_edits(&self, files: &[PathBuf]) -> bool {
        files
            .iter()
            .any(|file| !stamp::changed_since(file, self.since).is_empty())
    }

    fn is_in_use(&mut self, path: &Path) -> bool {
        let is_in_use = !files_open_for_writing(path, self.close_timeout).is_empty();
        if is_in_use {
            self.close_timeout = Duration::ZERO;
        }
        is_in_use
    }
}

fn staged_metadata_if_identical(change: &Change, current: &Metadata) -> Option<Metadata> {
    let staged = change.staged()?;
    let metadata = staged.symlink_metadata().ok()?;
    are_identical(staged, &metadata, &change.path, current).then_some(metadata)
}
