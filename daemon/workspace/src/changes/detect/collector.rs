//! Collects the raw changes that a working copy reports.
//!
//! The collector drops writes that changed nothing. It also protects hidden files: the command could not see them, so
//! it cannot have meant to overwrite or delete them.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use super::BuildOutput;
use crate::changes::disk::compare::{are_identical, has_new_owner};
use crate::changes::disk::files::{self, MODE_WITHOUT_SET_ID, children};
use crate::changes::{Attributes, Change, ChangeSet, NewState};

pub struct Collector<'a, 'index> {
    hidden: BTreeSet<&'a Path>,
    build_output: &'a mut BuildOutput<'index>,
    collected: ChangeSet,
}

impl<'a, 'index> Collector<'a, 'index> {
    pub fn new(hidden: &'a [PathBuf], build_output: &'a mut BuildOutput<'index>) -> Self {
        Self {
            hidden: hidden.iter().map(PathBuf::as_path).collect(),
            build_output,
            collected: ChangeSet::default(),
        }
    }

    /// Returns a set in which build output is still mixed with the other changes.
    pub fn finish(self) -> ChangeSet {
        self.collected
    }

    pub fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.contains(path)
    }

    /// Notes that the command would have changed a hidden path.
    pub fn skip_hidden(&mut self, path: PathBuf) {
        self.collected.skipped_hidden.push(path);
    }

    /// Adds the deletion of `path`, except for any hidden files in it.
    pub fn add_deletion(&mut self, path: PathBuf) -> io::Result<()> {
        if self.is_hidden(&path) {
            self.skip_hidden(path);
        } else if self.contains_hidden(&path) {
            for child in children(&path)? {
                self.add_deletion(child)?;
            }
        } else {
            self.collected.changes.push(Change::deletion(path));
        }
        Ok(())
    }

    /// Adds a change for a directory that exists on both sides, if its mode or owner differs.
    pub fn add_dir_attributes(&mut self, path: PathBuf, old: &Metadata, new: &Metadata) {
        let owner = has_new_owner(old, new).then(|| files::owner(new));
        let mode = files::mode(new);
        let has_new_mode = files::mode(old) & MODE_WITHOUT_SET_ID != mode & MODE_WITHOUT_SET_ID;
        if owner.is_some() || has_new_mode {
            self.collected.changes.push(Change {
                path,
                existed: true,
                new: NewState::Attributes(Attributes { mode, owner }),
            });
        }
    }

    /// Adds new content for `path`. `old` is the metadata of the real path, and `new` is that of `staged`.
    pub fn add_content(
        &mut self,
        path: PathBuf,
        old: Option<Metadata>,
        staged: &Path,
        new: Metadata,
    ) -> io::Result<()> {
        if let Some(old) = &old {
            if self.contains_hidden(&path) {
                self.skip_hidden(path);
                return Ok(());
            }
            // A file that was opened for writing is reported even if nothing was written. In a build directory that
            // still counts as a change, because build tools compare modification times.
            if !self.build_output.is_in_build_dir(&path) && are_identical(staged, &new, &path, old) {
                return self.add_if_touched(path, old, new);
            }
        }
        self.collected.changes.push(Change {
            path,
            existed: old.is_some(),
            new: NewState::Content(staged.to_owned()),
        });
        Ok(())
    }

    fn add_if_touched(&mut self, path: PathBuf, old: &Metadata, new: Metadata) -> io::Result<()> {
        let is_newer_file = new.is_file() && new.modified()? > old.modified()?;
        if is_newer_file && self.build_output.is_ignored_and_untracked(&path) {
            self.collected.touched.push((path, new));
        } else if is_newer_file && self.build_output.is_among_sources(&path) {
            self.collected.rewritten.push((path, new));
        }
        Ok(())
    }

    fn contains_hidden(&self, path: &Path) -> bool {
        // In sorted order, the paths below `path` come directly after it.
        let next_hidden = self.hidden.range(path..).next();
        next_hidden.is_some_and(|hidden| hidden.starts_with(path))
    }
}
