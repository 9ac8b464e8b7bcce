//! A process that removes a container or a pod once the daemon is done with it, or is dead.

use std::io::{self, Read};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::process::{self, Launch, OwnChild, own_executable};

/// The argument that makes `devhelpd` wait for the end of its input, and then run the commands that it has read there.
pub const CLEAN_UP_MODE: &str = "--clean-up";
const TIMEOUT: Duration = Duration::from_secs(30);

/// Dropping this runs the commands in the background.
pub struct Cleanup(OwnChild);

impl Cleanup {
    /// Call this before the container or the pod is made.
    pub async fn arm(commands: &[Launch]) -> Result<Self> {
        let mut command = Command::new(own_executable()?);
        command
            .arg0("devhelp-guard")
            .arg(CLEAN_UP_MODE)
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut process = OwnChild::spawn(&mut command).context("cannot start a guard process")?;
        let input = process.child().stdin.as_mut().context("the guard has no input")?;
        input.write_all(&postcard::to_stdvec(commands)?).await?;
        Ok(Self(process))
    }

    pub async fn run(self) {
        self.0.wait(TIMEOUT).await;
    }
}

/// The guard's `main`.
pub fn clean_up_after_daemon() -> ExitCode {
    let _ = rustix::process::setsid();
    process::become_guard();
    let mut bytes = Vec::new();
    let _ = io::stdin().read_to_end(&mut bytes);
    for launch in postcard::from_bytes::<Vec<Launch>>(&bytes).unwrap_or_default() {
        let mut command = std::process::Command::new(&launch.argv[0]);
        let _ = command.args(&launch.argv[1..]).envs(launch.env).status();
    }
    ExitCode::SUCCESS
}
