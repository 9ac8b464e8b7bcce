//! The walk itself. It reads only names, and stays out of dependencies and all but the top of build output.

use std::path::{Path, PathBuf};

use super::IgnoredFiles;
use crate::docs::is_doc;
use crate::folders::{Folder, SELF_IGNORING};
use crate::git::IgnoreRules;
use crate::secrets::{SecretFiles, has_stand_in, is_dotenv, is_settings_file, may_hold_settings};
use crate::tasks;

/// Secrets are often in an ignored directory, but near its top, and such a directory can hold millions of files.
const DEPTH_IN_IGNORED: usize = 5;
/// Bundlers copy `.env` into their output, at most this deep.
const DEPTH_IN_BUILD: usize = 2;

#[derive(Default)]
pub struct Found {
    pub dirs: Vec<PathBuf>,
    pub ignore_files: Vec<PathBuf>,
    /// Relative to the root.
    pub task_files: Vec<String>,
    pub docs: Vec<String>,
    pub secret_paths: Vec<PathBuf>,
    pub unignored_stand_ins: Vec<PathBuf>,
    pub nested_repositories: Vec<PathBuf>,
    pub ignored_files: IgnoredFiles,
    pub build_dirs: Vec<PathBuf>,
    pub dependency_dirs: Vec<PathBuf>,
}

/// Whether a file's coming or going would change what the walk finds.
pub fn is_of_interest(path: &Path, secret_files: Option<&SecretFiles>) -> bool {
    path.ends_with(".gitignore")
        || tasks::may_define_tasks(path)
        || is_doc(path)
        || secret_files.is_some_and(|secret| secret.names(path, false))
}

impl Found {
    /// Other secret-looking names in build output are copies of test fixtures, which tests need.
    fn note_dotenv_in(&mut self, root: &Path, dir: &Path, secret_files: Option<&SecretFiles>, depth: usize) {
        const MOST_ENTERED: usize = 16;
        if ["target", "__pycache__"]
            .iter()
            .chain(&SELF_IGNORING)
            .any(|name| dir.ends_with(name))
        {
            return;
        }
        let entries = std::fs::read_dir(root.join(dir)).into_iter().flatten().flatten();
        let (dirs, files): (Vec<_>, Vec<_>) =
            entries.partition(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let paths = files.iter().map(|entry| dir.join(entry.file_name()));
        self.secret_paths.extend(
            paths
                .filter(|path| is_dotenv(path) && secret_files.is_some_and(|secret| secret.names(path, false)))
                .map(|path| root.join(path)),
        );
        self.ignored_files.add_dir(
            files
                .iter()
                .map(|entry| entry.path())
                .filter(|it| may_hold_settings(it))
                .collect(),
        );
        for inner in dirs.iter().filter(|_| depth > 1).take(MOST_ENTERED) {
            self.note_dotenv_in(root, &dir.join(inner.file_name()), secret_files, depth - 1);
        }
        self.dirs.push(root.join(dir));
    }
}

pub fn walk(root: &Path, secret_files: Option<&SecretFiles>) -> Found {
    let (mut found, mut rules) = (Found::default(), IgnoreRules::new(root));
    // Each directory, how deep it lies in an ignored one, and whether it is inside a secret one.
    let mut pending = vec![(PathBuf::new(), 0, false)];
    while let Some((dir, depth_in_ignored, in_secret)) = pending.pop() {
        let entries = std::fs::read_dir(root.join(&dir)).into_iter().flatten().flatten();
        let entries: Vec<_> = entries
            .map(|entry| (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir())))
            .collect();
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        if has("pyvenv.cfg") && !dir.as_os_str().is_empty() {
            found.dependency_dirs.push(root.join(dir));
            continue;
        }
        found.dirs.push(root.join(&dir));
        rules.enter(&dir, has(".gitignore") && depth_in_ignored == 0);
        if has(".git") && !dir.as_os_str().is_empty() {
            found.nested_repositories.push(root.join(&dir));
        }
        let mut ignored_files = Vec::new();
        for (name, is_dir) in entries.iter().filter(|(name, _)| name != ".git") {
            let path = dir.join(name);
            let is_secret = in_secret || secret_files.is_some_and(|secret| secret.names(&path, *is_dir));
            if is_secret {
                found.secret_paths.push(root.join(&path));
            }
            if !is_dir {
                let is_ignored =
                    may_hold_settings(&path) && (depth_in_ignored > 0 || rules.ignores_entry(&path, false));
                if is_ignored && !is_secret {
                    ignored_files.push(root.join(&path));
                } else if is_secret && !is_ignored && has_stand_in(&path) {
                    found.unignored_stand_ins.push(root.join(&path));
                } else if !is_secret && is_settings_file(&path) {
                    found.ignored_files.add_unignored(root.join(&path));
                }
                // An ignored task file counts: it is someone's own, or was generated to be used.
                if !is_secret && depth_in_ignored == 0 && tasks::may_define_tasks(&path) {
                    found.task_files.extend(path.to_str().map(str::to_owned));
                } else if !is_secret && depth_in_ignored == 0 && is_doc(&path) && tasks::is_own(&dir) {
                    found.docs.extend(path.to_str().map(str::to_owned));
                }
                continue;
            }
            let is_ignored = depth_in_ignored > 0
                || rules.ignores_entry(&path, true)
                || SELF_IGNORING.iter().any(|cache| name == cache);
            match Folder::named(name).filter(|_| is_ignored || name == "node_modules") {
                Some(Folder::Build) => {
                    found.note_dotenv_in(root, &path, secret_files, DEPTH_IN_BUILD);
                    found.build_dirs.push(root.join(path));
                }
                Some(Folder::Dependencies) => found.dependency_dirs.push(root.join(path)),
                None if depth_in_ignored == DEPTH_IN_IGNORED || (is_secret && is_ignored) => {}
                None => pending.push((path, depth_in_ignored + usize::from(is_ignored), is_secret)),
            }
        }
        found.ignored_files.add_dir(ignored_files);
    }
    found.ignore_files = rules.files_read;
    found
}
