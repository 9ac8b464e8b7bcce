//! Lets a rehearsed command reach single hosts and local ports, each after a yes.
//!
//! The command stays in its own network namespace throughout, and needs no proxy settings:
//!
//! 1. Its supervisor answers each name lookup with an address on the private loopback, and sends no query out.
//! 2. The supervisor holds a `connect` to such an address, or to a local port that the command does not serve itself.
//!    It binds a socket there, and sends that to the daemon as an [`Attempt`].
//! 3. After a yes, the daemon listens on the socket and relays each connection to the real host. After a no, the socket
//!    is closed, and the `connect` is refused.
//!
//! On the copy tier there is no such namespace. The supervisor then holds a `connect` to a local port, and makes it after
//! a yes. Other machines are reached through a [`Proxy`] of the daemon's.

mod dial;
mod ports;
mod proxy;
mod relay;

use std::fmt;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use devhelp_base::caller::Caller;
use devhelp_base::host::{self, LOCALHOST};
use parking_lot::Mutex;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::{TcpListener, UnixStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::dial::Dialer;
pub use self::dial::addresses_of;
pub use self::ports::PortGate;
use self::proxy::Proxy;
use self::relay::{MAX_CONNECTIONS, Relay};
use crate::process::Launch;

/// A request is padded to this size, which holds the longest name and a port.
pub(crate) const REQUEST_BYTES: usize = 264;
const MAX_NAME_BYTES: usize = 253;
/// No host has such a name, and tests look them up in order to fail.
const RESERVED_ENDINGS: [&str; 4] = ["invalid", "example", "localhost", "arpa"];
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const RESOLVER_SETTINGS: &str = "nameserver 127.0.0.1\n";
/// Without these, well-known tools would call home, and each call would be a question.
const QUIET_VARIABLES: [&str; 5] = [
    "DO_NOT_TRACK",
    "CHECKPOINT_DISABLE",
    "DOTNET_CLI_TELEMETRY_OPTOUT",
    "NEXT_TELEMETRY_DISABLED",
    "PIP_DISABLE_PIP_VERSION_CHECK",
];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub host: String,
    pub port: u16,
}

/// The daemon's end. Dropping it ends every relayed connection.
pub struct Gateway {
    channel: UnixStream,
    /// Only a command with no network namespace has one.
    proxy: Option<Proxy>,
    dialer: Arc<Dialer>,
    clock: Arc<WaitClock>,
    has_failed: Arc<AtomicBool>,
    relays: JoinSet<()>,
    ending: CancellationToken,
}

/// What goes with a command's launch.
pub struct GatewayEnd {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(crate) channel: OwnedFd,
    pub(crate) clock: Arc<WaitClock>,
}

/// A connection that waits for [`Gateway::allow`] or [`Gateway::refuse`].
pub struct Attempt {
    pub target: Target,
    connection: Connection,
}

enum Connection {
    /// The socket is bound in the command's network namespace, where the command is connecting to.
    Caught(OwnedFd),
    /// The supervisor connects by itself after a yes.
    ToLocalPort,
    Proxied(proxy::Request),
}

/// Adds up how long a command has waited for answers, which does not count toward its timeout.
#[derive(Default)]
pub(crate) struct WaitClock(Mutex<(Duration, Option<Instant>)>);

/// A name with no dot is most often a test's made-up host, or this machine's own.
pub(crate) fn may_be_asked_about(name: &str) -> bool {
    let has_real_ending = name
        .rsplit_once('.')
        .is_some_and(|(_, ending)| !RESERVED_ENDINGS.contains(&ending));
    has_real_ending && host::is_name(name) && name.len() <= MAX_NAME_BYTES
}

impl Target {
    pub fn is_local(&self) -> bool {
        self.host == LOCALHOST
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl WaitClock {
    pub fn waited(&self) -> Duration {
        let (earlier, since) = *self.0.lock();
        earlier + since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn set_waiting(&self, is_waiting: bool) {
        let waited = self.waited();
        *self.0.lock() = (waited, is_waiting.then(Instant::now));
    }
}

impl GatewayEnd {
    /// Also returns the daemon's end of the channel.
    fn pair() -> io::Result<(UnixStream, Self)> {
        let (own_end, supervisors_end) = std::os::unix::net::UnixStream::pair()?;
        own_end.set_nonblocking(true)?;
        let end = Self {
            channel: supervisors_end.into(),
            clock: Arc::default(),
        };
        Ok((UnixStream::from_std(own_end)?, end))
    }
}

impl Gateway {
    /// Gives `launch` a gateway. `None` unless it is confined, with no network.
    pub fn attach(launch: &mut Launch, caller: &Caller) -> io::Result<Option<Self>> {
        let Some(spec) = launch.spec.as_mut().filter(|spec| !spec.network) else {
            return Ok(None);
        };
        let mut proxy = None;
        match &mut spec.namespaces {
            Some(namespaces) => {
                // With no such file, resolvers ask the loopback anyway.
                let settings = std::fs::canonicalize("/etc/resolv.conf");
                namespaces
                    .stand_ins
                    .extend(settings.map(|path| (path, RESOLVER_SETTINGS.to_owned())));
            }
            None => spec.proxy_port = Some(proxy.insert(Proxy::open()?).port),
        }
        // A yes to the user's proxy would open every host. The daemon goes through it instead.
        let is_proxy = |name: &str| ["http_proxy", "https_proxy", "all_proxy"].contains(&name.to_lowercase().as_str());
        launch.env.retain(|(name, _)| !is_proxy(name));
        for (name, value) in proxy.iter().flat_map(Proxy::variables) {
            launch.env.retain(|(other, _)| *other != name);
            launch.env.push((name, value.into()));
        }
        let unset = QUIET_VARIABLES.into_iter().filter(|name| caller.var(name).is_none());
        launch.env.extend(unset.map(|name| (name.to_owned(), "1".into())));

        let (channel, supervisors_end) = GatewayEnd::pair()?;
        let clock = supervisors_end.clock.clone();
        launch.gateway = Some(supervisors_end);
        Ok(Some(Self {
            channel,
            proxy,
            dialer: Arc::new(Dialer::new(caller)),
            clock,
            has_failed: Arc::default(),
            relays: JoinSet::new(),
            ending: CancellationToken::new(),
        }))
    }

    /// Waits for the next connection. Any other waits until this one has been decided.
    pub async fn next(&mut self) -> io::Result<Attempt> {
        let attempt = match &mut self.proxy {
            Some(proxy) => next_without_namespace(&mut self.channel, proxy, &self.has_failed).await?,
            None => {
                let receive = || receive_attempt(&self.channel);
                self.channel.async_io(Interest::READABLE, receive).await?
            }
        };
        self.clock.set_waiting(true);
        Ok(attempt)
    }

    /// Lets this connection go on. In a network namespace, every later one to the same target does so too.
    pub async fn allow(&mut self, attempt: Attempt) -> io::Result<()> {
        self.clock.set_waiting(false);
        let relay = Relay {
            target: attempt.target,
            dialer: self.dialer.clone(),
            has_failed: self.has_failed.clone(),
        };
        match attempt.connection {
            Connection::Caught(socket) => {
                // The command may have taken the port for a server of its own meanwhile.
                let Ok(listener) = listen_on(socket) else {
                    return self.reply(false).await;
                };
                self.relays.spawn(relay.serve(listener, self.ending.clone()));
                self.reply(true).await
            }
            Connection::ToLocalPort => self.reply(true).await,
            Connection::Proxied(request) => {
                while self.relays.try_join_next().is_some() {}
                self.relays.spawn(request.carry(relay));
                Ok(())
            }
        }
    }

    pub async fn refuse(&mut self, attempt: Attempt) -> io::Result<()> {
        self.clock.set_waiting(false);
        match attempt.connection {
            Connection::Proxied(request) => {
                request.refuse().await;
                return Ok(());
            }
            Connection::Caught(socket) => drop(socket),
            Connection::ToLocalPort => {}
        }
        self.reply(false).await
    }

    /// How long the command's connections have waited for their answers.
    pub fn waited(&self) -> Duration {
        self.clock.waited()
    }

    /// Whether a target that was allowed could not be reached.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    /// Call this once the command has ended. What it sent last may still be on its way.
    pub async fn finish(self) {
        self.ending.cancel();
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, self.relays.join_all()).await;
    }

    async fn reply(&mut self, is_allowed: bool) -> io::Result<()> {
        self.channel.write_u8(is_allowed.into()).await
    }
}

async fn next_without_namespace(
    channel: &mut UnixStream,
    proxy: &mut Proxy,
    has_failed: &AtomicBool,
) -> io::Result<Attempt> {
    loop {
        // The supervisor sends both bytes of a port at once, so none is lost if the other branch wins.
        let request = tokio::select! {
            port = channel.read_u16(), if cfg!(target_os = "linux") => {
                let target = Target { host: LOCALHOST.to_owned(), port: port? };
                return Ok(Attempt { target, connection: Connection::ToLocalPort });
            }
            request = proxy.next() => request.ok_or(io::ErrorKind::UnexpectedEof)?,
        };
        if may_be_asked_about(&request.target.host) {
            return Ok(Attempt {
                target: request.target.clone(),
                connection: Connection::Proxied(request),
            });
        }
        has_failed.store(true, Ordering::Relaxed);
        request.refuse().await;
    }
}

fn listen_on(socket: OwnedFd) -> io::Result<TcpListener> {
    rustix::net::listen(&socket, MAX_CONNECTIONS as i32)?;
    let listener = std::net::TcpListener::from(socket);
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

fn receive_attempt(channel: &UnixStream) -> io::Result<Attempt> {
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();

    let mut request = [0; REQUEST_BYTES];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut request)], &mut control, flags)?;
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });

    let text = String::from_utf8_lossy(&request);
    let target = text.trim_end().rsplit_once(':').and_then(|(host, port)| {
        Some(Target {
            host: host.to_owned(),
            port: port.parse().ok()?,
        })
    });
    let (target, socket) = target.zip(socket).ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(Attempt {
        target,
        connection: Connection::Caught(socket),
    })
}
