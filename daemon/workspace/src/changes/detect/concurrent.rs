//! Detects what others did to the real tree while a command ran on its copy, or while a question waited for an answer.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::overlay;
use crate::changes::disk::files::exists;
use crate::changes::disk::stamp;
use crate::changes::{Change, ChangeSet, databases};
use crate::git::Lookup;
use crate::git::{GitDirs, index_digest};
use crate::index::WorkspaceIndex;

impl ChangeSet {
    /// A digest of the real files that the changes overwrite or depend on. It changes as soon as one of those files
    /// does, or its directory is replaced.
    pub fn real_state(&self) -> blake3::Hash {
        let overwritten = self
            .changes
            .iter()
            .filter(|change| !change.only_sets_attributes())
            .map(|change| change.path.as_path());
        let preconditions = self.preconditions.iter().map(PathBuf::as_path);
        let mut paths: Vec<&Path> = overwritten.chain(preconditions).collect();

        // Editors and prompts run `git status` all the time, which writes the index anew with the same entries.
        let git_index = self
            .head
            .as_ref()
            .map(|head| head.with_file_name("index"))
            .filter(|index| paths.contains(&index.as_path()));
        let Some((git_index, entries)) =
            git_index.and_then(|index| Some((index.clone(), index_digest(&index, &GitDirs::at(index.parent()?)?)?)))
        else {
            return stamp::of_metadata(paths.into_iter());
        };
        paths.retain(|path| *path != git_index);
        blake3::keyed_hash(stamp::of_metadata(paths.into_iter()).as_bytes(), entries.as_bytes())
    }

    /// Whether one of the changed paths has been created or removed since the changes were read.
    pub fn is_outdated(&self) -> bool {
        self.changes.iter().any(|change| change.existed != exists(&change.path))
    }

    /// The affected paths that someone else changed, removed or moved after `time`. The command never saw those edits.
    pub fn changed_since(&self, time: SystemTime, index: &WorkspaceIndex) -> Vec<PathBuf> {
        let mut tracked = index.tracked.lookup();
        let mut moved_dirs_by_time = HashMap::new();
        let mut changed = Vec::new();
        for change in &self.changes {
            let time = self.known_until(&change.path, time);
            let moved_dirs = moved_dirs_by_time
                .entry(time)
                .or_insert_with(|| MovedDirs::new(&index.root, time));
            if change.replaces() {
                let edited = stamp::changed_since(&change.path, time);
                if edited.is_empty() && moved_dirs.contains(&change.path) {
                    changed.push(change.path.clone());
                }
                changed.extend(edited);
            } else if was_removed_since(change, time, &mut tracked) {
                changed.push(change.path.clone());
            }
        }
        for path in &self.preconditions {
            changed.extend(stamp::changed_since(path, self.known_until(path, time)));
        }
        changed.dedup();
        changed
    }

    /// The changed databases that someone else also wrote to after `time`. The two versions cannot be merged.
    pub fn databases_changed_since(&self, time: SystemTime) -> Vec<PathBuf> {
        let was_written = |file: PathBuf| has_data_written_after(&file, self.known_until(&file, time));
        self.databases
            .iter()
            .filter(|main| databases::data_files_of(main).any(was_written))
            .cloned()
            .collect()
    }

    /// The time up to which the changes take account of the real `path`. The copy itself was taken at `copied_at`.
    fn known_until(&self, path: &Path, copied_at: SystemTime) -> SystemTime {
        match &self.checked {
            Some(checked) if path.ancestors().any(|ancestor| checked.paths.contains(ancestor)) => checked.at,
            _ => copied_at,
        }
    }
}

/// An empty file does not count, because even a reader may leave an empty log.
fn has_data_written_after(file: &Path, time: SystemTime) -> bool {
    let Ok(metadata) = file.metadata() else {
        return false;
    };
    metadata.len() > 0 && metadata.modified().is_ok_and(|modified| modified > time)
}

/// Whether a change seems to create a file only because someone removed or renamed the real one after `time`.
pub fn was_removed_since(change: &Change, time: SystemTime, tracked: &mut Lookup) -> bool {
    if change.existed || !has_parent_changed(&change.path, time) {
        return false;
    }
    change.staged().is_some_and(overlay::was_copied_up) || tracked.holds(&change.path)
}

fn has_parent_changed(path: &Path, time: SystemTime) -> bool {
    let parent_metadata = path.parent().and_then(|parent| parent.symlink_metadata().ok());
    parent_metadata.is_some_and(|metadata| stamp::change_time(&metadata) > time)
}

/// Finds directories that were moved into place after a given time. The files in them keep their old times, so the
/// files alone do not show it.
struct MovedDirs<'a> {
    root: &'a Path,
    since: SystemTime,
    /// For each directory seen so far, whether it or one above it was moved.
    cache: HashMap<PathBuf, bool>,
}

impl<'a> MovedDirs<'a> {
    fn new(root: &'a Path, since: SystemTime) -> Self {
        Self {
            root,
            since,
            cache: HashMap::new(),
        }
    }

    /// Whether any directory between the workspace root and `path` was moved.
    fn contains(&mut self, path: &Path) -> bool {
        let Some(dir) = path.parent() else {
            return false;
        };
        if dir == self.root || !dir.starts_with(self.root) {
            return false;
        }
        if let Some(cached) = self.cache.get(dir) {
            return *cached;
        }
        let is_moved = self.was_moved(dir) || self.contains(dir);
        self.cache.insert(dir.to_owned(), is_moved);
        is_moved
    }

    /// Adding an entry sets both a directory's ctime and its mtime. Renaming the directory sets only its ctime.
    fn was_moved(&self, dir: &Path) -> bool {
        let Ok(metadata) = dir.symlink_metadata() else {
            return false;
        };
        let ctime = (metadata.ctime(), metadata.ctime_nsec());
        let mtime = (metadata.mtime(), metadata.mtime_nsec());
        stamp::change_time(&metadata) > self.since && ctime != mtime
    }
}
