//! Tells whether any file or directory that an index was built from has changed since.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::watch::Watch;
use crate::stamp::Stamp;

#[derive(Default)]
pub struct Freshness {
    /// Whether something changed while the index was being built, which makes the index stale from the start.
    changed_during_build: bool,
    /// The paths that are checked one by one: all of them in a small workspace, and the unwatched ones in a large one.
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    watch: Option<Watch>,
    /// The files whose content the index depends on. This is empty if there is no watch.
    watched_files: HashSet<PathBuf>,
}

impl Freshness {
    /// Starts to track `dirs` and `files`, which have been read since `build_started`. A change before this call shows
    /// in a stamp, and a later change shows in a stamp or in the watch.
    pub fn track(build_started: SystemTime, dirs: &[PathBuf], files: HashSet<PathBuf>) -> Self {
        // The watch starts before the stamps are taken, so that no change can fall between the two.
        let watch = Watch::start(dirs);
        let paths = dirs.iter().chain(&files);
        let mut stamps: Vec<(PathBuf, Option<Stamp>)> = paths.map(|path| (path.clone(), Stamp::of(path))).collect();
        let changed_during_build = stamps
            .iter()
            .filter_map(|(_, stamp)| *stamp)
            .any(|stamp| !stamp.settled_before(build_started));

        let mut watched_files = HashSet::new();
        if watch.is_some() {
            let watched_dirs: HashSet<&Path> = dirs.iter().map(PathBuf::as_path).collect();
            stamps.retain(|(path, _)| !is_watched(path, &watched_dirs));
            watched_files = files;
        }
        Self {
            changed_during_build,
            stamps,
            watch,
            watched_files,
        }
    }

    /// Whether nothing has changed. `affects_index` is called for each other file that the watch reports, and says
    /// whether creating or removing that file makes the index stale.
    pub fn is_fresh(&self, affects_index: impl Fn(&Path) -> bool) -> bool {
        if self.changed_during_build {
            return false;
        }
        if let Some(watch) = &self.watch
            && watch.has_changes(|file| self.watched_files.contains(file) || affects_index(file))
        {
            return false;
        }
        self.stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

/// A watch on a directory reports changes to its files, but not to the targets of its links.
fn is_watched(path: &Path, watched_dirs: &HashSet<&Path>) -> bool {
    if watched_dirs.contains(path) {
        return true;
    }
    path.parent().is_some_and(|dir| watched_dirs.contains(dir)) && !path.is_symlink()
}
