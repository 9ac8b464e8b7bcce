//! The store as the gate's ledger: dispatches, grants, unseen changes and waiting questions.

use anyhow::Result;
use devhelp_base::masked::Masked;
use devhelp_gate::{DispatchState, Grant, Ledger, NewDispatch, PendingApproval, StoredGrant};
use rusqlite::params;

use super::dispatches::state_name;
use super::forms::{ExpiryForm, PendingForm, ScopeForm};
use super::pending::parse_pending;
use super::{Store, execute, json_column};

const SET_STATE: &str = "UPDATE dispatches SET state = ? WHERE id = ?";

impl Ledger for Store {
    fn create_dispatch(&self, dispatch: NewDispatch) -> Result<()> {
        let NewDispatch {
            id,
            workspace,
            session,
            call,
            label,
        } = dispatch;
        let mut request = label.into_inner();
        request["dispatch"] = id.into();
        request["workspace"] = workspace.into();
        self.write(
            "INSERT INTO dispatches (id, session, call, state, request) VALUES (?, ?, ?, 'requested', ?)",
            params![id, session, call, request.to_string()],
        )?;
        Ok(())
    }

    fn set_dispatch_state(&self, id: &str, state: DispatchState) -> Result<()> {
        self.write(SET_STATE, [state_name(state), id])?;
        Ok(())
    }

    fn mark_running_synced(&self, id: &str) -> Result<()> {
        self.write_synced(SET_STATE, [state_name(DispatchState::Running), id])?;
        Ok(())
    }

    fn finish_dispatch(&self, id: &str, outcome: &Masked<String>) -> Result<()> {
        let finish = "UPDATE dispatches SET state = 'finished', outcome = ? WHERE id = ? AND session NOT NULL";
        // Only a session ever reads an outcome back, so the dispatch of a direct run is deleted instead.
        if self.write(finish, [outcome.as_str(), id])? == 0 {
            self.write("DELETE FROM dispatches WHERE id = ?", [id])?;
        }
        Ok(())
    }

    fn save_grant(&self, workspace: &str, grant: &Masked<Grant>) -> Result<()> {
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

    fn grants(&self, workspace: Option<&str>) -> Result<Vec<StoredGrant>> {
        // Both conditions take one parameter. A plain `workspace = ?` lets SQLite use its index.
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

    fn delete_grant(&self, id: &str) -> Result<()> {
        self.write_synced("DELETE FROM grants WHERE id = ?", [id])?;
        Ok(())
    }

    fn add_unseen_changes(&self, workspace: &str, paths: &[String]) -> Result<()> {
        self.write_for_each_path("INSERT OR IGNORE INTO unseen_changes VALUES (?, ?)", workspace, paths)
    }

    fn mark_seen(&self, workspace: &str, paths: &[String]) -> Result<()> {
        self.write_for_each_path(
            "DELETE FROM unseen_changes WHERE workspace = ? AND path = ?",
            workspace,
            paths,
        )
    }

    fn has_unseen_changes(&self, workspace: &str) -> Result<bool> {
        self.has_row("SELECT 1 FROM unseen_changes WHERE workspace = ? LIMIT 1", [workspace])
    }

    fn unseen_changes(&self, workspace: &str) -> Result<Vec<String>> {
        self.rows(
            "SELECT path FROM unseen_changes WHERE workspace = ? ORDER BY rowid DESC",
            [workspace],
            |row| Ok(row.get(0)?),
        )
    }

    fn save_pending(&self, pending: &Masked<PendingApproval>) -> Result<()> {
        let body = serde_json::to_string(&PendingForm::from(PendingApproval::clone(pending)))?;
        self.write(
            "INSERT OR REPLACE INTO parked VALUES (?, ?, ?)",
            params![pending.id, pending.session, body],
        )?;
        Ok(())
    }

    fn waiting_sessions(&self) -> Result<Vec<String>> {
        self.rows("SELECT session FROM parked", [], |row| Ok(row.get(0)?))
    }

    fn remove_pending(&self, question: &str) -> Result<bool> {
        Ok(self.write("DELETE FROM parked WHERE id = ?", [question])? > 0)
    }

    fn pending(&self, id: &str) -> Result<Option<PendingApproval>> {
        let select = "SELECT body FROM parked WHERE id = ?1 OR session = ?1";
        let parsed = self.row(select, [id], |row| Ok(parse_pending(row)))?;
        Ok(parsed.flatten())
    }
}

impl Store {
    /// Runs `sql` with the workspace and each of the paths, all in one transaction.
    fn write_for_each_path(&self, sql: &str, workspace: &str, paths: &[String]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.transaction(|connection| {
            for path in paths {
                execute(connection, sql, [workspace, path])?;
            }
            Ok(())
        })
    }
}
