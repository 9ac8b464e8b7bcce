//! Confinement on Linux: namespaces and overlays where they work, and Landlock and seccomp always.

mod broker;
mod flood;
mod landlock;
mod mounts;
mod namespaces;
mod overlay;
mod seccomp;
mod vanishing;

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use broker::Broker;
pub use flood::Flood;
pub use namespaces::isolate;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccomp::Duties;
use vanishing::Furniture;

use super::SandboxSpec;

/// The first Landlock that stops truncation, which the read-only tier cannot do without.
const OLDEST_USABLE_ABI: i32 = 3;

/// Walls that are built, and wait for a command to be put inside.
pub struct Confinement {
    spec: Arc<SandboxSpec>,
    duties: Duties,
    ruleset: Option<::landlock::RulesetCreated>,
    /// Carries the seccomp listener from the command's process back to this one.
    handover: Option<UnixStream>,
    broker: Arc<Broker>,
    furniture: Option<Furniture>,
}

impl Confinement {
    /// For a rehearsal, [`isolate`] has been called.
    pub fn build(spec: &SandboxSpec) -> Result<Self> {
        let abi = landlock::kernel_abi().min(spec.landlock_abi.unwrap_or(i32::MAX));
        match &spec.namespaces {
            Some(namespaces) => mounts::build(spec, namespaces)?,
            None => ensure!(
                abi >= OLDEST_USABLE_ABI,
                "this kernel has no Landlock, or one older than Linux 6.2's"
            ),
        }
        // The command must not reach into the one process that is outside its walls.
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
        let mut duties = Duties::of(spec, abi, broker::can_borrow_sockets());
        if duties.needs_broker() && seccomp::is_listener_taken() {
            duties = Duties::of(spec, abi, false);
            ensure!(
                !duties.needs_broker(),
                "another program holds the one seccomp listener, as WSL does with mirrored networking"
            );
        }
        let spec = Arc::new(spec.clone());
        Ok(Self {
            duties,
            ruleset: landlock::ruleset(&spec, abi).context("cannot set up Landlock")?,
            handover: None,
            furniture: spec.namespaces.as_ref().map(|_| Furniture::of(&spec)),
            broker: Arc::new(Broker::new(spec.clone())),
            spec,
        })
    }

    pub fn command(&mut self, program: &str) -> io::Result<Command> {
        let mut command = Command::new(program);
        let (mut ruleset, filter) = (self.ruleset.take(), seccomp::Filter::new(self.duties));
        let (ours, theirs) = self.duties.needs_broker().then(UnixStream::pair).transpose()?.unzip();
        self.handover = ours;
        let enter = move || {
            drop_capabilities()?;
            rustix::thread::set_no_new_privs(true)?;
            ruleset
                .take()
                .map(|ruleset| ruleset.restrict_self())
                .transpose()
                .map_err(io::Error::other)?;
            match (filter.install()?, &theirs) {
                (Some(listener), Some(theirs)) => send_descriptor(theirs, &listener),
                _ => Ok(()),
            }
        };
        // SAFETY: the supervisor has a single thread when it forks, so the child may do anything.
        unsafe { command.pre_exec(enter) };
        Ok(command)
    }

    /// Call once the command has started.
    pub fn attend(&mut self) -> io::Result<()> {
        if let Some(handover) = self.handover.take() {
            self.broker.clone().serve(receive_descriptor(&handover)?);
        }
        Ok(())
    }

    /// What the command wrote outside the workspace.
    pub fn vanishing_writes(&self) -> Vec<String> {
        self.furniture
            .as_ref()
            .map(|furniture| furniture.additions(&self.spec))
            .unwrap_or_default()
    }

    pub fn tried_network(&self, failed: bool) -> bool {
        match self.spec.namespaces {
            _ if self.spec.network => false,
            Some(_) => namespaces::tried_network(failed),
            None => self.broker.tried_network(failed),
        }
    }
}

/// Root keeps its way with files, since a workspace may belong to someone else. All else could undo the walls.
fn drop_capabilities() -> io::Result<()> {
    let for_files = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    let held = rustix::thread::capabilities(None)?.permitted;
    let kept = if rustix::process::geteuid().is_root() {
        held & for_files
    } else {
        CapabilitySet::empty()
    };
    // With no_new_privs, exec never grants more than is permitted here.
    Ok(rustix::thread::set_capabilities(
        None,
        CapabilitySets {
            effective: kept,
            permitted: kept,
            inheritable: CapabilitySet::empty(),
        },
    )?)
}

fn send_descriptor(socket: &UnixStream, descriptor: &OwnedFd) -> io::Result<()> {
    let (mut space, descriptors) = (
        [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))],
        [descriptor.as_fd()],
    );
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    Ok(rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()).map(drop)?)
}

fn receive_descriptor(socket: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(
        socket,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT,
    )?;
    let received = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    received.ok_or(io::ErrorKind::UnexpectedEof.into())
}
