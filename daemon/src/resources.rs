//! The daemon's own share of the machine.

use std::sync::OnceLock;

use devhelp_proto::rlimits::{Rlimits, STARTED_BY_CLIENT};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

static USUAL_OPEN_FILES: OnceLock<u64> = OnceLock::new();

/// A session holds about ten, and the usual limit is 1,024 or 256.
pub fn allow_many_open_files() {
    // macOS refuses more than this, whatever its hard limit says.
    const WANTED: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };
    if let Rlimit {
        current: Some(usual @ ..WANTED),
        maximum,
    } = getrlimit(Resource::Nofile)
    {
        USUAL_OPEN_FILES.get_or_init(|| usual);
        limit_open_files(maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
    }
}

/// What commands are to get, if the daemon has raised its own. A program that uses `select` breaks with more.
pub fn usual_open_files() -> Option<u64> {
    USUAL_OPEN_FILES.get().copied()
}

/// `None` for a daemon that a service manager or the user started, whose limits were chosen for it.
pub fn inherited_rlimits() -> Option<Rlimits> {
    std::env::var_os(STARTED_BY_CLIENT).map(|_| Rlimits::of_this_process())
}

pub fn limit_open_files(limit: u64) {
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(limit),
            ..getrlimit(Resource::Nofile)
        },
    );
}

/// Each of glibc's arenas keeps a spare end that cannot be given back, and it makes eight for a core.
pub fn share_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2);
    }
}

/// glibc otherwise keeps whatever the busiest moment needed.
pub fn return_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and locks the arenas itself.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// For a process that is about to wait for long. The kernel maps code in large stretches, and maps it again on need.
pub fn unmap_code() {
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" {
            static __executable_start: u8;
            static etext: u8;
        }
        let (start, end) = (&raw const __executable_start, &raw const etext);
        let whole_pages = (end.addr() - start.addr()) / rustix::param::page_size() * rustix::param::page_size();
        // SAFETY: the linker puts only read-only parts of the file between these two, so nothing is lost.
        unsafe { libc::madvise(start.cast_mut().cast(), whole_pages, libc::MADV_DONTNEED) };
    }
}
