//! Finds out whether a run saved a file's content in a stash or a commit. Such content is not lost.
//!
//! That an object was written proves nothing: a dropped stash, or a commit that was reset, leaves its objects behind.
//! So this follows the new commits from the references that lead to them.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use devhelp_base::files::open_regular;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::git_refs::GitFiles;
use crate::changes::disk::files::exists;
use crate::changes::{Change, loose_objects_for};
use crate::git::GitDirs;

/// A larger file is not hashed, and counts as not saved.
pub const MAX_HASHED_FILE_BYTES: u64 = 64 << 20;
const MAX_OBJECT_BYTES: usize = 16 << 20;

pub struct SavedByGit {
    objects_dir: PathBuf,
    /// Where each blob of the new commits would be stored as a loose object.
    blobs: HashSet<PathBuf>,
}

impl SavedByGit {
    /// Only loose objects are read. Whatever a run packs counts as not saved, which can only add a warning.
    pub fn new(changes: &[Change], git: &GitDirs) -> Self {
        let changes: Vec<&Change> = changes.iter().collect();
        let files = GitFiles::after(git, &changes);
        let mut saved = Self {
            objects_dir: git.common.join("objects"),
            blobs: HashSet::new(),
        };

        let mut pending = files.tips();
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop() {
            let Some(path) = saved.path_of(&id).filter(|path| seen.insert(path.clone())) else {
                continue;
            };
            let Some(object) = files.locate(&path).and_then(|stored| inflate(&stored)) else {
                continue;
            };
            let Some(header_end) = object.iter().position(|byte| *byte == 0) else {
                continue;
            };
            let body = &object[header_end + 1..];
            if object.starts_with(b"tree ") {
                saved.read_tree(body, id.len() / 2, &mut pending);
            } else if !object.starts_with(b"blob ") && !exists(&path) {
                // The history from before the run has none of the uncommitted work, and is not followed.
                pending.extend(ids_in_header(body));
            }
        }
        saved
    }

    /// Whether the current content of `file` is saved.
    pub fn contains(&self, file: &Path) -> bool {
        let can_hash = file
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_HASHED_FILE_BYTES);
        if !can_hash || self.blobs.is_empty() {
            return false;
        }
        let Ok(content) = std::fs::read(file) else {
            return false;
        };
        loose_objects_for(&self.objects_dir, &content).any(|object| self.blobs.contains(&object))
    }

    pub fn contains_blob(&self, id: &str) -> bool {
        self.path_of(id).is_some_and(|object| self.blobs.contains(&object))
    }

    /// Each entry is a mode, a space, a name, a zero byte and a binary id.
    fn read_tree(&mut self, mut entries: &[u8], id_bytes: usize, subtrees: &mut Vec<String>) {
        while let Some(name_end) = entries.iter().position(|byte| *byte == 0)
            && let Some((id, rest)) = entries[name_end + 1..].split_at_checked(id_bytes)
        {
            let id: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
            if entries.starts_with(b"40000 ") {
                subtrees.push(id);
            } else {
                self.blobs.extend(self.path_of(&id));
            }
            entries = rest;
        }
    }

    fn path_of(&self, id: &str) -> Option<PathBuf> {
        let is_id = id.len() > 2 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| self.objects_dir.join(&id[..2]).join(&id[2..]))
    }
}

fn inflate(stored: &Path) -> Option<Vec<u8>> {
    let mut compressed = Vec::new();
    let file = open_regular(stored).ok()?;
    file.take(MAX_OBJECT_BYTES as u64).read_to_end(&mut compressed).ok()?;
    decompress_to_vec_zlib_with_limit(&compressed, MAX_OBJECT_BYTES).ok()
}

/// What a commit or a tag points to.
fn ids_in_header(body: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(body);
    let fields = text
        .lines()
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.split_once(' '));
    let pointers = fields.filter(|(name, _)| ["tree", "parent", "object"].contains(name));
    pointers.map(|(_, id)| id.to_owned()).collect()
}
