//! Notices what others did to the real tree while a command ran on its copy, or while a question waited.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::files::{self, look};
use super::{Change, ChangeSet, New, databases, stamp};
use crate::index::WorkspaceIndex;

impl ChangeSet {
    /// Differs as soon as anything that this would overwrite does, or the directory that it lies in is another.
    pub fn real_state(&self) -> blake3::Hash {
        let replaced = self
            .changes
            .iter()
            .filter(|change| !matches!(change.new, New::Attributes(_)));
        let paths = replaced.map(|change| change.path.as_path());
        stamp::of_metadata(paths.chain(self.preconditions.iter().map(PathBuf::as_path)))
    }

    /// Whether a file has come or gone since the changes were read.
    pub fn is_outdated(&self) -> bool {
        self.changes
            .iter()
            .any(|change| change.existed != files::exists(&change.path))
    }

    /// The paths that someone changed, removed or moved after `time`, which the command therefore never saw.
    pub fn changed_since(&self, time: SystemTime, index: &WorkspaceIndex) -> Vec<PathBuf> {
        let mut tracked = index.tracked.lookup();
        let mut moved_dirs = MovedDirs {
            root: &index.root,
            time,
            known: HashMap::new(),
        };
        let mut changed = Vec::new();
        for change in &self.changes {
            if change.replaces() {
                let edited = stamp::changed_since(&change.path, time);
                if edited.is_empty() && moved_dirs.hold(&change.path) {
                    changed.push(change.path.clone());
                }
                changed.extend(edited);
            } else if !change.existed
                && has_parent_changed(&change.path, time)
                && (was_copied_up(change) || tracked.holds(&change.path))
            {
                // It looks new only because the file that the command changed has been removed or renamed.
                changed.push(change.path.clone());
            }
        }
        changed.extend(
            self.preconditions
                .iter()
                .flat_map(|path| stamp::changed_since(path, time)),
        );
        changed.dedup();
        changed
    }

    /// The databases that this changes, and that someone else wrote to after `time`. The two could only be mixed up.
    pub fn databases_changed_since(&self, time: SystemTime) -> Vec<PathBuf> {
        let has_changed = |main: &PathBuf| {
            let mut files = databases::side_files_of(main).chain([main.clone()]);
            files.any(|file| {
                // A reader may leave an empty log.
                !databases::is_log_index(&file)
                    && file
                        .metadata()
                        .is_ok_and(|now| now.len() > 0 && now.modified().is_ok_and(|at| at > time))
            })
        };
        self.databases
            .iter()
            .filter(|main| has_changed(main))
            .cloned()
            .collect()
    }
}

fn has_parent_changed(path: &Path, time: SystemTime) -> bool {
    let parent = path.parent().and_then(|parent| parent.symlink_metadata().ok());
    parent.is_some_and(|parent| stamp::change_time(&parent) > time)
}

/// Overlayfs marks what it has copied from the real tree. A file that the command renamed has the mark too.
fn was_copied_up(change: &Change) -> bool {
    change
        .staged()
        .is_some_and(|staged| rustix::fs::lgetxattr(staged, "user.overlay.origin", &mut [0u8; 0]).is_ok())
}

/// Directories that were moved into place after `time`. The files in them keep their old times.
struct MovedDirs<'a> {
    root: &'a Path,
    time: SystemTime,
    known: HashMap<PathBuf, bool>,
}

impl MovedDirs<'_> {
    fn hold(&mut self, path: &Path) -> bool {
        let Some(dir) = path
            .parent()
            .filter(|dir| dir.starts_with(self.root) && *dir != self.root)
        else {
            return false;
        };
        if let Some(known) = self.known.get(dir) {
            return *known;
        }
        // A new entry sets both of a directory's times, and a rename only one.
        let was_moved = look(dir).ok().flatten().is_some_and(|now| {
            stamp::change_time(&now) > self.time && (now.ctime(), now.ctime_nsec()) != (now.mtime(), now.mtime_nsec())
        });
        let holds = was_moved || self.hold(dir);
        self.known.insert(dir.to_owned(), holds);
        holds
    }
}
