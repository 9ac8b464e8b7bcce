//! Stamps: digests of a tree, which show whether someone else has changed it.
//!
//! Journals store these digests, so the bytes that are hashed must stay the same from release to release.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use blake3::Hasher;

use super::files::{mode, visit_tree};
use crate::git::{GitDirs, index_digest};

/// For a larger file, the size and modification time are hashed in place of the content.
const MAX_HASHED_FILE_BYTES: u64 = 64 << 20;
/// Tells a digest of sizes and times from a digest of content.
const SIZES_AND_TIMES_PREFIX: &str = "times:";

/// A quick digest that changes when anything in the trees is touched, or when a tree's parent directory is replaced.
pub fn of_metadata<'a>(trees: impl Iterator<Item = &'a Path>) -> blake3::Hash {
    let mut hasher = Hasher::new();
    let mut last_parent = None;
    for tree in trees {
        if last_parent != tree.parent() {
            last_parent = tree.parent();
            let parent_metadata = last_parent.and_then(|parent| parent.metadata().ok());
            let parent_inode = parent_metadata.map_or(0, |metadata| metadata.ino());
            hasher.update(&parent_inode.to_le_bytes());
        }
        visit_tree(tree, &mut |path, metadata| {
            let inode = metadata.ino() as i64;
            let size = metadata.size() as i64;
            hasher.update(path.as_os_str().as_bytes());
            hash_numbers(&mut hasher, [inode, size, metadata.ctime(), metadata.ctime_nsec()]);
        });
    }
    hasher.finalize()
}

/// A digest that changes when anything in the tree is written or replaced, but not when the tree is renamed.
pub fn of_tree(tree: &Path) -> String {
    of_entries(tree, Metadata::ino)
}

/// What [`of_tree`] returns for a path that does not exist.
pub fn of_missing_tree() -> String {
    of_tree(Path::new(""))
}

/// Like [`of_tree`], but a copy has the same digest. This is for trees that are too large to read.
pub fn of_sizes_and_times(tree: &Path) -> String {
    format!("{SIZES_AND_TIMES_PREFIX}{}", of_entries(tree, |_| 0))
}

fn of_entries(tree: &Path, inode_of: fn(&Metadata) -> u64) -> String {
    let mut hasher = Hasher::new();
    visit_tree(tree, &mut |path, metadata| {
        hasher.update(relative_path_bytes(path, tree));
        hasher.update(&metadata.mode().to_le_bytes());
        if !metadata.is_dir() {
            let inode = inode_of(metadata) as i64;
            let size = metadata.size() as i64;
            hash_numbers(&mut hasher, [inode, size, metadata.mtime(), metadata.mtime_nsec()]);
        }
    });
    hasher.finalize().to_hex()[..32].to_owned()
}

/// A digest of content, which stays the same when the tree is moved, copied or touched.
///
/// `destination` is the tree's path in the workspace. If that is git's index, only the index's entries are hashed.
pub fn of_content(tree: &Path, destination: &Path, git: Option<&GitDirs>) -> String {
    if let Some(git) = git
        && destination == git.own.join("index")
        && let Some(digest) = index_digest(tree, git)
    {
        return digest.to_string();
    }
    of_content_without(tree, &HashSet::new())
}

pub fn of_content_without(tree: &Path, excluded: &HashSet<PathBuf>) -> String {
    let mut hasher = Hasher::new();
    visit_tree(tree, &mut |path, metadata| {
        if !excluded.contains(path) {
            hasher.update(relative_path_bytes(path, tree));
            hasher.update(&mode(metadata).to_le_bytes());
            hasher.update(hash_content(path, metadata).as_bytes());
        }
    });
    hasher.finalize().to_string()
}

/// Whether `path` still has a digest that [`of_sizes_and_times`] or [`of_content`] returned.
pub fn has_digest(path: &Path, digest: &str, git: Option<&GitDirs>) -> bool {
    let current = if digest.starts_with(SIZES_AND_TIMES_PREFIX) {
        of_sizes_and_times(path)
    } else {
        of_content(path, path, git)
    };
    current == digest
}

fn hash_content(path: &Path, metadata: &Metadata) -> blake3::Hash {
    let mut hasher = Hasher::new();
    if metadata.is_symlink() {
        let target = fs::read_link(path).unwrap_or_default();
        hasher.update(target.as_os_str().as_bytes());
    } else if metadata.is_file() && metadata.len() > MAX_HASHED_FILE_BYTES {
        let size = metadata.len() as i64;
        hash_numbers(&mut hasher, [size, metadata.mtime(), metadata.mtime_nsec()]);
    } else if metadata.is_file()
        && let Ok(file) = File::open(path)
    {
        let _ = hasher.update_reader(file);
    }
    hasher.finalize()
}

fn hash_numbers<const N: usize>(hasher: &mut Hasher, numbers: [i64; N]) {
    hasher.update(numbers.map(i64::to_le_bytes).as_flattened());
}

fn relative_path_bytes<'a>(path: &'a Path, tree: &Path) -> &'a [u8] {
    path.strip_prefix(tree).unwrap_or(path).as_os_str().as_bytes()
}

/// The inode's change time (ctime). Unlike the modification time, no program can set it.
pub fn change_time(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

/// The paths at or below `tree` that changed after `time`.
///
/// A changed directory is listed only if nothing in it is. That happens when the directory was moved, because the
/// files in it keep their times.
pub fn changed_since(tree: &Path, time: SystemTime) -> Vec<PathBuf> {
    let mut changed: Vec<PathBuf> = Vec::new();
    visit_tree(tree, &mut |path, metadata| {
        if change_time(metadata) > time {
            changed.pop_if(|previous| path.starts_with(previous));
            changed.push(path.to_owned());
        }
    });
    changed
}
