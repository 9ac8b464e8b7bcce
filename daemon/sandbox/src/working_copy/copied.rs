//! A working copy that is a twin: a lasting second copy of the workspace, for the `copy` tier.
//!
//! The twin is borrowed only while the command runs. Its changes then lie in upper layers, as an overlay's do.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use devhelp_base::outcome::Outcome;
use devhelp_workspace::changes::twin::{Exported, Mask, Progress, Size, Wanted};
use devhelp_workspace::changes::{DraftStep, UndoStore, add_to_layers};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::{LayeredTree, OverlayLayer};
use devhelp_workspace::view::View;
use tokio::task::{block_in_place, spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::real_paths::RealPaths;
use super::session::LockedSession;
use super::{
    FileOp, FileOpResult, Invocation, Lifetime, Overlay, PendingChanges, PreparedCommand, RealTree, Runner, SavedCopy,
    StandInReport, WorkingCopy, file_op,
};
use crate::process::{Captured, Launch, OutputSink};
use crate::spec::placeholder_leaks::is_in_new_git_objects;
use crate::spec::{CommandProfile, SandboxInputs, always_hidden, copy};
use crate::tier::Tier;
use crate::twins::{Lease, SharedTwin, Twins, over_budget};

const IN_GIT_FAULT: &str = "put the path of devhelp's copy of the workspace into git, so nothing of it is kept. \
    Use a relative path, or commit in a command of its own";

pub struct Copied {
    /// Holds the runner, and the changes once they are out of the twin.
    changes: Overlay,
    twins: Arc<Twins>,
    /// From `prepare` until the command has ended.
    borrowed: Option<Borrowed>,
    exported: Exported,
}

struct Borrowed {
    lease: Lease,
    root: PathBuf,
    real_home: Option<PathBuf>,
    /// The draft's or the session's changes, which the command sees.
    source_layers: Vec<OverlayLayer>,
    /// The secret files that this command alone was given.
    granted: Vec<PathBuf>,
    /// How the command ends, if the twin could not be made ready for it.
    failure: Option<Outcome>,
    budget: Size,
    is_vetted: bool,
    keeps_changes: bool,
}

/// A view of the twin that a command is running in.
#[derive(Clone)]
pub struct LiveCopy(SharedTwin);

impl LiveCopy {
    /// Where the command sees the real `path`.
    pub fn path_of(&self, path: &Path) -> PathBuf {
        self.0.lock().relocation().path(path)
    }

    /// The real paths of the files that the command has written, unless it has written nothing since the last call.
    pub fn files_being_written(&self) -> Vec<PathBuf> {
        self.0.lock().files_being_written()
    }
}

impl Copied {
    pub fn new(runner: Runner, session: Option<LockedSession>, twins: Arc<Twins>) -> Self {
        Self {
            changes: Overlay { runner, session },
            twins,
            borrowed: None,
            exported: Exported::default(),
        }
    }

    /// Runs a command of devhelp's own choosing in the workspace's root, and returns what it printed.
    pub async fn capture(
        &mut self,
        inputs: &SandboxInputs<'_>,
        argv: Vec<String>,
        stdin: Option<String>,
    ) -> Result<Vec<u8>> {
        let command = Invocation {
            argv,
            stdin,
            dir: inputs.index.root.clone(),
            ..Invocation::default()
        };
        let profile = CommandProfile {
            drops_changes: true,
            ..CommandProfile::default()
        };
        let mut prepared = self.prepare(inputs, &profile, command).await?;
        let cancel = CancellationToken::new();
        block_in_place(|| self.fill(inputs.index, &mut prepared.launch, &Progress::default()));

        let mut output = Captured::default();
        let timeout = Some(super::runner::CAPTURE_TIMEOUT);
        let outcome = self.run(&prepared.launch, timeout, &cancel, &mut output).await?;
        output.into_stdout(&prepared.launch, &outcome)
    }

    fn source_layers(&self, index: &WorkspaceIndex) -> Result<Vec<OverlayLayer>> {
        let of_draft = self
            .changes
            .runner
            .draft
            .as_ref()
            .map(|draft| draft.files.layers().to_vec());
        Ok(self
            .changes
            .create_session_layers(index)?
            .or(of_draft)
            .unwrap_or_default())
    }

    /// Takes the command's changes out of the twin.
    fn export(&mut self, borrowed: &Borrowed, outcome: &mut Outcome) -> Result<()> {
        let run_dir = self.changes.runner.run_dir.as_mut().context("nothing was prepared")?;
        let mut twin = borrowed.lease.twin.lock();
        self.exported = twin.export(&borrowed.source_layers, &run_dir.layers)?;
        if is_in_new_git_objects(run_dir, &borrowed.root, twin.relocation().prefix_bytes()) {
            run_dir.layers.clear();
            fail(outcome, IN_GIT_FAULT.to_owned());
        }
        if self.changes.session.is_some()
            && let Some(step) = self.changes.as_draft_step()
        {
            add_to_layers(&step, &borrowed.source_layers, &borrowed.root)?;
            if let Some(run_dir) = &mut self.changes.runner.run_dir {
                run_dir.layers.clone_from(&borrowed.source_layers);
            }
        }
        Ok(())
    }

    /// An edit is staged as on the real tree, and then moved to the session's changes.
    async fn edit_in_session(&mut self, inputs: &SandboxInputs<'_>, view: View, op: FileOp) -> Result<FileOpResult> {
        let layers = self.source_layers(inputs.index)?;
        let mut staging = RealTree::new(self.changes.runner.sibling(), Tier::ReadOnly, Lifetime::Command);
        let result = staging.file_op(inputs, view, op).await?;
        if let Some(step) = staging.as_draft_step() {
            block_in_place(|| add_to_layers(&step, &layers, &inputs.index.root))?;
        }
        Ok(result)
    }
}

#[async_trait]
impl WorkingCopy for Copied {
    async fn prepare(
        &mut self,
        inputs: &SandboxInputs<'_>,
        profile: &CommandProfile<'_>,
        command: Invocation,
    ) -> Result<PreparedCommand> {
        let lease = self.twins.lend(inputs).await;
        block_in_place(|| {
            let source_layers = self.source_layers(inputs.index)?;
            let lifetime = self.changes.lifetime();
            let runner = &mut self.changes.runner;
            let mut prepared = runner.prepare(Tier::Copy, lifetime, None, inputs, profile, command)?;
            let spec = prepared.launch.spec.as_mut().context("the command has no sandbox")?;
            spec.copy.get_or_insert_default().relocation = lease.twin.lock().relocation().clone();

            let mut granted = always_hidden(inputs.index);
            granted.retain(|path| runner.run_dir.as_ref().is_some_and(|run| !run.hidden.contains(path)));
            prepared.live_copy = Some(LiveCopy(lease.twin.clone()));
            self.borrowed = Some(Borrowed {
                lease,
                root: inputs.index.root.clone(),
                real_home: inputs.caller.home().map(Path::to_owned),
                source_layers,
                granted,
                failure: None,
                budget: self.twins.budget(inputs),
                is_vetted: profile.is_vetted,
                keeps_changes: !profile.drops_changes,
            });
            Ok(prepared)
        })
    }

    fn fill(&mut self, index: &WorkspaceIndex, launch: &mut Launch, progress: &Progress) {
        let (Some(borrowed), Some(spec)) = (&mut self.borrowed, &launch.spec) else {
            return;
        };
        let absent = spec.hidden.iter().map(|path| (path.clone(), Mask::Absent));
        let stand_ins = spec.stand_ins().iter();
        let stand_ins = stand_ins.map(|(path, content)| (path.clone(), Mask::StandIn(content.clone())));
        let wanted = Wanted {
            index,
            layers: &borrowed.source_layers,
            masks: absent.chain(stand_ins).collect(),
            neighbours: spec.readable.clone(),
            is_vetted: borrowed.is_vetted,
            budget: borrowed.budget,
        };

        let started = Instant::now();
        let mut twin = borrowed.lease.twin.lock();
        let Err(error) = twin.sync(wanted, progress) else {
            borrowed.lease.note_sync(started);
            // Like a secret file, what the command cannot see must not go with its folder.
            if let Some(run_dir) = &mut self.changes.runner.run_dir {
                run_dir.hidden.extend(twin.unreadable_paths());
            }
            return copy::tune_git(launch, &index.root, Vec::new());
        };
        let failure = borrowed.failure.insert(Outcome::default());
        failure.cancelled = progress.should_stop.load(Ordering::Relaxed);
        if !failure.cancelled {
            // The next request then measures the workspace again.
            let _ = twin.remove();
            failure.no_sandbox = true;
            failure.fault = Some(match error.kind() {
                ErrorKind::FileTooLarge => format!("could not start, since {}", over_budget(borrowed.budget)),
                _ => format!("could not start, since the workspace cannot be copied: {error}"),
            });
        }
    }

    async fn run(
        &mut self,
        launch: &Launch,
        timeout: Option<Duration>,
        cancel: &CancellationToken,
        output: &mut dyn OutputSink,
    ) -> Result<Outcome> {
        let mut borrowed = self.borrowed.take().context("nothing was prepared")?;
        if let Some(failure) = borrowed.failure.take() {
            self.changes.runner.run_dir = None;
            return Ok(failure);
        }
        let relocation = borrowed.lease.twin.lock().relocation().clone();
        let mut output = RealPaths::new(output, relocation);
        let ran = self.changes.run(launch, timeout, cancel, &mut output).await;

        let mut outcome = block_in_place(|| {
            let may_have_linked = ran
                .as_ref()
                .map_or(true, |outcome| outcome.made_hard_link || outcome.fault.is_some());
            borrowed.lease.twin.lock().note_run(may_have_linked);
            let ended = ran.map(|mut outcome| {
                if borrowed.keeps_changes
                    && let Err(error) = self.export(&borrowed, &mut outcome)
                {
                    self.changes.runner.run_dir = None;
                    fail(&mut outcome, format!("ran, but its changes cannot be read: {error:#}"));
                }
                outcome
            });
            borrowed.lease.twin.lock().remove_files(&borrowed.granted);
            ended
        })?;
        if let (Some(run_dir), Some(home)) = (&self.changes.runner.run_dir, &borrowed.real_home) {
            outcome.discarded_writes = block_in_place(|| copy::writes_meant_for_home(run_dir, home));
        }
        outcome.fault = outcome.fault.map(|fault| output.translate(&fault));
        output.finish().await?;
        Ok(outcome)
    }

    fn left_behind(&self) -> Option<&Exported> {
        Some(&self.exported)
    }

    fn check_stand_ins(&mut self, launch: &Launch, index: &WorkspaceIndex) -> StandInReport {
        self.changes.check_stand_ins(launch, index)
    }

    async fn file_op(&mut self, inputs: &SandboxInputs<'_>, mut view: View, op: FileOp) -> Result<FileOpResult> {
        if let Some(session) = &self.changes.session {
            view.tree = LayeredTree::new(session.copy.layers(&inputs.index.root));
        }
        if op.writes() {
            return self.edit_in_session(inputs, view, op).await;
        }
        if !op.is_search() || !self.changes.has_changes_beneath() {
            return spawn_blocking(move || op.run(&view, None)).await?;
        }
        // A search walks real directories, so devhelp runs itself in the twin.
        let request = file_op::encode_request(op, view)?;
        let reply = self.capture(inputs, file_op::helper_argv()?, Some(request)).await?;
        file_op::decode_reply(&reply)
    }

    fn is_unchanged(&self) -> bool {
        self.changes.is_unchanged()
    }

    async fn changes(&mut self, index: &Arc<WorkspaceIndex>, undo: &Arc<UndoStore>) -> Result<PendingChanges<'_>> {
        self.changes.changes(index, undo).await
    }

    fn as_draft_step(&self) -> Option<DraftStep> {
        self.changes.as_draft_step()
    }

    fn clear(&mut self) -> Result<()> {
        self.changes.clear()
    }

    fn save(&self) -> Option<SavedCopy> {
        self.changes.save()
    }

    fn leave_on_disk(&mut self) {
        self.changes.leave_on_disk();
    }
}

fn fail(outcome: &mut Outcome, fault: String) {
    outcome.exit_code = None;
    outcome.fault = Some(fault);
}
