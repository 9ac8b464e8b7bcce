//! Engines: commands that run in a container, on a host or in a pod, started through the user's own client program.
//!
//! `container`, `ssh` and `kubernetes` each only start the remote supervisor, and hand over the pipe to it. From there
//! on all three are one [`Link`]. [`Links`] keeps each link open between commands.

mod bootstrap;
mod cleanup;
mod client;
mod container;
pub mod devcontainer;
mod image;
mod job_copy;
mod kubernetes;
mod link;
mod links;
mod ports;
mod setup;
mod ssh;
mod supervisor_file;

use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use devhelp_base::config::engines::{Engine, Target};

use self::cleanup::Cleanup;
pub use self::cleanup::{CLEAN_UP_MODE, clean_up_after_daemon};
use self::client::Pipe;
use self::devcontainer::Devcontainer;
pub use self::job_copy::JobCopy;
pub use self::link::{Access, Link, Reached};
pub(crate) use self::link::{Files, InUse};
pub use self::links::Links;
pub(crate) use self::ports::Forwarder;
use crate::spec::SandboxInputs;

/// In a container or a pod of devhelp's own, the supervisor's folder is a volume at this path.
const OWN_FOLDER: &str = "/.devhelp";

/// Hears of what takes a while, such as a pull.
#[async_trait]
pub trait Notices: Sync {
    async fn notice(&self, text: String) -> Result<()>;
}

/// What it takes to start an engine.
pub struct Start<'a> {
    pub engine: &'a Engine,
    pub inputs: SandboxInputs<'a>,
    /// The user has trusted it. Set if the engine is a container with no image named.
    pub devcontainer: Option<&'a Devcontainer>,
    /// A new pod is one session's.
    pub session: Option<&'a str>,
    /// What `git config -z` printed of the user's settings, in the real workspace.
    pub git_config: Vec<u8>,
    pub notices: &'a dyn Notices,
}

/// A remote supervisor that has greeted.
struct Started {
    pipe: Pipe,
    cleanup: Option<Cleanup>,
    /// Which cluster or machine the client has chosen, where the engine's name does not say.
    location: Option<String>,
    /// Who the supervisor is to become.
    user: Option<String>,
    /// Where the workspace is to be, if a devcontainer says so.
    folder: Option<PathBuf>,
}

impl Started {
    fn over(pipe: Pipe) -> Self {
        Self {
            pipe,
            cleanup: None,
            location: None,
            user: None,
            folder: None,
        }
    }
}

/// `id` is the same whenever the same workspace uses the same engine.
async fn start(start: &Start<'_>, id: &str, links: &Links) -> Result<Started> {
    match &start.engine.target {
        Target::Container { image } => container::start(start, image.as_deref(), id).await,
        Target::Ssh { host } => ssh::start(start, host).await,
        Target::NewPod { image } => kubernetes::start_new(start, image, links).await,
        Target::ExistingPod { name, container } => kubernetes::start_in(start, name, container.as_deref()).await,
    }
}

/// Tries what the engine needs, and starts no container and no pod. Returns what was found.
pub async fn check(engine: &Engine, inputs: &SandboxInputs<'_>) -> Result<String> {
    match &engine.target {
        Target::Container { image } => container::check(engine, inputs, image.as_deref()).await,
        Target::Ssh { host } => ssh::check(engine, inputs, host).await,
        Target::NewPod { .. } => kubernetes::check_new(engine, inputs).await,
        Target::ExistingPod { name, container } => {
            kubernetes::check_in(engine, inputs, name, container.as_deref()).await
        }
    }
}

/// A short digest, for the name of a volume, a folder or a label.
fn short_hash(parts: impl std::fmt::Debug) -> String {
    blake3::hash(format!("{parts:?}").as_bytes()).to_hex()[..16].to_owned()
}

/// Tells this user's daemon on this machine from any other.
fn owner_id(inputs: &SandboxInputs) -> String {
    short_hash((rustix::system::uname().nodename(), &inputs.home.state_dir))
}
