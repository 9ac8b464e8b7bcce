//! Takes the place of `watch.rs` on systems without inotify. FSEvents cannot say that it has told all, so macOS walks.

use std::path::Path;

use super::dirty::Dirty;

pub enum Watch {}

impl Watch {
    pub fn start() -> Option<Self> {
        None
    }

    pub fn add_real(&self, _path: &Path) {
        match *self {}
    }

    pub fn add_copy(&self, _copy: &Path, _path: &Path) {
        match *self {}
    }

    pub fn is_complete(&self) -> bool {
        match *self {}
    }

    pub fn read_events(&mut self, _dirty: &mut Dirty) -> bool {
        match *self {}
    }

    pub fn discard_events_of_copy(&mut self) {
        match *self {}
    }
}
