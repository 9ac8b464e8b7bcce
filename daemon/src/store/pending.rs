//! The open questions of sessions, with what it takes to go on from them after a restart.

use anyhow::Result;
use devhelp_gate::PendingApproval;
use rusqlite::Row;

use super::forms::PendingForm;
use super::{Store, json_column};

impl Store {
    /// Oldest first. One that cannot be read costs only itself.
    pub fn all_pending(&self) -> Result<Vec<PendingApproval>> {
        Ok(self
            .rows("SELECT body FROM parked ORDER BY rowid", [], pending_row)?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Each as its id and its session's.
    pub fn unreadable_pending(&self) -> Result<Vec<(String, String)>> {
        let unreadable = |row: &Row| match pending_row(row)? {
            Some(_) => Ok(None),
            None => Ok(Some((row.get(1)?, row.get(2)?))),
        };
        Ok(self
            .rows("SELECT body, id, session FROM parked", [], unreadable)?
            .into_iter()
            .flatten()
            .collect())
    }
}

pub(super) fn pending_row(row: &Row) -> Result<Option<PendingApproval>> {
    Ok(json_column::<PendingForm>(row, 0).ok().map(PendingApproval::from))
}
