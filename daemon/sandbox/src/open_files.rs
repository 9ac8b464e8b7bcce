//! The limit on open files: raised for the daemon, and put back for its commands.

use std::sync::OnceLock;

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

pub fn limit_open_files(limit: u64) {
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(limit),
            ..getrlimit(Resource::Nofile)
        },
    );
}
