//! Assembles the seccomp filter's BPF program. This is done by hand because `seccompiler` has no action for notifying.

use libc::{BPF_JEQ, BPF_JGE, BPF_JSET, c_long};

use super::Policy;
use crate::process::linux::bpf::{self, Instruction, jump, load_word, ret, ret_if};
use crate::process::linux::broker::{METADATA_CALLS, SIGNAL_CALLS};

/// Offsets in the kernel's `struct seccomp_data`.
const CALL_NUMBER_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;
const ARGUMENTS_OFFSET: u32 = 16;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
/// This matches no architecture, so every confined call fails and the tier falls back to asking first.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const ARCHITECTURE: u32 = 0;

/// Calls of the x32 ABI have other numbers, which would slip past every rule.
const FIRST_X32_CALL: u32 = 0x4000_0000;
const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const ASK_BROKER: u32 = libc::SECCOMP_RET_USER_NOTIF;

/// io_uring makes calls that seccomp never sees, and the kernel's keyring holds credentials.
const UNAVAILABLE_CALLS: [c_long; 4] = [
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
];
const SYSTEM_V_IPC_CALLS: [c_long; 10] = [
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
/// These are `FS_IOC_SETFLAGS` and `FS_IOC_FSSETXATTR`.
const ATTRIBUTE_IOCTLS: [u32; 2] = [0x4008_6602, 0x401c_5820];

pub fn assemble(policy: Policy) -> Vec<Instruction> {
    let mut program = Program::new();
    program.on_calls(&UNAVAILABLE_CALLS, &[ret(refuse(libc::ENOSYS))]);
    program.add_socket_rules(policy);
    if policy.shares_system {
        program.add_shared_system_rules();
        program.add_file_rules();
    }
    if policy.guards_signals {
        program.add_signal_rules();
    }
    program.instructions.push(ret(ALLOW));
    program.instructions
}

struct Program {
    instructions: Vec<Instruction>,
}

impl Program {
    /// Starts a program that refuses foreign architectures, and then has the call's number loaded.
    fn new() -> Self {
        let mut instructions = vec![
            load_word(ARCHITECTURE_OFFSET),
            jump(BPF_JEQ, ARCHITECTURE, 1, 0),
            ret(refuse(libc::ENOSYS)),
            load_word(CALL_NUMBER_OFFSET),
        ];
        instructions.extend(ret_if(BPF_JGE, FIRST_X32_CALL, refuse(libc::ENOSYS)));
        Self { instructions }
    }

    fn on_calls(&mut self, calls: &[c_long], body: &[Instruction]) {
        for call in calls {
            push_case(&mut self.instructions, *call as u32, body);
        }
    }

    fn add_socket_rules(&mut self, policy: Policy) {
        self.on_calls(&[libc::SYS_socket], &check_socket_family(policy));
        if policy.guards_unix_sockets {
            // Either end of a datagram pair can send to any address.
            self.on_calls(&[libc::SYS_socketpair], &allow_only_streams());
        }
        if policy.brokers_sockets {
            self.on_calls(&[libc::SYS_connect, libc::SYS_listen], &[ret(ASK_BROKER)]);
        } else if policy.holds_connections {
            self.on_calls(&[libc::SYS_connect], &[ret(ASK_BROKER)]);
        }
        if policy.guards_network {
            self.on_calls(&[libc::SYS_sendto, libc::SYS_sendmmsg], &refuse_fast_open(3));
            self.on_calls(&[libc::SYS_sendmsg], &refuse_fast_open(2));
        }
    }

    fn add_shared_system_rules(&mut self) {
        self.on_calls(METADATA_CALLS, &[ret(ASK_BROKER)]);
        self.on_calls(&ATTRIBUTE_CALLS, &[ret(refuse(libc::EOPNOTSUPP))]);
        self.on_calls(&SYSTEM_V_IPC_CALLS, &[ret(refuse(libc::ENOSYS))]);

        let mut check_request = vec![load_argument(1)];
        for request in ATTRIBUTE_IOCTLS {
            check_request.extend(ret_if(BPF_JEQ, request, refuse(libc::EOPNOTSUPP)));
        }
        check_request.push(ret(ALLOW));
        self.on_calls(&[libc::SYS_ioctl], &check_request);
    }

    fn add_file_rules(&mut self) {
        // Most files are only read, and the broker need not see those.
        let check_flags = |argument: u32| {
            let mut check = vec![load_argument(argument)];
            check.extend(ret_if(BPF_JSET, (libc::O_CREAT | libc::O_RDWR) as u32, ASK_BROKER));
            check.push(ret(ALLOW));
            check
        };
        self.on_calls(&[libc::SYS_openat], &check_flags(2));
        self.on_calls(&[libc::SYS_unlinkat, libc::SYS_linkat], &[ret(ASK_BROKER)]);
        #[cfg(target_arch = "x86_64")]
        {
            self.on_calls(&[libc::SYS_open], &check_flags(1));
            self.on_calls(&[libc::SYS_unlink, libc::SYS_link], &[ret(ASK_BROKER)]);
        }
    }

    fn add_signal_rules(&mut self) {
        self.on_calls(&[libc::SYS_pidfd_send_signal], &[ret(refuse(libc::ENOSYS))]);

        // Go preempts its own threads with SIGURG, which is ignored by default, many times a second.
        let mut check_signal = vec![load_argument(2)];
        check_signal.extend(ret_if(BPF_JEQ, libc::SIGURG as u32, ALLOW));
        check_signal.push(ret(ASK_BROKER));
        self.on_calls(&[libc::SYS_tgkill], &check_signal);

        self.on_calls(&SIGNAL_CALLS, &[ret(ASK_BROKER)]);
    }
}

/// Runs `body` if the loaded value equals `value`. Every path through `body` must return.
fn push_case(instructions: &mut Vec<Instruction>, value: u32, body: &[Instruction]) {
    instructions.push(jump(BPF_JEQ, value, 0, body.len() as u8));
    instructions.extend(body);
}

fn check_socket_family(policy: Policy) -> Vec<Instruction> {
    let unix = if policy.makes_sockets {
        vec![ret(ASK_BROKER)]
    } else if !policy.guards_unix_sockets {
        vec![ret(ALLOW)]
    } else if policy.brokers_sockets {
        allow_only_streams()
    } else {
        vec![ret(refuse(libc::EACCES))]
    };
    let internet = if policy.makes_sockets {
        vec![ret(ASK_BROKER)]
    } else if policy.guards_network {
        allow_only_tcp()
    } else {
        vec![ret(ALLOW)]
    };

    let mut check = vec![load_argument(0)];
    push_case(&mut check, libc::AF_UNIX as u32, &unix);
    push_case(&mut check, libc::AF_INET as u32, &internet);
    push_case(&mut check, libc::AF_INET6 as u32, &internet);
    push_case(&mut check, libc::AF_NETLINK as u32, &allow_only_routing());
    // Other families, such as vsock, reach past any network namespace.
    check.push(ret(refuse(libc::EAFNOSUPPORT)));
    check
}

/// Only with TCP does all traffic start with a `connect`. The broker refuses other sockets, and records the attempt.
fn allow_only_tcp() -> Vec<Instruction> {
    const DEFAULT_PROTOCOL: u32 = 0;
    let mut check = vec![
        load_argument(2),
        jump(BPF_JEQ, DEFAULT_PROTOCOL, 2, 0),
        jump(BPF_JEQ, libc::IPPROTO_TCP as u32, 1, 0),
        ret(ASK_BROKER),
    ];
    check.extend(load_socket_type());
    check.extend(ret_if(BPF_JEQ, libc::SOCK_STREAM as u32, ALLOW));
    check.push(ret(ASK_BROKER));
    check
}

fn allow_only_streams() -> Vec<Instruction> {
    let mut check = load_socket_type().to_vec();
    check.extend(ret_if(BPF_JEQ, libc::SOCK_STREAM as u32, ALLOW));
    check.extend(ret_if(BPF_JEQ, libc::SOCK_SEQPACKET as u32, ALLOW));
    check.push(ret(refuse(libc::EACCES)));
    check
}

fn allow_only_routing() -> Vec<Instruction> {
    let mut check = vec![load_argument(2)];
    check.extend(ret_if(BPF_JEQ, libc::NETLINK_ROUTE as u32, ALLOW));
    check.push(ret(refuse(libc::EPROTONOSUPPORT)));
    check
}

/// TCP Fast Open would connect without a call to `connect`.
fn refuse_fast_open(flags_argument: u32) -> Vec<Instruction> {
    let mut check = vec![load_argument(flags_argument)];
    check.extend(ret_if(BPF_JSET, libc::MSG_FASTOPEN as u32, refuse(libc::EOPNOTSUPP)));
    check.push(ret(ALLOW));
    check
}

/// Loads the type argument of `socket` or `socketpair`, without flags such as `SOCK_CLOEXEC`.
fn load_socket_type() -> [Instruction; 2] {
    const SOCK_TYPE_MASK: u32 = 0xf;
    [load_argument(1), bpf::and(SOCK_TYPE_MASK)]
}

/// Loads the low half of an argument, which is all that the kernel reads of an `int`.
fn load_argument(index: u32) -> Instruction {
    load_word(ARGUMENTS_OFFSET + 8 * index)
}

const fn refuse(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}
