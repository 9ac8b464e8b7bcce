//! The seccomp filter. It refuses calls that no command needs, and passes to the broker what Landlock cannot check.

mod program;

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use super::bpf::{self, Instruction};
use super::landlock::{ABI_WITH_SIGNAL_SCOPE, ABI_WITH_UNIX_SOCKETS};
use crate::process::SandboxSpec;

/// What seccomp has to enforce, given what the namespaces and this kernel's Landlock already do.
#[derive(Clone, Copy)]
pub struct Policy {
    /// There are no namespaces, so the real files' metadata and System V IPC are within reach.
    shares_system: bool,
    /// The machine's network is within reach, and the command may not use it.
    guards_network: bool,
    /// Landlock cannot keep the command from other programs' Unix sockets.
    guards_unix_sockets: bool,
    /// Nothing else keeps the command from signalling other programs.
    guards_signals: bool,
    /// The broker connects and listens for the command. Without that, a guarded socket cannot be created at all.
    pub brokers_sockets: bool,
    /// The broker holds each connection for the gateway.
    pub holds_connections: bool,
    /// The broker cannot duplicate the command's sockets, so it makes them.
    pub makes_sockets: bool,
}

impl Policy {
    pub fn new(spec: &SandboxSpec, landlock_abi: i32, can_duplicate_sockets: bool) -> Self {
        let shares_system = spec.namespaces.is_none();
        // A Landlock rule for /tmp also covers a real directory that is shown inside it.
        let socket_rule_is_too_wide = spec
            .readable
            .iter()
            .any(|real| spec.own_sockets.iter().any(|dir| real.starts_with(dir)));
        let guards_network = spec.guards_network();
        let guards_unix_sockets = landlock_abi < ABI_WITH_UNIX_SOCKETS || socket_rule_is_too_wide;
        Self {
            shares_system,
            guards_network,
            guards_unix_sockets,
            guards_signals: shares_system && landlock_abi < ABI_WITH_SIGNAL_SCOPE,
            brokers_sockets: guards_network || (guards_unix_sockets && can_duplicate_sockets),
            holds_connections: false,
            makes_sockets: guards_network && !can_duplicate_sockets,
        }
    }

    pub fn needs_broker(self) -> bool {
        self.shares_system || self.brokers_sockets || self.holds_connections
    }
}

pub struct Filter {
    instructions: Vec<Instruction>,
    has_listener: bool,
}

impl Filter {
    pub fn new(policy: Policy) -> Self {
        Self {
            instructions: program::assemble(policy),
            has_listener: policy.needs_broker(),
        }
    }

    /// Applies the filter to the calling thread.
    /// Returns the listener on which the broker receives calls, if one is needed.
    pub fn install(&self) -> io::Result<Option<OwnedFd>> {
        if !self.has_listener {
            self.install_with_flags(0)?;
            return Ok(None);
        }
        // The second flag keeps a signal from restarting a call that the broker has made. It needs Linux 5.19.
        let new_listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let listener = match self.install_with_flags(new_listener | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
            Ok(listener) => listener,
            Err(_) => self.install_with_flags(new_listener)?,
        };
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(Some(unsafe { OwnedFd::from_raw_fd(listener) }))
    }

    fn install_with_flags(&self, flags: libc::c_ulong) -> io::Result<i32> {
        let program = bpf::as_program(&self.instructions);
        // SAFETY: the program and its instructions outlive the call, and its length is right.
        let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
        if result < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(result as i32)
    }
}

/// The kernel allows one listener in a chain of filters, and WSL's mirrored networking has one on every process.
pub fn is_listener_taken() -> bool {
    // SAFETY: this option takes no pointer.
    let seccomp_mode = unsafe { libc::prctl(libc::PR_GET_SECCOMP) };
    if seccomp_mode == 0 {
        return false;
    }

    // A filter stays with the thread that installed it, so the trial gets a thread of its own.
    let trial = std::thread::Builder::new().spawn(|| {
        rustix::thread::set_no_new_privs(true)?;
        let allow_all = Filter {
            instructions: vec![bpf::ret(libc::SECCOMP_RET_ALLOW)],
            has_listener: true,
        };
        allow_all.install()
    });
    let installed = trial.ok().and_then(|thread| thread.join().ok());
    matches!(installed, Some(Err(error)) if error.raw_os_error() == Some(libc::EBUSY))
}
