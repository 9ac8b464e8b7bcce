//! A session's question outlives the daemon. Its answer then starts a turn that takes up the unanswered call.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use devhelp_base::event::{Question, Reply};
use devhelp_sandbox::spec::RunDir;
use devhelp_workspace::layer::OverlayLayer;
use serde_json::json;

use super::verdict::Report;
use super::{Escalation, Grant};
use crate::state::Daemon;

/// `store/forms.rs` has the form in which it is stored.
#[derive(Clone)]
pub struct Parked {
    pub id: String,
    pub session: String,
    pub asked: String,
    pub question: Question,
    /// Of what a yes would run. The answer counts only for the same question about the same thing.
    pub fingerprint: String,
    pub turn: TurnTerms,
    /// The needs that have passed, which are not run again.
    pub passed: Vec<Passed>,
    /// For a question that follows a run: that run, which is not repeated either.
    pub held: Option<HeldRun>,
    /// It is about a command that is running, or is a subagent's, and so ends with the daemon.
    pub lapses: bool,
    /// What `d` shows, where no held run can give it.
    pub diff: Option<String>,
    /// What the turn has spent and achieved so far.
    pub tally: Option<serde_json::Value>,
}

/// An escalation, and what in a failure called for it.
pub type Offered = (Escalation, String);

/// A task's id and arguments.
pub type Passed = (String, Vec<String>);

/// What the turn was started with, but for the environment.
#[derive(Clone, Default)]
pub struct TurnTerms {
    pub dir: PathBuf,
    pub max_steps: u32,
    /// A limit that the user set does. The usual one does not, since an executor alone may take as many.
    pub counts_subagents: bool,
    /// In US dollars.
    pub max_cost: Option<f64>,
    pub dry_run: bool,
    pub grants: Vec<Grant>,
}

#[derive(Clone)]
pub struct HeldRun {
    pub report: Report,
    /// Without one, the question is about the run's changes.
    pub offer: Option<Offered>,
    pub cell: PathBuf,
    pub layers: Vec<OverlayLayer>,
    pub hidden: Vec<PathBuf>,
    pub since: SystemTime,
    /// A rehearsal's files are never synced, so they cannot be trusted after a reboot.
    pub boot: String,
}

impl HeldRun {
    pub fn new(report: &Report, cell: &RunDir, offer: Option<Offered>) -> Self {
        let (layers, hidden) = (cell.layers.clone(), cell.hidden.clone());
        Self {
            report: report.clone(),
            offer,
            cell: cell.dir.clone(),
            layers,
            hidden,
            since: cell.started,
            boot: this_boot(),
        }
    }
}

/// A parked question with its answer, for the gate to meet again.
pub struct Resumed {
    pub parked: Parked,
    pub reply: Reply,
}

pub fn this_boot() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

/// Drops a session's question that no turn waits on. Returns whether there was one.
pub fn withdraw(daemon: &Daemon, session: &str) -> Result<bool> {
    let Some(parked) = daemon.store.parked(session)?.filter(|parked| parked.session == session) else {
        return Ok(false);
    };
    let was_open = daemon.store.unpark(&parked.id)?;
    if was_open {
        daemon.audit.record(
            "answered",
            [json!({"session": session, "question": parked.question.prompt, "answer": "no", "by": "cancel"})],
        )?;
        // Dropping a cell removes it in the background.
        drop(
            parked
                .held
                .map(|held| RunDir::reopen(held.cell, held.layers, held.hidden, held.since)),
        );
    }
    Ok(was_open)
}
