//! Judges the system calls that seccomp hands over, on a thread of the supervisor.
//!
//! A call that points into the command's memory is never let through after a check, since another thread could
//! change that memory in between. The broker makes the call itself, on its own copy.

mod metadata;
mod sockets;

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libc::c_long;
pub use metadata::METADATA_CALLS;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
pub use sockets::{HostPorts, can_borrow_sockets};

use crate::process::{SandboxSpec, tree};

/// Each takes its target as its first argument.
pub const SIGNAL_CALLS: [c_long; 4] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

pub struct Broker {
    spec: Arc<SandboxSpec>,
    sockets: sockets::Sockets,
}

/// A system call that waits for its answer.
struct Call {
    listener: Arc<OwnedFd>,
    id: u64,
    thread: u32,
    number: c_long,
    args: [u64; 6],
}

impl Broker {
    pub fn new(spec: Arc<SandboxSpec>) -> Self {
        Self {
            spec,
            sockets: sockets::Sockets::default(),
        }
    }

    pub fn tried_network(&self, failed: bool) -> bool {
        self.sockets.tried_network(failed)
    }

    pub fn serve(self: Arc<Self>, listener: OwnedFd) {
        let listener = Arc::new(listener);
        std::thread::spawn(move || {
            let mut waiting = [PollFd::new(&listener, PollFlags::IN)];
            while poll(&mut waiting, None).is_err() || !waiting[0].revents().contains(PollFlags::HUP) {
                if let Some(call) = Call::receive(&listener) {
                    self.judge(call);
                }
            }
        });
    }

    fn judge(self: &Arc<Self>, call: Call) {
        match call.number {
            libc::SYS_connect => {
                let broker = self.clone();
                // It can block for as long as a server keeps it waiting.
                let _ =
                    std::thread::Builder::new().spawn(move || call.answer(broker.sockets.connect(&call, &broker.spec)));
            }
            libc::SYS_listen => call.answer(self.sockets.listen(&call, &self.spec)),
            libc::SYS_socket => call.answer(self.sockets.refuse_socket(&call)),
            number if number == libc::SYS_tgkill || SIGNAL_CALLS.contains(&number) => {
                // To the command, a process outside its tree does not exist.
                if tree::holds(call.args[0] as i32) {
                    call.respond(0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
                } else {
                    call.answer(Err(Errno::SRCH));
                }
            }
            _ => call.answer(metadata::change(&call, &self.spec)),
        }
    }
}

impl Call {
    fn receive(listener: &Arc<OwnedFd>) -> Option<Self> {
        // SAFETY: the kernel wants this structure zeroed, and fills it.
        let notice = unsafe {
            let mut notice: libc::seccomp_notif = std::mem::zeroed();
            (libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) == 0).then_some(notice)?
        };
        Some(Self {
            listener: listener.clone(),
            id: notice.id,
            thread: notice.pid,
            number: notice.data.nr.into(),
            args: notice.data.args,
        })
    }

    fn answer(&self, result: Result<()>) {
        self.respond(result.err().map_or(0, |errno| -errno.raw_os_error()), 0);
    }

    fn respond(&self, error: i32, flags: u32) {
        let response = libc::seccomp_notif_resp {
            id: self.id,
            val: 0,
            error,
            flags,
        };
        // SAFETY: the structure outlives the call. It fails only if the caller has died.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }

    /// Call after opening anything by the caller's pid: had it died, that pid could be someone else's by now.
    fn still_waits(&self) -> Result<()> {
        // SAFETY: the id outlives the call.
        let is_valid =
            unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &self.id) } == 0;
        if is_valid { Ok(()) } else { Err(Errno::SRCH) }
    }

    /// Up to `length` bytes of the caller's memory.
    fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let memory = File::open(format!("/proc/{}/mem", self.thread)).map_err(|_| Errno::PERM)?;
        self.still_waits()?;
        let mut bytes = vec![0; length];
        let read = memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        bytes.truncate(read);
        Ok(bytes)
    }

    fn path(&self, address: u64) -> Result<PathBuf> {
        let mut bytes = self.bytes(address, libc::PATH_MAX as usize)?;
        bytes.truncate(bytes.iter().position(|byte| *byte == 0).ok_or(Errno::NAMETOOLONG)?);
        Ok(OsString::from_vec(bytes).into())
    }

    /// Opens a path as the caller would see it from its descriptor `dir`, and tells where that really is.
    fn open(&self, dir: i32, path: &Path, follows_link: bool) -> Result<(OwnedFd, PathBuf)> {
        let process = PathBuf::from(format!("/proc/{}", self.thread));
        let start = process.join(if dir == libc::AT_FDCWD {
            "cwd".to_owned()
        } else {
            format!("fd/{dir}")
        });
        let (full, follows_link) = match path.strip_prefix("/proc/self") {
            Ok(own) => (process.join(own), follows_link),
            Err(_) if path.as_os_str().is_empty() => (start, true),
            Err(_) => (start.join(path), follows_link),
        };
        let flags = OFlags::PATH
            | OFlags::CLOEXEC
            | if follows_link {
                OFlags::empty()
            } else {
                OFlags::NOFOLLOW
            };
        let target = rustix::fs::open(full, flags, Mode::empty())?;
        self.still_waits()?;
        let place = rustix::fs::readlink(descriptor_path(&target), Vec::new())?;
        Ok((target, OsString::from_vec(place.into_bytes()).into()))
    }
}

/// A path to exactly the file that is open, whatever has been renamed since.
fn descriptor_path(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
