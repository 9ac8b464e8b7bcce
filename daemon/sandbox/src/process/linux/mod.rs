//! Confinement on Linux: namespaces and overlays where they work, and Landlock and seccomp always.

mod bpf;
mod broker;
mod discarded_writes;
pub mod host_ports;
mod landlock;
mod mounts;
mod namespaces;
mod network_attempts;
mod overlay;
mod read_batcher;
mod seccomp;

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::thread::{CapabilitySet, CapabilitySets};

use self::broker::{Broker, Gateway};
use self::discarded_writes::Baseline;
pub use self::namespaces::isolate;
pub use self::read_batcher::ReadBatcher;
use super::SandboxSpec;

/// The first Landlock version that stops truncation, which the read-only tier cannot do without.
const MIN_LANDLOCK_ABI: i32 = 3;

/// A sandbox that has been set up, and waits for a command to start in it.
pub struct Confinement {
    spec: Arc<SandboxSpec>,
    seccomp_policy: seccomp::Policy,
    ruleset: Option<::landlock::RulesetCreated>,
    /// Carries the seccomp listener from the command's process back to the supervisor.
    listener_channel: Option<UnixStream>,
    broker: Arc<Broker>,
    /// Only a rehearsal has one.
    baseline: Option<Baseline>,
}

impl Confinement {
    /// For a rehearsal, [`isolate`] must have been called first.
    pub fn build(spec: &SandboxSpec, gateway_channel: Option<OwnedFd>) -> Result<Self> {
        // `command` relies on this. It is checked here because the thread that `choose_seccomp_policy` joins can
        // stay listed for a moment afterwards.
        debug_assert_single_thread();

        let abi = landlock::kernel_abi().min(spec.landlock_abi.unwrap_or(i32::MAX));
        match &spec.namespaces {
            Some(namespaces) => mounts::build(spec, namespaces)?,
            None => ensure!(
                abi >= MIN_LANDLOCK_ABI || spec.has_open_files,
                "this kernel has no Landlock, or one older than Linux 6.2's"
            ),
        }
        // The command must not be able to trace the supervisor, which is the one process outside the sandbox.
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;

        let (port_channel, gateway_channel) = if spec.guards_network() {
            (gateway_channel, None)
        } else {
            (None, gateway_channel)
        };
        let seccomp_policy = choose_seccomp_policy(spec, abi, gateway_channel.is_some())?;
        let gateway_channel = gateway_channel.filter(|_| seccomp_policy.holds_connections);
        let gateway = gateway_channel.and_then(|channel| Gateway::new(channel).ok());
        let ruleset = landlock::ruleset(spec, abi).context("cannot set up Landlock")?;
        let baseline = spec.namespaces.is_some().then(|| Baseline::record(spec));
        let spec = Arc::new(spec.clone());
        Ok(Self {
            seccomp_policy,
            ruleset,
            listener_channel: None,
            baseline,
            broker: Arc::new(Broker::new(spec.clone(), seccomp_policy, gateway, port_channel)),
            spec,
        })
    }

    /// A command that confines itself just before it executes `program`.
    pub fn command(&mut self, program: &str) -> io::Result<Command> {
        let mut ruleset = self.ruleset.take();
        let filter = seccomp::Filter::new(self.seccomp_policy);
        let mut to_supervisor = None;
        if self.seccomp_policy.needs_broker() {
            let (supervisor_end, command_end) = UnixStream::pair()?;
            self.listener_channel = Some(supervisor_end);
            to_supervisor = Some(command_end);
        }

        let confine_self = move || {
            drop_capabilities()?;
            rustix::thread::set_no_new_privs(true)?;
            if let Some(ruleset) = ruleset.take() {
                ruleset.restrict_self().map_err(io::Error::other)?;
            }
            let listener = filter.install()?;
            if let (Some(listener), Some(channel)) = (listener, &to_supervisor) {
                send_descriptor(channel, &[0], Some(&listener))?;
            }
            Ok(())
        };
        let mut command = Command::new(program);
        // SAFETY: the supervisor has a single thread when it forks, so the child may do anything.
        unsafe { command.pre_exec(confine_self) };
        Ok(command)
    }

    /// Starts the broker, if the command needs one.
    pub fn after_spawn(&mut self) -> io::Result<()> {
        if let Some(channel) = self.listener_channel.take() {
            // The command has sent it before it began, or else has failed to.
            channel.set_nonblocking(true)?;
            let listener = receive_descriptor(&channel)?.ok_or(io::ErrorKind::UnexpectedEof)?;
            self.broker.clone().serve(listener);
        }
        Ok(())
    }

    /// What the command wrote outside the workspace.
    pub fn discarded_writes(&self) -> Vec<String> {
        match &self.baseline {
            Some(baseline) => baseline.changed_paths(&self.spec),
            None => Vec::new(),
        }
    }

    pub fn made_hard_link(&self) -> bool {
        self.broker.made_hard_link()
    }

    /// Whether the command tried to use a network that it was not given.
    pub fn tried_network(&self, command_failed: bool) -> bool {
        if self.spec.network {
            false
        } else if !self.spec.guards_network() {
            network_attempts::tried_network(command_failed) || self.broker.has_refused_lookup()
        } else {
            self.broker.tried_network(command_failed)
        }
    }
}

fn choose_seccomp_policy(spec: &SandboxSpec, abi: i32, has_gateway: bool) -> Result<seccomp::Policy> {
    let mut policy = seccomp::Policy::new(spec, abi, broker::can_duplicate_sockets());
    policy.holds_connections = has_gateway;
    if !policy.needs_broker() || !seccomp::is_listener_taken() {
        return Ok(policy);
    }
    let can_duplicate_sockets = false;
    let fallback = seccomp::Policy::new(spec, abi, can_duplicate_sockets);
    ensure!(
        !fallback.needs_broker(),
        "another program holds the one seccomp listener, as WSL does with mirrored networking"
    );
    Ok(fallback)
}

/// Root keeps its capabilities over files, since a workspace may belong to someone else.
/// Any other could undo the sandbox.
fn drop_capabilities() -> io::Result<()> {
    let over_files = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    let held = rustix::thread::capabilities(None)?.permitted;
    let kept = if rustix::process::geteuid().is_root() {
        held & over_files
    } else {
        CapabilitySet::empty()
    };
    // With no_new_privs, exec never grants more than is permitted here.
    let sets = CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    rustix::thread::set_capabilities(None, sets)?;
    Ok(())
}

/// Guards the `unsafe` code that runs after a `fork`. Release builds skip the check.
fn debug_assert_single_thread() {
    // The directory has two links of its own, and one for each thread.
    const LINKS_WITH_ONE_THREAD: u64 = 3;
    if cfg!(debug_assertions)
        && let Ok(threads) = std::fs::metadata("/proc/self/task")
    {
        assert!(
            threads.nlink() <= LINKS_WITH_ONE_THREAD,
            "the supervisor has a second thread"
        );
    }
}

/// Converts the status of a C call that returns 0 for success and sets `errno` otherwise.
fn check_status(status: impl Into<i64>) -> io::Result<()> {
    if status.into() == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

/// `message` must not be empty, and must be short enough to be sent at once.
pub fn send_descriptor(socket: impl AsFd, message: &[u8], descriptor: Option<&OwnedFd>) -> io::Result<()> {
    let descriptors = descriptor.map(|descriptor| [descriptor.as_fd()]);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if let Some(descriptors) = &descriptors {
        control.push(SendAncillaryMessage::ScmRights(descriptors));
    }
    rustix::net::sendmsg(socket, &[IoSlice::new(message)], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// Reads a message of one byte, and returns the descriptor that came with it.
pub fn receive_descriptor(socket: impl AsFd) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(
        socket,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::CMSG_CLOEXEC,
    )?;
    let received = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    Ok(received)
}
