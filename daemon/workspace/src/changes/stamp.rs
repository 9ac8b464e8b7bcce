//! Digests of a tree, to notice that someone else has changed it.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::files::{mode, visit_tree};
use crate::git::{GitDirs, index_digest};

/// A larger file is known by its size and time.
const LARGEST_HASHED: u64 = 64 << 20;
const BY_TIMES: &str = "times:";

/// Quick, and changes at any touch, or when another directory takes the place of a path's parent.
pub fn of_metadata<'a>(paths: impl Iterator<Item = &'a Path>) -> blake3::Hash {
    let mut digest = blake3::Hasher::new();
    let mut last_parent = None;
    for path in paths {
        if last_parent != path.parent() {
            last_parent = path.parent();
            let inode = last_parent
                .and_then(|parent| parent.metadata().ok())
                .map_or(0, |parent| parent.ino());
            digest.update(&inode.to_le_bytes());
        }
        visit_tree(path, &mut |path, metadata| {
            let numbers = [
                metadata.ino() as i64,
                metadata.size() as i64,
                metadata.ctime(),
                metadata.ctime_nsec(),
            ];
            digest
                .update(path.as_os_str().as_encoded_bytes())
                .update(numbers.map(i64::to_le_bytes).as_flattened());
        });
    }
    digest.finalize()
}

/// Changes when anything in the tree is written or replaced, but not when the tree is renamed.
pub fn of_tree(tree: &Path) -> String {
    of_entries(tree, true)
}

/// Survives a copy too. For trees that are too large to read.
pub fn of_sizes_and_times(tree: &Path) -> String {
    format!("{BY_TIMES}{}", of_entries(tree, false))
}

/// `digest` is from [`of_sizes_and_times`] or [`of_content`].
pub fn has_digest(path: &Path, digest: &str, git: Option<&GitDirs>) -> bool {
    digest
        == if digest.starts_with(BY_TIMES) {
            of_sizes_and_times(path)
        } else {
            of_content(path, path, git)
        }
}

fn of_entries(tree: &Path, with_inodes: bool) -> String {
    let mut digest = blake3::Hasher::new();
    visit_tree(tree, &mut |path, metadata| {
        digest.update(path.strip_prefix(tree).unwrap_or(path).as_os_str().as_encoded_bytes());
        digest.update(&metadata.mode().to_le_bytes());
        if metadata.is_dir() {
            return;
        }
        let inode = if with_inodes { metadata.ino() as i64 } else { 0 };
        let numbers = [inode, metadata.size() as i64, metadata.mtime(), metadata.mtime_nsec()];
        digest.update(numbers.map(i64::to_le_bytes).as_flattened());
    });
    digest.finalize().to_hex()[..32].to_owned()
}

/// Of what stands, or is to stand, at `place`. It survives a move, a copy and a mere touch.
pub fn of_content(tree: &Path, place: &Path, git: Option<&GitDirs>) -> String {
    let as_index = git
        .filter(|git| place == git.own.join("index"))
        .and_then(|git| index_digest(tree, git));
    as_index.map_or_else(
        || of_content_without(tree, &HashSet::new()),
        |digest| digest.to_string(),
    )
}

pub fn of_content_without(tree: &Path, left_out: &HashSet<PathBuf>) -> String {
    let mut digest = blake3::Hasher::new();
    visit_tree(tree, &mut |path, metadata| {
        if left_out.contains(path) {
            return;
        }
        let mut content = blake3::Hasher::new();
        if metadata.is_symlink() {
            content.update(
                std::fs::read_link(path)
                    .unwrap_or_default()
                    .as_os_str()
                    .as_encoded_bytes(),
            );
        } else if metadata.is_file() && metadata.len() <= LARGEST_HASHED {
            let _ = std::fs::File::open(path).and_then(|file| content.update_reader(file).map(drop));
        } else if metadata.is_file() {
            content.update(
                [metadata.len() as i64, metadata.mtime(), metadata.mtime_nsec()]
                    .map(i64::to_le_bytes)
                    .as_flattened(),
            );
        }
        let inside = path.strip_prefix(tree).unwrap_or(path).as_os_str().as_encoded_bytes();
        digest
            .update(inside)
            .update(&mode(metadata).to_le_bytes())
            .update(content.finalize().as_bytes());
    });
    digest.finalize().to_string()
}

/// Unlike the time of modification, no program can set this.
pub fn change_time(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

/// The files at or below `path` that changed after `time`.
pub fn changed_since(path: &Path, time: SystemTime) -> Vec<PathBuf> {
    let mut changed = Vec::new();
    visit_tree(path, &mut |path, metadata| {
        if change_time(metadata) > time {
            // A directory is named only if nothing in it is: files moved in with it keep their times.
            changed.pop_if(|last: &mut PathBuf| path.starts_with(last));
            changed.push(path.to_owned());
        }
    });
    changed
}
