//! Keeps a copy of the workspace on another machine equal to this one, and brings a command's changes back.
//!
//! Each side has a [`Tree`], which records what the two last agreed on. A side sends what differs from that record as a
//! list of entries, and both then update their records. So only changed files travel, in either direction.
//!
//! [`Source`] is the daemon's side, and [`Replica`] the other machine's. Neither trusts a path that it receives.

mod entry;
mod own_dirs;
mod paths;
mod record;
mod replica;
mod scan;
mod seed;
mod sending;
mod source;
#[cfg(test)]
mod tests;
mod upper_layer;
mod writer;

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use self::paths::RemotePaths;
use self::record::Dir;
pub use self::replica::{Replica, Report};
pub use self::source::{Received, Source, View};
use super::twin::dirty::Dirty;
use super::twin::watch::Watch;

/// A workspace, or the git directory of a linked worktree.
#[derive(Clone)]
pub struct Root {
    pub path: PathBuf,
    pub is_git_dir: bool,
}

impl Root {
    /// The first of `paths` is the workspace's, and any other a git directory.
    pub fn all(paths: &[PathBuf]) -> impl Iterator<Item = Self> {
        paths.iter().enumerate().map(|(position, path)| Self {
            path: path.clone(),
            is_git_dir: position > 0,
        })
    }

    fn has_git_data_at(&self, path: &Path) -> bool {
        let below = path.strip_prefix(&self.path).unwrap_or(path);
        self.is_git_dir || below.iter().any(|name| name == ".git")
    }
}

/// One side's directory, with the record of what both sides have in it.
struct Tree {
    root: Root,
    record: Dir,
    /// Without a watch, every scan walks.
    watch: Option<Watch>,
    /// Where this side may differ from the record.
    dirty: Dirty,
    /// The root's device and inode. A watch does not tell that a directory above was moved.
    root_id: (u64, u64),
}

impl Tree {
    fn at(root: Root) -> Self {
        Self {
            root,
            record: Dir::default(),
            watch: Watch::start(),
            dirty: Dirty::everything(),
            root_id: (0, 0),
        }
    }

    /// Returns where a scan has to look, and starts a new list.
    fn take_dirty(&mut self) -> io::Result<Dirty> {
        let metadata = self.root.path.metadata()?;
        let root_id = (metadata.dev(), metadata.ino());
        let has_new_root = std::mem::replace(&mut self.root_id, root_id) != root_id;
        self.watch.take_if(|watch| !watch.is_complete());
        match &mut self.watch {
            Some(watch) if !has_new_root => drop(watch.read_events(&mut self.dirty)),
            _ => self.dirty = Dirty::everything(),
        }
        Ok(std::mem::take(&mut self.dirty))
    }
}
