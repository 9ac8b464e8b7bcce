//! Walks a workspace to build its index. The walk reads only names, skips dependencies, and enters only the top of
//! build output.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::settings_files::SettingsFiles;
use crate::docs::is_doc;
use crate::folders::{Folder, SELF_IGNORING};
use crate::git::IgnoreRules;
use crate::secrets::{SecretFiles, has_stand_in, is_dotenv, is_settings_file, may_hold_settings};
use crate::tasks;

/// Secrets are often in an ignored directory, but near its top, and such a directory can hold millions of files.
const MAX_DEPTH_IN_IGNORED: usize = 5;
/// Bundlers copy `.env` into their output, at most this deep.
const MAX_DEPTH_IN_BUILD: usize = 2;
const MAX_SUBDIRS_IN_BUILD: usize = 16;

/// What the walk found. Each `PathBuf` is absolute, and each `String` is a path relative to the root.
#[derive(Default)]
pub struct WalkResult {
    /// Every directory that was listed, starting with the root.
    pub dirs: Vec<PathBuf>,
    /// The files that git's ignore rules were read from.
    pub ignore_rule_files: Vec<PathBuf>,
    pub task_files: Vec<String>,
    pub docs: Vec<String>,
    pub secret_paths: Vec<PathBuf>,
    pub unignored_stand_ins: Vec<PathBuf>,
    pub nested_repositories: Vec<PathBuf>,
    pub settings_files: SettingsFiles,
    pub build_dirs: Vec<PathBuf>,
    pub dependency_dirs: Vec<PathBuf>,
    pub databases: Vec<PathBuf>,
}

/// Whether creating or removing the file at `relative` would change what the walk finds.
pub fn affects_result(relative: &Path, secret_files: Option<&SecretFiles>) -> bool {
    relative.ends_with(".gitignore")
        || tasks::may_define_tasks(relative)
        || is_doc(relative)
        || is_named_like_database(relative)
        || secret_files.is_some_and(|files| files.matches(relative, false))
}

fn is_named_like_database(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| ["db", "sqlite", "sqlite3"].iter().any(|known| extension == *known))
}

pub fn walk(root: &Path, secret_files: Option<&SecretFiles>) -> WalkResult {
    let mut walker = Walker {
        root,
        secret_files,
        rules: IgnoreRules::new(root),
        pending: vec![Dir::default()],
        found: WalkResult::default(),
    };
    while let Some(dir) = walker.pending.pop() {
        walker.visit_dir(&dir);
    }
    walker.found.ignore_rule_files = walker.rules.files_read;
    walker.found
}

struct Walker<'a> {
    root: &'a Path,
    secret_files: Option<&'a SecretFiles>,
    rules: IgnoreRules,
    pending: Vec<Dir>,
    found: WalkResult,
}

/// A directory to visit. The default is the root.
#[derive(Default)]
struct Dir {
    relative: PathBuf,
    /// This is 0 if git does not ignore the directory, 1 for the outermost ignored directory, and so on.
    depth_in_ignored: usize,
    is_secret: bool,
}

impl Dir {
    fn is_ignored(&self) -> bool {
        self.depth_in_ignored > 0
    }
}

/// An entry of a directory.
struct Entry {
    name: OsString,
    is_dir: bool,
}

impl Walker<'_> {
    fn visit_dir(&mut self, dir: &Dir) {
        let absolute = self.root.join(&dir.relative);
        let entries = list_dir(&absolute);
        let has_entry = |name: &str| entries.iter().any(|entry| entry.name == name);
        let is_root = dir.relative.as_os_str().is_empty();

        let is_python_environment = has_entry("pyvenv.cfg") && !is_root;
        if is_python_environment {
            self.found.dependency_dirs.push(absolute);
            return;
        }
        if has_entry(".git") && !is_root {
            self.found.nested_repositories.push(absolute.clone());
        }
        self.found.dirs.push(absolute);
        self.rules
            .enter(&dir.relative, has_entry(".gitignore") && !dir.is_ignored());

        let mut ignored_files = Vec::new();
        for entry in entries.iter().filter(|entry| entry.name != ".git") {
            let relative = dir.relative.join(&entry.name);
            let is_secret = dir.is_secret || self.matches_secret_pattern(&relative, entry.is_dir);
            if is_secret {
                self.found.secret_paths.push(self.root.join(&relative));
            }

            if entry.is_dir {
                let is_ignored = self.is_ignored_dir(dir, &relative, &entry.name);
                let subdir = Dir {
                    relative,
                    depth_in_ignored: dir.depth_in_ignored + usize::from(is_ignored),
                    is_secret,
                };
                self.record_subdir(subdir, &entry.name);
            } else if is_secret {
                self.record_secret_file(dir, &relative);
            } else {
                self.record_ordinary_file(dir, &relative, &mut ignored_files);
            }
        }
        self.found.settings_files.add_ignored(ignored_files);
    }

    fn record_secret_file(&mut self, dir: &Dir, relative: &Path) {
        if !self.is_ignored_settings_file(dir, relative) && has_stand_in(relative) {
            self.found.unignored_stand_ins.push(self.root.join(relative));
        }
    }

    fn record_ordinary_file(&mut self, dir: &Dir, relative: &Path, ignored_files: &mut Vec<PathBuf>) {
        if self.is_ignored_settings_file(dir, relative) {
            ignored_files.push(self.root.join(relative));
        } else if is_settings_file(relative) {
            self.found.settings_files.add_unignored(self.root.join(relative));
        }

        if is_named_like_database(relative) {
            self.found.databases.push(self.root.join(relative));
        }

        // A task file that is itself ignored still counts, because it is someone's own or was generated to be used.
        if dir.is_ignored() {
            return;
        }
        let Some(name) = relative.to_str() else { return };
        if tasks::may_define_tasks(relative) {
            self.found.task_files.push(name.to_owned());
        } else if is_doc(relative) && tasks::is_own(&dir.relative) {
            self.found.docs.push(name.to_owned());
        }
    }

    /// Records a build or dependency directory, and queues any other directory that is worth entering.
    fn record_subdir(&mut self, dir: Dir, name: &OsStr) {
        // A folder such as `build/` holds source code unless git ignores it.
        let is_generated = dir.is_ignored() || name == "node_modules";
        let folder = if is_generated { Folder::named(name) } else { None };
        match folder {
            Some(Folder::Build) => {
                self.scan_build_dir(&dir.relative, MAX_DEPTH_IN_BUILD);
                self.found.build_dirs.push(self.root.join(dir.relative));
            }
            Some(Folder::Dependencies) => self.found.dependency_dirs.push(self.root.join(dir.relative)),
            None => {
                let is_too_deep = dir.depth_in_ignored > MAX_DEPTH_IN_IGNORED;
                let is_hidden_whole = dir.is_secret && dir.is_ignored();
                if !is_too_deep && !is_hidden_whole {
                    self.pending.push(dir);
                }
            }
        }
    }

    /// Looks for `.env` files and settings near the top of build output. Other files with secret-looking names are not
    /// hidden there, because they are copies of fixtures that tests need.
    fn scan_build_dir(&mut self, dir: &Path, depth_left: usize) {
        let mut skipped_names = ["target", "__pycache__"].iter().chain(&SELF_IGNORING);
        if skipped_names.any(|name| dir.ends_with(name)) {
            return;
        }

        let absolute = self.root.join(dir);
        let mut subdirs = Vec::new();
        let mut ignored_files = Vec::new();
        for entry in list_dir(&absolute) {
            let relative = dir.join(entry.name);
            if entry.is_dir {
                subdirs.push(relative);
                continue;
            }
            if is_dotenv(&relative) && self.matches_secret_pattern(&relative, false) {
                self.found.secret_paths.push(self.root.join(&relative));
            }
            if may_hold_settings(&relative) {
                ignored_files.push(self.root.join(&relative));
            }
        }
        self.found.settings_files.add_ignored(ignored_files);

        if depth_left > 1 {
            for subdir in subdirs.iter().take(MAX_SUBDIRS_IN_BUILD) {
                self.scan_build_dir(subdir, depth_left - 1);
            }
        }
        self.found.dirs.push(absolute);
    }

    fn matches_secret_pattern(&self, relative: &Path, is_dir: bool) -> bool {
        self.secret_files.is_some_and(|files| files.matches(relative, is_dir))
    }

    fn is_ignored_settings_file(&mut self, parent: &Dir, relative: &Path) -> bool {
        may_hold_settings(relative) && (parent.is_ignored() || self.rules.ignores_entry(relative, false))
    }

    fn is_ignored_dir(&mut self, parent: &Dir, relative: &Path, name: &OsStr) -> bool {
        parent.is_ignored()
            || self.rules.ignores_entry(relative, true)
            || SELF_IGNORING.iter().any(|cache| name == *cache)
    }
}

/// The entries of `dir`. A directory that cannot be read counts as empty.
fn list_dir(dir: &Path) -> Vec<Entry> {
    let Ok(entries) = std::fs::read_dir(dir) else {
        return Vec::new();
    };
    entries
        .flatten()
        .map(|entry| Entry {
            name: entry.file_name(),
            is_dir: entry.file_type().is_ok_and(|kind| kind.is_dir()),
        })
        .collect()
}
