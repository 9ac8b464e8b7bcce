//! Recognises the folders that a tool has marked as its cache, with a `CACHEDIR.TAG` or a `.gitignore` of `*`.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use devhelp_base::files::read_text;

use crate::git::Lookup;
use crate::index::WorkspaceIndex;

/// The first line of a `CACHEDIR.TAG`, according to its specification.
const CACHE_TAG_SIGNATURE: &str = "Signature: 8a477f597d28d172789f06886806bc55";

pub struct Caches<'a> {
    root: &'a Path,
    tracked: Lookup<'a>,
    /// The result of [`Self::marked_at`] for each directory that it has seen.
    marked_at_by_dir: HashMap<PathBuf, Option<SystemTime>>,
}

impl<'a> Caches<'a> {
    pub(super) fn new(index: &'a WorkspaceIndex) -> Self {
        Self {
            root: &index.root,
            tracked: index.tracked.lookup(),
            marked_at_by_dir: HashMap::new(),
        }
    }

    /// Whether a file belongs to a cache. A file that is older than the marker does not, because it was there before
    /// the tool took the folder over.
    pub fn contains(&mut self, file: &Path, metadata: &Metadata) -> bool {
        let Some(marked_at) = file.parent().and_then(|dir| self.marked_at(dir)) else {
            return false;
        };
        metadata.modified().is_ok_and(|modified| modified >= marked_at)
    }

    /// If `dir` is a cache or is inside one, returns when the outermost such cache was marked.
    pub fn marked_at(&mut self, dir: &Path) -> Option<SystemTime> {
        if dir == self.root {
            return None;
        }
        if let Some(known) = self.marked_at_by_dir.get(dir) {
            return *known;
        }
        let marked_at = self.marked_at(dir.parent()?).or_else(|| self.time_of_marker_in(dir));
        self.marked_at_by_dir.insert(dir.to_owned(), marked_at);
        marked_at
    }

    fn time_of_marker_in(&mut self, dir: &Path) -> Option<SystemTime> {
        let tag = dir.join("CACHEDIR.TAG");
        if read_text(&tag).is_ok_and(|text| text.starts_with(CACHE_TAG_SIGNATURE)) {
            return tag.metadata().ok()?.modified().ok();
        }

        let ignore_file = dir.join(".gitignore");
        if !ignores_everything(&read_text(&ignore_file).ok()?) {
            return None;
        }
        // A team commits such a file to keep an empty folder in git. That says nothing about what goes into the folder.
        if self.tracked.holds(&ignore_file) {
            return None;
        }
        ignore_file.metadata().ok()?.modified().ok()
    }
}

fn ignores_everything(gitignore: &str) -> bool {
    let patterns = gitignore
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    patterns.eq(["*"])
}
