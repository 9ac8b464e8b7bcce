//! What the daemon and the remote supervisor say to each other over one pipe.
//!
//! The supervisor prints [`GREETING`]. The pipe then carries channels, each of which the daemon opens with a [`Request`].

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use devhelp_base::event::Stream;
use devhelp_base::outcome::Outcome;
use devhelp_workspace::changes::transfer::RemotePaths;
use devhelp_workspace::changes::twin::Relocation;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::Permissions;
use crate::working_copy::Invocation;

/// The number changes with any type in this file, or in the workspace's `transfer`.
pub const GREETING: &str = concat!("devhelp-remote ", env!("CARGO_PKG_VERSION"), " protocol 1");
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
/// After so long a silence, either side takes the link for broken.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(60);
pub const JOBS_FOLDER: &str = "jobs";
/// Room for the largest command, with its input.
const MAX_MESSAGE_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// This comes first, and gets a [`Place`]. Its channel then echoes one byte for each heartbeat.
    Open(Box<Setup>),
    /// For each root the supervisor sends a listing, and then the daemon its changes. A last byte confirms them.
    Sync {
        /// The secret files that only the next command may have, relative to the workspace.
        granted: Vec<PathBuf>,
    },
    /// Makes a copy for one job, which goes when the channel closes. Each time, the daemon sends a byte and then its
    /// changes for each root, and a byte confirms them.
    JobCopy { id: u32 },
    /// Gets [`RunEvent`]s. Unless it is a job, each root's changes follow. Closing the channel stops the command.
    Run(Box<Run>),
    /// The channel becomes a connection to a job's port.
    Connect { port: u16 },
}

#[derive(Serialize, Deserialize)]
pub struct Setup {
    /// Names this copy's folder, below the supervisor's own.
    pub id: String,
    /// The real paths of the workspace, and of its git directory if that lies outside.
    pub roots: Vec<PathBuf>,
    /// Where the workspace is to be, if a devcontainer says so.
    pub folder: Option<PathBuf>,
    /// The place is devhelp's own, so commands may write anywhere in it.
    pub is_disposable: bool,
    /// Who the supervisor is to become.
    pub user: Option<String>,
    /// The `PATH` is to be that of a login shell.
    pub wants_login_path: bool,
    /// In order. A value may name a variable of the place as `${containerEnv:NAME}`.
    pub env: Vec<(String, String)>,
    /// Such as the user's name, as git has it in the real workspace.
    pub git_settings: Vec<(String, String)>,
    /// The user's own ignore rules.
    pub git_excludes: String,
    pub time: SystemTime,
}

#[derive(Serialize, Deserialize)]
pub struct Place {
    /// Each real path is below this, unless the setup had a `folder`.
    pub prefix: PathBuf,
    /// Why commands cannot be confined there, if they cannot.
    pub why_unconfined: Option<String>,
    /// The names of the programs on its `PATH`.
    pub programs: BTreeSet<String>,
}

/// All paths are those of the other machine.
#[derive(Serialize, Deserialize)]
pub struct Run {
    pub command: Invocation,
    pub umask: u32,
    pub timeout: Option<Duration>,
    pub permissions: Permissions,
    pub is_vetted: bool,
    /// For a job, the id of its copy.
    pub job: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub enum RunEvent {
    Output(Stream, #[serde(with = "serde_bytes")] Vec<u8>),
    /// The ports that the command now listens on.
    Ports(BTreeSet<u16>),
    Ended(Outcome),
}

/// Where a job's copy is, beside the `main` one that commands run in.
pub fn job_paths(main: &Relocation, id: u32) -> RemotePaths {
    let relocation = Relocation {
        prefix: main.prefix.with_file_name(JOBS_FOLDER).join(format!("{id:08x}")),
        roots: main.roots.clone(),
    };
    RemotePaths {
        relocation,
        folder: None,
    }
}

pub async fn send(channel: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = bytes.len() as u32 - 4;
    bytes[..4].copy_from_slice(&length.to_be_bytes());
    channel.write_all(&bytes).await
}

/// Reads nothing past the message.
pub async fn receive<T: DeserializeOwned>(channel: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    let length = channel.read_u32().await? as usize;
    if length > MAX_MESSAGE_BYTES {
        return Err(io::Error::other("the other side sent too large a message"));
    }
    let mut bytes = vec![0; length];
    channel.read_exact(&mut bytes).await?;
    postcard::from_bytes(&bytes).map_err(|_| io::Error::other("the other side sent a message that cannot be read"))
}
