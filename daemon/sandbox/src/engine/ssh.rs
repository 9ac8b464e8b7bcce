//! `ssh:HOST`, through the user's own ssh and its config.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use devhelp_base::config::engines::Engine;

use super::client::{Client, Pipe};
use super::{Start, Started, bootstrap};
use crate::spec::SandboxInputs;

/// Whatever the user's config says, the host gets no agent, display, forwarded port or terminal.
const OPTIONS: [&str; 11] = [
    "-aTx",
    "-o",
    "BatchMode=yes",
    "-o",
    "ClearAllForwardings=yes",
    "-o",
    "RemoteCommand=none",
    "-o",
    "ConnectTimeout=20",
    "-o",
    "LogLevel=ERROR",
];

pub async fn start(start: &Start<'_>, host: &str) -> Result<Started> {
    let (mut pipe, _, supervisor) = connect(start.engine, &start.inputs, host).await?;
    bootstrap::install(&mut pipe, &supervisor).await?;
    Ok(Started::over(pipe))
}

pub async fn check(engine: &Engine, inputs: &SandboxInputs<'_>, host: &str) -> Result<String> {
    let (_, system, _) = connect(engine, inputs, host).await?;
    Ok(format!("ssh logs in to {system}"))
}

/// Also returns the host's system, and the supervisor for that.
async fn connect(engine: &Engine, inputs: &SandboxInputs<'_>, host: &str) -> Result<(Pipe, String, PathBuf)> {
    let client = Client::required(&engine.settings.command, "ssh", inputs)?;
    let command = format!("sh -c '{}'", bootstrap::script(bootstrap::ACCOUNTS_FOLDER));
    let mut pipe = client.open(&[&OPTIONS[..], &["--", host, &command]].concat())?;
    let (system, supervisor) = bootstrap::identify(&mut pipe, inputs.home)
        .await
        .map_err(|error| anyhow!("{error}. Check that `ssh {host} true` passes with no question"))?;
    Ok((pipe, system, supervisor?))
}
