//! chmod, chown and utimes, which Landlock does not cover. Builds need them, but only on what they may write.

use std::path::PathBuf;

use libc::c_long;
use rustix::fs::{AtFlags, CWD, Gid, Mode, Timespec, Timestamps, UTIME_NOW, Uid};
use rustix::io::{Errno, Result};

use super::{Call, descriptor_path};
use crate::process::SandboxSpec;

const FCHMODAT2: c_long = 452;

pub const METADATA_CALLS: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

enum Change {
    Mode(u64),
    Owner(u64, u64),
    /// The address of two times, and the nanoseconds in a unit of their fraction; `None` for whole seconds.
    Times(u64, Option<i64>),
}

pub fn change(call: &Call, spec: &SandboxSpec) -> Result<()> {
    let [a, b, c, d, e, _] = call.args;
    #[cfg(target_arch = "x86_64")]
    const HERE: u64 = libc::AT_FDCWD as u64;
    // The directory's descriptor, the path's address (0 for the descriptor itself), the change and the flags.
    let (dir, path, change, flags) = match call.number {
        libc::SYS_fchmod => (a, 0, Change::Mode(b), 0),
        libc::SYS_fchmodat => (a, b, Change::Mode(c), 0),
        FCHMODAT2 => (a, b, Change::Mode(c), d),
        libc::SYS_fchown => (a, 0, Change::Owner(b, c), 0),
        libc::SYS_fchownat => (a, b, Change::Owner(c, d), e),
        libc::SYS_utimensat => (a, b, Change::Times(c, Some(1)), d),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (HERE, a, Change::Mode(b), 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (HERE, a, Change::Owner(b, c), 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (HERE, a, Change::Owner(b, c), libc::AT_SYMLINK_NOFOLLOW as u64),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utime => (HERE, a, Change::Times(b, None), 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utimes => (HERE, a, Change::Times(b, Some(1000)), 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat => (a, b, Change::Times(c, Some(1000)), 0),
        _ => return Err(Errno::NOSYS),
    };
    let path = if path == 0 { PathBuf::new() } else { call.path(path)? };
    let (target, place) = call.open(dir as i32, &path, flags as i32 & libc::AT_SYMLINK_NOFOLLOW == 0)?;
    if !spec.may_write(&place) {
        return Err(Errno::ROFS);
    }
    match change {
        Change::Mode(mode) => {
            rustix::fs::chmod(descriptor_path(&target), Mode::from_bits_truncate(mode as u32 & 0o1777))
        }
        Change::Owner(user, group) => {
            let given = |id: u64| Some(id as u32).filter(|id| *id != u32::MAX);
            rustix::fs::chownat(
                &target,
                "",
                given(user).map(Uid::from_raw),
                given(group).map(Gid::from_raw),
                AtFlags::EMPTY_PATH,
            )
        }
        Change::Times(address, unit) => rustix::fs::utimensat(
            CWD,
            descriptor_path(&target),
            &times(call, address, unit)?,
            AtFlags::empty(),
        ),
    }
}

fn times(call: &Call, address: u64, unit: Option<i64>) -> Result<Timestamps> {
    let time = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
    let bytes = if address == 0 {
        Vec::new()
    } else {
        call.bytes(address, 32)?
    };
    let numbers: Vec<i64> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|number| i64::from_ne_bytes(*number))
        .collect();
    let (last_access, last_modification) = match (&numbers[..], unit) {
        _ if address == 0 => (time(0, UTIME_NOW), time(0, UTIME_NOW)),
        (&[access, modification, ..], None) => (time(access, 0), time(modification, 0)),
        (&[a, b, c, d], Some(unit)) => (time(a, b.saturating_mul(unit)), time(c, d.saturating_mul(unit))),
        _ => return Err(Errno::FAULT),
    };
    Ok(Timestamps {
        last_access,
        last_modification,
    })
}
