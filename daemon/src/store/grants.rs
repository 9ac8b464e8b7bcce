//! Standing yeses that outlast a request.

use anyhow::Result;
use rusqlite::params;

use super::{Store, json_column};
use crate::gate::Grant;

impl Store {
    /// Replaces any earlier grant with the same scope and expiry.
    pub fn save_grant(&self, workspace: &str, grant: &Grant) -> Result<()> {
        let (scope, expiry) = (serde_json::to_string(&grant.scope)?, serde_json::to_string(&grant.expiry)?);
        self.write_synced(
            "INSERT OR REPLACE INTO grants VALUES (?, ?, ?, ?, ?, ?)",
            params![crate::new_id(), workspace, scope, grant.fingerprint, expiry, crate::now()],
        )?;
        Ok(())
    }

    pub fn grants(&self, workspace: &str) -> Result<Vec<Grant>> {
        self.rows("SELECT scope, fingerprint, expiry FROM grants WHERE workspace = ?", [workspace], |row| {
            Ok(Grant { scope: json_column(row, 0)?, fingerprint: row.get(1)?, expiry: json_column(row, 2)? })
        })
    }
}
