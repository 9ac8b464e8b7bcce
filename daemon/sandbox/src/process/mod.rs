//! The only module that starts processes.
//!
//! Each command runs under a supervisor process, which confines it and stops it if the daemon dies. `runner` is the
//! daemon's side, and `supervisor` the other. The daemon sends one [`Launch`], and gets one `Report` back.

#[cfg(target_os = "linux")]
mod linux;
mod orphans;
mod pipe;
mod ports;
mod relocate;
mod runner;
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", allow(dead_code, reason = "built for its tests"))]
mod seatbelt;
mod spec;
mod supervisor;
mod tree;
mod watched_input;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use devhelp_proto::rlimits::Rlimits;
#[cfg(target_os = "linux")]
use linux as platform;
pub(crate) use orphans::OwnChild;
pub use ports::{ProcessTree, RemotePorts};
pub use runner::{Captured, OutputSink, Supervisor, own_executable};
pub(crate) use runner::{capture_unconfined, environment_outside};
#[cfg(not(target_os = "linux"))]
use seatbelt as platform;
use serde::{Deserialize, Serialize};
pub use spec::{CopySpec, Layer, Namespaces, SandboxSpec};
pub use supervisor::supervise;
pub(crate) use supervisor::{become_guard, ignore_stop_signals};

use crate::gateway::GatewayEnd;

/// The argument that makes `devhelpd` a supervisor. The next one names its [`Isolation`], and a third its
/// command's limit on open files.
pub const SUPERVISE: &str = "--supervise";

/// Whether something listens on a TCP port outside the sandbox.
#[cfg(target_os = "linux")]
pub fn is_listening(port: u16) -> Option<bool> {
    Some(linux::host_ports::HostPorts::open().any_is_listening(&[port].into()))
}

/// Only Linux lists its sockets in a file.
#[cfg(not(target_os = "linux"))]
pub fn is_listening(_port: u16) -> Option<bool> {
    None
}

/// The namespaces that a supervisor enters before it knows its command, so that one can be made ahead of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    None,
    Processes,
    ProcessesAndNetwork,
}

/// Everything about one command. It reaches the supervisor over a socket, so no secret shows in `ps`.
#[derive(Default, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub dir: PathBuf,
    pub env: Vec<(String, OsString)>,
    pub umask: u32,
    pub rlimits: Rlimits,
    pub stdin: Option<String>,
    /// Asks for a report on whether the command tried to read input. Only for a command with no `stdin`.
    pub watches_input: bool,
    pub script: Option<ScriptFile>,
    /// `None` runs the command unconfined.
    pub spec: Option<SandboxSpec>,
    pub terminal: Option<TerminalUse>,
    /// It travels as a descriptor, just ahead of the rest.
    #[serde(skip)]
    pub gateway: Option<GatewayEnd>,
}

/// A pseudo-terminal that becomes the command's own.
#[derive(Serialize, Deserialize)]
pub struct TerminalUse {
    pub path: PathBuf,
    /// The terminal is the command's stdout and stderr too.
    pub for_output: bool,
}

/// A temporary script. The supervisor writes and removes it, so that it is removed even if the daemon is killed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScriptFile {
    pub path: PathBuf,
    pub content: String,
    pub keep: bool,
}

/// What the supervisor sends to the daemon just before it exits.
#[derive(Debug, Serialize, Deserialize)]
enum Report {
    Ended {
        wait_status: i32,
        left_processes: bool,
        tried_network: bool,
        read_input: bool,
        made_hard_link: bool,
        /// What the command wrote outside the workspace, which is lost with its namespaces.
        discarded_writes: Vec<String>,
    },
    NotStarted {
        not_found: bool,
        reason: String,
    },
    /// The sandbox could not be set up, for this reason.
    NoSandbox {
        reason: String,
        is_overlay_failure: bool,
    },
    /// A process survived `SIGKILL`, or could not be sent it.
    Unstoppable,
}

impl ScriptFile {
    pub fn write(&self) -> std::io::Result<()> {
        File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&self.path)?
            .write_all(self.content.as_bytes())
    }
}

impl Isolation {
    fn from_argument(argument: &str) -> Option<Self> {
        [Self::None, Self::Processes, Self::ProcessesAndNetwork]
            .into_iter()
            .find(|isolation| isolation.argument() == argument)
    }

    fn argument(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Processes => "pid",
            Self::ProcessesAndNetwork => "pid,net",
        }
    }
}

impl Launch {
    pub fn isolation(&self) -> Isolation {
        let Some(spec) = &self.spec else { return Isolation::None };
        if spec.namespaces.is_none() {
            Isolation::None
        } else if spec.network || spec.guards_network() {
            Isolation::Processes
        } else {
            Isolation::ProcessesAndNetwork
        }
    }
}
