//! Starts and stops the daemon: its lock, its socket and its signals.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use devhelp_proto::home::{Home, open_private};
use sd_notify::NotifyState;
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tracing::{error, info, warn};

use crate::state::Daemon;
use crate::{resources, service, session};

/// Longer than a supervisor takes to give up on a process tree.
const TASK_STOP_DEADLINE: Duration = Duration::from_secs(8);
const CLIENT_FAREWELL: Duration = Duration::from_millis(500);
const SETTLING: Duration = Duration::from_secs(2);
const ORPHAN_CHECK: Duration = Duration::from_secs(10);

pub fn run() -> ExitCode {
    let level = std::env::var("DEVHELP_LOG").ok().and_then(|level| level.parse().ok());
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .with_max_level(level.unwrap_or(tracing::Level::INFO))
        .init();
    devhelp_sandbox::open_files::allow_many_open_files();
    resources::share_arenas();
    // Taken before any thread starts, since it edits the environment.
    let inherited = listenfd::ListenFd::from_env().take_unix_listener(0);
    let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let served = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .enable_all()
        .build();
    let served = served.map_err(Into::into).and_then(|runtime| {
        let served = inherited
            .context("cannot take the socket from systemd")
            .and_then(|inherited| runtime.block_on(serve(inherited)));
        runtime.shutdown_background();
        served
    });
    match served {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn serve(inherited: Option<std::os::unix::net::UnixListener>) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // A client that finds the lock held and no socket sends SIGURG, which is harmless should the pid be stale.
    let mut socket_missing = signal(SignalKind::from_raw(libc::SIGURG))?;

    let home = Home::locate()?;
    home.prepare()?;
    // Held until the process ends, so that whoever gets it next has the store alone.
    let lock: &File = Box::leak(Box::new(take_lock(&home)?));
    let open = || {
        let daemon = Daemon::open(home.clone())?;
        let recovered = session::recover(&daemon).context("cannot close the sessions that the last daemon left open");
        anyhow::Ok((daemon, recovered))
    };
    let (mut daemon, mut recovered) = open()?;
    // It met damage, and opening again sets the store aside.
    if daemon.shutdown.is_cancelled() {
        drop(daemon);
        (daemon, recovered) = open()?;
    }
    let daemon = recovered.map(|()| Arc::new(daemon))?;

    let socket = home.socket();
    // A socket that systemd made is systemd's to remove.
    let mut owns_socket = inherited.is_none();
    let mut listener = match inherited {
        Some(listener) => listener
            .set_nonblocking(true)
            .and_then(|()| UnixListener::from_std(listener))?,
        None => listen(&socket)?,
    };
    let (connections, incoming) = mpsc::unbounded_channel();
    let server = tokio::spawn(service::serve(daemon.clone(), UnboundedReceiverStream::new(incoming)));
    info!(version = devhelp_proto::VERSION, pid = std::process::id(), socket = %socket.display(), "started");
    let _ = sd_notify::notify(false, &[NotifyState::Ready]);
    // The client that started this daemon waits for this line.
    let _ = writeln!(std::io::stdout(), "Listening on {}", socket.display());

    let mut is_settled = false;
    loop {
        let rest = tokio::time::sleep(if std::mem::take(&mut is_settled) {
            ORPHAN_CHECK
        } else {
            SETTLING
        });
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) if is_owner(&stream) => drop(connections.send(Ok(stream))),
                Ok(_) => warn!("refused a connection from another user"),
                Err(error) => {
                    warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
            _ = socket_missing.recv() => if !socket.exists() && is_in_place(lock, &home) {
                info!("the socket was removed; listening again");
                listener = home.prepare().and_then(|()| listen(&socket))?;
                owns_socket = true;
            },
            () = rest => {
                if !is_in_place(lock, &home) {
                    info!("the state folder was removed or replaced");
                    break;
                }
                tidy(daemon.clone());
                is_settled = daemon.tasks.is_empty();
            }
            _ = interrupt.recv() => break,
            _ = terminate.recv() => break,
            () = daemon.shutdown.cancelled() => break,
        }
    }

    info!("stopping");
    let _ = sd_notify::notify(false, &[NotifyState::Stopping]);
    if owns_socket && is_in_place(lock, &home) {
        let _ = fs::remove_file(&socket);
    }
    drop(listener);
    daemon.shutdown.cancel();
    daemon.tasks.close();
    if timeout(TASK_STOP_DEADLINE, daemon.tasks.wait()).await.is_err() {
        warn!("some work did not end in time");
    }
    drop(connections);
    let _ = timeout(CLIENT_FAREWELL, server).await;
    daemon.store.checkpoint()?;
    info!("stopped");
    Ok(())
}

/// What can wait for a quiet moment.
fn tidy(daemon: Arc<Daemon>) {
    tokio::task::spawn_blocking(move || {
        let _ = daemon
            .store
            .index_new_messages()
            .inspect_err(|error| warn!("cannot index new messages: {error:#}"));
        daemon.store.drop_cache();
        resources::return_free_memory();
    });
}

fn take_lock(home: &Home) -> Result<File> {
    let mut lock = open_private(&home.daemon_lock())?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => bail!("a daemon is already running. Stop it with `devhelp daemon stop`"),
        Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", home.daemon_lock().display()),
    }
    lock.set_len(0)?;
    writeln!(lock, "{}", std::process::id())?;
    Ok(lock)
}

/// False once the state folder is gone, even if another daemon has made a new one, with a lock and a socket of its own.
fn is_in_place(lock: &File, home: &Home) -> bool {
    match (lock.metadata(), home.daemon_lock().metadata()) {
        (Ok(held), Ok(named)) => (held.dev(), held.ino()) == (named.dev(), named.ino()),
        _ => false,
    }
}

/// Only called with the lock held, which proves that any socket there is stale.
fn listen(socket: &Path) -> Result<UnixListener> {
    let _ = fs::remove_file(socket);
    let listener = UnixListener::bind(socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    fs::set_permissions(socket, fs::Permissions::from_mode(0o600))?;
    Ok(listener)
}

fn is_owner(stream: &UnixStream) -> bool {
    stream
        .peer_cred()
        .is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}
