//! A working copy on another machine, for a command that runs on an engine.
//!
//! The copy there is borrowed only while the command runs. Its changes then lie in upper layers here, as an overlay's do.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use devhelp_base::event::Stream;
use devhelp_base::outcome::Outcome;
use devhelp_proto::limits::MIB;
use devhelp_workspace::changes::transfer::{Received, View};
use devhelp_workspace::changes::twin::{Mask, Progress, Size};
use devhelp_workspace::changes::{DraftStep, UndoStore};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::{OverlayLayer, workspace_layers};
use devhelp_workspace::view::View as FileView;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use tokio::sync::OwnedMutexGuard;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::real_paths::RealPaths;
use super::{
    FileOp, FileOpResult, Invocation, Overlay, PendingChanges, PreparedCommand, Runner, SavedCopy, StandInReport,
    WorkingCopy,
};
use crate::engine::{Access, Files, Forwarder, InUse, Link};
use crate::process::{Launch, OutputSink, ProcessTree, RemotePorts, SandboxSpec};
use crate::remote::channels::{Channel, blocking_reader};
use crate::remote::protocol::{self, Request, Run, RunEvent};
use crate::spec::placeholder_leaks::is_in_new_git_objects;
use crate::spec::{CommandProfile, SandboxInputs, engine, environment, withheld};

/// After a cancel, the other side has this long to say that the command has ended. The client waits a little longer.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(4);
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
}

/// What did not travel, in either direction. All paths are real ones.
#[derive(Default)]
pub struct LeftOut {
    pub received: Received,
    /// The folders of installed packages and builds that only this machine has. Only found after a failure.
    pub kept_here: Vec<PathBuf>,
    /// What jobs have written there, unless the last command was told the same.
    pub left_to_jobs: Vec<PathBuf>,
}

struct Borrowed {
    files: OwnedMutexGuard<Files>,
    _in_use: InUse,
    run: Run,
    layers: Vec<OverlayLayer>,
    masks: Vec<(PathBuf, Mask)>,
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
        }
    }

    /// Brings the copy up to date for the jobs there, unless a command has it. They see what the last command saw.
    pub fn follow_workspace(link: &Link, inputs: &SandboxInputs<'_>) {
        let Ok(mut files) = link.files.try_lock() else { return };
        // No edit of a model's may reach a job that has more than the sandbox, unless a question has told of that.
        let layers = match link.access_of_jobs() {
            Access::Confined => files.layers.clone(),
            Access::Network | Access::Everything => Vec::new(),
        };
        let view = View {
            index: inputs.index,
            layers: &layers,
            masks: &engine::masks(&withheld_from(inputs, &CommandProfile::default()), &link.paths),
            granted: &[],
        };
        if let Err(error) = link.sync(&mut files, view, &Progress::default(), &Handle::current()) {
            tracing::debug!("cannot update a job's copy: {error}");
            link.cut();
        }
    }

    /// Of the caller's variables, only these travel.
    fn add_variables(&self, command: &mut Invocation, inputs: &SandboxInputs, profile: &CommandProfile) {
        let names = Vec::from_iter(self.passed_variables.iter().chain(profile.secrets));
        if names.is_empty() {
            return;
        }
        let run_dir = self.changes.runner.run_dir.as_ref();
        let with_stand_ins = environment(inputs, run_dir, profile);
        let keys = devhelp_base::config::key_variables(inputs.config);
        for name in names.into_iter().filter(|name| !keys.contains(&name.as_str())) {
            if let Some(value) = with_stand_ins.get(name).and_then(|value| value.to_str()) {
                command.env.entry(name.clone()).or_insert(Some(value.to_owned()));
            }
        }
    }

    /// The command with the other machine's paths.
    fn translated(&self, mut command: Invocation) -> Invocation {
        let paths = &self.link.paths;
        let values = command.env.values_mut().flatten();
        for text in command.argv.iter_mut().chain(&mut command.stdin).chain(values) {
            *text = paths.text(text);
        }
        command.dir = paths.path(&command.dir);
        if let Some(script) = &mut command.script {
            script.content = paths.text(&script.content);
            script.path = paths.path(&script.path);
        }
        command
    }

    /// Relays the command's events. Returns its outcome, and the channel on which its changes follow.
    async fn follow(
        &mut self,
        run: Run,
        cancel: &CancellationToken,
        output: &mut dyn OutputSink,
    ) -> Result<io::Result<(Outcome, Channel)>> {
        let mut forwarder = run.is_job.then(|| Forwarder::new(self.link.clone()));
        let channel = match self.link.request(&Request::Run(Box::new(run))).await {
            Ok(channel) => channel,
            Err(error) => return Ok(Err(error)),
        };
        let ports = RemotePorts::default();
        output.started(ProcessTree::Remote(ports.clone()));
        let (mut events, mut to_remote) = tokio::io::split(channel);
        let stopping = async {
            cancel.cancelled().await;
            let _ = to_remote.write_u8(0).await;
            tokio::time::sleep(CANCEL_TIMEOUT).await;
        };
        let relaying = async {
            loop {
                match protocol::receive(&mut events).await {
                    Ok(RunEvent::Output(Stream::Stdout, bytes)) => output.write(Stream::Stdout, &bytes).await?,
                    Ok(RunEvent::Output(_, bytes)) => output.write(Stream::Stderr, &bytes).await?,
                    Ok(RunEvent::Ports(mut open)) => {
                        if let Some(forwarder) = &mut forwarder {
                            for note in forwarder.follow(&open).await {
                                output
                                    .write(Stream::Stderr, format!("[devhelp: {note}]\n").as_bytes())
                                    .await?;
                            }
                            open = forwarder.local_ports();
                        }
                        *ports.lock() = open;
                    }
                    Ok(RunEvent::Ended { outcome, left_to_jobs }) => return anyhow::Ok(Ok((outcome, left_to_jobs))),
                    Err(error) => return Ok(Err(error)),
                }
            }
        };
        let ended = tokio::select! {
            ended = relaying => ended?,
            () = stopping => Err(io::Error::other("it did not answer a cancel")),
        };
        ports.lock().clear();
        Ok(ended.map(|(mut outcome, left_to_jobs)| {
            self.left_out.left_to_jobs = left_to_jobs;
            outcome.cancelled |= cancel.is_cancelled() && !outcome.exited_by_itself();
            (outcome, events.unsplit(to_remote))
        }))
    }

    fn receive_changes(&mut self, files: &mut Files, channel: &mut Channel, budget: Size) -> io::Result<()> {
        let run_dir = self.changes.runner.run_dir.as_ref().ok_or(ErrorKind::NotFound)?;
        let mut input = blocking_reader(channel, &Handle::current());
        for (source, layer) in files.sources.iter_mut().zip(&run_dir.layers) {
            source.receive_changes(
                &mut input,
                (&layer.upper, &files.layers),
                budget,
                &mut self.left_out.received,
            )?;
        }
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

    fn finish(&mut self, files: &mut Files, outcome: &mut Outcome) {
        let paths = &self.link.paths;
        let root = &paths.relocation.roots[0];
        if let Some(run_dir) = &mut self.changes.runner.run_dir
            && paths.folder.is_none()
            && is_in_new_git_objects(run_dir, root, paths.relocation.prefix_bytes())
        {
            run_dir.layers.clear();
            outcome.exit_code = None;
            outcome.fault = Some(IN_GIT_FAULT.to_owned());
        }
        if !outcome.passed() {
            self.left_out.kept_here = files.sources[0].kept_here();
        }
        let left_to_jobs = &mut self.left_out.left_to_jobs;
        left_to_jobs.iter_mut().for_each(|path| *path = root.join(&*path));
        if std::mem::replace(&mut files.left_to_jobs, left_to_jobs.clone()) == *left_to_jobs {
            left_to_jobs.clear();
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
        let in_use = InUse::new(self.link.clone(), profile.is_job.then_some(profile.permissions));
        let files = self.link.files.clone().lock_owned().await;
        block_in_place(|| {
            let mut run_dir = self.changes.runner.new_run_dir()?;
            run_dir.layers = workspace_layers(&inputs.index.root, &run_dir.dir);
            let mut spec = withheld_from(inputs, profile);
            if command.git_ignores_stand_ins {
                withheld::make_git_ignore_stand_ins(inputs, &mut run_dir, &mut spec);
            }
            let (layers, since) = (run_dir.layers.clone(), run_dir.started);
            self.changes.runner.run_dir = Some(run_dir);
            self.add_variables(&mut command, inputs, profile);

            // The gate reads this launch. What runs is the translated command.
            let mut launch = command.clone().into_launch(inputs.caller, Default::default());
            launch.spec = Some(spec);
            let run_dir = self.changes.runner.run_dir.as_mut().context("the run has no folder")?;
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
            let masks = engine::masks(launch.spec.as_ref().context("the run has no spec")?, &self.link.paths);
            run_dir.hidden.extend(masks.iter().map(|(path, _)| path.clone()));

            let draft = self.changes.runner.draft.as_ref();
            self.borrowed = Some(Borrowed {
                files,
                _in_use: in_use,
                run: Run {
                    command: self.translated(command),
                    umask: inputs.caller.umask,
                    timeout: None,
                    permissions: profile.permissions,
                    is_vetted: profile.is_vetted,
                    is_job: profile.is_job,
                },
                layers: draft.map(|draft| draft.files.layers().to_vec()).unwrap_or_default(),
                masks,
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
        let link = &self.link;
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
            link.sync(&mut borrowed.files, view, progress, &borrowed.runtime)
        });
        borrowed.files.layers.clone_from(&borrowed.layers);
        let withheld = borrowed.files.sources.iter().flat_map(|source| source.withheld());
        run_dir.hidden.extend(withheld.cloned());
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
        // A job shares the copy with the commands that follow it.
        let mut files = Some(borrowed.files).filter(|_| !borrowed.run.is_job);
        let started = Instant::now();
        let mut output = RealPaths::new(output, self.link.paths.relocation.clone());
        let followed = self
            .follow(
                Run {
                    timeout,
                    ..borrowed.run
                },
                cancel,
                &mut output,
            )
            .await;

        let mut outcome = match (followed.inspect_err(|_| self.link.cut())?, &mut files) {
            (Err(error), _) => {
                self.lose(&error, "lost its link, so its outcome is unknown", cancel)
                    .await
            }
            (Ok((outcome, _)), None) => outcome,
            (Ok((mut outcome, mut channel)), Some(files)) => {
                match block_in_place(|| self.receive_changes(files, &mut channel, borrowed.budget)) {
                    Ok(()) => {
                        block_in_place(|| self.finish(files, &mut outcome));
                        outcome
                    }
                    Err(error) => {
                        let error = explained(error, borrowed.budget);
                        self.lose(&error, "ran, but its changes did not come back", cancel)
                            .await
                    }
                }
            }
        };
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

fn withheld_from(inputs: &SandboxInputs, profile: &CommandProfile) -> SandboxSpec {
    let mut spec = engine::withheld(inputs, profile);
    withheld::put_stand_ins(inputs, &mut spec);
    spec
}

/// A sync stops between two files. On a link that has stalled it would never get there.
fn cut_if_stuck(link: &Link, progress: &Progress, is_done: &mpsc::Receiver<()>) {
    while is_done.recv_timeout(STOP_CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        if progress.should_stop.load(Ordering::Relaxed) {
            if is_done.recv_timeout(CANCEL_TIMEOUT / 2) == Err(RecvTimeoutError::Timeout) {
                link.cut();
            }
            return;
        }
    }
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
