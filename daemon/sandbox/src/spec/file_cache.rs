//! Caches a result that was computed from files until one of them changes, so that each command does not pay for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use devhelp_workspace::stamp::Stamp;
use parking_lot::Mutex;

const MAX_ENTRIES: usize = 512;

pub struct FileCache<T> {
    entries: Mutex<BTreeMap<PathBuf, Arc<Entry<T>>>>,
}

struct Entry<T> {
    sources: Sources,
    value: T,
}

/// The files and directories that a result was computed from.
#[derive(Default)]
pub struct Sources(Vec<(PathBuf, Option<Stamp>)>);

impl Sources {
    /// Call this before reading `path`, so that a change during the read is noticed.
    pub fn add(&mut self, path: &Path) {
        self.0.push((path.to_owned(), Stamp::of(path)));
    }

    fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }

    /// A file that was written just before `time` could be written again without getting a new stamp.
    fn settled_before(&self, time: SystemTime) -> bool {
        self.0
            .iter()
            .all(|(_, stamp)| stamp.is_none_or(|stamp| stamp.settled_before(time)))
    }
}

impl<T: Clone> FileCache<T> {
    pub const fn new() -> Self {
        Self {
            entries: Mutex::new(BTreeMap::new()),
        }
    }

    /// `path` is the key and the first source. `compute` adds any other source that it reads.
    pub fn get_or_compute(&self, path: &Path, compute: impl FnOnce(&mut Sources) -> T) -> T {
        let cached = self.entries.lock().get(path).cloned();
        if let Some(entry) = cached
            && entry.sources.are_unchanged()
        {
            return entry.value.clone();
        }

        let started = SystemTime::now();
        let mut sources = Sources::default();
        sources.add(path);
        let value = compute(&mut sources);

        if sources.settled_before(started) {
            let mut entries = self.entries.lock();
            if entries.len() >= MAX_ENTRIES {
                entries.clear();
            }
            let entry = Entry {
                sources,
                value: value.clone(),
            };
            entries.insert(path.to_owned(), Arc::new(entry));
        }
        value
    }
}
