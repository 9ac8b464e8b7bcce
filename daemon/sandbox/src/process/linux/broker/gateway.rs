//! The supervisor's side of the [gateway](crate::gateway): holds a `connect` until the daemon has decided.
//!
//! Nothing here keeps a command in. Its network namespace does, whatever it writes to its memory meanwhile.

use std::collections::HashSet;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use devhelp_base::host::LOCALHOST;
use parking_lot::Mutex;
use rustix::net::{AddressFamily, SocketAddrAny, SocketFlags, SocketType};

use super::call::Call;
use super::names::Names;
use crate::gateway::REQUEST_BYTES;
use crate::process::linux::host_ports::HostPorts;
use crate::process::linux::send_descriptor;

pub struct Gateway {
    pub names: Names,
    /// Holding the lock is one's turn to ask.
    channel: Mutex<UnixStream>,
    /// The addresses on which the daemon now listens.
    opened: Mutex<HashSet<SocketAddr>>,
}

impl Gateway {
    pub fn new(channel: OwnedFd) -> io::Result<Self> {
        Ok(Self {
            names: Names::open()?,
            channel: Mutex::new(channel.into()),
            opened: Mutex::default(),
        })
    }

    /// Returns once the call may go on. It then connects if the daemon listens at its address, and is refused if not.
    pub fn before_connect(&self, call: &Call) {
        let Some(address) = destination_of(call) else { return };
        let name = match address.ip() {
            IpAddr::V4(ip) => self.names.name_of(ip),
            IpAddr::V6(_) => None,
        };
        let is_localhost = address.ip() == Ipv4Addr::LOCALHOST || (address.is_ipv6() && address.ip().is_loopback());
        if (name.is_none() && !is_localhost) || self.opened.lock().contains(&address) || !call.is_on_tcp_socket() {
            return;
        }
        // The command's own server comes first.
        if name.is_none() && HostPorts::open().any_is_listening(&[address.port()].into()) {
            return;
        }
        let _ = self.ask(address, name.as_deref().unwrap_or(LOCALHOST));
    }

    fn ask(&self, address: SocketAddr, host: &str) -> io::Result<()> {
        let mut channel = self.channel.lock();
        let family = if address.is_ipv4() {
            AddressFamily::INET
        } else {
            AddressFamily::INET6
        };
        let socket = rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        // Until it listens, the socket must not keep the command from starting its own server there.
        rustix::net::sockopt::set_socket_reuseaddr(&socket, true)?;
        // This fails if the address was opened while this call waited for its turn.
        rustix::net::bind(&socket, &address)?;

        let request = format!("{:REQUEST_BYTES$}", format!("{host}:{}", address.port()));
        send_descriptor(&*channel, request.as_bytes(), Some(&socket))?;
        drop(socket);
        let mut is_allowed = [0];
        channel.read_exact(&mut is_allowed)?;
        if is_allowed == [1] {
            self.opened.lock().insert(address);
        }
        Ok(())
    }
}

fn destination_of(call: &Call) -> Option<SocketAddr> {
    let length = (call.args[2] as usize).min(size_of::<libc::sockaddr_storage>());
    let bytes = call.read_bytes(call.args[1], length).ok()?;
    if bytes.len() < size_of::<libc::sockaddr_in>() {
        return None;
    }
    // SAFETY: the bytes are initialized, hold a family, and fit a sockaddr_storage.
    let address = unsafe { SocketAddrAny::read(bytes.as_ptr().cast(), bytes.len() as _) };
    let is_whole = address.address_family() != AddressFamily::INET6 || bytes.len() >= size_of::<libc::sockaddr_in6>();
    let address = SocketAddr::try_from(is_whole.then_some(address)?).ok()?;
    Some(SocketAddr::new(address.ip().to_canonical(), address.port()))
}
