//! `daemon` and its subcommands.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use devhelp_proto::exit;
use devhelp_proto::home::Home;
use devhelp_proto::text::inert;
use devhelp_proto::v1::StatusReply;
use serde_json::json;

use super::Invocation;
use crate::cli::DaemonCommand;
use crate::connect::{self, StopMode};
use crate::{screen, service, table};

pub async fn run(invocation: &Invocation, action: DaemonCommand) -> Result<u8> {
    let home = &invocation.home;
    match action {
        DaemonCommand::Start => {
            let connection = connect::connect(home).await?;
            print_running(invocation, &connection.status)?;
        }
        DaemonCommand::Status => {
            let Some(connection) = connect::find_running(home).await? else {
                print_not_running(invocation)?;
                return Ok(exit::FAILED);
            };
            print_running(invocation, &connection.status)?;
        }
        DaemonCommand::Stop => stop(invocation).await?,
        DaemonCommand::Install => install(home).await?,
        DaemonCommand::Uninstall => uninstall(home).await?,
        DaemonCommand::Logs { lines } => print_log(home, lines)?,
    }
    Ok(exit::DONE)
}

async fn stop(invocation: &Invocation) -> Result<()> {
    let Some(mut running) = connect::find_running(&invocation.home).await? else {
        return print_not_running(invocation);
    };
    connect::stop(&invocation.home, &mut running.client, StopMode::Always).await?;
    if invocation.global.json {
        return print_not_running(invocation);
    }
    screen::out("The daemon has stopped.\n")?;
    Ok(())
}

async fn install(home: &Home) -> Result<()> {
    if let Some(mut running) = connect::find_running(home).await? {
        stop_idle_daemon(home, &mut running.client).await?;
    }
    let files = service::install(home, &connect::daemon_executable()?)?;
    print_files("Installed", &files)
}

async fn uninstall(home: &Home) -> Result<()> {
    if let Some(mut running) = connect::find_running(home).await?
        && service::is_installed(home)
    {
        stop_idle_daemon(home, &mut running.client).await?;
    }
    let files = service::uninstall(home)?;
    if files.is_empty() {
        screen::out("No service is installed.\n")?;
    }
    print_files("Removed", &files)
}

async fn stop_idle_daemon(home: &Home, client: &mut connect::Client) -> Result<()> {
    let stopped = connect::stop(home, client, StopMode::OnlyIfIdle).await?;
    ensure!(stopped, "the daemon is busy. Wait for it, or run `devhelp daemon stop`");
    Ok(())
}

fn print_files(verb: &str, files: &[PathBuf]) -> Result<()> {
    for file in files {
        screen::out(format!("{verb} {}\n", file.display()))?;
    }
    Ok(())
}

fn print_log(home: &Home, line_count: usize) -> Result<()> {
    let bytes = std::fs::read(home.daemon_log()).unwrap_or_default();
    let log = String::from_utf8_lossy(&bytes);
    screen::out(inert(last_lines(&log, line_count)).as_bytes())?;
    Ok(())
}

/// A `count` of 0 selects the whole text.
fn last_lines(text: &str, count: usize) -> &str {
    if count == 0 {
        return text;
    }
    match text.rmatch_indices('\n').nth(count) {
        Some((newline, _)) => &text[newline + 1..],
        None => text,
    }
}

fn print_running(invocation: &Invocation, status: &StatusReply) -> Result<()> {
    let socket = invocation.home.socket();
    if invocation.global.json {
        return screen::json_line(&json!({
            "running": true,
            "socket": socket.to_string_lossy(),
            "pid": status.pid,
            "version": status.version,
            "active": status.active,
            "started": status.started,
        }));
    }
    screen::out(format!(
        "The daemon is running: version {}, pid {}, since {}, {} in progress.\nSocket: {}\n",
        status.version,
        status.pid,
        table::local_time(&status.started),
        status.active,
        socket.display()
    ))?;
    Ok(())
}

fn print_not_running(invocation: &Invocation) -> Result<()> {
    if invocation.global.json {
        let socket = invocation.home.socket();
        return screen::json_line(&json!({"running": false, "socket": socket.to_string_lossy()}));
    }
    screen::out("The daemon is not running.\n")?;
    Ok(())
}
