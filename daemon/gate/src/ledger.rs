//! What the gate must remember across restarts. The daemon's session store implements it.

use anyhow::Result;
use devhelp_base::masked::Masked;
use serde_json::Value;

use crate::grants::{Grant, StoredGrant};
use crate::pending::PendingApproval;

/// Stands for all build output among a workspace's unseen changes. It is no file's path.
pub const UNSEEN_BUILD_OUTPUT: &str = "/";

/// How far a dispatch has got. Each state is stored before the step that it names, for recovery after a crash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DispatchState {
    Requested,
    /// A question is open.
    Waiting,
    Running,
    /// The command has ended, and its changes are not applied yet.
    Captured,
}

pub struct NewDispatch<'a> {
    pub id: &'a str,
    pub workspace: &'a str,
    pub session: Option<&'a str>,
    /// The id of the tool call that made the request.
    pub call: Option<&'a str>,
    /// A JSON object that says what was requested.
    pub label: Masked<Value>,
}

/// The methods are called from async code, so an implementation that waits for a disk must use `block_in_place`.
pub trait Ledger: Send + Sync {
    fn create_dispatch(&self, dispatch: NewDispatch) -> Result<()>;
    fn set_dispatch_state(&self, id: &str, state: DispatchState) -> Result<()>;
    /// Sets the state to running and syncs the disk, so that the start is known even after a power cut.
    fn mark_running_synced(&self, id: &str) -> Result<()>;
    fn finish_dispatch(&self, id: &str, outcome: &Masked<String>) -> Result<()>;

    /// One workspace's grants, or those of all workspaces.
    fn grants(&self, workspace: Option<&str>) -> Result<Vec<StoredGrant>>;
    /// Replaces any earlier grant with the same scope and expiry.
    fn save_grant(&self, workspace: &str, grant: &Masked<Grant>) -> Result<()>;
    fn delete_grant(&self, id: &str) -> Result<()>;

    /// The paths that a model changed without a question, newest first.
    fn unseen_changes(&self, workspace: &str) -> Result<Vec<String>>;
    fn has_unseen_changes(&self, workspace: &str) -> Result<bool>;
    fn add_unseen_changes(&self, workspace: &str, paths: &[String]) -> Result<()>;
    fn mark_seen(&self, workspace: &str, paths: &[String]) -> Result<()>;

    fn save_pending(&self, pending: &Masked<PendingApproval>) -> Result<()>;
    /// Finds a waiting question by its own id, or by its session's.
    fn pending(&self, id: &str) -> Result<Option<PendingApproval>>;
    /// Returns false if the question was gone already.
    fn remove_pending(&self, id: &str) -> Result<bool>;
    /// The sessions in which a question waits.
    fn waiting_sessions(&self) -> Result<Vec<String>>;
}
