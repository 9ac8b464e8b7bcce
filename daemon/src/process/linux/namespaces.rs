//! Gives a rehearsal its own processes and its own network.

use std::fs;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Signal, WaitOptions};
use rustix::thread::{UnshareFlags, unshare_unsafe};

/// Returns as the first process of a new pid namespace, whose end is the end of every process in it.
pub fn isolate(shares_network: bool) -> Result<()> {
    let mut flags = UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    flags.set(UnshareFlags::NEWNET, !shares_network);
    let (user, group) = (rustix::process::geteuid(), rustix::process::getegid());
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
    if !shares_network {
        raise_loopback().context("cannot set up a private loopback")?;
    }
    // SAFETY: the supervisor has a single thread here.
    match unsafe { libc::fork() } {
        ..0 => Err(std::io::Error::last_os_error()).context("cannot fork"),
        0 => Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?),
        _ => {
            crate::resources::unmap_code();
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
    if result == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

/// Read from the private network's own counters, so it holds whatever the command printed.
pub fn tried_network(failed: bool) -> bool {
    let (v4, v6) =
        ["snmp", "snmp6"].map(|file| fs::read_to_string(format!("/proc/net/{file}")).unwrap_or_default()).into();
    let rose = |protocol: &str, counter: &str| {
        let mut rows = v4.lines().filter(|row| row.starts_with(protocol)).map(str::split_whitespace);
        let in_v4 = rows
            .next()
            .zip(rows.next())
            .and_then(|(names, values)| names.zip(values).find(|(name, _)| *name == counter));
        let name_in_v6 = format!("{}6{counter}", protocol.trim_end_matches(':'));
        let in_v6 =
            v6.lines().filter_map(|row| row.split_once(char::is_whitespace)).find(|(name, _)| *name == name_in_v6);
        in_v4.into_iter().chain(in_v6).any(|(_, value)| value.trim() != "0")
    };
    // A refused port is no sign if the command served itself and passed: it was waiting for its own server.
    let wanted_a_local_service = rose("Tcp:", "AttemptFails") && (failed || !rose("Tcp:", "PassiveOpens"));
    rose("Ip:", "OutNoRoutes") || rose("Udp:", "NoPorts") || wanted_a_local_service
}
