//! Connects to the daemon, and starts one if none is running. Clients that start at the same time get one daemon.

mod spawn;

use std::cmp::Ordering;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use devhelp_proto::API_REVISION;
use devhelp_proto::home::{Home, executable_time, open_private};
use devhelp_proto::limits::MAX_MESSAGE_BYTES;
use devhelp_proto::rlimits::Rlimits;
use devhelp_proto::text::visible;
use devhelp_proto::v1::devhelp_client::DevhelpClient;
use devhelp_proto::v1::{StatusReply, StatusRequest, StopRequest};
use hyper_util::rt::TokioIo;
use rustix::process::{Pid, Signal};
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};
use tonic::transport::{Channel, Endpoint};

pub use self::spawn::daemon_executable;
use crate::{screen, service};

/// How long the daemon may take to start, to stop or to answer a status request.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const DAEMON_TOO_OLD: &str = "the running daemon is too old for this client. Wait until it is idle, or end its work \
    with `devhelp daemon stop`. Sessions and waiting questions are kept";

pub type Client = DevhelpClient<Channel>;

pub struct Connection {
    pub client: Client,
    pub status: StatusReply,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StopMode {
    Always,
    OnlyIfIdle,
}

/// Connects to the running daemon or starts one. An idle daemon is replaced if it is outdated, or if its resource
/// limits are tighter than this process's. A busy daemon is refused if this client could not show its events.
pub async fn connect(home: &Home) -> Result<Connection> {
    let connection = connect_to_any_revision(home).await?;
    ensure!(connection.status.api_revision >= API_REVISION, DAEMON_TOO_OLD);
    Ok(connection)
}

/// Like [`connect`], but accepts a daemon with an older API, so that the user can end the work that keeps it busy.
pub async fn connect_to_any_revision(home: &Home) -> Result<Connection> {
    if let Some(running) = try_connect(home).await?
        && replacement_reason(&running.status).is_none()
    {
        return Ok(running);
    }

    home.prepare()?;
    let start_lock = open_private(&home.state_dir.join("start.lock"))?;
    start_lock.lock().context("cannot take the start-up lock")?;

    let deadline = Instant::now() + DAEMON_TIMEOUT;
    while let Some(mut running) = find_running(home).await? {
        let Some(reason) = replacement_reason(&running.status) else {
            return Ok(running);
        };
        let stopped = stop(home, &mut running.client, StopMode::OnlyIfIdle).await?;
        if !stopped {
            screen::note(&format!(
                "The daemon is {reason} and busy. It is replaced once it is idle."
            ));
            return Ok(running);
        }
        ensure!(
            Instant::now() < deadline,
            "an older daemon keeps coming back. Stop whatever starts it"
        );
    }

    let started_as_service = service::is_installed(home) && start_service(home).await?;
    if !started_as_service {
        spawn::spawn_daemon(home)?;
    }
    try_connect(home)
        .await?
        .context("the daemon started, but does not answer")
}

/// Connects to the running daemon, even if its socket was removed. Returns `None` only if no daemon is running.
pub async fn find_running(home: &Home) -> Result<Option<Connection>> {
    let deadline = Instant::now() + DAEMON_TIMEOUT;
    loop {
        // The lock is checked first, because connecting to a socket that systemd holds would start a daemon.
        let Some(mut lock) = open_lock_if_held(home) else {
            return Ok(None);
        };
        if let Some(running) = try_connect(home).await? {
            return Ok(Some(running));
        }

        let mut pid = String::new();
        lock.read_to_string(&mut pid)?;
        ensure!(
            Instant::now() < deadline,
            "the daemon (pid {}) is running but cannot be reached. End that process",
            pid.trim()
        );
        // The daemon is starting or stopping, or its socket is gone. SIGURG makes it listen again.
        if let Some(pid) = parse_pid(&pid) {
            let _ = rustix::process::kill_process(pid, Signal::URG);
        }
        sleep(POLL_INTERVAL).await;
    }
}

fn parse_pid(text: &str) -> Option<Pid> {
    let number: i32 = text.trim().parse().ok()?;
    if number > 1 { Pid::from_raw(number) } else { None }
}

/// Returns true once the daemon has exited, or false at once if it declines because it is busy.
pub async fn stop(home: &Home, client: &mut Client, mode: StopMode) -> Result<bool> {
    let read_lock_holder = || fs::read(home.daemon_lock()).ok();
    let original_holder = read_lock_holder();

    let only_if_idle = mode == StopMode::OnlyIfIdle;
    // An error is ignored, because the daemon may exit before it can reply.
    if let Ok(reply) = client.stop(StopRequest { only_if_idle }).await
        && !reply.get_ref().stopping
    {
        return Ok(false);
    }

    let deadline = Instant::now() + DAEMON_TIMEOUT;
    while open_lock_if_held(home).is_some() && read_lock_holder() == original_holder {
        ensure!(
            Instant::now() < deadline,
            "the daemon is still stopping. `devhelp daemon logs` may say why"
        );
        sleep(POLL_INTERVAL).await;
    }
    Ok(true)
}

/// Makes one attempt to connect. Returns `None` if no daemon is listening.
async fn try_connect(home: &Home) -> Result<Option<Connection>> {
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

    // Each request carries this user's environment, including API keys, so it must not reach another user.
    if let Ok(peer) = stream.peer_cred()
        && peer.uid() != rustix::process::geteuid().as_raw()
    {
        bail!(
            "{} is another user's daemon. Set DEVHELP_HOME to a folder of your own",
            socket.display()
        );
    }

    timeout(DAEMON_TIMEOUT, handshake(stream))
        .await
        .context("the daemon does not answer. `devhelp daemon logs` may say why")
}

/// Opens a gRPC channel over `stream`, fetches the daemon's status, and prints any notice in it.
async fn handshake(stream: UnixStream) -> Option<Connection> {
    // The connector yields the stream only once. Reconnecting could repeat a request to a replacement daemon.
    let mut unused_stream = Some(TokioIo::new(stream));
    let connector = tower::service_fn(move |_| {
        std::future::ready(unused_stream.take().ok_or(io::Error::from(ErrorKind::NotConnected)))
    });
    let endpoint = Endpoint::from_static("http://devhelp");
    let channel = endpoint.connect_with_connector(connector).await.ok()?;
    let mut client = DevhelpClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);

    let request = StatusRequest {
        leaves_notice: screen::is_stderr_discarded(),
    };
    let status = client.status(request).await.ok()?.into_inner();
    if let Some(notice) = &status.notice {
        screen::note(&visible(notice));
    }
    Some(Connection { client, status })
}

fn open_lock_if_held(home: &Home) -> Option<File> {
    let lock = File::open(home.daemon_lock()).ok()?;
    match lock.try_lock_shared() {
        Ok(()) => None,
        Err(_) => Some(lock),
    }
}

/// Returns why the daemon should be replaced, as words that complete "The daemon is …".
fn replacement_reason(daemon: &StatusReply) -> Option<String> {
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
    if daemon.api_revision < API_REVISION {
        return true;
    }
    let version = |text: &str| semver::Version::parse(text).ok();
    match version(&daemon.version).cmp(&version(devhelp_proto::VERSION)) {
        Ordering::Less => true,
        Ordering::Greater => false,
        // Builds from source share a version, so check whether a newer build has overwritten the daemon's file.
        Ordering::Equal => {
            let file = Path::new(&daemon.executable);
            let was_overwritten = executable_time(file).is_some_and(|time| time != daemon.executable_time);
            was_overwritten && daemon_executable().is_ok_and(|ours| ours == file)
        }
    }
}

/// Returns false if the service manager cannot be reached, as in a container or an ssh login on macOS.
async fn start_service(home: &Home) -> Result<bool> {
    if let Err(error) = service::start() {
        screen::note(&format!("Starting the daemon without its service: {error:#}"));
        return Ok(false);
    }
    let deadline = Instant::now() + DAEMON_TIMEOUT;
    while try_connect(home).await?.is_none() {
        ensure!(
            Instant::now() < deadline,
            "the service did not start the daemon. `devhelp daemon logs` may say why"
        );
        sleep(POLL_INTERVAL).await;
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_older_daemon_is_replaced() {
        for (version, is_older) in [("0.0.9", true), (devhelp_proto::VERSION, false), ("100.0.0", false)] {
            let status = StatusReply {
                version: version.to_owned(),
                api_revision: API_REVISION,
                ..Default::default()
            };
            assert_eq!(is_outdated(&status), is_older);
        }
    }

    #[test]
    fn a_daemon_of_this_version_without_the_typed_fields_is_replaced() {
        let status = StatusReply {
            version: devhelp_proto::VERSION.to_owned(),
            ..Default::default()
        };
        assert!(is_outdated(&status));
    }
}
