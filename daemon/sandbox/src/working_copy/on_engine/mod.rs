//! A working copy on another machine, for a command that runs on an engine.
//!
//! The copy there is borrowed only while the command runs. Its changes then lie in upper layers here, as an overlay's do.

mod outgoing;
mod relay;

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use devhelp_base::outcome::Outcome;
use devhelp_proto::limits::MIB;
use devhelp_workspace::changes::transfer::{Received, RemotePaths, View};
use devhelp_workspace::changes::twin::{Mask, Progress, Size};
use devhelp_workspace::changes::{DraftStep, UndoStore};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::{OverlayLayer, workspace_layers};
use devhelp_workspace::view::View as FileView;
use tokio::runtime::Handle;
use tokio::sync::OwnedMutexGuard;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::real_paths::RealPaths;
use super::{
    FileOp, FileOpResult, Invocation, Overlay, PendingChanges, PreparedCommand, Runner, SavedCopy, StandInReport,
    WorkingCopy,
};
use crate::engine::{Files, InUse, JobCopy, Link};
use crate::process::{Launch, OutputSink};
use crate::remote::channels::blocking_reader;
use crate::remote::protocol::Run;
use crate::spec::placeholder_leaks::is_in_new_git_objects;
use crate::spec::{CommandProfile, SandboxInputs, engine, withheld};

/// After a cancel, a transfer that is under way has this long to end before its link is cut.
const TRANSFER_GRACE: Duration = Duration::from_secs(2);
/// A command that waits for the copy should see the last one's changes, but must not wait for a question about them.
const MAX_HOLD: Duration = Duration::from_secs(5);
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(50);
const IN_GIT_FAULT: &str = "put the path of the engine's copy of the workspace into git, so nothing of it is kept. \
    Use a relative path, or commit in a command of its own";

pub struct OnEngine {
    /// Holds the changes once they are back.
    changes: Overlay,
    link: Arc<Link>,
    /// The names of the caller's variables that the engine's settings pass on.
    passed_variables: Vec<String>,
    /// From `prepare` until the command has ended.
    borrowed: Option<Borrowed>,
    left_out: LeftOut,
    job_copy: Option<Arc<JobCopy>>,
    /// Keeps the next command out of the copy while this one's changes are applied.
    holding: Option<AbortOnDropHandle<()>>,
}

/// What did not travel, in either direction. All paths are real ones.
#[derive(Default)]
pub struct LeftOut {
    pub received: Received,
    /// The folders of installed packages and builds that only this machine has. Only found after a failure.
    pub kept_here: Vec<PathBuf>,
}

struct Borrowed {
    files: OwnedMutexGuard<Files>,
    _in_use: InUse,
    run: Run,
    layers: Vec<OverlayLayer>,
    masks: Vec<(PathBuf, Mask)>,
    /// The same with the paths of a job's copy.
    job_masks: Vec<(PathBuf, Mask)>,
    granted: Vec<PathBuf>,
    budget: Size,
    runtime: Handle,
    /// How the command ends, if the copy could not be made ready for it.
    failure: Option<Outcome>,
}

impl OnEngine {
    pub fn new(runner: Runner, link: Arc<Link>, passed_variables: Vec<String>) -> Self {
        Self {
            changes: Overlay::for_one_command(runner),
            link,
            passed_variables,
            borrowed: None,
            left_out: LeftOut::default(),
            job_copy: None,
            holding: None,
        }
    }

    /// Those of the copy that the command runs in.
    fn paths(&self) -> &RemotePaths {
        self.job_copy.as_ref().map_or(&self.link.paths, |copy| &copy.paths)
    }

    /// Writes the command's changes to the run's layers. `beneath` is the draft that it saw.
    fn receive_changes(
        &mut self,
        files: &mut Files,
        ended: &mut relay::Ended,
        beneath: &[OverlayLayer],
        budget: Size,
    ) -> io::Result<()> {
        let run_dir = self.changes.runner.run_dir.as_ref().ok_or(ErrorKind::NotFound)?;
        let mut input = blocking_reader(&mut ended.channel, &Handle::current());
        for (source, layer) in files.sources.iter_mut().zip(&run_dir.layers) {
            let received =
                source.receive_changes(&mut input, (&layer.upper, beneath), budget, &mut self.left_out.received);
            received.map_err(|error| explained(error, budget))?;
        }
        drop(input);
        self.check_changes(files, ended);
        Ok(())
    }

    /// Ends the link, and with it whatever still runs there.
    async fn lose(&mut self, error: &io::Error, what_happened: &str, cancel: &CancellationToken) -> Outcome {
        self.changes.runner.run_dir = None;
        let why = self.link.give_up(error).await;
        Outcome {
            cancelled: cancel.is_cancelled(),
            fault: Some(format!("{what_happened} ({}: {why})", self.link.place)),
            ..Outcome::default()
        }
    }

    fn check_changes(&mut self, files: &mut Files, ended: &mut relay::Ended) {
        let paths = &self.link.paths;
        let root = &paths.relocation.roots[0];
        let outcome = &mut ended.outcome;
        if !outcome.passed() {
            let workspace = &mut files.sources[0];
            self.left_out.kept_here = workspace.kept_here().cloned().collect();
            self.left_out
                .kept_here
                .retain(|folder| !workspace.is_kept_there(folder));
        }
        let Some(run_dir) = &mut self.changes.runner.run_dir else {
            return;
        };
        if paths.folder.is_none() && is_in_new_git_objects(run_dir, root, paths.relocation.prefix_bytes()) {
            run_dir.layers.clear();
            outcome.exit_code = None;
            outcome.fault = Some(IN_GIT_FAULT.to_owned());
        }
    }
}

#[async_trait]
impl WorkingCopy for OnEngine {
    async fn prepare(
        &mut self,
        inputs: &SandboxInputs<'_>,
        profile: &CommandProfile<'_>,
        mut command: Invocation,
    ) -> Result<PreparedCommand> {
        let draft = self.changes.runner.draft.as_ref();
        let beneath = draft.map(|draft| draft.files.layers().to_vec()).unwrap_or_default();
        let in_use = InUse::new(self.link.clone(), profile);
        let files = self.link.files.clone().lock_owned().await;
        let committed_secrets = std::mem::take(&mut command.committed_secrets);
        if profile.is_job {
            let opened = JobCopy::open(&self.link, beneath.clone(), committed_secrets.clone()).await;
            self.job_copy = Some(Arc::new(opened.context("the link to the engine is broken")?));
        }
        let paths = self.paths().clone();
        self.link
            .has_unseen_code
            .fetch_or(!profile.is_vetted, Ordering::Relaxed);
        block_in_place(|| {
            let mut run_dir = self.changes.runner.new_run_dir()?;
            run_dir.layers = workspace_layers(&inputs.index.root, &run_dir.dir);
            let mut spec = engine::withheld(inputs, profile);
            if command.git_ignores_stand_ins {
                withheld::make_git_ignore_stand_ins(inputs, &mut run_dir, &mut spec);
            }
            let (layers, since) = (run_dir.layers.clone(), run_dir.started);
            outgoing::add_variables(&mut command, &self.passed_variables, (inputs, profile), &run_dir);

            // The gate reads this launch. What runs is the translated command.
            let mut launch = command.clone().into_launch(inputs.caller, Default::default());
            launch.spec = Some(spec);
            let run_dir = self.changes.runner.run_dir.insert(run_dir);
            if let Some(text) = command.hides_files_named_in.take() {
                withheld::hide_named_files(inputs, &text, run_dir, &mut launch);
                let set = launch
                    .env
                    .iter()
                    .filter(|(name, _)| name == withheld::GIT_INDEX_VARIABLE);
                command
                    .env
                    .extend(set.map(|(name, value)| (name.clone(), value.to_str().map(str::to_owned))));
            }
            let spec = launch.spec.as_ref().context("the run has no spec")?;
            let masks = engine::masks(spec, &committed_secrets, &self.link.paths);
            let job_masks = match &self.job_copy {
                Some(copy) => engine::masks(spec, &committed_secrets, &copy.paths),
                None => Vec::new(),
            };
            run_dir.hidden.extend(masks.iter().map(|(path, _)| path.clone()));

            self.borrowed = Some(Borrowed {
                files,
                _in_use: in_use,
                run: Run {
                    command: outgoing::translated(command, &paths),
                    umask: inputs.caller.umask,
                    timeout: None,
                    permissions: profile.permissions,
                    is_vetted: profile.is_vetted,
                    job: self.job_copy.as_ref().map(|copy| copy.id),
                },
                layers: beneath,
                masks,
                job_masks,
                granted: engine::granted_files(inputs, profile.secrets),
                budget: Size::within(&inputs.home.state_dir, inputs.config.limits.copy_mib),
                runtime: Handle::current(),
                failure: None,
            });
            Ok(PreparedCommand {
                launch,
                layers,
                live_copy: None,
                confined_since: Some(since),
            })
        })
    }

    fn fill(&mut self, index: &WorkspaceIndex, _: &mut Launch, progress: &Progress) {
        let (Some(borrowed), Some(run_dir)) = (&mut self.borrowed, &mut self.changes.runner.run_dir) else {
            return;
        };
        let (link, job_copy) = (&self.link, self.job_copy.as_ref());
        let view = View {
            index,
            layers: &borrowed.layers,
            masks: &borrowed.masks,
            granted: &borrowed.granted,
        };
        let (done, is_done) = mpsc::channel::<()>();
        let synced = std::thread::scope(|scope| {
            scope.spawn(move || cut_if_stuck(link, progress, &is_done));
            let _signal_end = done;
            link.sync(&mut borrowed.files, view, progress, &borrowed.runtime)?;
            let masks = &borrowed.job_masks;
            job_copy.map_or(Ok(()), |copy| copy.send(View { masks, ..view }, progress))
        });
        // What the command never sees must not go with a folder that it moves or removes.
        for source in &borrowed.files.sources {
            run_dir
                .hidden
                .extend(source.withheld().chain(source.kept_here()).cloned());
        }
        run_dir.hidden.sort();
        run_dir.hidden.dedup();

        let why = synced
            .err()
            .map(|error| borrowed.runtime.block_on(link.give_up(&error)));
        let cancelled = progress.should_stop.load(Ordering::Relaxed);
        if cancelled || why.is_some() {
            let fault = why.map(|why| {
                format!(
                    "could not start, since the workspace did not reach {}: {why}",
                    link.place
                )
            });
            borrowed.failure = Some(Outcome {
                cancelled,
                fault: fault.filter(|_| !cancelled),
                ..Outcome::default()
            });
        }
    }

    async fn run(
        &mut self,
        _: &Launch,
        timeout: Option<Duration>,
        cancel: &CancellationToken,
        output: &mut dyn OutputSink,
    ) -> Result<Outcome> {
        let borrowed = self.borrowed.take().context("nothing was prepared")?;
        if let Some(failure) = borrowed.failure {
            self.changes.runner.run_dir = None;
            return Ok(failure);
        }
        // A job has a copy of its own by now.
        let mut files = Some(borrowed.files).filter(|_| self.job_copy.is_none());
        let started = Instant::now();
        let mut output = RealPaths::new(output, self.paths().relocation.clone());
        let run = Run {
            timeout,
            ..borrowed.run
        };
        let relayed = relay::run(&self.link, run, cancel, &mut output).await;

        let mut outcome = match (relayed.inspect_err(|_| self.link.cut())?, &mut files) {
            (Err(error), _) => {
                self.lose(&error, "lost its link, so its outcome is unknown", cancel)
                    .await
            }
            (Ok(ended), None) => ended.outcome,
            (Ok(mut ended), Some(files)) => {
                let _watching = AbortOnDropHandle::new(tokio::spawn(cut_after(cancel.clone(), self.link.clone())));
                match block_in_place(|| self.receive_changes(files, &mut ended, &borrowed.layers, borrowed.budget)) {
                    Ok(()) => ended.outcome,
                    Err(error) => {
                        self.lose(&error, "ran, but its changes did not come back", cancel)
                            .await
                    }
                }
            }
        };
        if !self.changes.is_unchanged() {
            self.holding = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                tokio::time::sleep(MAX_HOLD).await;
                drop(files);
            })));
        }
        if outcome.duration_ms == 0 {
            outcome.duration_ms = started.elapsed().as_millis() as u64;
        }
        // This machine's sandbox has not failed.
        outcome.no_sandbox = false;
        outcome.discarded_writes.clear();
        outcome.fault = outcome.fault.map(|fault| output.translate(&fault));
        output.finish().await?;
        Ok(outcome)
    }

    fn job_copy(&self) -> Option<Arc<JobCopy>> {
        self.job_copy.clone()
    }

    fn left_out(&self) -> Option<&LeftOut> {
        Some(&self.left_out)
    }

    fn check_stand_ins(&mut self, launch: &Launch, index: &WorkspaceIndex) -> StandInReport {
        self.changes.check_stand_ins(launch, index)
    }

    async fn file_op(&mut self, _: &SandboxInputs<'_>, _: FileView, _: FileOp) -> Result<FileOpResult> {
        bail!("files are read and edited on this machine, never on an engine")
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

/// A sync stops between two files. On a link that has stalled it would never get there.
fn cut_if_stuck(link: &Link, progress: &Progress, is_done: &mpsc::Receiver<()>) {
    while is_done.recv_timeout(STOP_CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        if progress.should_stop.load(Ordering::Relaxed) {
            if is_done.recv_timeout(TRANSFER_GRACE) == Err(RecvTimeoutError::Timeout) {
                link.cut();
            }
            return;
        }
    }
}

async fn cut_after(cancel: CancellationToken, link: Arc<Link>) {
    cancel.cancelled().await;
    tokio::time::sleep(TRANSFER_GRACE).await;
    link.cut();
}

fn explained(error: io::Error, budget: Size) -> io::Error {
    if error.kind() != ErrorKind::FileTooLarge {
        return error;
    }
    io::Error::other(format!(
        "they are over {} files or {} MiB, which is the less of `copy_mib` in config.toml and half the free disk",
        budget.files,
        budget.bytes / MIB as u64
    ))
}
