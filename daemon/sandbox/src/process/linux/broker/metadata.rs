//! Handles chmod, chown and utimes, which Landlock does not cover. Builds need them, but only on what they may write.

use std::path::PathBuf;

use libc::c_long;
use rustix::fs::{AtFlags, CWD, Gid, Mode, Timespec, Timestamps, UTIME_NOW, Uid};
use rustix::io::{Errno, Result};

use super::call::{Call, FinalLink, descriptor_path};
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

/// The permission bits and the sticky bit. A command may not set the setuid and setgid bits.
const ALLOWED_MODE_BITS: u32 = 0o1777;
const NULL: u64 = 0;

/// Any of the calls, in the most general form.
struct Request {
    /// The caller's descriptor at which a relative path starts.
    dir: i32,
    /// Null if the call is about `dir` itself.
    path_address: u64,
    change: Change,
    flags: i32,
}

enum Change {
    Mode(u64),
    Owner {
        user: u64,
        group: u64,
    },
    /// `address` points to the access time and the modification time. Null means the current time.
    Times {
        address: u64,
        precision: Precision,
    },
}

#[derive(Clone, Copy)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    allow(dead_code, reason = "only x86-64 has the older calls")
)]
enum Precision {
    Seconds,
    Microseconds,
    Nanoseconds,
}

/// Makes the change that `call` asks for, if the command may write the file.
pub fn change(call: &Call, spec: &SandboxSpec) -> Result<()> {
    let request = Request::decode(call)?;
    let path = if request.path_address == NULL {
        PathBuf::new()
    } else {
        call.read_path(request.path_address)?
    };
    let final_link = if request.flags & libc::AT_SYMLINK_NOFOLLOW == 0 {
        FinalLink::Follow
    } else {
        FinalLink::NoFollow
    };
    let file = call.open(request.dir, &path, final_link)?;
    if !spec.may_write(&file.real_path) {
        return Err(Errno::ROFS);
    }

    match request.change {
        Change::Mode(mode) => {
            let allowed_mode = Mode::from_bits_truncate(mode as u32 & ALLOWED_MODE_BITS);
            rustix::fs::chmod(descriptor_path(&file.descriptor), allowed_mode)
        }
        Change::Owner { user, group } => {
            let new_user = id_to_set(user).map(Uid::from_raw);
            let new_group = id_to_set(group).map(Gid::from_raw);
            rustix::fs::chownat(&file.descriptor, "", new_user, new_group, AtFlags::EMPTY_PATH)
        }
        Change::Times { address, precision } => {
            let times = read_times(call, address, precision)?;
            rustix::fs::utimensat(CWD, descriptor_path(&file.descriptor), &times, AtFlags::empty())
        }
    }
}

impl Request {
    fn decode(call: &Call) -> Result<Self> {
        #[cfg(target_arch = "x86_64")]
        const CURRENT_DIR: u64 = libc::AT_FDCWD as u64;
        let request = |dir: u64, path_address, change, flags: u64| Self {
            dir: dir as i32,
            path_address,
            change,
            flags: flags as i32,
        };
        let owner = |user, group| Change::Owner { user, group };
        let times = |address, precision| Change::Times { address, precision };

        Ok(match (call.number, call.args) {
            (libc::SYS_fchmod, [file, mode, ..]) => request(file, NULL, Change::Mode(mode), 0),
            (libc::SYS_fchmodat, [dir, path, mode, ..]) => request(dir, path, Change::Mode(mode), 0),
            (FCHMODAT2, [dir, path, mode, flags, ..]) => request(dir, path, Change::Mode(mode), flags),
            (libc::SYS_fchown, [file, user, group, ..]) => request(file, NULL, owner(user, group), 0),
            (libc::SYS_fchownat, [dir, path, user, group, flags, ..]) => request(dir, path, owner(user, group), flags),
            (libc::SYS_utimensat, [dir, path, address, flags, ..]) => {
                request(dir, path, times(address, Precision::Nanoseconds), flags)
            }
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_chmod, [path, mode, ..]) => request(CURRENT_DIR, path, Change::Mode(mode), 0),
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_chown, [path, user, group, ..]) => request(CURRENT_DIR, path, owner(user, group), 0),
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_lchown, [path, user, group, ..]) => {
                request(CURRENT_DIR, path, owner(user, group), libc::AT_SYMLINK_NOFOLLOW as u64)
            }
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_utime, [path, address, ..]) => request(CURRENT_DIR, path, times(address, Precision::Seconds), 0),
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_utimes, [path, address, ..]) => {
                request(CURRENT_DIR, path, times(address, Precision::Microseconds), 0)
            }
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_futimesat, [dir, path, address, ..]) => {
                request(dir, path, times(address, Precision::Microseconds), 0)
            }
            _ => return Err(Errno::NOSYS),
        })
    }
}

/// `None` for -1, which leaves the id unchanged.
fn id_to_set(argument: u64) -> Option<u32> {
    let id = argument as u32;
    if id == u32::MAX { None } else { Some(id) }
}

fn read_times(call: &Call, address: u64, precision: Precision) -> Result<Timestamps> {
    let time = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
    if address == NULL {
        return Ok(Timestamps {
            last_access: time(0, UTIME_NOW),
            last_modification: time(0, UTIME_NOW),
        });
    }

    let bytes = call.read_bytes(address, size_of::<[i64; 4]>())?;
    let (words, _) = bytes.as_chunks();
    let fields: Vec<i64> = words.iter().map(|word| i64::from_ne_bytes(*word)).collect();
    let field = |index: usize| fields.get(index).copied().ok_or(Errno::FAULT);

    let nanoseconds_per_unit = match precision {
        Precision::Nanoseconds => 1,
        Precision::Microseconds => 1000,
        // These times have no field for a fraction.
        Precision::Seconds => {
            return Ok(Timestamps {
                last_access: time(field(0)?, 0),
                last_modification: time(field(1)?, 0),
            });
        }
    };
    Ok(Timestamps {
        last_access: time(field(0)?, field(1)?.saturating_mul(nanoseconds_per_unit)),
        last_modification: time(field(2)?, field(3)?.saturating_mul(nanoseconds_per_unit)),
    })
}
