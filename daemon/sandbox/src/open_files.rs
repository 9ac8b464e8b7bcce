//! The limit on open files: raised for the daemon, and put back for its commands.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// macOS refuses more than 10,240, whatever its hard limit says.
const RAISED_LIMIT: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };

static ORIGINAL_LIMIT: OnceLock<u64> = OnceLock::new();

/// Raises the daemon's limit. A session holds about ten files open, and the default limit is 1,024 or 256.
pub fn allow_many_open_files() {
    let limits = getrlimit(Resource::Nofile);
    let Some(current) = limits.current else { return };
    if current >= RAISED_LIMIT {
        return;
    }
    ORIGINAL_LIMIT.get_or_init(|| current);
    set_limit(RAISED_LIMIT.min(limits.maximum.unwrap_or(u64::MAX)));
}

/// The limit that commands get, if the daemon has raised its own.
/// A program that uses `select` breaks with a higher one.
pub(crate) fn original_limit() -> Option<u64> {
    ORIGINAL_LIMIT.get().copied()
}

pub(crate) fn set_limit(limit: u64) {
    let limits = Rlimit {
        current: Some(limit),
        ..getrlimit(Resource::Nofile)
    };
    let _ = setrlimit(Resource::Nofile, limits);
}
