//! What the gate keeps for as long as the daemon runs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::audit::AuditLog;
use devhelp_sandbox::Sandboxes;
use devhelp_sandbox::terminals::Terminals;
use devhelp_workspace::changes::UndoStore;
use devhelp_workspace::root::Workspace;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::failure::Failures;
use crate::grants::Grant;
use crate::jobs::Jobs;
use crate::ledger::Ledger;
use crate::open_questions::OpenQuestions;
use crate::run::MoveReason;

/// What the daemon lends the gate.
pub struct GateParts {
    pub audit: Arc<AuditLog>,
    pub ledger: Arc<dyn Ledger>,
    pub undo: Arc<UndoStore>,
    pub sandboxes: Arc<Sandboxes>,
    pub terminals: Arc<Terminals>,
    /// The daemon waits for these before it exits. Jobs are among them.
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
}

/// The fields are private to this crate, so that whoever holds a gate cannot go round it.
pub struct Gate {
    pub(crate) audit: Arc<AuditLog>,
    pub(crate) ledger: Arc<dyn Ledger>,
    pub(crate) undo: Arc<UndoStore>,
    pub(crate) sandboxes: Arc<Sandboxes>,
    pub(crate) terminals: Arc<Terminals>,
    pub(crate) tasks: TaskTracker,
    pub(crate) shutdown: CancellationToken,
    pub(crate) failures: Failures,
    /// The workspaces in which a task has configured a build that only devhelp's copy has.
    pub(crate) built_on_copy: Mutex<HashMap<PathBuf, MoveReason>>,
    jobs: Jobs,
    questions: OpenQuestions,
}

impl Gate {
    pub fn new(parts: GateParts) -> Self {
        let GateParts {
            audit,
            ledger,
            undo,
            sandboxes,
            terminals,
            tasks,
            shutdown,
        } = parts;
        Self {
            audit,
            ledger,
            undo,
            sandboxes,
            terminals,
            tasks,
            shutdown,
            failures: Failures::default(),
            built_on_copy: Mutex::default(),
            jobs: Jobs::default(),
            questions: OpenQuestions::default(),
        }
    }

    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    pub fn questions(&self) -> &OpenQuestions {
        &self.questions
    }

    pub(crate) fn stored_grants(&self, workspace: &Workspace) -> Result<Vec<Grant>> {
        let stored = self.ledger.grants(Some(&workspace.key()))?;
        Ok(stored.into_iter().map(|stored| stored.grant).collect())
    }
}
