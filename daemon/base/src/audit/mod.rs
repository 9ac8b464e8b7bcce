//! `audit.jsonl`: one line for each thing that was requested, decided or done.

mod filter;
mod read;
mod reverse_reader;
mod write;

use std::path::PathBuf;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::filter::{Decision, Filter};
pub use self::read::Page;
pub use self::write::{Origin, join};

/// A full file is renamed to this prefix, the time, and [`EXTENSION`]. It is never deleted.
const ROTATED_PREFIX: &str = "audit-";
const EXTENSION: &str = ".jsonl";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuditEvent {
    Requested,
    Asked,
    Answered,
    Started,
    Finished,
    Refused,
    /// Changes reached the workspace.
    Applied,
    /// Build output was kept without a question.
    AppliedOutput,
    /// A confined command was let through to a host or a local port.
    Connected,
    Granted,
    Revoked,
    Trusted,
    Downloading,
    /// The builtin model found no task for a request.
    Unmatched,
}

pub struct AuditLog {
    dir: PathBuf,
    /// Keeps entries in the order of their times, and keeps a rotation from happening while the files are listed.
    write_lock: Mutex<()>,
}

impl AuditLog {
    pub fn new(dir: PathBuf) -> Self {
        Self {
            dir,
            write_lock: Mutex::new(()),
        }
    }

    /// The file to which new entries are appended.
    pub fn current(&self) -> PathBuf {
        self.dir.join("audit.jsonl")
    }
}
