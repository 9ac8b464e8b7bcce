//! Finds out whether a run saved a file's content in a stash or a commit. Such content is not lost.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::changes::disk::files::{exists, same_name_in};
use crate::changes::{Change, loose_objects_for};
use crate::git::GitDirs;

/// A larger file is not hashed, and counts as not saved.
const MAX_HASHED_FILE_BYTES: u64 = 64 << 20;

pub struct SavedByGit<'a> {
    objects_dir: PathBuf,
    /// The staged content for each path in the git directory that the run writes.
    staged_by_path: HashMap<&'a Path, &'a Path>,
    writes_stash: bool,
}

impl<'a> SavedByGit<'a> {
    /// Returns `None` unless the run writes a reference, because a new object cannot be found again without one.
    pub fn new(changes: &'a [Change], git: &GitDirs) -> Option<Self> {
        let mut staged_by_path = HashMap::new();
        for change in changes {
            if change.path.starts_with(&git.common)
                && let Some(staged) = change.staged()
            {
                staged_by_path.insert(change.path.as_path(), staged);
            }
        }

        let refs_dir = git.common.join("refs");
        if !staged_by_path.keys().any(|path| path.starts_with(&refs_dir)) {
            return None;
        }
        Some(Self {
            objects_dir: git.common.join("objects"),
            writes_stash: staged_by_path.contains_key(refs_dir.join("stash").as_path()),
            staged_by_path,
        })
    }

    /// Whether the current content of `file` is saved.
    pub fn contains(&self, file: &Path) -> bool {
        let can_hash = file
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_HASHED_FILE_BYTES);
        if !can_hash {
            return false;
        }
        let Ok(content) = std::fs::read(file) else {
            return false;
        };
        // A stash writes no new object for a file that was already added to git's index.
        loose_objects_for(&self.objects_dir, &content)
            .any(|object| self.is_written(&object) || (self.writes_stash && exists(&object)))
    }

    /// Whether the run writes an object, either by itself or as part of a new directory.
    fn is_written(&self, object: &Path) -> bool {
        if self.staged_by_path.contains_key(object) {
            return true;
        }
        let staged_dir = object.parent().and_then(|dir| self.staged_by_path.get(dir));
        staged_dir.is_some_and(|dir| exists(&same_name_in(dir, object)))
    }
}
