//! Gives a rehearsal its own processes and its own network.

use std::fs;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Signal, WaitOptions};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::host_ports::HostPorts;
use super::{check_status, debug_assert_single_thread, network_attempts};
use crate::process::Isolation;

/// Returns as the first process of a new pid namespace. When that process ends, the kernel kills all the others.
pub fn isolate(isolation: Isolation) -> Result<()> {
    let mut flags = UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    let mut host_ports = None;
    if isolation == Isolation::ProcessesAndNetwork {
        flags |= UnshareFlags::NEWNET;
        // The host's tables can only be opened before the host's network is left.
        host_ports = Some(HostPorts::open());
    }
    enter_namespaces(flags)?;

    if let Some(host_ports) = host_ports {
        bring_up_loopback().context("cannot set up a private loopback")?;
        network_attempts::start_watching(host_ports);
    }
    fork_into_pid_namespace()
}

fn enter_namespaces(flags: UnshareFlags) -> Result<()> {
    let user = rustix::process::geteuid();
    let group = rustix::process::getegid();
    // SAFETY: the flags leave the descriptor table alone.
    let unshare = |flags| unsafe { unshare_unsafe(flags) };

    // Root does without a user namespace if it can, since inside one it could not change other users' files.
    if user.is_root() && unshare(flags).is_ok() {
        return Ok(());
    }
    unshare(flags | UnshareFlags::NEWUSER).context("cannot create a user namespace")?;
    let settings = [
        ("setgroups", "deny".to_owned()),
        ("uid_map", identity_map(user.as_raw())),
        ("gid_map", identity_map(group.as_raw())),
    ];
    for (file, content) in settings {
        fs::write(format!("/proc/self/{file}"), content).context("cannot use a user namespace")?;
    }
    Ok(())
}

fn identity_map(id: u32) -> String {
    format!("{id} {id} 1")
}

/// Only children enter a new pid namespace, so only the child returns. The parent waits for it and exits.
fn fork_into_pid_namespace() -> Result<()> {
    debug_assert_single_thread();
    // SAFETY: the supervisor has a single thread here.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(std::io::Error::last_os_error()).context("cannot fork");
    }
    if child == 0 {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        return Ok(());
    }
    while let Err(Errno::INTR) = rustix::process::wait(WaitOptions::empty()) {}
    std::process::exit(0)
}

fn bring_up_loopback() -> std::io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid ifreq, and it outlives the ioctl that reads it.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    check_status(status)
}
