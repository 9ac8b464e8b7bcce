//! `devhelp mcp`: an MCP server that is itself a client of the daemon. It is linked into `devhelpd`, so that the
//! `devhelp` binary stays small.

#![forbid(unsafe_code)]

mod calls;
mod elicitation;
mod server;
mod tools;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use devhelp_client::{MCP_MODE, caller, error};
use devhelp_proto::home::Home;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::server::Server;

/// Serves MCP if this process was started to do so. Otherwise returns `None` at once.
pub fn main_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != MCP_MODE {
        return None;
    }
    let dir = arguments.next().map(PathBuf::from);
    match run(dir.as_deref()) {
        Ok(()) => Some(ExitCode::SUCCESS),
        Err(error) => Some(error::report(&error).into()),
    }
}

fn run(chosen_dir: Option<&Path>) -> Result<()> {
    let dir = caller::directory(chosen_dir)?;
    let server = Server::new(Home::locate()?, caller::describe(&dir, None));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(serve_stdio(server));
    // A pending read of stdin cannot be cancelled, so an ordinary shutdown could wait forever.
    runtime.shutdown_background();
    result
}

async fn serve_stdio(server: Server) -> Result<()> {
    let service = match server.serve(rmcp::transport::io::stdio_pipes()).await {
        Ok(service) => service,
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => return Err(error.into()),
    };
    service.waiting().await?;
    Ok(())
}
