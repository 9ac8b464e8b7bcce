//! Finds files that another process has open for writing.
//!
//! If such a file were replaced, whatever that process wrote afterwards would be lost.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use devhelp_base::files::open_regular;

use super::files::visit_tree;
use crate::changes::databases;

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The files at or below `path` that are still open for writing after `timeout`.
///
/// If `path` is a side file of a database that is open, this returns the database's main file.
pub fn files_open_for_writing(path: &Path, timeout: Duration) -> Vec<PathBuf> {
    let mut open_files = Vec::new();
    visit_tree(path, &mut |file, metadata| {
        if metadata.is_file() && is_open_for_writing(file) {
            open_files.push(file.to_owned());
        }
    });
    if open_files.is_empty()
        && let Some(main) = databases::main_file_of(path)
        && is_open_for_writing(&main)
    {
        open_files.push(main);
    }

    // An editor that is saving, or a program that has just forked, holds a file only for a moment.
    let started = Instant::now();
    while !open_files.is_empty() && started.elapsed() < timeout {
        std::thread::sleep(POLL_INTERVAL);
        open_files.retain(|file| is_open_for_writing(file));
    }
    open_files
}

pub fn is_open_for_writing(path: &Path) -> bool {
    let Ok(file) = open_regular(path) else {
        return false;
    };
    has_writer(&file).unwrap_or_else(|| is_locked(&file))
}

/// Tests for a writer by asking for a read lease, which the kernel refuses while any process, of any user or
/// container, has the file open for writing.
///
/// Returns `None` where leases are not available: on another user's file, or on a network file system.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "file leases have no safe wrapper")]
fn has_writer(file: &File) -> Option<bool> {
    const F_SETSIG: i32 = 10;
    /// NFS, CIFS and SMB2, which refuse any lease that their server has not delegated.
    const NETWORK_FILE_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

    // SAFETY: neither call takes a pointer. The lease ends when the file is closed.
    let result = unsafe {
        // A process that opens the file makes the kernel signal the lease's holder. The default signal, SIGIO, would
        // kill the daemon.
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGWINCH);
        libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK)
    };
    if result == 0 {
        return Some(false);
    }

    let is_refused = std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN);
    let file_system = rustix::fs::fstatfs(file).ok()?.f_type as u32;
    if is_refused && !NETWORK_FILE_SYSTEMS.contains(&file_system) {
        return Some(true);
    }
    None
}

#[cfg(not(target_os = "linux"))]
fn has_writer(_file: &File) -> Option<bool> {
    None
}

/// The fallback for [`has_writer`]. It finds only a writer that holds a lock, as database engines do.
#[expect(unsafe_code, reason = "the query for a lock is a raw `fcntl`")]
fn is_locked(file: &File) -> bool {
    // SAFETY: all zeroes is a valid `flock` that covers the whole file, and it outlives the call that fills it in.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        lock.l_type = libc::F_WRLCK as _;
        libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &mut lock) == 0 && lock.l_type != libc::F_UNLCK as libc::c_short
    }
}

/// Names a process that has the file open, as in `sqlite3, pid 4711`, if `/proc` shows one.
pub fn holder_of(path: &Path) -> Option<String> {
    let mut processes = fs::read_dir("/proc").ok()?.flatten();
    let holder = processes.find(|process| has_file_open(&process.path(), path))?;
    let name = fs::read_to_string(holder.path().join("comm")).ok()?;
    Some(format!("{}, pid {}", name.trim(), holder.file_name().display()))
}

fn has_file_open(process_dir: &Path, file: &Path) -> bool {
    let Ok(descriptors) = fs::read_dir(process_dir.join("fd")) else {
        return false;
    };
    descriptors
        .flatten()
        .any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|target| target == file))
}
