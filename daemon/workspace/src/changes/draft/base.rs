//! A base: what was at a real path when a draft began to cover it. The user's later edits are measured against it.
//!
//! A path with no base is safe too. It counts as edited if the real one has changed at all since the draft began.

use std::path::{Path, PathBuf};
use std::{fs, io};

use devhelp_proto::limits::MIB;
use serde::{Deserialize, Serialize};

use crate::changes::databases;
use crate::changes::disk::files::mode;
use crate::changes::disk::stamp;
use crate::git::GitDirs;

const MAX_MERGED_BYTES: u64 = 4 * MIB as u64;
const COPIES_DIR: &str = "bases";

/// This is stored with the draft. Never rename or remove a variant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    Missing,
    /// A file or a symlink.
    File {
        digest: String,
        mode: u32,
    },
    Dir {
        digest: String,
    },
    /// The real path changed while the step ran, so what the step saw of it is not known.
    Unknown,
}

impl Base {
    /// What is at the real `path` now.
    pub fn of(path: &Path, git: Option<&GitDirs>) -> Self {
        let Ok(metadata) = path.symlink_metadata() else {
            return Self::Missing;
        };
        if metadata.is_dir() {
            return Self::Dir {
                digest: stamp::of_tree(path),
            };
        }
        // Even a program that only reads a database may leave an empty log.
        if metadata.len() == 0 && databases::is_log(path) && databases::main_file_of(path).is_some() {
            return Self::Missing;
        }
        Self::File {
            digest: stamp::of_content(path, path, git),
            mode: mode(&metadata),
        }
    }

    pub fn is_current(&self, path: &Path, git: Option<&GitDirs>) -> bool {
        *self == Self::of(path, git)
    }

    /// Keeps the text of the real `path` in the draft at `draft_dir`, for a later merge.
    pub fn keep_text(&self, path: &Path, draft_dir: &Path) -> io::Result<()> {
        let (Some(copy), Some(text)) = (self.copy_in(draft_dir), mergeable_text(path)) else {
            return Ok(());
        };
        fs::create_dir_all(draft_dir.join(COPIES_DIR))?;
        fs::write(copy, text)
    }

    pub fn text(&self, draft_dir: &Path) -> Option<String> {
        mergeable_text(&self.copy_in(draft_dir)?)
    }

    fn copy_in(&self, draft_dir: &Path) -> Option<PathBuf> {
        match self {
            Self::File { digest, .. } => Some(draft_dir.join(COPIES_DIR).join(digest)),
            Self::Missing | Self::Dir { .. } | Self::Unknown => None,
        }
    }
}

/// `None` for anything but a regular text file of moderate size.
pub fn mergeable_text(file: &Path) -> Option<String> {
    let metadata = file.symlink_metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_MERGED_BYTES {
        return None;
    }
    fs::read_to_string(file).ok().filter(|text| !text.contains('\0'))
}
