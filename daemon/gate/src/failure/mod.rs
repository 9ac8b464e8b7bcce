//! The latest commands that failed, so that the user can ask why. They are kept masked, and only in memory.

mod replay;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use devhelp_base::outcome::Outcome;
use devhelp_proto::confinement::Confinement;
use devhelp_proto::exit;
use parking_lot::Mutex;

pub use self::replay::{Replay, can_replay, replay};
use crate::context::TurnContext;
use crate::env::RequestEnv;
use crate::gate::Gate;
use crate::plan::Plan;
use crate::progress::TurnProgress;
use crate::record::Record;
use crate::result::Offer;
use crate::run::printed_lines;

const MAX_FAILURES: usize = 32;

/// A command that has started.
pub struct Run {
    pub command: String,
    /// The task's id and arguments.
    pub task: Option<String>,
    pub dir: PathBuf,
    pub confinement: Confinement,
    program: String,
    workspace: String,
    session: Option<String>,
    /// A model's own commands often only explore, and a replay stands for a failure that the shell remembers.
    is_worth_keeping: bool,
}

/// Waits for the end of a run, which for a job may come long after its turn.
pub(crate) struct Watch {
    run: Run,
    gate: Arc<Gate>,
    progress: Arc<TurnProgress>,
}

pub struct Failure {
    pub run: Run,
    pub outcome: Outcome,
    /// The head and tail of what the command printed.
    pub output: String,
    /// Set if the sandbox seems to be the cause.
    pub offer: Option<Offer>,
    pub ended_at: SystemTime,
}

/// The newest is last.
#[derive(Default)]
pub(crate) struct Failures(Mutex<VecDeque<Arc<Failure>>>);

impl Watch {
    pub fn new(record: &Record, plan: &Plan, confinement: Confinement) -> Self {
        let ctx = record.ctx;
        let run = Run {
            command: plan.masked_command_line(record),
            task: ctx.env.masked(plan.task_line()).into_inner(),
            dir: plan.command.dir.clone(),
            confinement,
            program: ctx.mask(plan.command.argv.first().map_or("", String::as_str)),
            workspace: ctx.workspace().key(),
            session: ctx.session().map(str::to_owned),
            is_worth_keeping: ctx.replay.is_none() && (plan.task.is_some() || !ctx.actor.is_llm()),
        };
        Self {
            run,
            gate: ctx.gate.clone(),
            progress: ctx.progress.clone(),
        }
    }

    /// Remembers the run if it failed. Either way it replaces an earlier failure of the same command.
    pub fn end(self, env: &RequestEnv, outcome: &Outcome, output: &str, offer: Option<&Offer>) {
        let Self { run, gate, progress } = self;
        *progress.last_failure.lock() = None;
        if outcome.cancelled {
            return;
        }
        let is_same = |old: &Failure| old.run.dir == run.dir && old.run.command == run.command;
        gate.failures.0.lock().retain(|old| !is_same(old));
        if outcome.passed() {
            return;
        }

        let failure = Arc::new(Failure {
            run,
            outcome: outcome.clone(),
            output: env.masker().mask(&printed_lines(output)),
            offer: offer.cloned(),
            ended_at: SystemTime::now(),
        });
        *progress.last_failure.lock() = Some(failure.clone());
        if failure.run.is_worth_keeping {
            let mut failures = gate.failures.0.lock();
            if failures.len() == MAX_FAILURES {
                failures.pop_front();
            }
            failures.push_back(failure);
        }
    }
}

impl Failure {
    /// The command's own program, if it could not be found.
    pub fn missing_program(&self) -> Option<&str> {
        let was_not_found = self.outcome.fault.is_some() && self.outcome.exit_code == Some(exit::NOT_FOUND.into());
        was_not_found.then_some(&self.run.program)
    }
}

/// How this turn's latest command failed, if it did.
pub fn of_latest_command(ctx: &TurnContext) -> Option<Arc<Failure>> {
    ctx.progress.last_failure.lock().clone()
}

/// The workspace's failures, newest first. Those of this session come before the others.
pub fn in_workspace(ctx: &TurnContext) -> Vec<Arc<Failure>> {
    let workspace = ctx.workspace().key();
    let mut failures: Vec<Arc<Failure>> = ctx.gate.failures.0.lock().iter().rev().cloned().collect();
    failures.retain(|failure| failure.run.workspace == workspace);
    failures.sort_by_key(|failure| failure.run.session.as_deref() != ctx.session());
    failures
}

/// Whether something on this machine listens on a TCP port. Nothing connects to it. `None` if that cannot be told.
pub fn is_listening(port: u16) -> Option<bool> {
    devhelp_sandbox::process::is_listening(port)
}
