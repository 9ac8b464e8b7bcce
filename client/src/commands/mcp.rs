//! `mcp`: replaces this process with the MCP server, which is part of `devhelpd`.

use std::io::IsTerminal;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};

use super::Invocation;
use crate::{MCP_MODE, connect, screen};

pub fn serve(invocation: &Invocation) -> Result<u8> {
    if std::io::stdin().is_terminal() {
        screen::note("This speaks MCP on stdio, for an agent or an editor to start. Ctrl-D leaves.");
    }
    let server = connect::daemon_executable()?;
    let error = std::process::Command::new(&server)
        .arg(MCP_MODE)
        .arg(invocation.dir()?)
        .exec();
    Err(error).with_context(|| format!("cannot start {}. Install it beside devhelp", server.display()))
}
