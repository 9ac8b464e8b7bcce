//! Tells whether anything that a survey rests on has changed since.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[cfg(target_os = "linux")]
use super::watch;
use crate::stamp::Stamp;

pub struct Freshness {
    started: SystemTime,
    /// Something changed while the survey was taken.
    was_disturbed: bool,
    /// Checked one by one: everything in a small workspace, and what is not watched in a large one.
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    files: HashSet<PathBuf>,
    watch: Option<watch::Watch>,
}

impl Freshness {
    pub fn starting_now() -> Self {
        Self {
            started: SystemTime::now(),
            was_disturbed: false,
            stamps: Vec::new(),
            files: HashSet::new(),
            watch: None,
        }
    }

    /// Call after reading. Whatever changed since the start shows in its stamp, and whatever changes later in the watch.
    pub fn cover(&mut self, dirs: Vec<PathBuf>, files: HashSet<PathBuf>) {
        self.watch = watch::Watch::on(&dirs);
        self.stamps = dirs
            .iter()
            .chain(&files)
            .map(|path| (path.clone(), Stamp::of(path)))
            .collect();
        self.was_disturbed = self
            .stamps
            .iter()
            .filter_map(|(_, stamp)| *stamp)
            .any(|stamp| !stamp.settled_before(self.started));
        if self.watch.is_some() {
            let watched: HashSet<&Path> = dirs.iter().map(PathBuf::as_path).collect();
            let is_watched = |path: &Path| {
                watched.contains(path) || (path.parent().is_some_and(|dir| watched.contains(dir)) && !path.is_symlink())
            };
            self.stamps.retain(|(path, _)| !is_watched(path));
            self.files = files;
        }
    }

    /// `matters` says whether the coming or going of a file does.
    pub fn holds(&self, matters: impl Fn(&Path) -> bool) -> bool {
        !self.was_disturbed
            && self
                .watch
                .as_ref()
                .is_none_or(|watch| watch.is_quiet(|path| self.files.contains(path) || matters(path)))
            && self.stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

#[cfg(not(target_os = "linux"))]
mod watch {
    use std::path::{Path, PathBuf};

    pub enum Watch {}

    impl Watch {
        pub fn on(_dirs: &[PathBuf]) -> Option<Self> {
            None
        }

        pub fn is_quiet(&self, _matters: impl Fn(&Path) -> bool) -> bool {
            match *self {}
        }
    }
}
