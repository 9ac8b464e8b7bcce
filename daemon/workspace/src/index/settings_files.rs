//! Lists the files that may hold settings, and so secrets: ignored files of any name, and other files by their format.

use std::path::{Path, PathBuf};

use crate::git::IgnoreRules;
use crate::secrets::{is_settings_file, keep_likeliest, may_hold_settings};

const MAX_IGNORED_PER_DIR: usize = 64;
const MAX_IGNORED: usize = 400;
const MAX_UNIGNORED: usize = 150;

#[derive(Default)]
pub struct SettingsFiles {
    ignored: Vec<PathBuf>,
    unignored: Vec<PathBuf>,
    /// Files that have changed since the walk, and that belong in one of the other lists or in neither. A new walk for
    /// each change would be too slow in a large workspace.
    changed: Vec<PathBuf>,
}

impl SettingsFiles {
    /// Adds the ignored files of one directory.
    pub fn add_ignored(&mut self, mut files: Vec<PathBuf>) {
        keep_likeliest(&mut files, MAX_IGNORED_PER_DIR);
        self.ignored.append(&mut files);
    }

    pub fn add_unignored(&mut self, file: PathBuf) {
        self.unignored.push(file);
    }

    pub fn record_change(&mut self, file: &Path) {
        let is_repeat = self.changed.last().is_some_and(|last| last == file);
        if may_hold_settings(file) && !is_repeat {
            self.changed.push(file.to_owned());
        }
        if self.changed.len() > 4 * MAX_IGNORED {
            keep_likeliest(&mut self.changed, MAX_IGNORED);
        }
    }

    pub fn ignored(&mut self, root: &Path) -> Vec<PathBuf> {
        self.classify_changed_files(root);
        keep_likeliest(&mut self.ignored, MAX_IGNORED);
        self.ignored.clone()
    }

    pub fn unignored(&mut self, root: &Path) -> Vec<PathBuf> {
        self.classify_changed_files(root);
        keep_likeliest(&mut self.unignored, MAX_UNIGNORED);
        self.unignored.clone()
    }

    fn classify_changed_files(&mut self, root: &Path) {
        if self.changed.is_empty() {
            return;
        }
        let mut rules = IgnoreRules::new(root);
        for file in self.changed.drain(..) {
            if let Ok(relative) = file.strip_prefix(root)
                && rules.ignores(relative, false)
            {
                self.ignored.push(file);
            } else if is_settings_file(&file) {
                self.unignored.push(file);
            }
        }

        for files in [&mut self.ignored, &mut self.unignored] {
            files.sort();
            files.dedup();
            files.retain(|file| file.exists());
        }
    }
}
