//! Starts the daemon, accepts connections until a signal or a client stops it, and shuts it down.
//!
//! This code runs on the main thread, which is not one of the runtime's workers, so it may wait for the disk.

mod lock;
mod socket;

use std::io::{self, Write};
use std::os::unix::net::UnixListener as StdUnixListener;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use devhelp_proto::home::Home;
use sd_notify::NotifyState;
use tokio::net::UnixStream;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tracing::{debug, error, info, warn};

use self::lock::DaemonLock;
use self::socket::Socket;
use crate::state::Daemon;
use crate::{logging, resources, service, session};

const MIN_WORKER_THREADS: usize = 2;
const MAX_WORKER_THREADS: usize = 4;
/// Each turn holds one, also while its question waits. With tokio's default of 512, waiting turns could starve the rest.
const MAX_BLOCKING_THREADS: usize = 16_384;
/// This is longer than a supervisor takes to give up on a process tree.
const ENGINE_STOP_TIMEOUT: Duration = Duration::from_secs(5);
const TASK_STOP_TIMEOUT: Duration = Duration::from_secs(8);
/// How long clients get to read their last events when the daemon stops.
const CLIENT_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
/// Housekeeping starts once no client has connected for this long.
const HOUSEKEEPING_DELAY: Duration = Duration::from_secs(2);
/// An idle daemon wakes this often, to notice if its state folder has been removed.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(10);

pub fn run() -> ExitCode {
    logging::init();
    devhelp_sandbox::open_files::allow_many_open_files();
    resources::limit_malloc_arenas();

    match start_runtime_and_serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn start_runtime_and_serve() -> Result<()> {
    // Taking the socket edits the environment, so it must come before any thread starts.
    let systemd_listener = listenfd::ListenFd::from_env()
        .take_unix_listener(0)
        .context("cannot take the socket from systemd")?;

    let cores = std::thread::available_parallelism().map_or(MIN_WORKER_THREADS, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.clamp(MIN_WORKER_THREADS, MAX_WORKER_THREADS))
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .enable_all()
        .build()?;
    let result = runtime.block_on(serve(systemd_listener));
    runtime.shutdown_background();
    result
}

async fn serve(systemd_listener: Option<StdUnixListener>) -> Result<()> {
    let mut signals = Signals::listen()?;
    let mut server = Server::start(systemd_listener)?;
    server.accept_until_stopped(&mut signals).await?;
    server.shut_down().await
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// A client that finds the lock held and no socket sends SIGURG, which is harmless if the pid is stale.
    socket_missing: Signal,
}

impl Signals {
    fn listen() -> Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            socket_missing: signal(SignalKind::from_raw(libc::SIGURG))?,
        })
    }
}

struct Server {
    daemon: Arc<Daemon>,
    lock: DaemonLock,
    socket: Socket,
    /// Passes accepted connections to the gRPC service, which ends once this is dropped.
    connections: mpsc::UnboundedSender<io::Result<UnixStream>>,
    service: JoinHandle<Result<()>>,
}

impl Server {
    fn start(systemd_listener: Option<StdUnixListener>) -> Result<Self> {
        let home = Home::locate()?;
        home.prepare()?;
        let lock = DaemonLock::acquire(&home)?;
        let daemon = Arc::new(open_and_recover(&home)?);

        let socket = match systemd_listener {
            Some(listener) => Socket::from_systemd(listener, home.socket())?,
            None => Socket::bind(home.socket())?,
        };
        let (connections, incoming) = mpsc::unbounded_channel();
        let service = tokio::spawn(service::serve(daemon.clone(), UnboundedReceiverStream::new(incoming)));

        let path = socket.path.display();
        info!(version = devhelp_proto::VERSION, pid = std::process::id(), socket = %path, "started");
        let _ = sd_notify::notify(false, &[NotifyState::Ready]);
        // The client that started this daemon waits for this line.
        let _ = writeln!(io::stdout(), "Listening on {path}");

        Ok(Self {
            daemon,
            lock,
            socket,
            connections,
            service,
        })
    }

    async fn accept_until_stopped(&mut self, signals: &mut Signals) -> Result<()> {
        let mut is_idle = false;
        loop {
            let delay = if is_idle {
                IDLE_CHECK_INTERVAL
            } else {
                HOUSEKEEPING_DELAY
            };
            is_idle = false;
            tokio::select! {
                accepted = self.socket.accept() => {
                    if let Some(stream) = accepted {
                        let _ = self.connections.send(Ok(stream));
                    }
                }
                _ = signals.socket_missing.recv() => self.restore_socket()?,
                () = sleep(delay) => {
                    if !self.lock.is_in_place() {
                        info!("the state folder was removed or replaced");
                        return Ok(());
                    }
                    spawn_housekeeping(self.daemon.clone());
                    is_idle = self.daemon.tasks.is_empty();
                }
                _ = signals.interrupt.recv() => return Ok(()),
                _ = signals.terminate.recv() => return Ok(()),
                () = self.daemon.shutdown.cancelled() => return Ok(()),
            }
        }
    }

    fn restore_socket(&mut self) -> Result<()> {
        if self.socket.path.exists() || !self.lock.is_in_place() {
            return Ok(());
        }
        info!("the socket was removed; listening again");
        self.daemon.home.prepare()?;
        self.socket = Socket::bind(self.socket.path.clone())?;
        Ok(())
    }

    async fn shut_down(self) -> Result<()> {
        info!("stopping");
        let _ = sd_notify::notify(false, &[NotifyState::Stopping]);
        // If the state folder was replaced, the socket at this path is another daemon's.
        if self.lock.is_in_place() {
            self.socket.unlink();
        }
        drop(self.socket);

        self.daemon.shutdown.cancel();
        self.daemon.tasks.close();
        if timeout(TASK_STOP_TIMEOUT, self.daemon.tasks.wait()).await.is_err() {
            warn!("some work did not end in time");
        }

        // What takes longer goes after the daemon has exited.
        let _ = timeout(ENGINE_STOP_TIMEOUT, self.daemon.sandboxes.links().close_all()).await;

        drop(self.connections);
        let _ = timeout(CLIENT_DRAIN_TIMEOUT, self.service).await;
        self.daemon.store.checkpoint()?;
        info!("stopped");
        Ok(())
    }
}

fn open_and_recover(home: &Home) -> Result<Daemon> {
    let mut daemon = Daemon::open(home.clone())?;
    let mut recovery = session::recover(&daemon);

    // The store asks for a shutdown when it meets damage. Opening it again sets the damaged file aside.
    if daemon.shutdown.is_cancelled() {
        debug!("recovery met a damaged store; opening it again");
        drop(daemon);
        daemon = Daemon::open(home.clone())?;
        recovery = session::recover(&daemon);
    }
    recovery.context("cannot close the sessions that the last daemon left open")?;
    Ok(daemon)
}

/// Starts the work that can wait for a quiet moment.
fn spawn_housekeeping(daemon: Arc<Daemon>) {
    tokio::task::spawn_blocking(move || {
        if let Err(error) = daemon.store.index_new_messages() {
            warn!("cannot index new messages: {error:#}");
        }
        daemon.store.drop_cache();
        resources::return_free_memory();
    });
}
