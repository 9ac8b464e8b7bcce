//! The files that may hold settings, and so secrets: ignored ones whatever their names, and others by their format.

use std::path::{Path, PathBuf};

use crate::git::IgnoreRules;
use crate::secrets::{is_settings_file, may_hold_settings, most_promising};

const MOST_PER_DIR: usize = 64;
const MOST: usize = 400;
const MOST_UNIGNORED: usize = 150;

#[derive(Default)]
pub struct IgnoredFiles {
    files: Vec<PathBuf>,
    unignored: Vec<PathBuf>,
    /// Seen to change since the walk, and perhaps ignored. A new walk for each would be too slow in a large workspace.
    changed: Vec<PathBuf>,
}

impl IgnoredFiles {
    /// `files` are the ignored ones of one directory.
    pub fn add_dir(&mut self, mut files: Vec<PathBuf>) {
        most_promising(&mut files, MOST_PER_DIR);
        self.files.append(&mut files);
    }

    pub fn add_unignored(&mut self, file: PathBuf) {
        self.unignored.push(file);
    }

    pub fn note_change(&mut self, file: &Path) {
        if may_hold_settings(file) && self.changed.last().is_none_or(|last| last != file) {
            self.changed.push(file.to_owned());
        }
        if self.changed.len() > 4 * MOST {
            most_promising(&mut self.changed, MOST);
        }
    }

    pub fn unignored(&mut self, root: &Path) -> Vec<PathBuf> {
        self.take_in_changes(root);
        most_promising(&mut self.unignored, MOST_UNIGNORED);
        self.unignored.clone()
    }

    fn take_in_changes(&mut self, root: &Path) {
        if self.changed.is_empty() {
            return;
        }
        let mut rules = IgnoreRules::new(root);
        for file in self.changed.drain(..) {
            if file.strip_prefix(root).is_ok_and(|inside| rules.ignores(inside, false)) {
                self.files.push(file);
            } else if is_settings_file(&file) {
                self.unignored.push(file);
            }
        }
        for files in [&mut self.files, &mut self.unignored] {
            files.sort();
            files.dedup();
            files.retain(|file| file.exists());
        }
    }

    pub fn list(&mut self, root: &Path) -> Vec<PathBuf> {
        self.take_in_changes(root);
        most_promising(&mut self.files, MOST);
        self.files.clone()
    }
}
