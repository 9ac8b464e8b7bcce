//! The daemon's own resource limits and memory use.

use devhelp_proto::rlimits::{Rlimits, STARTED_BY_CLIENT};

/// The limits that the daemon inherited from the client that started it.
///
/// Returns `None` if a service manager or the user started the daemon, since they chose its limits on purpose.
pub fn inherited_rlimits() -> Option<Rlimits> {
    std::env::var_os(STARTED_BY_CLIENT)?;
    Some(Rlimits::of_this_process())
}

/// By default glibc makes eight arenas for each core, and each keeps some free memory that cannot be returned.
pub fn limit_malloc_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes no pointer, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2);
    }
}

/// Without this call, glibc keeps as much memory as the busiest moment needed.
pub fn return_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` takes no pointer, and locks the arenas itself.
    unsafe {
        libc::malloc_trim(0);
    }
}
