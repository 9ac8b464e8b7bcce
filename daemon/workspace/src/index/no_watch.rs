//! Takes the place of `watch.rs` on systems without inotify, where freshness is checked with stamps alone.

use std::path::{Path, PathBuf};

pub enum Watch {}

impl Watch {
    pub fn start(_dirs: &[PathBuf]) -> Option<Self> {
        None
    }

    pub fn has_changes(&self, _is_relevant: impl Fn(&Path) -> bool) -> bool {
        match *self {}
    }
}
