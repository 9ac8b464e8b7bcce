//! The seccomp filter: it refuses what no command needs, and hands to the broker what Landlock cannot judge.
//!
//! The program is assembled here because `seccompiler` has no action for handing a call over.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter,
};

use super::broker::{METADATA_CALLS, SIGNAL_CALLS};
use super::landlock::{GUARDS_UNIX_SOCKETS, SCOPES_SIGNALS};
use crate::process::SandboxSpec;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
/// Matches no call, so nothing runs confined and the probe falls to asking first.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const ARCHITECTURE: u32 = 0;

/// Calls of the x32 ABI have other numbers, which would slip past every rule.
const X32_CALLS: u32 = 0x4000_0000;
const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const BROKER: u32 = libc::SECCOMP_RET_USER_NOTIF;

/// io_uring makes calls that seccomp never sees, and the kernel's keyring holds credentials.
const ABSENT: [c_long; 4] = [
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
];
const SYSTEM_V_IPC: [c_long; 10] = [
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
];
/// The last three are setxattrat, removexattrat and file_setattr.
const ATTRIBUTE_CALLS: [c_long; 9] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    463,
    466,
    469,
];
/// FS_IOC_SETFLAGS and FS_IOC_FSSETXATTR
const ATTRIBUTE_IOCTLS: [u32; 2] = [0x4008_6602, 0x401c_5820];

/// What falls to seccomp, given what the namespaces and this kernel's Landlock already do.
#[derive(Clone, Copy)]
pub struct Duties {
    /// There are no namespaces, so files' metadata and System V IPC are within reach.
    shares_system: bool,
    /// The machine's network is there, and not allowed.
    guards_network: bool,
    guards_unix_sockets: bool,
    guards_signals: bool,
    /// The broker can connect for the command. Where it cannot, the command cannot connect at all.
    brokers_sockets: bool,
}

impl Duties {
    pub fn of(spec: &SandboxSpec, abi: i32, can_borrow_sockets: bool) -> Self {
        let shares_system = spec.namespaces.is_none();
        // A Landlock rule for /tmp also covers a real directory that is shown inside it.
        let rule_is_too_wide = spec
            .readable
            .iter()
            .any(|real| spec.own_sockets.iter().any(|own| real.starts_with(own)));
        let (guards_network, guards_unix_sockets) = (
            shares_system && !spec.network,
            abi < GUARDS_UNIX_SOCKETS || rule_is_too_wide,
        );
        Self {
            shares_system,
            guards_network,
            guards_unix_sockets,
            guards_signals: shares_system && abi < SCOPES_SIGNALS,
            brokers_sockets: guards_network || (guards_unix_sockets && can_borrow_sockets),
        }
    }

    pub fn needs_broker(self) -> bool {
        self.shares_system || self.brokers_sockets
    }
}

pub struct Filter {
    program: Vec<sock_filter>,
    has_listener: bool,
}

impl Filter {
    pub fn new(duties: Duties) -> Self {
        let mut program = vec![
            load(4),
            jump(BPF_JEQ, ARCHITECTURE, 1, 0),
            finish(refuse(libc::ENOSYS)),
            load(0),
        ];
        program.extend(when(BPF_JGE, X32_CALLS, refuse(libc::ENOSYS)));
        let mut on = |calls: &[c_long], body: &[sock_filter]| {
            for call in calls {
                program.push(jump(BPF_JEQ, *call as u32, 0, body.len() as u8));
                program.extend(body);
            }
        };
        on(&ABSENT, &[finish(refuse(libc::ENOSYS))]);
        on(&[libc::SYS_socket], &socket_rules(duties));
        if duties.guards_unix_sockets {
            // Either end of a datagram pair can send to any address.
            on(&[libc::SYS_socketpair], &streams_only(refuse(libc::EACCES)));
        }
        if duties.brokers_sockets {
            on(&[libc::SYS_connect, libc::SYS_listen], &[finish(BROKER)]);
        }
        if duties.guards_network {
            // TCP Fast Open connects without `connect`.
            let no_fast_open = |flags| {
                [
                    &[argument(flags)][..],
                    &when(BPF_JSET, libc::MSG_FASTOPEN as u32, refuse(libc::EOPNOTSUPP)),
                    &[finish(ALLOW)],
                ]
                .concat()
            };
            on(&[libc::SYS_sendto, libc::SYS_sendmmsg], &no_fast_open(3));
            on(&[libc::SYS_sendmsg], &no_fast_open(2));
        }
        if duties.shares_system {
            on(METADATA_CALLS, &[finish(BROKER)]);
            on(&ATTRIBUTE_CALLS, &[finish(refuse(libc::EOPNOTSUPP))]);
            on(&SYSTEM_V_IPC, &[finish(refuse(libc::ENOSYS))]);
            let refusals = ATTRIBUTE_IOCTLS
                .map(|request| when(BPF_JEQ, request, refuse(libc::EOPNOTSUPP)))
                .concat();
            on(
                &[libc::SYS_ioctl],
                &[&[argument(1)][..], &refusals, &[finish(ALLOW)]].concat(),
            );
        }
        if duties.guards_signals {
            on(&[libc::SYS_pidfd_send_signal], &[finish(refuse(libc::ENOSYS))]);
            // Go preempts its own threads with SIGURG, which is ignored by default, many times a second.
            on(
                &[libc::SYS_tgkill],
                &[
                    &[argument(2)][..],
                    &when(BPF_JEQ, libc::SIGURG as u32, ALLOW),
                    &[finish(BROKER)],
                ]
                .concat(),
            );
            on(&SIGNAL_CALLS, &[finish(BROKER)]);
        }
        program.push(finish(ALLOW));
        Self {
            program,
            has_listener: duties.needs_broker(),
        }
    }

    /// Returns the descriptor on which the broker hears of calls.
    pub fn install(&self) -> io::Result<Option<OwnedFd>> {
        let program = libc::sock_fprog {
            len: self.program.len() as u16,
            filter: self.program.as_ptr().cast_mut(),
        };
        // SAFETY: the program outlives the call, and its length is right.
        let install = |flags: libc::c_ulong| match unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        } {
            ..0 => Err(io::Error::last_os_error()),
            result => Ok(result as i32),
        };
        if !self.has_listener {
            return install(0).map(|_| None);
        }
        // The second flag, new in Linux 5.19, keeps a signal from restarting a call that the broker has made.
        let listening = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let listener =
            install(listening | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(listening))?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(Some(unsafe { OwnedFd::from_raw_fd(listener) }))
    }
}

/// The kernel allows one listener in a chain of filters, and WSL's mirrored networking has one on every process.
pub fn is_listener_taken() -> bool {
    // SAFETY: this option takes no pointer.
    if unsafe { libc::prctl(libc::PR_GET_SECCOMP) } == 0 {
        return false;
    }
    // A filter stays with the thread that installed it.
    let trial = std::thread::Builder::new().spawn(|| {
        rustix::thread::set_no_new_privs(true)?;
        Filter {
            program: vec![finish(ALLOW)],
            has_listener: true,
        }
        .install()
    });
    let installed = trial.ok().and_then(|trial| trial.join().ok());
    matches!(installed, Some(Err(error)) if error.raw_os_error() == Some(libc::EBUSY))
}

fn socket_rules(duties: Duties) -> Vec<sock_filter> {
    let unix = match (duties.guards_unix_sockets, duties.brokers_sockets) {
        (false, _) => vec![finish(ALLOW)],
        (true, true) => streams_only(refuse(libc::EACCES)),
        (true, false) => vec![finish(refuse(libc::EACCES))],
    };
    // Only for TCP does all traffic start with a `connect`. The broker refuses the rest, and takes note.
    let tcp_only = [
        &[
            argument(2),
            jump(BPF_JEQ, 0, 2, 0),
            jump(BPF_JEQ, libc::IPPROTO_TCP as u32, 1, 0),
            finish(BROKER),
        ][..],
        &[argument(1), kind_of_socket()],
        &when(BPF_JEQ, libc::SOCK_STREAM as u32, ALLOW),
        &[finish(BROKER)],
    ];
    let internet = if duties.guards_network {
        tcp_only.concat()
    } else {
        vec![finish(ALLOW)]
    };
    let routing_only = [
        &[argument(2)][..],
        &when(BPF_JEQ, libc::NETLINK_ROUTE as u32, ALLOW),
        &[finish(refuse(libc::EPROTONOSUPPORT))],
    ]
    .concat();
    let families = [
        (libc::AF_UNIX, &unix),
        (libc::AF_INET, &internet),
        (libc::AF_INET6, &internet),
        (libc::AF_NETLINK, &routing_only),
    ];
    let mut rules = vec![argument(0)];
    for (family, body) in families {
        rules.push(jump(BPF_JEQ, family as u32, 0, body.len() as u8));
        rules.extend(body);
    }
    // Others, such as vsock, reach past any network namespace.
    rules.push(finish(refuse(libc::EAFNOSUPPORT)));
    rules
}

fn streams_only(otherwise: u32) -> Vec<sock_filter> {
    let allowed = [libc::SOCK_STREAM, libc::SOCK_SEQPACKET]
        .map(|kind| when(BPF_JEQ, kind as u32, ALLOW))
        .concat();
    [&[argument(1), kind_of_socket()][..], &allowed, &[finish(otherwise)]].concat()
}

/// Strips flags such as `SOCK_CLOEXEC` from the loaded type.
fn kind_of_socket() -> sock_filter {
    statement(BPF_ALU | BPF_AND | BPF_K, 0xf)
}

fn when(test: u32, value: u32, action: u32) -> [sock_filter; 2] {
    [jump(test, value, 0, 1), finish(action)]
}

const fn refuse(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

/// The low half of an argument, which is all that the kernel reads of an `int`.
fn argument(index: u32) -> sock_filter {
    load(16 + 8 * index)
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn finish(action: u32) -> sock_filter {
    statement(BPF_RET | BPF_K, action)
}

fn jump(test: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter {
        jt: if_true,
        jf: if_false,
        ..statement(BPF_JMP | test | BPF_K, value)
    }
}

fn statement(code: u32, value: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k: value,
    }
}
