//! Decides the system calls that the seccomp filter passes on, on a thread of the supervisor.
//!
//! A call that points into the command's memory is never let through after a check, since another thread could
//! change that memory in between. The broker makes the call itself, on its own copy.

mod call;
mod files;
mod gateway;
mod made_sockets;
mod metadata;
mod names;
mod sockets;
mod terminals;

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::c_long;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use self::call::Call;
pub use self::call::can_duplicate_sockets;
pub use self::gateway::Gateway;
pub use self::metadata::METADATA_CALLS;
use self::sockets::Sockets;
use super::seccomp::Policy;
use crate::process::{SandboxSpec, tree};

/// Each of these takes its target as its first argument.
pub const SIGNAL_CALLS: [c_long; 4] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

pub struct Broker {
    spec: Arc<SandboxSpec>,
    sockets: Sockets,
    /// The broker makes each connection itself. Otherwise it only holds them for the gateway.
    guards_sockets: bool,
    gateway: Option<Gateway>,
    made_hard_link: AtomicBool,
}

impl Broker {
    pub fn new(
        spec: Arc<SandboxSpec>,
        policy: Policy,
        gateway: Option<Gateway>,
        port_channel: Option<OwnedFd>,
    ) -> Self {
        Self {
            spec,
            sockets: Sockets::new(port_channel, policy.makes_sockets),
            guards_sockets: policy.brokers_sockets,
            gateway,
            made_hard_link: AtomicBool::new(false),
        }
    }

    pub fn tried_network(&self, command_failed: bool) -> bool {
        self.sockets.tried_network(command_failed)
    }

    pub fn made_hard_link(&self) -> bool {
        self.made_hard_link.load(Ordering::Relaxed)
    }

    pub fn has_refused_lookup(&self) -> bool {
        self.gateway.as_ref().is_some_and(|gateway| gateway.names.has_refused())
    }

    /// Handles calls on a new thread, until no confined process is left.
    pub fn serve(self: Arc<Self>, listener: OwnedFd) {
        if self.gateway.is_some() {
            let broker = self.clone();
            std::thread::spawn(move || broker.gateway.iter().for_each(|gateway| gateway.names.serve()));
        }
        let listener = Arc::new(listener);
        std::thread::spawn(move || {
            let mut polled = [PollFd::new(&listener, PollFlags::IN)];
            loop {
                if poll(&mut polled, None).is_ok() && polled[0].revents().contains(PollFlags::HUP) {
                    break;
                }
                if let Some(call) = Call::receive(&listener) {
                    self.handle(call);
                }
            }
        });
    }

    fn connect(&self, call: &Call) {
        if let Some(gateway) = &self.gateway {
            gateway.before_connect(call);
        }
        if self.guards_sockets {
            call.finish(self.sockets.connect(call, &self.spec));
        } else {
            call.let_through();
        }
    }

    fn handle(self: &Arc<Self>, call: Call) {
        match call.number {
            libc::SYS_connect => {
                let broker = self.clone();
                // Connecting blocks for as long as the server takes, so it gets a thread of its own.
                let _ = std::thread::Builder::new().spawn(move || broker.connect(&call));
            }
            libc::SYS_listen => call.finish(self.sockets.listen(&call, &self.spec)),
            number if files::CALLS.contains(&number) => files::handle(&call, &self.spec, &self.made_hard_link),
            libc::SYS_socket => self.sockets.make_or_refuse(&call),
            number if number == libc::SYS_tgkill || SIGNAL_CALLS.contains(&number) => {
                // To the command, a process outside its tree does not exist.
                if tree::contains_signal_target(call.args[0] as i32) {
                    call.let_through();
                } else {
                    call.finish(Err(Errno::SRCH));
                }
            }
            _ => call.finish(metadata::change(&call, &self.spec)),
        }
    }
}
