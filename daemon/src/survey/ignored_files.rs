//! The ignored files that may hold settings, and so secrets, whatever their names.

use std::path::{Path, PathBuf};

use super::IgnoreRules;
use crate::secrets::{may_hold_settings, most_promising};

const MOST_PER_DIR: usize = 64;
const MOST: usize = 400;

#[derive(Default)]
pub struct IgnoredFiles {
    files: Vec<PathBuf>,
    /// Seen to change since the walk, and perhaps ignored. A new walk for each would be too slow in a large workspace.
    changed: Vec<PathBuf>,
}

impl IgnoredFiles {
    /// `files` are the ignored ones of one directory.
    pub fn add_dir(&mut self, mut files: Vec<PathBuf>) {
        most_promising(&mut files, MOST_PER_DIR);
        self.files.append(&mut files);
    }

    pub fn note_change(&mut self, file: &Path) {
        if may_hold_settings(file) && self.changed.last().is_none_or(|last| last != file) {
            self.changed.push(file.to_owned());
        }
        if self.changed.len() > 4 * MOST {
            most_promising(&mut self.changed, MOST);
        }
    }

    pub fn list(&mut self, root: &Path) -> Vec<PathBuf> {
        if !self.changed.is_empty() {
            let mut rules = IgnoreRules::new(root);
            self.changed.retain(|file| file.strip_prefix(root).is_ok_and(|inside| rules.ignores(inside, false)));
            self.files.append(&mut self.changed);
            self.files.sort();
            self.files.dedup();
            self.files.retain(|file| file.exists());
        }
        most_promising(&mut self.files, MOST);
        self.files.clone()
    }
}
