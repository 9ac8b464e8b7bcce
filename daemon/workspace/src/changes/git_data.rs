//! Recognises the files that belong to git itself, and its object stores among them.

use std::path::{Path, PathBuf};

use gix_hash::Kind;

use super::disk::files::exists;
use crate::git::GitDirs;

/// The entries of a git directory that everyday commands write.
const ROUTINE_ENTRIES: [&str; 10] = [
    "objects",
    "logs",
    "refs",
    "packed-refs",
    "HEAD",
    "index",
    "ORIG_HEAD",
    "FETCH_HEAD",
    "COMMIT_EDITMSG",
    "AUTO_MERGE",
];

/// Whether a path, relative to a git directory, is git's own bookkeeping, as opposed to a setting or a hook.
pub fn is_routine(path_in_git: &Path) -> bool {
    ROUTINE_ENTRIES.iter().any(|entry| path_in_git.starts_with(entry))
}

/// If `path` is inside a git directory, returns it relative to that directory.
///
/// The directory may be the workspace's own, or that of a repository nested in the workspace.
pub fn inside_git<'a>(path: &'a Path, root: &Path, git: Option<&GitDirs>) -> Option<&'a Path> {
    if let Some(git) = git {
        for git_dir in [&git.own, &git.common] {
            if let Ok(relative) = path.strip_prefix(git_dir) {
                return Some(relative);
            }
        }
    }

    let outermost_git_dir = path
        .ancestors()
        .take_while(|ancestor| *ancestor != root)
        .filter(|ancestor| ancestor.ends_with(".git"))
        .last()?;
    path.strip_prefix(outermost_git_dir).ok()
}

/// Whether `path` is, or is inside, the object store of any repository or submodule, or its LFS or annex store.
pub fn is_in_object_store(path: &Path) -> bool {
    path.ancestors().any(is_object_store)
}

fn is_object_store(dir: &Path) -> bool {
    const STORE_NAMES: [&str; 3] = ["objects", "lfs", "annex"];
    const GIT_DIR_ENTRIES: [&str; 3] = ["HEAD", "objects", "refs"];

    STORE_NAMES.iter().any(|name| dir.ends_with(name))
        && GIT_DIR_ENTRIES.iter().all(|name| exists(&dir.with_file_name(name)))
}

/// The paths in `objects` at which git would store `content` as a loose blob, one for each hash algorithm.
pub fn loose_objects_for(objects: &Path, content: &[u8]) -> impl Iterator<Item = PathBuf> {
    [Kind::Sha1, Kind::Sha256].into_iter().filter_map(move |kind| {
        let mut hasher = gix_hash::hasher(kind);
        hasher.update(format!("blob {}\0", content.len()).as_bytes());
        hasher.update(content);
        let id = hasher.try_finalize().ok()?.to_string();
        Some(objects.join(&id[..2]).join(&id[2..]))
    })
}
