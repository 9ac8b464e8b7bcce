//! The stored form of a step, `journal.json`.
//!
//! Journals that earlier releases wrote must still load. Never change a serialised name, and give each new field a
//! default.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Journal {
    pub format: u32,
    /// A unique id, which is part of the names of the step's temporary files in the workspace.
    pub id: String,
    pub phase: Phase,
    #[serde(with = "crate::changes::any_path")]
    pub workspace: PathBuf,
    /// Identifies the workspace's directory even after a rename. See [`crate::root::folder_mark`].
    #[serde(default, rename = "folder")]
    pub workspace_mark: Option<String>,
    /// The command or tool that made the change.
    pub title: String,
    /// The id that users see. A run's approved changes and its build output share it, and undo and redo keep it.
    #[serde(default, rename = "run")]
    pub run_id: Option<String>,
    #[serde(default)]
    pub kind: Kind,
    /// Whether this step is an undo, so that to take it back is to redo.
    #[serde(default)]
    #[serde(rename = "is_undone")]
    pub is_undo: bool,
    /// What the run did, in words.
    #[serde(default)]
    pub summary: String,
    #[serde(default, rename = "worth")]
    pub priority: Priority,
    /// Whether the step saves what it replaces.
    pub can_be_undone: bool,
    /// The size of what the step replaces.
    #[serde(rename = "kept_bytes")]
    pub saved_bytes: u64,
    /// For an undo or a redo, the directory name of the step that it takes back.
    #[serde(rename = "undoes")]
    pub reversed_step: Option<String>,
    /// For a change to git's data, the content of `HEAD` before the change.
    pub head: Option<String>,
    pub swaps: Vec<Swap>,
}

/// How far a step has got. `apply::transaction` describes the first three phases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Staging,
    Swapping,
    #[serde(rename = "settling")]
    Finalizing,
    /// A command is writing in place, and each swap names a file that has a backup.
    Guarding,
    Done,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Approved,
    /// Build output, which was applied without asking.
    Quiet,
    /// A command that ran outside the sandbox, such as a deploy. Its effects cannot be undone.
    Lasting,
}

/// How valuable a step's saved content is. A full store evicts the lowest priority first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// Only files that can be generated again.
    Cache,
    /// Only files from build and dependency folders, which can probably be generated again.
    BuildFolder,
    #[default]
    Work,
}

/// The part of a step that changes one path.
#[derive(Default, Serialize, Deserialize)]
pub struct Swap {
    #[serde(with = "crate::changes::any_path")]
    pub path: PathBuf,
    pub action: Action,
    /// The stamp of the content that the swap is meant to replace. Journals of format 1 have none.
    #[serde(default, rename = "found")]
    pub old_stamp: Option<String>,
    /// The inode of the new content. It tells the new content from the old if a crash follows their exchange.
    #[serde(default)]
    pub staged_inode: Option<u64>,
    /// A digest of the content that the swap put in place.
    #[serde(rename = "left")]
    pub new_digest: Option<String>,
    /// Whether the path held uncommitted work of the user's before the change.
    pub had_users_work: bool,
    /// Whether everything that the swap replaces can be generated again.
    #[serde(default)]
    pub is_disposable: bool,
    /// Whether the swap is to be ignored, because it did not happen or has been taken back.
    #[serde(default)]
    pub is_void: bool,
    /// For an undo or a redo, where the new content is saved, relative to the reversed step's directory.
    pub source: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Creates or replaces the path.
    Put,
    #[default]
    Delete,
    /// Changes the mode of a directory, and possibly its owner, which is a user id and a group id.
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
            workspace_mark: crate::root::folder_id(workspace),
            title: title.to_owned(),
            run_id: None,
            kind,
            is_undo: false,
            summary: String::new(),
            priority: Priority::Work,
            can_be_undone: true,
            saved_bytes: 0,
            reversed_step: None,
            head: None,
            swaps: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_journal_is_written_back_unchanged() {
        let stored = concat!(
            r#"{"format":2,"id":"a1","phase":"settling","workspace":"/w","folder":"1:2","title":"make","run":"b2","#,
            r#""kind":"quiet","is_undone":true,"summary":"deletes x","worth":"build_folder","can_be_undone":true,"#,
            r#""kept_bytes":3,"undoes":"0000000001-ab","head":"c3","swaps":[{"path":[47,255],"action":"put","#,
            r#""found":"d4","staged_inode":5,"left":"e6","had_users_work":true,"is_disposable":true,"is_void":true,"#,
            r#""source":"0"}]}"#,
        );
        let journal: Journal = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&journal).unwrap(), stored);
    }
}
