//! Gives a rehearsal its own processes and its own network.

use std::collections::BTreeSet;
use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType, ipproto};
use rustix::process::{Signal, WaitOptions};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::broker::HostPorts;

static REFUSALS: OnceLock<Refusals> = OnceLock::new();

/// Hears which ports the private loopback refuses, to tell a service that the sandbox cut off from a closed port.
struct Refusals {
    host: HostPorts,
    /// Raw sockets, each with the offset of the TCP header in what it receives.
    taps: Vec<(OwnedFd, u32)>,
}

/// Returns as the first process of a new pid namespace, whose end is the end of every process in it.
pub fn isolate(shares_network: bool) -> Result<()> {
    let mut flags = UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    flags.set(UnshareFlags::NEWNET, !shares_network);
    let (user, group) = (rustix::process::geteuid(), rustix::process::getegid());
    let host = (!shares_network).then(HostPorts::open);
    // SAFETY: the flags leave the descriptor table alone.
    let unshare = |flags| unsafe { unshare_unsafe(flags) };
    // Root does without a user namespace if it can, since in one other users' files could not be changed.
    if !user.is_root() || unshare(flags).is_err() {
        unshare(flags | UnshareFlags::NEWUSER).context("cannot create a user namespace")?;
        let maps = [
            ("setgroups", "deny".to_owned()),
            ("uid_map", identity(user.as_raw())),
            ("gid_map", identity(group.as_raw())),
        ];
        for (file, content) in maps {
            fs::write(format!("/proc/self/{file}"), content).context("cannot use a user namespace")?;
        }
    }
    if let Some(host) = host {
        raise_loopback().context("cannot set up a private loopback")?;
        let families = [(AddressFamily::INET, 20), (AddressFamily::INET6, 0)];
        let taps = families
            .into_iter()
            .filter_map(|(family, start)| Some((tap_refusals(family, start).ok()?, start)));
        let _ = REFUSALS.set(Refusals {
            host,
            taps: taps.collect(),
        });
    }
    // SAFETY: the supervisor has a single thread here.
    match unsafe { libc::fork() } {
        ..0 => Err(std::io::Error::last_os_error()).context("cannot fork"),
        0 => Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?),
        _ => {
            while rustix::process::wait(WaitOptions::empty()).is_err_and(|error| error == rustix::io::Errno::INTR) {}
            std::process::exit(0)
        }
    }
}

fn identity(id: u32) -> String {
    format!("{id} {id} 1")
}

fn raise_loopback() -> std::io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid ifreq, and it outlives the ioctl that reads it.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if result == 0 {
        Ok(())
    } else {
        Err(std::io::Error::last_os_error())
    }
}

/// A raw socket that gets only the answers to refused connections: resets with sequence number 0.
fn tap_refusals(family: AddressFamily, start: u32) -> std::io::Result<OwnedFd> {
    use libc::{BPF_ABS, BPF_B, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
    const RESET: u32 = 0x04;
    let socket = rustix::net::socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, Some(ipproto::TCP))?;
    let step = |code: u32, k: u32, skip_if_false: u8| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    let mut steps = [
        step(BPF_LD | BPF_B | BPF_ABS, start + 13, 0),
        step(BPF_JMP | BPF_JSET, RESET, 3),
        step(BPF_LD | BPF_W | BPF_ABS, start + 4, 0),
        step(BPF_JMP | BPF_JEQ, 0, 1),
        step(BPF_RET, u32::MAX, 0),
        step(BPF_RET, 0, 0),
    ];
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    // SAFETY: the program outlives the call, and the size is its own.
    let result = unsafe {
        let size = size_of_val(&program) as libc::socklen_t;
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_ATTACH_FILTER,
            (&raw const program).cast(),
            size,
        )
    };
    if result == 0 {
        Ok(socket)
    } else {
        Err(std::io::Error::last_os_error())
    }
}

/// True also where the ports cannot be known.
fn refused_a_real_service() -> bool {
    let Some(Refusals { host, taps }) = REFUSALS.get().filter(|refusals| !refusals.taps.is_empty()) else {
        return true;
    };
    let mut ports = BTreeSet::new();
    let mut packet = [0; 64];
    for (tap, start) in taps {
        while rustix::net::recv(tap, &mut packet, RecvFlags::DONTWAIT).is_ok() {
            // A TCP header starts with the sender's port.
            ports.insert(u16::from_be_bytes([
                packet[*start as usize],
                packet[*start as usize + 1],
            ]));
        }
    }
    host.serve_any(&ports)
}

/// Read from the private network's own counters, so it holds whatever the command printed.
pub fn tried_network(failed: bool) -> bool {
    let (v4, v6) = ["snmp", "snmp6"]
        .map(|file| fs::read_to_string(format!("/proc/net/{file}")).unwrap_or_default())
        .into();
    let rose = |protocol: &str, counter: &str| {
        let mut rows = v4
            .lines()
            .filter(|row| row.starts_with(protocol))
            .map(str::split_whitespace);
        let in_v4 = rows
            .next()
            .zip(rows.next())
            .and_then(|(names, values)| names.zip(values).find(|(name, _)| *name == counter));
        let name_in_v6 = format!("{}6{counter}", protocol.trim_end_matches(':'));
        let in_v6 = v6
            .lines()
            .filter_map(|row| row.split_once(char::is_whitespace))
            .find(|(name, _)| *name == name_in_v6);
        in_v4.into_iter().chain(in_v6).any(|(_, value)| value.trim() != "0")
    };
    // A refused port is no sign if the command served itself and passed: it was waiting for its own server.
    let wanted_a_local_service = rose("Tcp:", "AttemptFails") && (failed || !rose("Tcp:", "PassiveOpens"));
    rose("Ip:", "OutNoRoutes") || rose("Udp:", "NoPorts") || (wanted_a_local_service && refused_a_real_service())
}
