//! Lets a command reach its own servers, and nobody else's, where no namespace tells them apart.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustix::fs::StatVfsMountFlags;
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, SocketAddrAny, SocketAddrUnix};

use super::call::{Call, FinalLink, descriptor_path};
use super::made_sockets::MadeSockets;
use crate::process::SandboxSpec;
use crate::process::linux::host_ports::HostPorts;

#[derive(Default)]
pub struct Sockets {
    /// Where the command has listened.
    listeners: Mutex<Vec<Listener>>,
    /// The command certainly tried to reach another machine.
    tried_network: AtomicBool,
    /// The command did something that may or may not have been meant for another machine.
    maybe_tried_network: AtomicBool,
    /// The loopback ports on which the command found no server of its own.
    refused_ports: Mutex<BTreeSet<u16>>,
    /// Leads to the daemon's [`PortGate`](crate::gateway::PortGate), if the command has one.
    port_gate: Option<Mutex<UnixStream>>,
    /// Set where the command's own sockets cannot be duplicated.
    made: Option<MadeSockets>,
}

struct Listener {
    /// What a link to the socket in `/proc` says.
    name: PathBuf,
    address: SocketAddrAny,
    /// False only for an IPv6 socket that is set to refuse IPv4.
    accepts_ipv4: bool,
}

impl Sockets {
    pub fn new(port_channel: Option<OwnedFd>, makes_sockets: bool) -> Self {
        Self {
            port_gate: port_channel.map(|channel| Mutex::new(channel.into())),
            made: makes_sockets.then(MadeSockets::default),
            ..Self::default()
        }
    }

    pub fn tried_network(&self, command_failed: bool) -> bool {
        if self.tried_network.load(Ordering::Relaxed) {
            return true;
        }
        let has_own_server = !self.listeners.lock().is_empty();
        let refused_ports = self.refused_ports.lock();
        if refused_ports.is_empty() {
            // A command with a server of its own has most likely only looked up localhost.
            return command_failed && !has_own_server && self.maybe_tried_network.load(Ordering::Relaxed);
        }
        (command_failed || !has_own_server) && HostPorts::open().any_is_listening(&refused_ports)
    }

    /// Refuses an Internet socket other than TCP, and records the attempt.
    pub fn make_or_refuse(&self, call: &Call) {
        if self.made.as_ref().is_some_and(|made| made.make(call)) {
            return;
        }
        // Resolvers ask with non-blocking sockets. glibc opens a blocking one just to sort the addresses of localhost.
        let is_nonblocking = call.args[1] as i32 & libc::SOCK_NONBLOCK != 0;
        if is_nonblocking {
            self.tried_network.store(true, Ordering::Relaxed);
        } else {
            self.maybe_tried_network.store(true, Ordering::Relaxed);
        }
        call.finish(Err(Errno::ACCESS));
    }

    pub fn listen(&self, call: &Call, spec: &SandboxSpec) -> Result<()> {
        let listen = |socket: &OwnedFd| self.listen_on(socket, call, spec);
        match &self.made {
            // Listening a second time only changes the backlog.
            Some(made) => made.with(call, listen).unwrap_or_else(|| {
                let name = std::fs::read_link(call.descriptor_path(call.args[0] as i32)).unwrap_or_default();
                let is_listening = self.listeners.lock().iter().any(|listener| listener.name == name);
                is_listening.then_some(()).ok_or(Errno::PERM)
            }),
            None => listen(&call.duplicate_socket()?),
        }
    }

    pub fn connect(&self, call: &Call, spec: &SandboxSpec) -> Result<()> {
        let connect = |socket: &OwnedFd| self.connect_from(socket, call, spec);
        match &self.made {
            Some(made) => made.with(call, connect).unwrap_or(Err(Errno::ISCONN)),
            None => {
                let note_failure = |_: &Errno| self.maybe_tried_network.store(true, Ordering::Relaxed);
                connect(&call.duplicate_socket().inspect_err(note_failure)?)
            }
        }
    }

    fn listen_on(&self, socket: &OwnedFd, call: &Call, spec: &SandboxSpec) -> Result<()> {
        let family = rustix::net::sockopt::socket_domain(socket)?;
        if family != AddressFamily::UNIX && spec.guards_network() {
            restrict_to_loopback(socket)?;
        }
        let backlog = call.args[1] as i32;
        rustix::net::listen(socket, backlog)?;

        let accepts_ipv4 = rustix::net::sockopt::ipv6_v6only(socket) != Ok(true);
        // The lock is taken first, so that a connection that is being checked waits for this listener.
        let mut listeners = self.listeners.lock();
        let address = rustix::net::getsockname(socket)?;
        let name = std::fs::read_link(descriptor_path(socket)).unwrap_or_default();
        listeners.push(Listener {
            name,
            address,
            accepts_ipv4,
        });
        Ok(())
    }

    fn connect_from(&self, socket: &OwnedFd, call: &Call, spec: &SandboxSpec) -> Result<()> {
        let length = (call.args[2] as usize).min(size_of::<libc::sockaddr_storage>());
        let bytes = call.read_bytes(call.args[1], length)?;
        let Some(after_family) = bytes.get(size_of::<libc::sa_family_t>()..) else {
            return Err(Errno::INVAL);
        };
        // SAFETY: the bytes are initialized, hold a family, and fit a sockaddr_storage.
        let address = unsafe { SocketAddrAny::read(bytes.as_ptr().cast(), bytes.len() as _) };

        if address.address_family() == AddressFamily::UNIX {
            match after_family {
                [] => return Err(Errno::CONNREFUSED),
                // An abstract address starts with a zero byte.
                [0, ..] => self.check_own_abstract_address(&address)?,
                path => return connect_to_socket_file(socket, path, call, spec),
            }
        } else if spec.guards_network() {
            let destination = SocketAddr::try_from(address.clone())?;
            let proxy = spec
                .proxy_port
                .map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
            if proxy != Some(destination) {
                self.check_own_ip_address(destination)?;
            }
        }
        rustix::net::connect(socket, &address)
    }

    fn check_own_abstract_address(&self, address: &SocketAddrAny) -> Result<()> {
        let is_own = self
            .listeners
            .lock()
            .iter()
            .any(|listener| listener.address == *address);
        if is_own { Ok(()) } else { Err(Errno::CONNREFUSED) }
    }

    /// Fails with the error that a private network would give.
    fn check_own_ip_address(&self, destination: SocketAddr) -> Result<()> {
        let ip = destination.ip().to_canonical();
        if !ip.is_loopback() && !ip.is_unspecified() {
            self.tried_network.store(true, Ordering::Relaxed);
            return Err(Errno::NETUNREACH);
        }
        let is_own = self
            .listeners
            .lock()
            .iter()
            .any(|listener| listener.accepts(destination));
        // Another loopback address can have another server on the same port.
        let is_localhost = ip.is_ipv6() || ip.is_unspecified() || ip == Ipv4Addr::LOCALHOST;
        if is_own || (is_localhost && self.is_port_allowed(destination.port())) {
            return Ok(());
        }
        self.refused_ports.lock().insert(destination.port());
        Err(Errno::CONNREFUSED)
    }

    fn is_port_allowed(&self, port: u16) -> bool {
        let Some(gate) = &self.port_gate else { return false };
        let mut channel = gate.lock();
        let mut answer = [0];
        channel.write_all(&port.to_be_bytes()).is_ok() && channel.read_exact(&mut answer).is_ok() && answer == [1]
    }
}

impl Listener {
    fn accepts(&self, destination: SocketAddr) -> bool {
        let Ok(bound) = SocketAddr::try_from(self.address.clone()) else {
            return false;
        };
        let ip = destination.ip().to_canonical();
        let accepts_family = if ip.is_ipv4() {
            self.accepts_ipv4
        } else {
            bound.is_ipv6()
        };
        let accepts_ip = bound.ip().to_canonical() == ip || (bound.ip().is_unspecified() && accepts_family);
        accepts_ip && bound.port() == destination.port()
    }
}

/// Connects only if the socket file is the command's own. `sun_path` is the path field of the address.
fn connect_to_socket_file(socket: &OwnedFd, sun_path: &[u8], call: &Call, spec: &SandboxSpec) -> Result<()> {
    let path = OsStr::from_bytes(sun_path.split(|byte| *byte == 0).next().unwrap_or_default());
    let file = call.open(libc::AT_FDCWD, path.as_ref(), FinalLink::Follow)?;

    // A rehearsal mounts real directories read-only, even inside the command's own.
    let mount_flags = rustix::fs::fstatvfs(&file.descriptor)?.f_flag;
    let is_on_real_mount = mount_flags.contains(StatVfsMountFlags::RDONLY);
    let is_in_own_dir = spec.own_sockets.iter().any(|dir| file.real_path.starts_with(dir));
    if is_on_real_mount || !is_in_own_dir {
        return Err(Errno::ACCESS);
    }
    rustix::net::connect(socket, &SocketAddrUnix::new(descriptor_path(&file.descriptor))?)
}

/// Makes a server that binds every address reachable from this machine only.
fn restrict_to_loopback(socket: &OwnedFd) -> Result<()> {
    // A socket that already listens has been restricted before, and the kernel refuses to do that twice.
    if rustix::net::sockopt::socket_acceptconn(socket)? {
        return Ok(());
    }
    let device = c"lo";
    // SAFETY: the name outlives the call, and the length is its own.
    let status = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_BINDTODEVICE,
            device.as_ptr().cast(),
            device.count_bytes() as libc::socklen_t,
        )
    };
    if status == 0 { Ok(()) } else { Err(Errno::ACCESS) }
}
