//! The daemon's own share of the machine.

use devhelp_proto::rlimits::{Rlimits, STARTED_BY_CLIENT};

/// `None` for a daemon that a service manager or the user started, whose limits were chosen for it.
pub fn inherited_rlimits() -> Option<Rlimits> {
    std::env::var_os(STARTED_BY_CLIENT).map(|_| Rlimits::of_this_process())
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
