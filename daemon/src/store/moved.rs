//! Recognises a session's workspace after it has been moved or renamed.

use anyhow::Result;
use rusqlite::params;

use super::Store;

/// What identifies a workspace apart from its path. A session from before format 3 has neither field.
#[derive(Default, PartialEq, Eq)]
pub struct WorkspaceIdentity {
    /// Identifies the folder on its file system, and so survives a rename.
    pub folder: Option<String>,
    /// A hash of the first entry in git's reflog. It also survives a move to another disk, but a copy has the same.
    pub reflog: Option<String>,
}

impl Store {
    pub fn workspace_identity(&self, session: &str) -> Result<WorkspaceIdentity> {
        let select = "SELECT folder_mark, history_mark FROM sessions WHERE id = ?";
        let identity = self.row(select, [session], |row| {
            Ok(WorkspaceIdentity {
                folder: row.get(0)?,
                reflog: row.get(1)?,
            })
        })?;
        Ok(identity.unwrap_or_default())
    }

    /// The id and workspace of each idle session that is stored under another path, but matches a part of `identity`.
    pub fn sessions_sharing_identity(
        &self,
        workspace: &str,
        identity: &WorkspaceIdentity,
    ) -> Result<Vec<(String, String)>> {
        let select = "SELECT id, workspace FROM sessions
             WHERE (folder_mark = ?2 OR history_mark = ?3) AND workspace != ?1 AND NOT running";
        self.rows(select, params![workspace, identity.folder, identity.reflog], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    }

    /// Grants stay with the old path. The record of unseen changes is copied, since it can only restrict what runs.
    pub fn move_session(&self, session: &str, from: &str, to: &str) -> Result<()> {
        self.transaction(|connection| {
            connection.execute("UPDATE sessions SET workspace = ? WHERE id = ?", [to, session])?;
            connection.execute(
                "INSERT OR IGNORE INTO unseen_changes SELECT ?, path FROM unseen_changes WHERE workspace = ?",
                [to, from],
            )?;
            Ok(())
        })
    }
}
