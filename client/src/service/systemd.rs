//! The daemon as a socket-activated systemd user service.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use devhelp_proto::bad_input;

use super::{ServiceFile, ServiceManager, Settings, run_checked};

const SOCKET_TEMPLATE: &str = include_str!("../../../systemd/devhelp.socket");
const SERVICE_TEMPLATE: &str = include_str!("../../../systemd/devhelp.service");

pub struct Systemd;

impl ServiceManager for Systemd {
    fn files(&self, settings: &Settings, user_home: &Path) -> Result<Vec<ServiceFile>> {
        let config_dir = std::env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute())
            .unwrap_or(user_home.join(".config"));
        let unit_dir = config_dir.join("systemd/user");
        Ok(vec![
            ServiceFile {
                path: unit_dir.join("devhelp.socket"),
                content: socket_unit(settings).into_bytes(),
            },
            ServiceFile {
                path: unit_dir.join("devhelp.service"),
                content: service_unit(settings)?.into_bytes(),
            },
        ])
    }

    fn enable(&self, _: &[PathBuf]) -> Result<()> {
        systemctl(&["daemon-reload"])?;
        systemctl(&["enable", "devhelp.socket"])
    }

    fn start(&self) -> Result<()> {
        // Restarting the socket unit recreates the socket file if it was removed.
        systemctl(&["restart", "devhelp.socket", "devhelp.service"])
    }

    fn check_loaded(&self) -> Result<()> {
        systemctl(&["is-active", "devhelp.socket"])
    }

    fn disable(&self) -> Result<()> {
        systemctl(&["disable", "--now", "devhelp.socket", "devhelp.service"])
    }

    fn forget_removed_files(&self) -> Result<()> {
        systemctl(&["daemon-reload"])
    }

    fn enable_unloads_service(&self) -> bool {
        false
    }
}

fn systemctl(args: &[&str]) -> Result<()> {
    let mut command = Command::new("systemctl");
    command.arg("--user");
    // systemctl finds the user's manager through this variable, which cron does not set.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        let uid = rustix::process::getuid().as_raw();
        command.env("XDG_RUNTIME_DIR", format!("/run/user/{uid}"));
    }
    run_checked(command, args)
}

fn socket_unit(settings: &Settings) -> String {
    SOCKET_TEMPLATE.replace(
        "%h/.local/state/devhelp/daemon.sock",
        &escape_specifiers(&settings.socket),
    )
}

fn service_unit(settings: &Settings) -> Result<String> {
    let daemon = &settings.daemon;
    if daemon.contains(['"', '\'', '\\']) {
        bad_input!("systemd cannot start a program with a quote or a backslash in its path. Move {daemon}");
    }

    // The first line completes `ExecStart=`. Its leading colon turns off the expansion of `$`.
    let mut lines = vec![quote(&format!(":{daemon}"))];
    for (name, value) in &settings.env {
        lines.push(format!("Environment={}", quote(&format!("{name}={value}"))));
    }
    lines.push(format!("StandardError=append:{}", escape_specifiers(&settings.log)));
    Ok(SERVICE_TEMPLATE.replace("%h/.local/bin/devhelpd", &lines.join("\n")))
}

fn quote(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", escape_specifiers(&escaped))
}

fn escape_specifiers(text: &str) -> String {
    text.replace('%', "%%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_service_survives_a_command_that_runs_out_of_memory() {
        let unit = service_unit(&Settings::default()).unwrap();
        assert!(unit.lines().any(|line| line == "OOMPolicy=continue"));
    }
}
