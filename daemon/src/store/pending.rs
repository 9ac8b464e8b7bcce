//! Lists the questions that wait for an answer. Their table is named `parked`.

use anyhow::Result;
use devhelp_gate::PendingApproval;
use rusqlite::Row;

use super::forms::PendingForm;
use super::{Store, json_column};

impl Store {
    /// The waiting questions, oldest first, without any that cannot be read.
    pub fn all_pending(&self) -> Result<Vec<PendingApproval>> {
        let select = "SELECT body FROM parked ORDER BY rowid";
        let parsed = self.rows(select, [], |row| Ok(parse_pending(row)))?;
        Ok(parsed.into_iter().flatten().collect())
    }

    /// The id of each waiting question that cannot be read, with the id of its session.
    pub fn unreadable_pending(&self) -> Result<Vec<(String, String)>> {
        let ids = self.rows("SELECT body, id, session FROM parked", [], |row| {
            if parse_pending(row).is_some() {
                return Ok(None);
            }
            Ok(Some((row.get(1)?, row.get(2)?)))
        })?;
        Ok(ids.into_iter().flatten().collect())
    }
}

/// Reads the question in the row's first column. Returns `None` if it is damaged or in an unknown form.
pub(super) fn parse_pending(row: &Row) -> Option<PendingApproval> {
    let form: PendingForm = json_column(row, 0).ok()?;
    Some(form.into())
}
