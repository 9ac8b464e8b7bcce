//! Lets a command reach its own servers, and nobody else's, where no namespace tells them apart.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, SocketAddrAny, SocketAddrUnix};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::{Call, descriptor_path};
use crate::process::SandboxSpec;

#[derive(Default)]
pub struct Sockets {
    /// Where the command has listened, and whether an IPv6 listener also takes IPv4.
    own: Mutex<Vec<(SocketAddrAny, bool)>>,
    tried: AtomicBool,
    maybe_tried: AtomicBool,
    /// The loopback ports on which it found no server of its own.
    refused: Mutex<BTreeSet<u16>>,
}

/// The kernel's tables of TCP sockets. Once open, they stay those of the network that they were opened in.
pub struct HostPorts(Vec<File>);

impl HostPorts {
    pub fn open() -> Self {
        Self(
            ["/proc/net/tcp", "/proc/net/tcp6"]
                .iter()
                .filter_map(|table| File::open(table).ok())
                .collect(),
        )
    }

    /// Whether something listens on one of these. Any other port is closed outside the sandbox too.
    pub fn serve_any(&self, ports: &BTreeSet<u16>) -> bool {
        if ports.is_empty() {
            return false;
        }
        self.0.iter().any(|table| {
            let rows = std::io::read_to_string(table).unwrap_or_default();
            rows.lines()
                .filter_map(listening_port)
                .any(|port| ports.contains(&port))
        })
    }
}

fn listening_port(row: &str) -> Option<u16> {
    const LISTEN: &str = "0A";
    let [_, local, _, LISTEN, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok()
}

/// Container runtimes often forbid this call.
pub fn can_borrow_sockets() -> bool {
    let own = pidfd_open(rustix::process::getpid(), PidfdFlags::empty());
    own.and_then(|own| pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty()))
        .is_ok()
}

impl Sockets {
    pub fn tried_network(&self, failed: bool) -> bool {
        if self.tried.load(Ordering::Relaxed) {
            return true;
        }
        let serves_itself = !self.own.lock().is_empty();
        let refused = self.refused.lock();
        if refused.is_empty() {
            // A command with a server of its own has most likely only looked up localhost.
            return failed && !serves_itself && self.maybe_tried.load(Ordering::Relaxed);
        }
        (failed || !serves_itself) && HostPorts::open().serve_any(&refused)
    }

    pub fn refuse_socket(&self, call: &Call) -> Result<()> {
        // Resolvers ask with non-blocking sockets. glibc opens a blocking one just to sort the addresses of localhost.
        let sign = if call.args[1] as i32 & libc::SOCK_NONBLOCK != 0 {
            &self.tried
        } else {
            &self.maybe_tried
        };
        sign.store(true, Ordering::Relaxed);
        Err(Errno::ACCESS)
    }

    pub fn listen(&self, call: &Call, spec: &SandboxSpec) -> Result<()> {
        let socket = borrow(call)?;
        let family = rustix::net::sockopt::socket_domain(&socket)?;
        if family != AddressFamily::UNIX && guards_network(spec) {
            keep_to_loopback(&socket)?;
        }
        rustix::net::listen(&socket, call.args[1] as i32)?;
        let takes_ipv4 = rustix::net::sockopt::ipv6_v6only(&socket) != Ok(true);
        self.own.lock().push((rustix::net::getsockname(&socket)?, takes_ipv4));
        Ok(())
    }

    pub fn connect(&self, call: &Call, spec: &SandboxSpec) -> Result<()> {
        let socket = borrow(call).inspect_err(|_| self.maybe_tried.store(true, Ordering::Relaxed))?;
        let bytes = call.bytes(
            call.args[1],
            (call.args[2] as usize).min(size_of::<libc::sockaddr_storage>()),
        )?;
        if bytes.len() < size_of::<libc::sa_family_t>() {
            return Err(Errno::INVAL);
        }
        // SAFETY: the bytes are initialized, hold a family, and fit a sockaddr_storage.
        let address = unsafe { SocketAddrAny::read(bytes.as_ptr().cast(), bytes.len() as _) };
        match (address.address_family(), &bytes[2..]) {
            (AddressFamily::UNIX, [0, ..]) if self.own.lock().iter().any(|(own, _)| *own == address) => {}
            (AddressFamily::UNIX, [0, ..] | []) => return Err(Errno::CONNREFUSED),
            (AddressFamily::UNIX, path) => {
                let path = OsStr::from_bytes(path.split(|byte| *byte == 0).next().unwrap_or_default());
                let (target, place) = call.open(libc::AT_FDCWD, path.as_ref(), true)?;
                let is_on_real_mount = rustix::fs::fstatvfs(&target)?
                    .f_flag
                    .contains(rustix::fs::StatVfsMountFlags::RDONLY);
                if is_on_real_mount || !spec.own_sockets.iter().any(|dir| place.starts_with(dir)) {
                    return Err(Errno::ACCESS);
                }
                return rustix::net::connect(&socket, &SocketAddrUnix::new(descriptor_path(&target))?);
            }
            _ if guards_network(spec) => self.check_is_own(SocketAddr::try_from(address.clone())?)?,
            _ => {}
        }
        rustix::net::connect(&socket, &address)
    }

    /// Fails as it would in a private network.
    fn check_is_own(&self, wanted: SocketAddr) -> Result<()> {
        let ip = wanted.ip().to_canonical();
        if !ip.is_loopback() && !ip.is_unspecified() {
            self.tried.store(true, Ordering::Relaxed);
            return Err(Errno::NETUNREACH);
        }
        let serves_it = |(own, takes_ipv4): &(SocketAddrAny, bool)| {
            let Ok(own) = SocketAddr::try_from(own.clone()) else {
                return false;
            };
            let takes_family = if ip.is_ipv4() { *takes_ipv4 } else { own.is_ipv6() };
            own.port() == wanted.port()
                && (own.ip().to_canonical() == ip || (own.ip().is_unspecified() && takes_family))
        };
        let own = self.own.lock();
        if own.iter().any(serves_it) {
            return Ok(());
        }
        self.refused.lock().insert(wanted.port());
        Err(Errno::CONNREFUSED)
    }
}

fn guards_network(spec: &SandboxSpec) -> bool {
    spec.namespaces.is_none() && !spec.network
}

/// The caller's socket, as a descriptor of this process.
fn borrow(call: &Call) -> Result<OwnedFd> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", call.thread)).unwrap_or_default();
    let process = status
        .lines()
        .find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
    let process = pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
    call.still_waits()?;
    pidfd_getfd(process, call.args[0] as i32, PidfdGetfdFlags::empty())
}

/// A server that binds every address then hears only this machine.
fn keep_to_loopback(socket: &OwnedFd) -> Result<()> {
    // SAFETY: the name outlives the call, and the length is its own.
    let bind = || unsafe {
        libc::setsockopt(
            socket.as_fd().as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_BINDTODEVICE,
            c"lo".as_ptr().cast(),
            2,
        )
    };
    // Binding again is refused, and a socket that already listens was bound here.
    if rustix::net::sockopt::socket_acceptconn(socket)? || bind() == 0 {
        Ok(())
    } else {
        Err(Errno::ACCESS)
    }
}
