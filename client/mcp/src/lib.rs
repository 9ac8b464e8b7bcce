//! `devhelp mcp`: one more client of the daemon. It is linked into `devhelpd`, so that `devhelp` stays small.

mod calls;
mod person;
mod server;

use std::process::ExitCode;

use anyhow::Result;
use devhelp_client::{MCP_MODE, caller};
use devhelp_proto::home::Home;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

/// `None` unless this process was started to serve MCP.
pub fn main_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|mode| mode == MCP_MODE)?;
    let serve = || -> Result<()> {
        let dir = caller::directory(arguments.next().as_ref().map(AsRef::as_ref))?;
        let server = server::Server::new(Home::locate()?, caller::describe(&dir, None));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let served = runtime.block_on(async {
            match server.serve(rmcp::transport::io::stdio_pipes()).await {
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                running => Ok(running?.waiting().await.map(drop)?),
            }
        });
        // A read of standard input cannot be called off.
        runtime.shutdown_background();
        served
    };
    Some({ serve }().map_or_else(|error| devhelp_client::report(&error).into(), |()| ExitCode::SUCCESS))
}
