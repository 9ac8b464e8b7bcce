//! Git's stores of content: its own, each submodule's and nested repository's, and those of LFS and annex.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gix_hash::Kind;

use super::files::{exists, look};
use super::{Change, New};
use crate::git::GitDirs;

const MAX_HASHED_LEN: u64 = 64 << 20;

/// Whether `path` is such a store or lies in one. A later commit may rest on anything there.
pub fn is_in_object_store(path: &Path) -> bool {
    path.ancestors().any(|above| {
        let is_named_so = ["objects", "lfs", "annex"].iter().any(|name| above.ends_with(name));
        is_named_so
            && ["HEAD", "objects", "refs"]
                .iter()
                .all(|name| exists(&above.with_file_name(name)))
    })
}

/// Knows which files' content a run has put into a stash or a commit.
pub struct SavedByGit<'a> {
    objects: PathBuf,
    written: HashMap<&'a Path, &'a Path>,
    stashes: bool,
}

impl<'a> SavedByGit<'a> {
    /// `None` unless the run moves a reference, without which no new object could be found again.
    pub fn new(changes: &'a [Change], git: &GitDirs) -> Option<Self> {
        let mut written = HashMap::new();
        for change in changes.iter().filter(|change| change.path.starts_with(&git.common)) {
            if let New::Content(staged) = &change.new {
                written.insert(change.path.as_path(), staged.as_path());
            }
        }
        let refs = git.common.join("refs");
        if !written.keys().any(|path| path.starts_with(&refs)) {
            return None;
        }
        let stashes = written.contains_key(refs.join("stash").as_path());
        Some(Self {
            objects: git.common.join("objects"),
            written,
            stashes,
        })
    }

    pub fn holds(&self, file: &Path) -> bool {
        if !look(file)
            .ok()
            .flatten()
            .is_some_and(|metadata| metadata.is_file() && metadata.len() <= MAX_HASHED_LEN)
        {
            return false;
        }
        let Ok(content) = std::fs::read(file) else { return false };
        loose_objects_for(&self.objects, &content).any(|object| {
            let in_new_folder = || Some(self.written.get(object.parent()?)?.join(object.file_name()?));
            let is_new =
                self.written.contains_key(object.as_path()) || in_new_folder().is_some_and(|staged| exists(&staged));
            // The object of a staged file is there already.
            is_new || (self.stashes && exists(&object))
        })
    }
}

/// Where git would store this content in `objects`, under each kind of hash.
pub fn loose_objects_for(objects: &Path, content: &[u8]) -> impl Iterator<Item = PathBuf> {
    [Kind::Sha1, Kind::Sha256].into_iter().filter_map(move |kind| {
        let mut hasher = gix_hash::hasher(kind);
        hasher.update(format!("blob {}\0", content.len()).as_bytes());
        hasher.update(content);
        let id = hasher.try_finalize().ok()?.to_string();
        Some(objects.join(&id[..2]).join(&id[2..]))
    })
}
