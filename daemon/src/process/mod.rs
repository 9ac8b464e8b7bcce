//! The only module that starts processes. Each command runs under a supervisor that outlives no daemon.

mod outcome;
mod runner;
mod supervisor;
mod tree;

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use outcome::Outcome;
pub use runner::{OutputSink, run};
pub use supervisor::supervise;

/// The argument that makes `devhelpd` a supervisor.
pub const SUPERVISE: &str = "--supervise";

/// Everything about one command. It reaches the supervisor over a socket, so no secret shows in `ps`.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub dir: PathBuf,
    pub env: Vec<(String, OsString)>,
    pub umask: u32,
    pub stdin: Option<String>,
    pub script: Option<ScriptFile>,
}

/// Written and removed by the supervisor, so that it goes even when the daemon is killed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScriptFile {
    pub path: PathBuf,
    pub content: String,
    pub keep: bool,
}

/// The supervisor's last word.
#[derive(Debug, Serialize, Deserialize)]
enum Report {
    Ended { wait_status: i32, left_processes: bool },
    NotStarted { not_found: bool, reason: String },
    Unstoppable,
}
