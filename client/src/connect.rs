//! Reaches the daemon, and starts one when none runs. However many clients try at once, one daemon results.

use std::cmp::Ordering;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use devhelp_proto::home::{self, Home, executable_time, open_private};
use devhelp_proto::limits::MESSAGE_BYTES;
use devhelp_proto::rlimits::{self, Rlimits};
use devhelp_proto::v1::devhelp_client::DevhelpClient;
use devhelp_proto::v1::{StatusReply, StatusRequest, StopRequest};
use hyper_util::rt::TokioIo;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal};
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};
use tonic::transport::{Channel, Endpoint};

use crate::{screen, service};

const DEADLINE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(5);
const LARGEST_LOG: u64 = 8 << 20;

pub type Client = DevhelpClient<Channel>;

pub struct Connection {
    pub client: Client,
    pub status: StatusReply,
}

/// A daemon to work with: the running one, unless it is idle and either out of date or too limited.
pub async fn connect(home: &Home) -> Result<Connection> {
    if let Some(running) = existing(home)
        .await?
        .filter(|running| why_replace(&running.status).is_none())
    {
        return Ok(running);
    }
    home.prepare()?;
    let starting = open_private(&home.state_dir.join("start.lock"))?;
    starting.lock().context("cannot take the start-up lock")?;
    let deadline = Instant::now() + DEADLINE;
    loop {
        match reach(home).await? {
            Some(mut running) => {
                let Some(reason) = why_replace(&running.status) else {
                    return Ok(running);
                };
                if !stop(home, &mut running.client, true).await? {
                    screen::note(&format!(
                        "The daemon is {reason} and busy. It is replaced once it is idle."
                    ));
                    return Ok(running);
                }
            }
            None => {
                if !service::is_installed(home) || !start_service(home).await? {
                    spawn(home)?;
                }
                return existing(home).await?.context("the daemon started, but does not answer");
            }
        }
        ensure!(
            Instant::now() < deadline,
            "an older daemon keeps coming back. Stop whatever starts it"
        );
    }
}

/// The running daemon, even one whose socket was removed. `None` once it is certain that there is none.
pub async fn reach(home: &Home) -> Result<Option<Connection>> {
    let deadline = Instant::now() + DEADLINE;
    loop {
        // The lock first: connecting to a socket that systemd holds would start a daemon.
        let Some(mut lock) = held_lock(home) else {
            return Ok(None);
        };
        if let Some(running) = existing(home).await? {
            return Ok(Some(running));
        }
        let mut pid = String::new();
        lock.read_to_string(&mut pid)?;
        ensure!(
            Instant::now() < deadline,
            "the daemon (pid {}) is running but cannot be reached. End that process",
            pid.trim()
        );
        // It is starting or stopping, or its socket is gone; this signal makes it listen again.
        if let Some(pid) = pid.trim().parse().ok().filter(|pid| *pid > 1).and_then(Pid::from_raw) {
            let _ = rustix::process::kill_process(pid, Signal::URG);
        }
        sleep(POLL).await;
    }
}

/// Returns once the daemon is gone, or `false` at once if it is busy and `only_if_idle`.
pub async fn stop(home: &Home, client: &mut Client, only_if_idle: bool) -> Result<bool> {
    let holder = || fs::read(home.daemon_lock()).ok();
    let before = holder();
    // A daemon that is gone before it can reply has stopped too.
    if client
        .stop(StopRequest { only_if_idle })
        .await
        .is_ok_and(|reply| !reply.get_ref().stopping)
    {
        return Ok(false);
    }
    let deadline = Instant::now() + DEADLINE;
    while held_lock(home).is_some() && holder() == before {
        ensure!(
            Instant::now() < deadline,
            "the daemon is still stopping. `devhelp daemon logs` may say why"
        );
        sleep(POLL).await;
    }
    Ok(true)
}

async fn existing(home: &Home) -> Result<Option<Connection>> {
    let socket = home.socket();
    let stream = match UnixStream::connect(&socket).await {
        Ok(stream) => stream,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            bail!(
                "cannot connect to {}: {error}. Only the user who started the daemon can",
                socket.display()
            )
        }
        Err(_) => return Ok(None),
    };
    // Each request carries this user's environment, keys included.
    ensure!(
        stream
            .peer_cred()
            .map_or(true, |peer| peer.uid() == rustix::process::geteuid().as_raw()),
        "{} is another user's daemon. Set DEVHELP_HOME to a folder of your own",
        socket.display()
    );
    let mut stream = Some(TokioIo::new(stream));
    // Never reconnects: a request must not be sent again to a daemon that replaced this one.
    let once = tower::service_fn(move |_| {
        std::future::ready(stream.take().ok_or(std::io::Error::from(ErrorKind::NotConnected)))
    });
    let greeting = async {
        let channel = Endpoint::from_static("http://devhelp")
            .connect_with_connector(once)
            .await
            .ok()?;
        let mut client = DevhelpClient::new(channel).max_decoding_message_size(MESSAGE_BYTES);
        let status = client
            .status(StatusRequest {
                leaves_notice: screen::are_notes_discarded(),
            })
            .await
            .ok()?
            .into_inner();
        status
            .notice
            .iter()
            .for_each(|notice| screen::note(&devhelp_proto::text::visible(notice)));
        Some(Connection { client, status })
    };
    timeout(DEADLINE, greeting)
        .await
        .context("the daemon does not answer. `devhelp daemon logs` may say why")
}

/// The lock file, if a daemon holds it.
fn held_lock(home: &Home) -> Option<File> {
    File::open(home.daemon_lock())
        .ok()
        .filter(|lock| lock.try_lock_shared().is_err())
}

/// Completes "The daemon is …".
fn why_replace(daemon: &StatusReply) -> Option<String> {
    if is_outdated(daemon) {
        return Some(format!("an older build ({})", daemon.version));
    }
    let inherited = Rlimits::from(daemon.inherited_rlimits.clone()?);
    if inherited.can_give(&Rlimits::of_this_process()) {
        return None;
    }
    Some("held to another shell's ulimit or nice, which its commands get too,".to_owned())
}

fn is_outdated(daemon: &StatusReply) -> bool {
    let version = |text: &str| semver::Version::parse(text).ok();
    match version(&daemon.version).cmp(&version(devhelp_proto::VERSION)) {
        Ordering::Less => true,
        Ordering::Greater => false,
        // Builds from source share a version, so see whether its file has been replaced by ours.
        Ordering::Equal => {
            let file = std::path::Path::new(&daemon.executable);
            executable_time(file).is_some_and(|time| time != daemon.executable_time)
                && daemon_executable().is_ok_and(|ours| ours == file)
        }
    }
}

/// False if the service manager cannot be reached, as in a container or an ssh login on macOS.
async fn start_service(home: &Home) -> Result<bool> {
    if let Err(error) = service::start() {
        screen::note(&format!("Starting the daemon without its service: {error:#}"));
        return Ok(false);
    }
    let deadline = Instant::now() + DEADLINE;
    while existing(home).await?.is_none() {
        ensure!(
            Instant::now() < deadline,
            "the service did not start the daemon. `devhelp daemon logs` may say why"
        );
        sleep(POLL).await;
    }
    Ok(true)
}

pub fn daemon_executable() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.canonicalize()?.with_file_name("devhelpd"))
}

fn spawn(home: &Home) -> Result<()> {
    let log_path = home.daemon_log();
    if fs::metadata(&log_path).is_ok_and(|log| log.len() > LARGEST_LOG) {
        fs::rename(&log_path, log_path.with_extension("log.old"))?;
    }
    let mut log = open_private(&log_path)?;
    let earlier_log = log.metadata()?.len();
    let executable = daemon_executable()?;
    let mut command = Command::new(&executable);
    let shared = home::VARIABLES
        .iter()
        .chain(&["DEVHELP_LOG"])
        .filter_map(|name| Some((name, std::env::var_os(name)?)));
    command
        .env_clear()
        .envs(shared)
        .env(rlimits::STARTED_BY_CLIENT, "1")
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log.try_clone()?);
    if home.is_chosen {
        // It may have been given as a relative path.
        command.env("DEVHELP_HOME", &home.state_dir);
    }
    // SAFETY: all these calls are async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            // An inherited pipe that the daemon kept open would hang whoever waits on its other end.
            close_fds::set_fds_cloexec(3, &[]);
            rlimits::lift_soft_limits();
            Ok(rustix::process::setsid().map(drop)?)
        });
    }
    let mut daemon = command
        .spawn()
        .with_context(|| format!("cannot start {}. Install it beside devhelp", executable.display()))?;

    let mut stdout = daemon.stdout.take().context("the daemon has no stdout")?;
    let spoke = poll(
        &mut [PollFd::new(&stdout, PollFlags::IN)],
        Some(&Timespec::try_from(DEADLINE)?),
    )? > 0;
    if spoke && stdout.read(&mut [0; 512])? > 0 {
        return Ok(());
    }
    let mut said = String::new();
    log.seek(SeekFrom::Start(earlier_log))?;
    log.read_to_string(&mut said)?;
    let reason = said
        .rsplit_once(" ERROR ")
        .map_or(said.trim(), |(_, reason)| reason.trim());
    bail!("the daemon did not start: {reason}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_older_daemon_is_replaced() {
        for (version, is_older) in [("0.0.9", true), (devhelp_proto::VERSION, false), ("100.0.0", false)] {
            assert_eq!(
                is_outdated(&StatusReply {
                    version: version.to_owned(),
                    ..Default::default()
                }),
                is_older
            );
        }
    }
}
