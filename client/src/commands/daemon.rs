//! `daemon` and its subcommands.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::inert;
use devhelp_proto::v1::StatusReply;
use serde_json::json;

use super::Invocation;
use crate::cli::Daemon;
use crate::{connect, screen, service, table};

pub async fn manage(invocation: &Invocation, action: Daemon) -> Result<u8> {
    let home = &invocation.home;
    match action {
        Daemon::Start => print_status(invocation, Some(&connect::connect(home).await?.status))?,
        Daemon::Status => {
            let status = connect::reach(home).await?.map(|running| running.status);
            print_status(invocation, status.as_ref())?;
            return Ok(if status.is_some() { exit::DONE } else { exit::FAILED });
        }
        Daemon::Stop => {
            if let Some(mut running) = connect::reach(home).await? {
                connect::stop(home, &mut running.client, false).await?;
                if !invocation.global.json {
                    screen::out("The daemon has stopped.\n")?;
                    return Ok(exit::DONE);
                }
            }
            print_status(invocation, None)?;
        }
        Daemon::Install | Daemon::Uninstall => {
            let installs = matches!(action, Daemon::Install);
            if let Some(mut running) = connect::reach(home)
                .await?
                .filter(|_| installs || service::is_installed(home))
            {
                anyhow::ensure!(
                    connect::stop(home, &mut running.client, true).await?,
                    "the daemon is busy. Wait for it, or run `devhelp daemon stop`"
                );
            }
            let files = if installs {
                service::install(home, &connect::daemon_executable()?)?
            } else {
                service::uninstall(home)?
            };
            let said: String = files
                .iter()
                .map(|file| {
                    format!(
                        "{} {}\n",
                        if installs { "Installed" } else { "Removed" },
                        file.display()
                    )
                })
                .collect();
            screen::out(if said.is_empty() {
                "No service is installed.\n"
            } else {
                &said
            })?;
        }
        Daemon::Logs { lines } => {
            let log = std::fs::read(home.daemon_log()).unwrap_or_default();
            let log = String::from_utf8_lossy(&log);
            let start = log
                .rmatch_indices('\n')
                .nth(lines)
                .filter(|_| lines > 0)
                .map_or(0, |(end, _)| end + 1);
            screen::out(inert(&log[start..]).as_bytes())?;
        }
    }
    Ok(exit::DONE)
}

fn print_status(invocation: &Invocation, status: Option<&StatusReply>) -> Result<()> {
    let socket = invocation.home.socket();
    let socket = socket.to_string_lossy();
    match (status, invocation.global.json) {
        (None, true) => screen::json_line(&json!({"running": false, "socket": socket})),
        (None, false) => Ok(screen::out("The daemon is not running.\n")?),
        (
            Some(StatusReply {
                version,
                pid,
                active,
                started,
                ..
            }),
            true,
        ) => screen::json_line(
            &json!({"running": true, "socket": socket, "pid": pid, "version": version, "active": active, "started": started}),
        ),
        (
            Some(StatusReply {
                version,
                pid,
                active,
                started,
                ..
            }),
            false,
        ) => {
            let since = table::local_time(started);
            Ok(screen::out(format!(
                "The daemon is running: version {version}, pid {pid}, since {since}, {active} in progress.\nSocket: {socket}\n"
            ))?)
        }
    }
}
