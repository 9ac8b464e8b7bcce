//! Opens, links and removes single files, where Landlock could only allow their whole directory.
//!
//! These are a database's journal, and shared memory. A command's `/dev/shm/NAME` is a file in a private directory.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::c_long;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::call::{Call, FinalLink};
use super::terminals;
use crate::process::SandboxSpec;

pub const CALLS: &[c_long] = &[
    libc::SYS_openat,
    libc::SYS_unlinkat,
    libc::SYS_linkat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_open,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link,
];
const SHARED_MEMORY_DIR: &str = "/dev/shm";

/// Any of the calls, less its first path.
enum Request {
    Open { flags: OFlags, mode: u32 },
    Remove,
    Link { new_path_address: u64 },
}

struct Target {
    dir: OwnedFd,
    name: OsString,
}

pub fn handle(call: &Call, spec: &SandboxSpec, made_hard_link: &AtomicBool) {
    let (dir, path_address, request) = decode(call);
    // Landlock decides about any other file.
    let Ok(path) = call.read_path(path_address) else {
        return call.let_through();
    };
    let finish_open = |opened: Result<OwnedFd>, flags: OFlags| match opened {
        Ok(file) => drop(call.finish_with(&file, flags.contains(OFlags::CLOEXEC))),
        Err(errno) => call.finish(Err(errno)),
    };
    if let (Request::Open { flags, .. }, Some(number)) = (&request, terminals::number_of(&path)) {
        return finish_open(terminals::open(call, number, *flags), *flags);
    }
    // C's `tmpfile` ignores `TMPDIR`. Its file has no name, so it can lie anywhere.
    if let (Request::Open { flags, .. }, Some(dir)) = (&request, &spec.shared_memory)
        && flags.contains(OFlags::TMPFILE)
        && path == Path::new("/tmp")
    {
        let own_flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::EXCL | OFlags::CLOEXEC;
        return finish_open(rustix::fs::open(dir, own_flags, Mode::RUSR | Mode::WUSR), *flags);
    }
    if let Request::Link { new_path_address } = request {
        let new_path = call.read_path(new_path_address).unwrap_or_default();
        return match (in_shared_memory(&path, spec), in_shared_memory(&new_path, spec)) {
            (Some(old), Some(new)) => call.finish(old.link_as(&new)),
            _ => {
                made_hard_link.store(true, Ordering::Relaxed);
                call.let_through();
            }
        };
    }
    match (
        in_shared_memory(&path, spec).or_else(|| creatable(call, spec, dir, &path)),
        request,
    ) {
        (Some(target), Request::Open { flags, mode }) => finish_open(target.open(flags, mode), flags),
        (Some(target), Request::Remove) => call.finish(target.remove()),
        _ => call.let_through(),
    }
}

fn decode(call: &Call) -> (i32, u64, Request) {
    let open = |flags: u64, mode: u64| Request::Open {
        flags: OFlags::from_bits_retain(flags as u32),
        mode: mode as u32,
    };
    match (call.number, call.args) {
        (libc::SYS_openat, [dir, path, flags, mode, ..]) => (dir as i32, path, open(flags, mode)),
        (libc::SYS_linkat, [dir, path, _, new_path_address, ..]) => {
            (dir as i32, path, Request::Link { new_path_address })
        }
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, [path, flags, mode, ..]) => (libc::AT_FDCWD, path, open(flags, mode)),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_link, [path, new_path_address, ..]) => (libc::AT_FDCWD, path, Request::Link { new_path_address }),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_unlink, [path, ..]) => (libc::AT_FDCWD, path, Request::Remove),
        (_, [dir, path, ..]) => (dir as i32, path, Request::Remove),
    }
}

fn in_shared_memory(path: &Path, spec: &SandboxSpec) -> Option<Target> {
    let name = path
        .file_name()
        .filter(|_| path.parent() == Some(Path::new(SHARED_MEMORY_DIR)))?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Some(Target {
        dir: rustix::fs::open(spec.shared_memory.as_ref()?, flags, Mode::empty()).ok()?,
        name: name.to_owned(),
    })
}

/// One of the spec's `creatable` files.
fn creatable(call: &Call, spec: &SandboxSpec, dir: i32, path: &Path) -> Option<Target> {
    let name = path.file_name()?;
    // This saves most calls the work below.
    spec.creatable.iter().find(|file| file.ends_with(name))?;

    let parent = call
        .open(dir, path.parent().unwrap_or(Path::new("")), FinalLink::Follow)
        .ok()?;
    spec.creatable.contains(&parent.real_path.join(name)).then(|| Target {
        dir: parent.descriptor,
        name: name.to_owned(),
    })
}

impl Target {
    fn open(&self, flags: OFlags, mode: u32) -> Result<OwnedFd> {
        let allowed = OFlags::RWMODE | OFlags::CREATE | OFlags::EXCL | OFlags::TRUNC | OFlags::APPEND | OFlags::SYNC;
        let flags = (flags & allowed) | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = rustix::fs::openat(&self.dir, &self.name, flags, Mode::from_bits_truncate(mode & 0o644))?;
        if FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) != FileType::RegularFile {
            return Err(Errno::ACCESS);
        }
        Ok(file)
    }

    fn remove(&self) -> Result<()> {
        rustix::fs::unlinkat(&self.dir, &self.name, AtFlags::empty())
    }

    fn link_as(&self, new: &Self) -> Result<()> {
        rustix::fs::linkat(&self.dir, &self.name, &new.dir, &new.name, AtFlags::empty())
    }
}
