//! Runs one command on the other machine, confined as well as that place allows, and tells the daemon how it goes.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use devhelp_base::caller::Caller;
use devhelp_base::config::Config;
use devhelp_base::event::Stream;
use devhelp_base::outcome::Outcome;
use devhelp_proto::home::Home;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::LayeredTree;
use devhelp_workspace::secrets::Masker;
use devhelp_workspace::tasks::without_missing_wrapper;
use devhelp_workspace::virtualenv;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, WriteHalf};
use tokio::sync::Mutex as AsyncMutex;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::channels::Channel;
use super::copy::Copy;
use super::environment::Environment;
use super::folders::Folders;
use super::protocol::{self, Run, RunEvent, Setup};
use crate::gateway::PortGate;
use crate::process::{Captured, Isolation, Launch, OutputSink, ProcessTree, Supervisor, own_executable};
use crate::spec::{self, CommandProfile, RunDir, SandboxInputs, SpecBuilder};
use crate::working_copy::Invocation;

/// Longer than a guard takes to end a tree that ignores `SIGTERM`.
pub const STOP_TIMEOUT: Duration = Duration::from_secs(6);
/// A job's ports are looked at often while it starts, and then less and less.
const FIRST_PORT_CHECK: Duration = Duration::from_millis(25);
const MAX_PORT_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Commands {
    pub folders: Folders,
    environment: Environment,
    is_disposable: bool,
    /// Set once the probe has passed.
    can_confine: AtomicBool,
    specs: SpecBuilder,
    // What a sandbox is worked out from. This machine has no config, tasks or secrets of the user's.
    home: Home,
    config: Config,
    masker: Masker,
    jobs: Mutex<HashMap<u32, Arc<OnceLock<ProcessTree>>>>,
}

/// Sends a command's output to the daemon.
struct Relay<'a> {
    channel: &'a AsyncMutex<WriteHalf<Channel>>,
    processes: Arc<OnceLock<ProcessTree>>,
}

impl Commands {
    pub fn new(folders: Folders, environment: Environment, setup: &Setup) -> Self {
        Self {
            specs: SpecBuilder::new(folders.own.join("sandbox")),
            home: Home {
                config_dir: folders.own.clone(),
                state_dir: folders.own.clone(),
                is_overridden: true,
            },
            config: Config::default(),
            masker: Masker::new(&[]),
            is_disposable: setup.is_disposable,
            can_confine: AtomicBool::new(false),
            jobs: Mutex::default(),
            folders,
            environment,
        }
    }

    /// The error says why no command can be confined here.
    pub async fn probe(&self) -> Result<()> {
        let run = Run {
            command: Invocation {
                argv: vec![own_executable()?.to_string_lossy().into_owned(), "--version".to_owned()],
                dir: self.folders.roots[0].clone(),
                ..Invocation::default()
            },
            umask: 0o022,
            timeout: Some(STOP_TIMEOUT),
            permissions: Default::default(),
            is_vetted: true,
            job: None,
        };
        let (launch, _run_dir) = block_in_place(|| self.prepare(&run))?;
        let mut output = Captured::default();
        let outcome = Supervisor::start(Isolation::None)?
            .run(&launch, run.timeout, &CancellationToken::new(), &mut output)
            .await?;
        output.into_stdout(&launch, &outcome)?;
        self.can_confine.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub async fn run(&self, run: Run, channel: Channel, copy: &Copy, stop: CancellationToken) -> Result<()> {
        let (mut from_daemon, to_daemon) = tokio::io::split(channel);
        let to_daemon = AsyncMutex::new(to_daemon);
        let mut relay = Relay {
            channel: &to_daemon,
            processes: Arc::default(),
        };
        self.jobs.lock().extend(run.job.map(|id| (id, relay.processes.clone())));
        let ended = CancellationToken::new();
        let telling_ports = tell_ports(&to_daemon, relay.processes.clone(), run.job.is_some(), &ended);
        let awaiting_cancel = async {
            if ended.run_until_cancelled(from_daemon.read_u8()).await.is_some() {
                stop.cancel();
            }
        };
        let running = async {
            let _signal_end = ended.clone().drop_guard();
            self.launch(&run, &stop, &mut relay).await
        };
        let (ran, (), ()) = tokio::join!(running, telling_ports, awaiting_cancel);

        let outcome = ran.unwrap_or_else(|error| Outcome {
            fault: Some(format!("could not start: {error:#}")),
            ..Outcome::default()
        });
        let may_have_made_hard_links = outcome.made_hard_link || !self.is_confined(&run);
        let mut channel = from_daemon.unsplit(to_daemon.into_inner());
        let told = protocol::send(&mut channel, &RunEvent::Ended(outcome)).await;
        if let Some(id) = run.job {
            self.jobs.lock().remove(&id);
            return Ok(());
        }
        block_in_place(|| copy.note_run(may_have_made_hard_links));
        told?;
        block_in_place(|| copy.send_changes(&mut channel))
    }

    async fn launch(&self, run: &Run, stop: &CancellationToken, relay: &mut Relay<'_>) -> Result<Outcome> {
        let (mut launch, _run_dir) = block_in_place(|| self.prepare(run))?;
        let port_gate = PortGate::attach(&mut launch)?;
        let admitting = async {
            if let Some(gate) = port_gate {
                self.admit_to_jobs(gate).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            outcome = Supervisor::start(Isolation::None)?.run(&launch, run.timeout, stop, relay) => outcome,
            () = admitting => unreachable!(),
        }
    }

    /// A confined command may connect to the jobs beside it, and to no other server.
    async fn admit_to_jobs(&self, mut gate: PortGate) {
        while let Ok(port) = gate.next().await {
            let jobs = Vec::from_iter(self.jobs.lock().values().filter_map(|tree| tree.get().cloned()));
            let is_jobs = block_in_place(|| jobs.iter().any(|job| job.listening_ports().contains(&port)));
            let _ = gate.answer(is_jobs).await;
        }
    }

    /// In a place of devhelp's own there is only the network to guard, and the commands' copy from a job.
    fn is_confined(&self, run: &Run) -> bool {
        let is_guarded_job = run.job.is_some() && self.can_confine.load(Ordering::Relaxed);
        let needs_no_walls = self.is_disposable && run.permissions.network && !is_guarded_job;
        !(run.permissions.unconfined || needs_no_walls)
    }

    fn prepare(&self, run: &Run) -> Result<(Launch, RunDir)> {
        let mut command = run.command.clone();
        let roots = run
            .job
            .map_or(self.folders.roots.clone(), |id| self.folders.roots_of_job(id));
        let index = WorkspaceIndex::empty(roots[0].clone());
        let caller = self.caller_for(&mut command, &index.root, run.umask);
        let inputs = SandboxInputs {
            home: &self.home,
            caller: &caller,
            config: &self.config,
            index: &index,
            masker: &self.masker,
        };
        let profile = CommandProfile {
            permissions: run.permissions,
            is_vetted: run.is_vetted,
            ..CommandProfile::default()
        };
        let mut run_dir = self.specs.new_run_dir()?;
        let mut sandbox = None;
        let mut env = spec::environment(&inputs, None, &profile);
        if self.is_confined(run) && self.is_disposable {
            // Through the commands' copy, a job would serve old files, and its writes would come back as a command's.
            let closed = if run.job.is_some() {
                &self.folders.roots[..]
            } else {
                &[]
            };
            sandbox = Some(spec::engine::in_own_place(&inputs, &profile, closed));
        } else if self.is_confined(run) {
            let mut on_host = self.specs.build_on_host(&mut run_dir, &inputs, &profile, &roots)?;
            on_host.readable.push(Environment::git_excludes(&self.folders));
            sandbox = Some(on_host);
            env = spec::environment(&inputs, Some(&run_dir), &profile);
        }
        env.extend(
            self.environment
                .sent
                .clone()
                .into_iter()
                .filter(|(name, _)| name != "PATH"),
        );
        // This spares `git status` a write that would have to travel.
        env.insert("GIT_OPTIONAL_LOCKS".to_owned(), "0".into());
        env.insert("GIT_CEILING_DIRECTORIES".to_owned(), self.folders.own.clone().into());

        // An image may have no /tmp.
        let has_own_temp = sandbox.is_some() && !self.is_disposable;
        command.move_script_to(if has_own_temp {
            run_dir.temp_dir()
        } else {
            run_dir.dir.clone()
        });
        let mut launch = command.into_launch(&caller, env);
        launch.spec = sandbox;
        if let Some(id) = run.job {
            launch.translate_paths(&self.folders.main_to_job(id));
        }
        spec::copy::tune_git(&mut launch, &index.root, self.environment.git_settings.clone());
        Ok((launch, run_dir))
    }

    /// The daemon has chosen a task's program by the user's own Python environment, and this machine has another.
    fn caller_for(&self, command: &mut Invocation, root: &Path, umask: u32) -> Caller {
        let mut caller = Caller::unattended(command.dir.clone(), self.environment.variables.clone(), umask);
        if !command.is_discovered {
            return caller;
        }
        if let Some(folder) = virtualenv::nearest(&LayeredTree::default(), &command.dir, root) {
            let path = format!("{}/bin:{}", folder.display(), caller.var("PATH").unwrap_or_default());
            caller.env.insert("PATH".to_owned(), path.into());
            caller.env.insert("VIRTUAL_ENV".to_owned(), folder.into());
        }
        let program = PathBuf::from(&command.argv[0]);
        let is_in = |name: &&str| program.parent().is_some_and(|dir| dir.ends_with(format!("{name}/bin")));
        if virtualenv::NAMES.iter().any(is_in) && !command.dir.join(&program).exists() {
            command.argv[0] = match program.file_name().unwrap_or_default().to_string_lossy() {
                name if name == "python" => "python3".to_owned(),
                name => name.into_owned(),
            };
        }
        if command.may_drop_wrapper {
            command.argv = without_missing_wrapper(std::mem::take(&mut command.argv), &command.dir, &caller);
        }
        caller
    }
}

#[async_trait]
impl OutputSink for Relay<'_> {
    /// If the daemon has gone, its closed channel stops the command, and the guard must be waited for.
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        let _ = protocol::send(
            &mut *self.channel.lock().await,
            &RunEvent::Output(stream, bytes.to_vec()),
        )
        .await;
        Ok(())
    }

    fn started(&mut self, processes: ProcessTree) {
        self.processes.get_or_init(|| processes);
    }
}

async fn tell_ports(
    channel: &AsyncMutex<WriteHalf<Channel>>,
    processes: Arc<OnceLock<ProcessTree>>,
    is_job: bool,
    ended: &CancellationToken,
) {
    let mut pause = if is_job {
        FIRST_PORT_CHECK
    } else {
        MAX_PORT_CHECK_INTERVAL
    };
    let mut told = BTreeSet::new();
    while ended.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
        pause = MAX_PORT_CHECK_INTERVAL.min(pause + pause / 8);
        let ports = block_in_place(|| processes.get().map(ProcessTree::listening_ports).unwrap_or_default());
        if ports != told {
            told.clone_from(&ports);
            let _ = protocol::send(&mut *channel.lock().await, &RunEvent::Ports(ports)).await;
        }
    }
}
