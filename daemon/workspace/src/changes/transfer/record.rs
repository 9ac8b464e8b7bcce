//! What both sides of a transfer last agreed that a directory holds.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::entry::invalid;
use crate::changes::twin::manifest::Version;

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Default)]
pub struct Dir {
    pub mode: u32,
    pub entries: BTreeMap<OsString, Node>,
}

pub enum Node {
    Dir(Dir),
    /// A regular file or a link.
    File(File),
    /// A folder that at least one side keeps to itself. See `own_dirs.rs`.
    Own {
        here: bool,
        there: bool,
    },
}

#[derive(Clone, Copy)]
pub struct File {
    pub state: FileState,
    /// This side's file, when it had that state. With `None`, only its content can tell.
    pub version: Option<Version>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    pub digest: Digest,
    pub size: u64,
    /// `None` for a link.
    pub mode: Option<u32>,
    pub modified: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest([u8; 20]);

impl Dir {
    pub fn with_mode(mode: u32) -> Self {
        Self {
            mode,
            entries: BTreeMap::new(),
        }
    }

    /// An error unless every name on the way is a directory, so no entry can lie behind a link.
    pub fn below(&mut self, path: &Path) -> io::Result<&mut Self> {
        let mut dir = self;
        for name in path {
            match dir.entries.get_mut(name) {
                Some(Node::Dir(inner)) => dir = inner,
                _ => return Err(invalid(format!("an entry in {path:?}, which is no directory"))),
            }
        }
        Ok(dir)
    }

    /// What a directory of that name holds stays on record.
    pub fn put_dir(&mut self, name: &OsStr, mode: u32) {
        match self.entries.get_mut(name) {
            Some(Node::Dir(dir)) => dir.mode = mode,
            _ => drop(self.entries.insert(name.to_owned(), Node::Dir(Self::with_mode(mode)))),
        }
    }

    pub fn put_file(&mut self, name: &OsStr, state: FileState, version: Option<Version>) {
        self.entries
            .insert(name.to_owned(), Node::File(File { state, version }));
    }

    /// Whether the name is this side's own folder, and whether it is the other side's.
    pub fn ownership(&self, name: &OsStr) -> (bool, bool) {
        match self.entries.get(name) {
            Some(&Node::Own { here, there }) => (here, there),
            _ => (false, false),
        }
    }

    pub fn set_ownership(&mut self, name: &OsStr, here: bool, there: bool) {
        if here || there {
            self.entries.insert(name.to_owned(), Node::Own { here, there });
        } else {
            self.entries.remove(name);
        }
    }
}

impl FileState {
    pub fn of_file((digest, size): (Digest, u64), mode: u32, modified: i64) -> Self {
        Self {
            digest,
            size,
            mode: Some(mode),
            modified,
        }
    }

    pub fn of_link(target: &OsStr) -> Self {
        Self {
            digest: Digest::of(blake3::Hasher::new().update(target.as_bytes())),
            size: 0,
            mode: None,
            modified: 0,
        }
    }
}

impl Digest {
    pub fn of(hasher: &blake3::Hasher) -> Self {
        let mut digest = [0; 20];
        hasher.finalize_xof().fill(&mut digest);
        Self(digest)
    }

    /// With the content's size.
    pub fn of_content(content: impl Read) -> io::Result<(Self, u64)> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(content)?;
        Ok((Self::of(&hasher), hasher.count()))
    }
}

/// Set-id bits never travel.
pub fn file_mode(mode: u32) -> u32 {
    mode & 0o777
}

/// Each side must be able to fill a directory, so its owner always has every right.
pub fn dir_mode(mode: u32) -> u32 {
    file_mode(mode) | 0o700
}

pub fn modified_nanos(metadata: &Metadata) -> i64 {
    let whole = metadata.mtime().saturating_mul(NANOS_PER_SECOND);
    whole.saturating_add(metadata.mtime_nsec())
}
