//! Finds files that another process has open for writing. If one were swapped, that process's later writes would vanish.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use devhelp_base::files::open_regular;

use super::databases;
use super::files::visit_tree;

/// Those at or below `path` that stay open for as long as `patience`. A side file of a database counts as open whenever the database is.
pub fn open_for_writing(path: &Path, patience: Duration) -> Vec<PathBuf> {
    let mut found = Vec::new();
    visit_tree(path, &mut |path, metadata| {
        if metadata.is_file() && is_open_for_writing(path) {
            found.push(path.to_owned());
        }
    });
    if found.is_empty() {
        found.extend(databases::main_file_of(path).filter(|main| is_open_for_writing(main)));
    }
    // An editor that is saving, or a program that has just forked, holds a file only for a moment.
    let started = Instant::now();
    while !found.is_empty() && started.elapsed() < patience {
        std::thread::sleep(Duration::from_millis(5));
        found.retain(|file| is_open_for_writing(file));
    }
    found
}

pub fn is_open_for_writing(path: &Path) -> bool {
    let Ok(file) = open_regular(path) else { return false };
    has_writer(&file).unwrap_or_else(|| is_locked(&file))
}

/// The kernel refuses a read lease on a file that anyone can write to, in any container and under any user.
/// `None` where it grants no leases: on another user's file, or on a network's file system.
#[cfg(target_os = "linux")]
fn has_writer(file: &File) -> Option<bool> {
    const F_SETSIG: i32 = 10;
    /// NFS, CIFS and SMB2, which refuse any lease that their server has not delegated.
    const REMOTE: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
    // SAFETY: neither call takes a pointer. The lease ends when the file is closed.
    let result = unsafe {
        // Whoever opens the file meanwhile signals the lease's holder, and the usual signal would end the daemon.
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGWINCH);
        libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK)
    };
    if result == 0 {
        return Some(false);
    }
    let is_refused = std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN);
    let is_local = !REMOTE.contains(&(rustix::fs::fstatfs(file).ok()?.f_type as u32));
    (is_refused && is_local).then_some(true)
}

#[cfg(not(target_os = "linux"))]
fn has_writer(_file: &File) -> Option<bool> {
    None
}

/// Finds only a writer that holds a lock, as a database's does.
fn is_locked(file: &File) -> bool {
    // SAFETY: all zeroes is a valid lock, which covers the whole file, and it outlives the call that fills it.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        lock.l_type = libc::F_WRLCK as _;
        libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &mut lock) == 0 && lock.l_type != libc::F_UNLCK as libc::c_short
    }
}

/// A process that has the file open, as in `sqlite3, pid 4711`, if `/proc` shows one.
pub fn holder_of(path: &Path) -> Option<String> {
    for process in std::fs::read_dir("/proc").ok()?.flatten() {
        let mut descriptors = std::fs::read_dir(process.path().join("fd"))
            .into_iter()
            .flatten()
            .flatten();
        if descriptors.any(|descriptor| std::fs::read_link(descriptor.path()).is_ok_and(|open| open == path)) {
            let name = std::fs::read_to_string(process.path().join("comm")).ok()?;
            return Some(format!("{}, pid {}", name.trim(), process.file_name().display()));
        }
    }
    None
}
