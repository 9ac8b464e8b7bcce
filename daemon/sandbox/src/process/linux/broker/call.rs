//! A system call of the command that seccomp has suspended, and access to its arguments.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libc::c_long;
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

pub struct Call {
    listener: Arc<OwnedFd>,
    id: u64,
    /// The id of the calling thread.
    thread: u32,
    pub number: c_long,
    pub args: [u64; 6],
}

/// What to open if the last component of a path is a symbolic link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FinalLink {
    Follow,
    NoFollow,
}

/// A file that the broker has opened for the caller.
pub struct OpenedFile {
    pub descriptor: OwnedFd,
    /// Where the file is, with symbolic links resolved.
    pub real_path: PathBuf,
}

impl Call {
    pub fn receive(listener: &Arc<OwnedFd>) -> Option<Self> {
        // SAFETY: all zeroes is a valid value of this structure, and the kernel requires it.
        let mut notification: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the structure outlives the call, which fills it.
        let status = unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification) };
        if status != 0 {
            return None;
        }
        Some(Self {
            listener: listener.clone(),
            id: notification.id,
            thread: notification.pid,
            number: notification.data.nr.into(),
            args: notification.data.args,
        })
    }

    /// Makes the call return `result` to the caller, without the kernel running it.
    pub fn finish(&self, result: Result<()>) {
        let error = match result {
            Ok(()) => 0,
            Err(errno) => -errno.raw_os_error(),
        };
        self.respond(error, 0);
    }

    /// Makes the call return a new descriptor for `file`. Returns where that is in `/proc`.
    pub fn finish_with(&self, file: &OwnedFd, closes_on_exec: bool) -> Option<PathBuf> {
        // The thread may end long before its process does.
        let process = self.process_id();
        let request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: the structure outlives the ioctl.
        let descriptor = unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) };
        if descriptor < 0 {
            self.finish(Err(Errno::MFILE));
            return None;
        }
        Some(format!("/proc/{}/fd/{descriptor}", process?.as_raw_nonzero()).into())
    }

    pub fn proc_dir(&self) -> PathBuf {
        format!("/proc/{}", self.thread).into()
    }

    /// Where one of the caller's descriptors is in `/proc`.
    pub fn descriptor_path(&self, descriptor: i32) -> PathBuf {
        self.proc_dir().join(format!("fd/{descriptor}"))
    }

    fn process_id(&self) -> Option<Pid> {
        let status = std::fs::read_to_string(self.proc_dir().join("status")).ok()?;
        let mut lines = status.lines();
        lines.find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?))
    }

    /// Lets the kernel run the call. The caller may have changed its memory since, so the sandbox must hold by itself.
    pub fn let_through(&self) {
        self.respond(0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    fn respond(&self, error: i32, flags: u32) {
        let response = libc::seccomp_notif_resp {
            id: self.id,
            val: 0,
            error,
            flags,
        };
        // SAFETY: the structure outlives the ioctl, which fails only if the confined thread has died.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }

    /// Use this after opening anything by the caller's pid. If the caller had died, that pid could be someone else's.
    fn check_still_waiting(&self) -> Result<()> {
        // SAFETY: the id outlives the call.
        let status = unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &self.id) };
        if status == 0 { Ok(()) } else { Err(Errno::SRCH) }
    }

    /// Reads up to `length` bytes of the caller's memory.
    pub fn read_bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let memory = File::open(format!("/proc/{}/mem", self.thread)).map_err(|_| Errno::PERM)?;
        self.check_still_waiting()?;
        let mut bytes = vec![0; length];
        let read = memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        bytes.truncate(read);
        Ok(bytes)
    }

    pub fn read_path(&self, address: u64) -> Result<PathBuf> {
        let mut bytes = self.read_bytes(address, libc::PATH_MAX as usize)?;
        let length = bytes.iter().position(|byte| *byte == 0).ok_or(Errno::NAMETOOLONG)?;
        bytes.truncate(length);
        Ok(OsString::from_vec(bytes).into())
    }

    /// Opens `path` as the caller would from its descriptor `dir`. An empty path means `dir` itself.
    pub fn open(&self, dir: i32, path: &Path, final_link: FinalLink) -> Result<OpenedFile> {
        let proc_dir = self.proc_dir();
        let start = if dir == libc::AT_FDCWD {
            proc_dir.join("cwd")
        } else {
            self.descriptor_path(dir)
        };
        let means_dir_itself = path.as_os_str().is_empty();
        let full_path = match path.strip_prefix("/proc/self") {
            Ok(relative) => proc_dir.join(relative),
            Err(_) if means_dir_itself => start,
            Err(_) => start.join(path),
        };

        let mut flags = OFlags::PATH | OFlags::CLOEXEC;
        // `start` is itself a link in /proc, which always has to be followed.
        if final_link == FinalLink::NoFollow && !means_dir_itself {
            flags |= OFlags::NOFOLLOW;
        }
        let descriptor = rustix::fs::open(full_path, flags, Mode::empty())?;
        self.check_still_waiting()?;

        let real_path = rustix::fs::readlink(descriptor_path(&descriptor), Vec::new())?;
        Ok(OpenedFile {
            descriptor,
            real_path: OsString::from_vec(real_path.into_bytes()).into(),
        })
    }

    /// Whether the call's first argument names a TCP socket.
    pub fn is_on_tcp_socket(&self) -> bool {
        let descriptor = self.descriptor_path(self.args[0] as i32);
        let mut protocol = [0; 32];
        rustix::fs::getxattr(descriptor, "system.sockprotoname", &mut protocol[..]).is_ok()
            && protocol.starts_with(b"TCP")
    }

    /// The socket that the call's first argument names, as a descriptor of this process.
    pub fn duplicate_socket(&self) -> Result<OwnedFd> {
        let process = pidfd_open(self.process_id().ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
        self.check_still_waiting()?;
        pidfd_getfd(process, self.args[0] as i32, PidfdGetfdFlags::empty())
    }
}

/// Whether [`Call::duplicate_socket`] can work. Container runtimes often forbid `pidfd_getfd`.
pub fn can_duplicate_sockets() -> bool {
    let Ok(this_process) = pidfd_open(rustix::process::getpid(), PidfdFlags::empty()) else {
        return false;
    };
    pidfd_getfd(&this_process, this_process.as_raw_fd(), PidfdGetfdFlags::empty()).is_ok()
}

/// A path to exactly the file that is open, whatever has been renamed since.
pub fn descriptor_path(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
