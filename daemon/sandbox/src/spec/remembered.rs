//! Keeps what was worked out from files until one of them changes, so that a command does not pay for it again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use devhelp_workspace::stamp::Stamp;
use parking_lot::Mutex;

const MOST_KEPT: usize = 512;

pub struct Remembered<T>(Mutex<BTreeMap<PathBuf, Arc<(Sources, T)>>>);

/// The files and directories that a result rests on.
#[derive(Default)]
pub struct Sources(Vec<(PathBuf, Option<Stamp>)>);

impl Sources {
    /// Call before reading it.
    pub fn add(&mut self, path: &Path) {
        self.0.push((path.to_owned(), Stamp::of(path)));
    }
}

impl<T: Clone> Remembered<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// `path` is the key, and the first of the sources.
    pub fn get(&self, path: &Path, work_out: impl FnOnce(&mut Sources) -> T) -> T {
        let known = self.0.lock().get(path).cloned();
        if let Some((sources, result)) = known.as_deref()
            && sources.0.iter().all(|(source, stamp)| Stamp::of(source) == *stamp)
        {
            return result.clone();
        }
        let started = SystemTime::now();
        let mut sources = Sources::default();
        sources.add(path);
        let result = work_out(&mut sources);
        if sources
            .0
            .iter()
            .all(|(_, stamp)| stamp.is_none_or(|stamp| stamp.settled_before(started)))
        {
            let mut kept = self.0.lock();
            if kept.len() >= MOST_KEPT {
                kept.clear();
            }
            kept.insert(path.to_owned(), Arc::new((sources, result.clone())));
        }
        result
    }
}
