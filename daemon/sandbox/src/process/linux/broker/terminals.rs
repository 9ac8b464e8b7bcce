//! Opens the other end of a pseudo-terminal that the command has made. Landlock could only allow everyone's.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};

use super::call::Call;

/// The number of the terminal that `path` names, if it names one.
pub fn number_of(path: &Path) -> Option<u32> {
    path.to_str()?.strip_prefix("/dev/pts/")?.parse().ok()
}

pub fn open(call: &Call, number: u32, flags: OFlags) -> Result<OwnedFd> {
    // Opening somebody else's terminal at all could hang it up when it is closed again.
    if !holds_master(call, number) {
        return Err(Errno::ACCESS);
    }
    let flags = (flags & (OFlags::RWMODE | OFlags::NONBLOCK)) | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(format!("/dev/pts/{number}"), flags, Mode::empty())?;
    // The number may have gone to another terminal in between, but cannot while this one is open.
    holds_master(call, number).then_some(terminal).ok_or(Errno::ACCESS)
}

fn holds_master(call: &Call, number: u32) -> bool {
    let wanted = format!("tty-index:\t{number}");
    let mut descriptors = fs::read_dir(call.proc_dir().join("fdinfo"))
        .into_iter()
        .flatten()
        .flatten();
    descriptors.any(|descriptor| {
        let info = fs::read_to_string(descriptor.path()).unwrap_or_default();
        info.lines().any(|line| line == wanted)
    })
}
