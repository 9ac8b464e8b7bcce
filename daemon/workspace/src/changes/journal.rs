//! `journal.json`: the stored form of a step. Each field that came after format 1 has a default.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Journal {
    pub format: u32,
    /// Names the step's temporary files in the workspace.
    pub id: String,
    pub phase: Phase,
    #[serde(with = "any_path")]
    pub workspace: PathBuf,
    /// Tells the workspace under another name.
    #[serde(default)]
    pub folder: Option<String>,
    /// The command or tool that made the change.
    pub title: String,
    /// The id that users see. A run's approved changes and its build output share it, through undo and redo.
    #[serde(default)]
    pub run: Option<String>,
    #[serde(default)]
    pub kind: Kind,
    /// This step is an undo, so to take it back is to redo.
    #[serde(default)]
    pub is_undone: bool,
    /// What the run did, in words.
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub worth: Worth,
    pub can_be_undone: bool,
    pub kept_bytes: u64,
    /// For an undo or a redo: the folder of the step that it takes back.
    pub undoes: Option<String>,
    /// For a change to git's data: what was checked out.
    pub head: Option<String>,
    pub swaps: Vec<Swap>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Staging,
    Swapping,
    Settling,
    /// A command is writing in place, and each swap names a file that has a backup.
    Guarding,
    Done,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Approved,
    /// Build output, which was kept without a question.
    Quiet,
    /// A command that ran outside the sandbox, such as a deploy. Nothing of it can be taken back.
    Lasting,
}

/// What a step keeps, in the order in which a full store gives it up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Worth {
    /// Only files that can be made again.
    Cache,
    /// Only files from build and dependency folders, which probably can.
    BuildFolder,
    #[default]
    Work,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Swap {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub action: Action,
    /// The stamp of what it is meant to replace.
    #[serde(default)]
    pub found: Option<String>,
    /// Tells the new content from the old one, when a crash comes just after the two were exchanged.
    #[serde(default)]
    pub staged_inode: Option<u64>,
    /// A digest of what the change put there.
    pub left: Option<String>,
    /// The file held uncommitted work of the user's before the change.
    pub had_users_work: bool,
    /// It replaces nothing that could not be made again.
    #[serde(default)]
    pub is_disposable: bool,
    /// It did not happen, or has been taken back.
    #[serde(default)]
    pub is_void: bool,
    /// For an undo or a redo: where the other step keeps this content.
    pub source: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Put,
    #[default]
    Delete,
    /// Of a directory. An owner is a user's id and a group's.
    Mode {
        from: u32,
        to: u32,
        #[serde(default)]
        from_owner: Option<(u32, u32)>,
        #[serde(default)]
        to_owner: Option<(u32, u32)>,
    },
}

impl Journal {
    pub fn new(workspace: &Path, title: &str, kind: Kind) -> Self {
        Self {
            format: FORMAT,
            id: devhelp_base::ids::new_id(),
            phase: Phase::Staging,
            workspace: workspace.to_owned(),
            folder: crate::root::folder_mark(workspace),
            title: title.to_owned(),
            run: None,
            kind,
            is_undone: false,
            summary: String::new(),
            worth: Worth::Work,
            can_be_undone: true,
            kept_bytes: 0,
            undoes: None,
            head: None,
            swaps: Vec::new(),
        }
    }
}

/// A path as a string, or as its bytes where it is not UTF-8.
mod any_path {
    use super::*;

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.to_str()
            .map_or_else(|| serde_json::Value::from(path.as_os_str().as_bytes()), Into::into)
            .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Ok(text.into()),
            bytes => Vec::deserialize(bytes)
                .map(|bytes| OsString::from_vec(bytes).into())
                .map_err(serde::de::Error::custom),
        }
    }
}
