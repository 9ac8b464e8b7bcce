//! The marks by which a session's workspace is known again after a move.

use anyhow::Result;
use rusqlite::params;

use super::Store;

/// A session from before format 3 has neither.
#[derive(Default, PartialEq, Eq)]
pub struct Marks {
    /// It survives a rename.
    pub folder: Option<String>,
    /// It also survives a move to another disk, but a copy has the same.
    pub history: Option<String>,
}

impl Store {
    pub fn marks_of(&self, session: &str) -> Result<Marks> {
        let select = "SELECT folder_mark, history_mark FROM sessions WHERE id = ?";
        Ok(self
            .row(select, [session], |row| {
                Ok(Marks {
                    folder: row.get(0)?,
                    history: row.get(1)?,
                })
            })?
            .unwrap_or_default())
    }

    /// The sessions of other workspaces that share a mark, each with its workspace.
    pub fn sessions_marked_alike(&self, workspace: &str, marks: &Marks) -> Result<Vec<(String, String)>> {
        let select = "SELECT id, workspace FROM sessions
             WHERE (folder_mark = ?2 OR history_mark = ?3) AND workspace != ?1 AND NOT running";
        self.rows(select, params![workspace, marks.folder, marks.history], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    }

    /// Trust and other standing yeses stay behind. What a model changed unseen comes along, since it only takes away.
    pub fn move_session(&self, session: &str, from: &str, to: &str) -> Result<()> {
        self.transaction(|store| {
            store.execute("UPDATE sessions SET workspace = ? WHERE id = ?", [to, session])?;
            store.execute(
                "INSERT OR IGNORE INTO unseen_changes SELECT ?, path FROM unseen_changes WHERE workspace = ?",
                [to, from],
            )?;
            Ok(())
        })
    }
}
