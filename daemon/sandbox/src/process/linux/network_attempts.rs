//! Tells whether a command in a private network namespace tried to reach something outside it.
//!
//! The answer comes from the kernel's counters and packets, so it does not depend on what the command printed.

use std::collections::BTreeSet;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::OnceLock;
use std::{fs, io};

use libc::{BPF_JEQ, BPF_JSET};
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType, ipproto};

use super::host_ports::HostPorts;
use super::{bpf, check_status};

/// A raw IPv4 socket receives the IP header before the TCP header. A raw IPv6 socket does not.
const TCP_HEADER_OFFSETS: [(AddressFamily, u32); 2] = [(AddressFamily::INET, 20), (AddressFamily::INET6, 0)];
const TCP_SEQUENCE_OFFSET: u32 = 4;
const TCP_FLAGS_OFFSET: u32 = 13;
const TCP_RESET_FLAG: u32 = 0x04;

static REFUSED_CONNECTIONS: OnceLock<RefusedConnections> = OnceLock::new();

/// Records which ports the private loopback refuses, to tell a service that the sandbox cut off from a closed port.
struct RefusedConnections {
    host_ports: HostPorts,
    sockets: Vec<ResetSocket>,
}

/// A raw socket that receives only the answers to refused connections: TCP resets with sequence number 0.
struct ResetSocket {
    socket: OwnedFd,
    tcp_header_offset: u32,
}

/// Call this inside the new network namespace, with `host_ports` opened outside it.
pub fn start_watching(host_ports: HostPorts) {
    let sockets = TCP_HEADER_OFFSETS
        .into_iter()
        .filter_map(|(family, offset)| ResetSocket::open(family, offset).ok())
        .collect();
    let _ = REFUSED_CONNECTIONS.set(RefusedConnections { host_ports, sockets });
}

pub fn tried_network(command_failed: bool) -> bool {
    let counters = Counters::read();
    if counters.is_nonzero("Ip", "OutNoRoutes") || counters.is_nonzero("Udp", "NoPorts") {
        return true;
    }
    // A command that passed and accepted connections itself was only waiting for its own server to start.
    let waited_for_own_server = !command_failed && counters.is_nonzero("Tcp", "PassiveOpens");
    counters.is_nonzero("Tcp", "AttemptFails") && !waited_for_own_server && may_have_refused_host_service()
}

/// Whether a refused port is open on the host. Also true if the refused ports are unknown.
fn may_have_refused_host_service() -> bool {
    let Some(refused) = REFUSED_CONNECTIONS.get() else {
        return true;
    };
    if refused.sockets.is_empty() {
        return true;
    }
    let mut ports = BTreeSet::new();
    for socket in &refused.sockets {
        while let Some(port) = socket.next_refused_port() {
            ports.insert(port);
        }
    }
    refused.host_ports.any_is_listening(&ports)
}

impl ResetSocket {
    fn open(family: AddressFamily, tcp_header_offset: u32) -> io::Result<Self> {
        const ACCEPT_PACKET: u32 = u32::MAX;
        const DROP_PACKET: u32 = 0;
        let socket = rustix::net::socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, Some(ipproto::TCP))?;
        let instructions = [
            bpf::load_byte(tcp_header_offset + TCP_FLAGS_OFFSET),
            bpf::jump(BPF_JSET, TCP_RESET_FLAG, 0, 3),
            bpf::load_word(tcp_header_offset + TCP_SEQUENCE_OFFSET),
            bpf::jump(BPF_JEQ, 0, 0, 1),
            bpf::ret(ACCEPT_PACKET),
            bpf::ret(DROP_PACKET),
        ];
        let program = bpf::as_program(&instructions);
        // SAFETY: the program and its instructions outlive the call, and the size is the program's.
        let status = unsafe {
            libc::setsockopt(
                socket.as_raw_fd(),
                libc::SOL_SOCKET,
                libc::SO_ATTACH_FILTER,
                (&raw const program).cast(),
                size_of_val(&program) as libc::socklen_t,
            )
        };
        check_status(status)?;
        Ok(Self {
            socket,
            tcp_header_offset,
        })
    }

    fn next_refused_port(&self) -> Option<u16> {
        let mut packet = [0; 64];
        rustix::net::recv(&self.socket, &mut packet, RecvFlags::DONTWAIT).ok()?;
        // A TCP header starts with the sender's port.
        let header = &packet[self.tcp_header_offset as usize..];
        Some(u16::from_be_bytes([header[0], header[1]]))
    }
}

/// The network namespace's protocol counters, as the kernel prints them.
struct Counters {
    ipv4: String,
    ipv6: String,
}

impl Counters {
    fn read() -> Self {
        Self {
            ipv4: fs::read_to_string("/proc/net/snmp").unwrap_or_default(),
            ipv6: fs::read_to_string("/proc/net/snmp6").unwrap_or_default(),
        }
    }

    fn is_nonzero(&self, protocol: &str, counter: &str) -> bool {
        let values = [self.ipv4_value(protocol, counter), self.ipv6_value(protocol, counter)];
        values.into_iter().flatten().any(|value| value != "0")
    }

    /// Each protocol has a row of names followed by a row of values.
    fn ipv4_value(&self, protocol: &str, counter: &str) -> Option<&str> {
        let label = format!("{protocol}:");
        let mut rows = self.ipv4.lines().filter(|row| row.starts_with(&label));
        let column = rows.next()?.split_whitespace().position(|name| name == counter)?;
        rows.next()?.split_whitespace().nth(column)
    }

    /// Each counter has a row with its name and its value.
    fn ipv6_value(&self, protocol: &str, counter: &str) -> Option<&str> {
        let wanted = format!("{protocol}6{counter}");
        let mut rows = self.ipv6.lines().filter_map(|row| row.split_once(char::is_whitespace));
        let (_, value) = rows.find(|(name, _)| *name == wanted)?;
        Some(value.trim())
    }
}
