//! Creates and removes single files, such as a database's journal. Landlock could only allow their whole directory.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;

use libc::c_long;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::call::{Call, FinalLink};
use crate::process::SandboxSpec;

pub const CALLS: &[c_long] = &[
    libc::SYS_openat,
    libc::SYS_unlinkat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_open,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
];

/// One of the spec's `creatable` files.
struct Target {
    dir: OwnedFd,
    name: OsString,
}

pub fn handle(call: &Call, spec: &SandboxSpec) {
    let [dir, path, flags, mode] = match call.number {
        libc::SYS_openat | libc::SYS_unlinkat => [call.args[0], call.args[1], call.args[2], call.args[3]],
        _ => [libc::AT_FDCWD as u64, call.args[0], call.args[1], call.args[2]],
    };
    // Landlock decides about any other file.
    let Some(target) = find_target(call, spec, dir as i32, path) else {
        return call.let_through();
    };
    match call.number {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_unlink => call.finish(target.remove()),
        libc::SYS_unlinkat => call.finish(target.remove()),
        _ => {
            let flags = OFlags::from_bits_retain(flags as u32);
            match target.open(flags, mode as u32) {
                Ok(file) => call.finish_with(&file, flags.contains(OFlags::CLOEXEC)),
                Err(errno) => call.finish(Err(errno)),
            }
        }
    }
}

fn find_target(call: &Call, spec: &SandboxSpec, dir: i32, path_address: u64) -> Option<Target> {
    let path = call.read_path(path_address).ok()?;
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
}
