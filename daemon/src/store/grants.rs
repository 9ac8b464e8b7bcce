//! Standing yeses that outlast a request, and the changes that suspend them.

use anyhow::Result;
use rusqlite::params;

use super::forms::{ExpiryForm, ScopeForm};
use super::{Store, json_column};
use crate::gate::{Grant, StoredGrant};

impl Store {
    /// Replaces any earlier grant with the same scope and expiry.
    pub fn save_grant(&self, workspace: &str, grant: &Grant) -> Result<()> {
        let scope = serde_json::to_string(&ScopeForm::from(grant.scope.clone()))?;
        let expiry = serde_json::to_string(&ExpiryForm::from(grant.expiry.clone()))?;
        self.write_synced(
            "INSERT OR REPLACE INTO grants VALUES (?, ?, ?, ?, ?, ?)",
            params![
                devhelp_base::ids::new_id(),
                workspace,
                scope,
                grant.fingerprint,
                expiry,
                devhelp_base::time::now()
            ],
        )?;
        Ok(())
    }

    /// One workspace's, or everyone's.
    pub fn grants(&self, workspace: Option<&str>) -> Result<Vec<StoredGrant>> {
        let condition = if workspace.is_some() {
            "workspace = ?"
        } else {
            "? IS NULL"
        };
        let select = format!(
            "SELECT id, workspace, created, scope, fingerprint, expiry FROM grants WHERE {condition} ORDER BY created"
        );
        self.rows(&select, [workspace], |row| {
            let grant = Grant {
                scope: json_column::<ScopeForm>(row, 3)?.into(),
                fingerprint: row.get(4)?,
                expiry: json_column::<ExpiryForm>(row, 5)?.into(),
            };
            Ok(StoredGrant {
                id: row.get(0)?,
                workspace: row.get(1)?,
                created: row.get(2)?,
                grant,
            })
        })
    }

    pub fn delete_grant(&self, id: &str) -> Result<()> {
        self.write_synced("DELETE FROM grants WHERE id = ?", [id]).map(drop)
    }

    pub fn add_unseen_changes(&self, workspace: &str, paths: &[String]) -> Result<()> {
        self.for_each_path("INSERT OR IGNORE INTO unseen_changes VALUES (?, ?)", workspace, paths)
    }

    pub fn mark_seen(&self, workspace: &str, paths: &[String]) -> Result<()> {
        self.for_each_path(
            "DELETE FROM unseen_changes WHERE workspace = ? AND path = ?",
            workspace,
            paths,
        )
    }

    pub fn has_unseen_changes(&self, workspace: &str) -> Result<bool> {
        Ok(self
            .row(
                "SELECT 1 FROM unseen_changes WHERE workspace = ? LIMIT 1",
                [workspace],
                |_| Ok(()),
            )?
            .is_some())
    }

    /// Newest first, since those are the likeliest to matter.
    pub fn unseen_changes(&self, workspace: &str) -> Result<Vec<String>> {
        self.rows(
            "SELECT path FROM unseen_changes WHERE workspace = ? ORDER BY rowid DESC",
            [workspace],
            |row| Ok(row.get(0)?),
        )
    }

    fn for_each_path(&self, sql: &str, workspace: &str, paths: &[String]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.transaction(|store| {
            paths
                .iter()
                .try_for_each(|path| Ok(store.prepare_cached(sql)?.execute([workspace, path]).map(drop)?))
        })
    }
}
