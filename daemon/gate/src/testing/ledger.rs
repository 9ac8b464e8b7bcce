//! A ledger that keeps everything in memory.

use anyhow::Result;
use devhelp_base::masked::Masked;
use parking_lot::Mutex;

use crate::grants::{Grant, StoredGrant};
use crate::ledger::{DispatchState, Ledger, NewDispatch};
use crate::pending::PendingApproval;

/// It serves one workspace, and does not keep the state of dispatches, which only recovery reads.
#[derive(Default)]
pub struct MemoryLedger {
    pub grants: Mutex<Vec<Grant>>,
    pub unseen_changes: Mutex<Vec<String>>,
    pub pending: Mutex<Option<PendingApproval>>,
}

impl Ledger for MemoryLedger {
    fn create_dispatch(&self, _: NewDispatch) -> Result<()> {
        Ok(())
    }

    fn set_dispatch_state(&self, _: &str, _: DispatchState) -> Result<()> {
        Ok(())
    }

    fn mark_running_synced(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn finish_dispatch(&self, _: &str, _: &Masked<String>) -> Result<()> {
        Ok(())
    }

    fn grants(&self, workspace: Option<&str>) -> Result<Vec<StoredGrant>> {
        let stored = |grant: &Grant| StoredGrant {
            id: grant.describe(),
            workspace: workspace.unwrap_or_default().to_owned(),
            created: String::new(),
            grant: grant.clone(),
        };
        Ok(self.grants.lock().iter().map(stored).collect())
    }

    fn save_grant(&self, _: &str, grant: &Masked<Grant>) -> Result<()> {
        self.grants.lock().push(grant.clone().into_inner());
        Ok(())
    }

    fn delete_grant(&self, id: &str) -> Result<()> {
        self.grants.lock().retain(|grant| grant.describe() != id);
        Ok(())
    }

    fn unseen_changes(&self, _: &str) -> Result<Vec<String>> {
        Ok(self.unseen_changes.lock().clone())
    }

    fn has_unseen_changes(&self, _: &str) -> Result<bool> {
        Ok(!self.unseen_changes.lock().is_empty())
    }

    fn add_unseen_changes(&self, _: &str, paths: &[String]) -> Result<()> {
        self.unseen_changes.lock().extend_from_slice(paths);
        Ok(())
    }

    fn mark_seen(&self, _: &str, paths: &[String]) -> Result<()> {
        self.unseen_changes.lock().retain(|path| !paths.contains(path));
        Ok(())
    }

    fn save_pending(&self, pending: &Masked<PendingApproval>) -> Result<()> {
        *self.pending.lock() = Some(pending.clone().into_inner());
        Ok(())
    }

    fn pending(&self, _: &str) -> Result<Option<PendingApproval>> {
        Ok(self.pending.lock().clone())
    }

    fn waiting_sessions(&self) -> Result<Vec<String>> {
        Ok(self
            .pending
            .lock()
            .iter()
            .map(|pending| pending.session.clone())
            .collect())
    }

    fn remove_pending(&self, _: &str) -> Result<bool> {
        Ok(self.pending.lock().take().is_some())
    }
}
