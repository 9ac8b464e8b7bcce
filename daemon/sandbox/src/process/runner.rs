//! The daemon's side of a run: starts a supervisor, relays the output, and ends the run on a cancel or timeout.

use std::env::{join_paths, split_paths};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use devhelp_base::caller::{Caller, Environment};
use devhelp_base::event::Stream;
use devhelp_base::outcome::Outcome;
use devhelp_proto::exit;
use futures_util::future::OptionFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::Child;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::pipe::{CHUNK_BYTES, Pipe};
use super::{Isolation, Launch, ProcessTree, Report, SUPERVISE, orphans};
use crate::open_files;
use crate::terminals::Terminal;
use crate::tier::OverlayFailed;

const MAX_CAPTURED_BYTES: usize = 256 << 20;

#[async_trait]
pub trait OutputSink: Send {
    /// A slow sink slows the command down, because no more output is read until this returns.
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()>;

    /// Called once, before any output.
    fn started(&mut self, _processes: ProcessTree) {}

    /// The command's pseudo-terminal, whose output is relayed like the rest.
    fn terminal(&self) -> Option<Arc<Terminal>> {
        None
    }
}

/// Output kept in memory, for devhelp's own use.
#[derive(Default)]
pub struct Captured {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Captured {
    /// The error tells why the command did not pass.
    pub(crate) fn into_stdout(self, launch: &Launch, outcome: &Outcome) -> Result<Vec<u8>> {
        if let Some(fault) = &outcome.fault {
            if outcome.no_overlay {
                bail!(OverlayFailed(fault.clone()));
            }
            bail!("{fault}");
        }
        if !outcome.passed() {
            let stderr = String::from_utf8_lossy(&self.stderr);
            bail!("{} {outcome}: {}", launch.argv[0], stderr.trim());
        }
        Ok(self.stdout)
    }
}

#[async_trait]
impl OutputSink for Captured {
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        let buffer = if stream == Stream::Stdout {
            &mut self.stdout
        } else {
            &mut self.stderr
        };
        anyhow::ensure!(
            buffer.len() < MAX_CAPTURED_BYTES,
            "a helper printed more than devhelp can use"
        );
        buffer.extend_from_slice(bytes);
        Ok(())
    }
}

/// A supervisor that waits for its command. Dropping this value ends the supervisor and all that it has started.
pub struct Supervisor {
    process: ReapOnDrop,
    control: UnixStream,
}

/// A supervisor's process, which is waited for in the background once this is dropped.
struct ReapOnDrop(Option<Child>);

impl Drop for ReapOnDrop {
    fn drop(&mut self) {
        if let (Some(process), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(orphans::reap_supervisor(process));
        }
    }
}

impl Supervisor {
    pub fn start(isolation: Isolation) -> Result<Self> {
        let (daemon_end, supervisor_end) = std::os::unix::net::UnixStream::pair()?;
        let mut command = tokio::process::Command::new(own_executable()?);
        command
            .arg0("devhelp-guard")
            .args([SUPERVISE, isolation.argument()])
            .args(open_files::original_limit().map(|limit| limit.to_string()))
            .env_clear()
            .stdin(OwnedFd::from(supervisor_end))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let process = orphans::spawn_supervisor(&mut command).context("cannot start a supervisor process")?;
        let process = ReapOnDrop(Some(process));
        daemon_end.set_nonblocking(true)?;
        Ok(Self {
            process,
            control: UnixStream::from_std(daemon_end)?,
        })
    }

    /// Returns once the whole process tree is gone.
    pub async fn run(
        mut self,
        launch: &Launch,
        timeout: Option<Duration>,
        cancel: &CancellationToken,
        output: &mut dyn OutputSink,
    ) -> Result<Outcome> {
        let process = self.process.0.as_mut().context("the supervisor has ended")?;
        if let Some(pid) = process.id() {
            output.started(ProcessTree::Local { supervisor: pid as i32 });
        }
        let stdout = process.stdout.take().context("the supervisor has no stdout")?;
        let stderr = process.stderr.take().context("the supervisor has no stderr")?;
        let stdout_pipe = Pipe::new(stdout.into_owned_fd()?)?;
        let stderr_pipe = Pipe::new(stderr.into_owned_fd()?)?;

        let ended = CancellationToken::new();
        let running = async {
            let _signal_end_on_return = ended.clone().drop_guard();
            launch_and_wait(self.control, self.process, launch, timeout, cancel).await
        };
        let relaying = relay_output(stdout_pipe, stderr_pipe, &ended, output);
        let (outcome, ()) = tokio::try_join!(running, relaying)?;
        Ok(outcome)
    }
}

/// Runs a program that the user has chosen for devhelp's own use, and returns what it printed.
pub async fn capture_unconfined(launch: &Launch, timeout: Duration) -> Result<Vec<u8>> {
    let mut output = Captured::default();
    let outcome = Supervisor::start(Isolation::None)?
        .run(launch, Some(timeout), &CancellationToken::new(), &mut output)
        .await?;
    output.into_stdout(launch, &outcome)
}

/// The caller's variables, with a `PATH` on which none of the workspace's programs is found.
pub fn environment_outside(caller: &Caller, root: &Path) -> Environment {
    let mut env = caller.env.clone();
    let path = env.remove("PATH").unwrap_or_default();
    let outside = split_paths(&path).filter(|dir| dir.is_absolute() && !dir.starts_with(root));
    env.insert("PATH".to_owned(), join_paths(outside).unwrap_or_default());
    env
}

pub fn own_executable() -> Result<PathBuf> {
    if cfg!(target_os = "linux") {
        // This stays the running build after an upgrade replaces the file.
        return Ok(PathBuf::from("/proc/self/exe"));
    }
    Ok(std::env::current_exe()?)
}

async fn launch_and_wait(
    mut control: UnixStream,
    mut process: ReapOnDrop,
    launch: &Launch,
    timeout: Option<Duration>,
    cancel: &CancellationToken,
) -> Result<Outcome> {
    let started = Instant::now();
    let encoded = postcard::to_stdvec(launch)?;
    let length = (encoded.len() as u64).to_le_bytes();
    #[cfg(target_os = "linux")]
    super::linux::send_descriptor(&control, &[0], launch.gateway.as_ref().map(|gateway| &gateway.channel))?;
    control.write_all(&[length.as_slice(), &encoded].concat()).await?;

    let mut outcome = Outcome::default();
    let mut report = Vec::new();
    let (mut from_supervisor, mut to_supervisor) = control.split();
    tokio::select! {
        biased;
        _ = from_supervisor.read_to_end(&mut report) => {}
        () = cancel.cancelled() => outcome.cancelled = true,
        () = time_out(timeout, started, launch) => outcome.timed_out = true,
    }
    // To the supervisor, a cancel and a dead daemon look the same: the end of its input.
    let _ = to_supervisor.shutdown().await;
    let _ = from_supervisor.read_to_end(&mut report).await;
    outcome.duration_ms = started.elapsed().as_millis() as u64;

    match postcard::from_bytes(&report) {
        Ok(report) => record_report(report, &mut outcome),
        Err(_) => {
            debug!("the supervisor ended without a report");
            if let Some(process) = process.0.take() {
                orphans::reap_supervisor(process).await;
            }
            outcome.fault = Some("lost its supervisor, so its outcome is unknown".into());
        }
    }
    Ok(outcome)
}

/// The time that a command waits for the user does not count.
async fn time_out(timeout: Option<Duration>, started: Instant, launch: &Launch) {
    const MIN_SLEEP: Duration = Duration::from_millis(10);
    let waited = || {
        launch
            .gateway
            .as_ref()
            .map_or(Duration::ZERO, |gateway| gateway.clock.waited())
    };
    let timeout = timeout.unwrap_or(Duration::MAX);
    while let Some(left) = timeout.checked_sub(started.elapsed().saturating_sub(waited())) {
        tokio::time::sleep(left.max(MIN_SLEEP)).await;
    }
}

fn record_report(report: Report, outcome: &mut Outcome) {
    match report {
        Report::Ended {
            wait_status,
            left_processes,
            tried_network,
            read_input,
            made_hard_link,
            discarded_writes,
        } => {
            let status = ExitStatus::from_raw(wait_status);
            outcome.exit_code = status.code();
            outcome.signal = status.signal();
            outcome.left_processes = left_processes && outcome.exited_by_itself();
            outcome.tried_network = tried_network;
            outcome.read_input = read_input;
            outcome.made_hard_link = made_hard_link;
            outcome.discarded_writes = discarded_writes;
        }
        Report::NotStarted { not_found, reason } => {
            let exit_code = if not_found {
                exit::NOT_FOUND
            } else {
                exit::CANNOT_EXECUTE
            };
            outcome.exit_code = Some(exit_code.into());
            outcome.fault = Some(format!("could not start: {reason}"));
        }
        Report::NoSandbox {
            reason,
            is_overlay_failure,
        } => {
            debug!(reason, "the supervisor could not set up the sandbox");
            outcome.no_sandbox = true;
            outcome.no_overlay = is_overlay_failure;
            outcome.fault = Some(reason);
        }
        Report::Unstoppable => outcome.fault = Some("left a process that devhelp is not allowed to stop".into()),
    }
}

async fn relay_output(
    mut stdout: Pipe,
    mut stderr: Pipe,
    ended: &CancellationToken,
    output: &mut dyn OutputSink,
) -> Result<()> {
    let terminal = output.terminal();
    while stdout.is_open || stderr.is_open {
        let terminal_readable = OptionFuture::from(terminal.as_ref().map(|terminal| terminal.readable()));
        tokio::select! {
            Some(readable) = terminal_readable => readable?,
            read = stdout.read(), if stdout.is_open => read?,
            read = stderr.read(), if stderr.is_open => read?,
            () = ended.cancelled() => {
                stdout.close()?;
                stderr.close()?;
            }
        }

        while let Some(terminal) = &terminal
            && let Some(bytes) = terminal.relay().await
        {
            output.write(Stream::Terminal, &bytes).await?;
        }
        for (stream, pipe) in [(Stream::Stdout, &mut stdout), (Stream::Stderr, &mut stderr)] {
            for chunk in pipe.bytes.chunks(CHUNK_BYTES) {
                output.write(stream, chunk).await?;
            }
            pipe.bytes.clear();
        }
    }
    Ok(())
}
