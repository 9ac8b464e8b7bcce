//! The daemon's side of a run: starts a supervisor, relays the output, and ends the run on a cancel or timeout.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use devhelp_base::event::Stream;
use devhelp_proto::exit;
use futures_util::future::OptionFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::Child;
use tokio_util::sync::CancellationToken;

use super::pipe::{CHUNK, Pipe};
use super::{Isolation, Launch, Outcome, Report, SUPERVISE, orphans};
use crate::open_files;
use crate::terminals::Terminal;

const LARGEST_CAPTURE: usize = 256 << 20;

#[async_trait]
pub trait OutputSink: Send {
    /// The command waits while this does.
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()>;

    /// The terminal that the command was lent, whose output is relayed like the rest.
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

#[async_trait]
impl OutputSink for Captured {
    async fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        let kept = if stream == Stream::Stdout {
            &mut self.stdout
        } else {
            &mut self.stderr
        };
        anyhow::ensure!(
            kept.len() < LARGEST_CAPTURE,
            "a helper printed more than devhelp can use"
        );
        kept.extend_from_slice(bytes);
        Ok(())
    }
}

/// A supervisor that waits for its command. Dropping it ends it, and whatever it has started.
pub struct Supervisor {
    process: Reaped,
    control: UnixStream,
}

/// A supervisor's process, which is waited for in the background once this is dropped.
struct Reaped(Option<Child>);

impl Drop for Reaped {
    fn drop(&mut self) {
        if let (Some(process), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(orphans::reap_supervisor(process));
        }
    }
}

impl Supervisor {
    pub fn start(isolation: Isolation) -> Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut command = tokio::process::Command::new(own_executable()?);
        command
            .arg0("devhelp-guard")
            .args([SUPERVISE, isolation.argument()])
            .args(open_files::usual_open_files().map(|limit| limit.to_string()))
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let process = orphans::spawn_supervisor(&mut command).context("cannot start a supervisor process")?;
        let process = Reaped(Some(process));
        ours.set_nonblocking(true)?;
        Ok(Self {
            process,
            control: UnixStream::from_std(ours)?,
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
        let stdout = process.stdout.take().context("the supervisor has no stdout")?;
        let stderr = process.stderr.take().context("the supervisor has no stderr")?;
        let (stdout, stderr) = (Pipe::new(stdout.into_owned_fd()?)?, Pipe::new(stderr.into_owned_fd()?)?);
        let ended = CancellationToken::new();
        let steering = async {
            let _on_return = ended.clone().drop_guard();
            steer(self.control, self.process, launch, timeout, cancel).await
        };
        Ok(tokio::try_join!(steering, relay(stdout, stderr, &ended, output))?.0)
    }
}

pub fn own_executable() -> Result<PathBuf> {
    // On Linux this stays the running build after an upgrade replaces the file.
    Ok(if cfg!(target_os = "linux") {
        PathBuf::from("/proc/self/exe")
    } else {
        std::env::current_exe()?
    })
}

async fn steer(
    mut control: UnixStream,
    mut process: Reaped,
    launch: &Launch,
    timeout: Option<Duration>,
    cancel: &CancellationToken,
) -> Result<Outcome> {
    let started = Instant::now();
    let encoded = postcard::to_stdvec(launch)?;
    control
        .write_all(&[&(encoded.len() as u64).to_le_bytes()[..], &encoded].concat())
        .await?;

    let mut outcome = Outcome::default();
    let mut report = Vec::new();
    let (mut from_supervisor, mut to_supervisor) = control.split();
    tokio::select! {
        biased;
        _ = from_supervisor.read_to_end(&mut report) => {}
        () = cancel.cancelled() => outcome.cancelled = true,
        () = tokio::time::sleep(timeout.unwrap_or(Duration::MAX)) => outcome.timed_out = true,
    }
    // To the supervisor, a cancel and a dead daemon look the same: the end of its input.
    let _ = to_supervisor.shutdown().await;
    let _ = from_supervisor.read_to_end(&mut report).await;
    outcome.duration_ms = started.elapsed().as_millis() as u64;

    match postcard::from_bytes(&report) {
        Ok(Report::Ended {
            wait_status,
            left_processes,
            tried_network,
            read_input,
            vanished,
        }) => {
            outcome.vanished = vanished;
            outcome.tried_network = tried_network;
            outcome.read_input = read_input;
            let status = ExitStatus::from_raw(wait_status);
            (outcome.exit_code, outcome.signal) = (status.code(), status.signal());
            outcome.left_processes = left_processes && outcome.exited_by_itself();
        }
        Ok(Report::NotStarted { not_found, reason }) => {
            outcome.exit_code = Some(
                if not_found {
                    exit::NOT_FOUND
                } else {
                    exit::CANNOT_EXECUTE
                }
                .into(),
            );
            outcome.fault = Some(format!("could not start: {reason}"));
        }
        Ok(Report::NoSandbox(reason)) => {
            outcome.no_sandbox = true;
            outcome.fault = Some(reason);
        }
        Ok(Report::Unstoppable) => outcome.fault = Some("left a process that devhelp is not allowed to stop".into()),
        Err(_) => {
            if let Some(process) = process.0.take() {
                orphans::reap_supervisor(process).await;
            }
            outcome.fault = Some("lost its supervisor, so its outcome is unknown".into());
        }
    }
    Ok(outcome)
}

async fn relay(
    mut stdout: Pipe,
    mut stderr: Pipe,
    ended: &CancellationToken,
    output: &mut dyn OutputSink,
) -> Result<()> {
    let terminal = output.terminal();
    while stdout.is_open || stderr.is_open {
        tokio::select! {
            Some(readable) = OptionFuture::from(terminal.as_ref().map(|terminal| terminal.readable())) => readable?,
            read = stdout.read(), if stdout.is_open => read?,
            read = stderr.read(), if stderr.is_open => read?,
            () = ended.cancelled() => stdout.close().and_then(|()| stderr.close())?,
        }
        while let Some(terminal) = &terminal
            && let Some(bytes) = terminal.relay().await
        {
            output.write(Stream::Terminal, &bytes).await?;
        }
        for (stream, Pipe { bytes, .. }) in [(Stream::Stdout, &mut stdout), (Stream::Stderr, &mut stderr)] {
            for chunk in bytes.chunks(CHUNK) {
                output.write(stream, chunk).await?;
            }
            bytes.clear();
        }
    }
    Ok(())
}
