//! The directories that a sync or an export has to list again.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::manifest::Version;
use crate::layer::OverlayLayer;

/// All paths are real ones, whichever side changed.
#[derive(Default)]
pub struct Dirty {
    is_everything: bool,
    dirs: BTreeSet<PathBuf>,
    /// Those of `dirs` that were made, moved or removed, so that nothing below them is known.
    trees: BTreeSet<PathBuf>,
}

/// The directories of a draft, each with its version. A draft's files are only ever replaced, which changes that.
#[derive(Default)]
pub struct LayerDirs(HashMap<PathBuf, Option<Version>>);

impl Dirty {
    pub fn everything() -> Self {
        Self {
            is_everything: true,
            ..Self::default()
        }
    }

    pub fn is_everything(&self) -> bool {
        self.is_everything
    }

    pub fn is_empty(&self) -> bool {
        !self.is_everything && self.dirs.is_empty()
    }

    pub fn add_dir(&mut self, dir: &Path) {
        if !self.is_everything && !self.dirs.contains(dir) {
            self.dirs.insert(dir.to_owned());
        }
    }

    pub fn add_tree(&mut self, dir: &Path) {
        self.add_dir(dir);
        self.trees.insert(dir.to_owned());
    }

    pub fn covers_tree(&self, dir: &Path) -> bool {
        self.is_everything || self.trees.contains(dir)
    }

    /// Whether `dir`, or a directory below it, has to be listed.
    pub fn leads_to(&self, dir: &Path) -> bool {
        if self.is_everything {
            return true;
        }
        // In sorted order, the paths below `dir` come directly after it.
        let next = self.dirs.range(dir.to_owned()..).next();
        next.is_some_and(|dirty| dirty.starts_with(dir))
    }
}

impl LayerDirs {
    /// Marks each directory in which `layers` differ from those of the last call.
    pub fn update(&mut self, layers: &[OverlayLayer], now: SystemTime, dirty: &mut Dirty) {
        let mut old = std::mem::take(&mut self.0);
        let mut pending = layers.to_vec();
        while let Some(OverlayLayer { real, upper }) = pending.pop() {
            let Some(metadata) = upper.symlink_metadata().ok().filter(|metadata| metadata.is_dir()) else {
                continue;
            };
            for entry in fs::read_dir(&upper).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push(OverlayLayer {
                        real: real.join(entry.file_name()),
                        upper: entry.path(),
                    });
                }
            }
            let version = Version::if_settled(&metadata, now);
            if old.remove(&real).flatten() != version || version.is_none() {
                dirty.add_dir(&real);
            }
            self.0.insert(real, version);
        }
        for gone in old.keys() {
            dirty.add_dir(gone);
        }
    }
}
