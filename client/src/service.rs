//! Runs the daemon under systemd or launchd.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use devhelp_proto::bad_input;
use devhelp_proto::home::{Home, open_private};

const SOCKET_UNIT: &str = include_str!("../../systemd/devhelp.socket");
const SERVICE_UNIT: &str = include_str!("../../systemd/devhelp.service");
const LAUNCH_AGENT: &str = include_str!("../../launchd/devhelp.plist");
const USES_LAUNCHD: bool = cfg!(target_os = "macos");

/// What the unit files have to say.
struct Setup<'a> {
    daemon: &'a str,
    socket: &'a str,
    log: &'a str,
    env: &'a [(&'a str, String)],
}

/// Lists the unit files. It is in the state folder, which every client finds, with or without a login session.
fn receipt(home: &Home) -> PathBuf {
    home.state_dir.join("service")
}

pub fn is_installed(home: &Home) -> bool {
    receipt(home).exists()
}

/// Returns the files that it wrote. No daemon may be running.
pub fn install(home: &Home, daemon: &Path) -> Result<Vec<PathBuf>> {
    ensure!(
        daemon.is_file(),
        "{} is missing. Install it beside devhelp",
        daemon.display()
    );
    home.prepare()?;
    open_private(&home.daemon_log())?;
    let text = |path: &Path| {
        path.to_str()
            .filter(|text| !text.contains(char::is_control))
            .map(str::to_owned)
    };
    let paths = [
        daemon,
        &home.socket(),
        &home.daemon_log(),
        &home.state_dir,
        &home.config_dir,
    ]
    .map(text);
    let [Some(daemon), Some(socket), Some(log), Some(state), Some(_)] = paths else {
        bad_input!("devhelp's paths hold characters that a service file cannot. Move it, or set DEVHELP_HOME");
    };
    let env = match home.is_chosen {
        true => vec![("DEVHELP_HOME", state)],
        false => ["XDG_CONFIG_HOME", "XDG_STATE_HOME"]
            .iter()
            .filter_map(|name| Some((*name, std::env::var(name).ok()?)))
            .collect(),
    };
    let setup = Setup {
        daemon: &daemon,
        socket: &socket,
        log: &log,
        env: &env,
    };
    let user = std::env::home_dir().context("cannot find your home directory")?;
    let units = std::env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute())
        .unwrap_or(user.join(".config"))
        .join("systemd/user");
    let files = match USES_LAUNCHD {
        true => vec![(user.join("Library/LaunchAgents/devhelp.plist"), setup.launch_agent())],
        false => vec![
            (units.join("devhelp.socket"), setup.socket_unit()),
            (units.join("devhelp.service"), setup.service_unit()?),
        ],
    };
    let earlier: Vec<_> = files
        .iter()
        .filter_map(|(path, _)| Some((path.clone(), fs::read(path).ok()?)))
        .collect();
    for (path, content) in &files {
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, content))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let paths: Vec<PathBuf> = files.into_iter().map(|(path, _)| path).collect();
    fs::write(receipt(home), serde_json::to_vec(&paths)?)?;
    if let Err(error) = enable(&paths[0]).and_then(|()| start()) {
        if !earlier.is_empty() {
            earlier
                .iter()
                .try_for_each(|(path, content)| fs::write(path, content))?;
            // systemd keeps its units loaded, but launchd's job was unloaded to make way for the new one.
            let is_loaded = enable(&paths[0]).is_ok() || !USES_LAUNCHD;
            return Err(error.context(if is_loaded {
                "the service that was installed before stays as it was"
            } else {
                "the earlier service's file is back, but is not loaded. Run `devhelp daemon install` again"
            }));
        }
        uninstall(home)?;
        return Err(error.context("nothing was installed, and devhelp goes on starting its daemon by itself"));
    }
    Ok(paths)
}

/// Returns the files that it removed.
pub fn uninstall(home: &Home) -> Result<Vec<PathBuf>> {
    let Ok(listed) = fs::read(receipt(home)) else {
        return Ok(Vec::new());
    };
    let paths: Vec<PathBuf> = serde_json::from_slice(&listed).unwrap_or_default();
    // It fails where the manager is not running, and then there is nothing to stop.
    let _ = if USES_LAUNCHD {
        manage(&["bootout", &launchd_target()])
    } else {
        manage(&["disable", "--now", "devhelp.socket", "devhelp.service"])
    };
    for path in paths.iter().filter(|path| path.exists()).chain([&receipt(home)]) {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    let _ = (!USES_LAUNCHD).then(|| manage(&["daemon-reload"]));
    Ok(paths)
}

/// That the units are there, start this `daemon`, and are known to the service manager.
pub fn verify(home: &Home, daemon: &Path) -> Result<()> {
    let paths: Vec<PathBuf> = serde_json::from_slice(&fs::read(receipt(home))?)?;
    let read = |path: &PathBuf| fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
    let (units, daemon) = (
        paths.iter().map(read).collect::<Result<String>>()?,
        daemon.to_string_lossy(),
    );
    let is_escaped = daemon.contains(['%', '&', '<', '>']);
    ensure!(
        is_escaped || units.contains(&*daemon),
        "it starts another daemon than {daemon}"
    );
    if USES_LAUNCHD {
        manage(&["print", &launchd_target()])
    } else {
        manage(&["is-active", "devhelp.socket"])
    }
}

/// Call only when no daemon runs.
pub fn start() -> Result<()> {
    // Restarting the socket brings back its file, should that have been removed.
    if USES_LAUNCHD {
        manage(&["kickstart", &launchd_target()])
    } else {
        manage(&["restart", "devhelp.socket", "devhelp.service"])
    }
}

fn enable(first_file: &Path) -> Result<()> {
    if !USES_LAUNCHD {
        return manage(&["daemon-reload"]).and_then(|()| manage(&["enable", "devhelp.socket"]));
    }
    reload_launch_agent(first_file, manage, std::thread::sleep)
}

/// `bootout` returns before the job is gone, and `bootstrap` fails until it is, and at times for a moment longer.
fn reload_launch_agent(file: &Path, launchctl: impl Fn(&[&str]) -> Result<()>, sleep: impl Fn(Duration)) -> Result<()> {
    const PAUSE: Duration = Duration::from_millis(250);
    /// launchd gives a job 20 seconds to end.
    const MOST_PAUSES: usize = 100;
    const RETRIES: usize = 4;
    let target = launchd_target();
    let _ = launchctl(&["bootout", &target]);
    for _ in 0..MOST_PAUSES {
        if launchctl(&["print", &target]).is_err() {
            break;
        }
        sleep(PAUSE);
    }
    let bootstrap = || {
        launchctl(&[
            "bootstrap",
            target.trim_end_matches("/devhelp"),
            &file.to_string_lossy(),
        ])
    };
    for _ in 0..RETRIES {
        if bootstrap().is_ok() {
            return Ok(());
        }
        sleep(PAUSE);
    }
    bootstrap()
}

fn launchd_target() -> String {
    format!("gui/{}/devhelp", rustix::process::getuid().as_raw())
}

fn manage(args: &[&str]) -> Result<()> {
    let program = if USES_LAUNCHD { "launchctl" } else { "systemctl" };
    let mut command = Command::new(program);
    if !USES_LAUNCHD {
        command.arg("--user");
        // cron leaves this out, and systemctl finds the user's manager by it.
        if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
            command.env(
                "XDG_RUNTIME_DIR",
                format!("/run/user/{}", rustix::process::getuid().as_raw()),
            );
        }
    }
    let output = command
        .args(args)
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "`{program} {}` failed: {}",
        args.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}

impl Setup<'_> {
    fn socket_unit(&self) -> String {
        SOCKET_UNIT.replace("%h/.local/state/devhelp/daemon.sock", &self.socket.replace('%', "%%"))
    }

    fn service_unit(&self) -> Result<String> {
        if self.daemon.contains(['"', '\'', '\\']) {
            bad_input!(
                "systemd cannot start a program with a quote or a backslash in its path. Move {}",
                self.daemon
            );
        }
        let quoted = |text: &str| {
            format!(
                "\"{}\"",
                text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%")
            )
        };
        let env: String = self
            .env
            .iter()
            .map(|(name, value)| format!("\nEnvironment={}", quoted(&format!("{name}={value}"))))
            .collect();
        // The colon turns off the expansion of `$`.
        let start = format!(
            "{}{env}\nStandardError=append:{}",
            quoted(&format!(":{}", self.daemon)),
            self.log.replace('%', "%%")
        );
        Ok(SERVICE_UNIT.replace("%h/.local/bin/devhelpd", &start))
    }

    fn launch_agent(&self) -> String {
        let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let env: String = self
            .env
            .iter()
            .map(|(name, value)| format!("<key>{name}</key><string>{}</string>", escaped(value)))
            .collect();
        let element = |text: &str| format!("<string>{}</string>", escaped(text));
        LAUNCH_AGENT
            .replace("<string>/usr/local/bin/devhelpd</string>", &element(self.daemon))
            .replace("<string>/dev/null</string>", &element(self.log))
            .replace("<dict/>", &format!("<dict>{env}</dict>"))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_launch_agent_is_loaded_once_the_old_job_is_gone() {
        let reload = |gone_after: u64, free_after: u64| {
            let clock = Cell::new(Duration::ZERO);
            let launchctl = |args: &[&str]| {
                let now = clock.get().as_millis() as u64;
                ensure!(args[0] != "print" || now < gone_after, "Could not find service");
                ensure!(args[0] != "bootstrap" || now >= free_after, "5: Input/output error");
                Ok(())
            };
            let loaded = reload_launch_agent(Path::new("plist"), launchctl, |pause| clock.set(clock.get() + pause));
            loaded
                .map(|()| clock.get().as_millis())
                .map_err(|error| error.to_string())
        };
        assert_eq!(reload(0, 0), Ok(0));
        assert_eq!(reload(8000, 8500), Ok(8500));
        assert_eq!(reload(0, u64::MAX), Err("5: Input/output error".to_owned()));
    }

    #[test]
    fn neither_manager_acts_on_a_fault_that_a_restart_cannot_mend() {
        let setup = Setup {
            daemon: "/devhelpd",
            socket: "",
            log: "/log",
            env: &[],
        };
        assert!(
            setup
                .service_unit()
                .unwrap()
                .lines()
                .any(|line| line == "OOMPolicy=continue")
        );
        let agent: String = setup.launch_agent().split_whitespace().collect();
        assert!(agent.contains("<key>KeepAlive</key><dict><key>Crashed</key><true/></dict>"));
    }

    #[test]
    #[ignore = "needs python3"]
    fn the_launch_agent_parses_with_any_path() {
        let setup = Setup {
            daemon: "/A & B/<bin>/devhelpd",
            socket: "",
            log: "/log",
            env: &[("DEVHELP_HOME", "/é \"x\"".to_owned())],
        };
        let read = "import plistlib, sys; p = plistlib.loads(sys.argv[1].encode()); print(*p['ProgramArguments'], *p['EnvironmentVariables'].values())";
        let printed = |plist: &str| {
            String::from_utf8(
                Command::new("python3")
                    .args(["-X", "utf8", "-c", read, plist])
                    .output()
                    .unwrap()
                    .stdout,
            )
            .unwrap()
        };
        assert_eq!(printed(&setup.launch_agent()), "/A & B/<bin>/devhelpd /é \"x\"\n");
        assert_eq!(printed(LAUNCH_AGENT), "/usr/local/bin/devhelpd\n");
    }
}
