//! The daemon as a launchd agent.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::{ServiceFile, ServiceManager, Settings, run_checked};

const PLIST_TEMPLATE: &str = include_str!("../../../launchd/devhelp.plist");
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Enough polls to outlast the 20 seconds that launchd gives a job to end.
const MAX_UNLOAD_POLLS: usize = 100;
const BOOTSTRAP_RETRIES: usize = 4;

pub struct Launchd;

impl ServiceManager for Launchd {
    fn files(&self, settings: &Settings, user_home: &Path) -> Result<Vec<ServiceFile>> {
        Ok(vec![ServiceFile {
            path: user_home.join("Library/LaunchAgents/devhelp.plist"),
            content: plist(settings).into_bytes(),
        }])
    }

    fn enable(&self, files: &[PathBuf]) -> Result<()> {
        reload_agent(&files[0], launchctl, std::thread::sleep)
    }

    fn start(&self) -> Result<()> {
        launchctl(&["kickstart", &service_target()])
    }

    fn check_loaded(&self) -> Result<()> {
        launchctl(&["print", &service_target()])
    }

    fn disable(&self) -> Result<()> {
        launchctl(&["bootout", &service_target()])
    }

    fn forget_removed_files(&self) -> Result<()> {
        Ok(())
    }

    fn enable_unloads_service(&self) -> bool {
        true
    }
}

fn launchctl(args: &[&str]) -> Result<()> {
    run_checked(Command::new("launchctl"), args)
}

fn domain_target() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn service_target() -> String {
    format!("{}/devhelp", domain_target())
}

/// `bootout` returns before the old job is gone. `bootstrap` fails until then, and sometimes for a moment longer.
fn reload_agent(plist: &Path, launchctl: impl Fn(&[&str]) -> Result<()>, sleep: impl Fn(Duration)) -> Result<()> {
    let service = service_target();
    let _ = launchctl(&["bootout", &service]);
    for _ in 0..MAX_UNLOAD_POLLS {
        if launchctl(&["print", &service]).is_err() {
            break;
        }
        sleep(POLL_INTERVAL);
    }

    let bootstrap = || launchctl(&["bootstrap", &domain_target(), &plist.to_string_lossy()]);
    for _ in 0..BOOTSTRAP_RETRIES {
        if bootstrap().is_ok() {
            return Ok(());
        }
        sleep(POLL_INTERVAL);
    }
    bootstrap()
}

fn plist(settings: &Settings) -> String {
    let mut env = String::new();
    for (name, value) in &settings.env {
        env += &format!("<key>{name}</key>{}", string_element(value));
    }
    PLIST_TEMPLATE
        .replace(
            "<string>/usr/local/bin/devhelpd</string>",
            &string_element(&settings.daemon),
        )
        .replace("<string>/dev/null</string>", &string_element(&settings.log))
        .replace("<dict/>", &format!("<dict>{env}</dict>"))
}

fn string_element(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use anyhow::ensure;

    use super::*;

    #[test]
    fn the_agent_is_loaded_once_the_old_job_is_gone() {
        let reload = |gone_after_ms: u64, free_after_ms: u64| {
            let clock = Cell::new(Duration::ZERO);
            let launchctl = |args: &[&str]| {
                let now = clock.get().as_millis() as u64;
                ensure!(args[0] != "print" || now < gone_after_ms, "Could not find service");
                ensure!(args[0] != "bootstrap" || now >= free_after_ms, "5: Input/output error");
                Ok(())
            };
            match reload_agent(Path::new("plist"), launchctl, |pause| clock.set(clock.get() + pause)) {
                Ok(()) => Ok(clock.get().as_millis()),
                Err(error) => Err(error.to_string()),
            }
        };
        assert_eq!(reload(0, 0), Ok(0));
        assert_eq!(reload(8000, 8500), Ok(8500));
        assert_eq!(reload(0, u64::MAX), Err("5: Input/output error".to_owned()));
    }

    #[test]
    fn the_agent_is_restarted_only_after_a_crash() {
        let compact: String = plist(&Settings::default()).split_whitespace().collect();
        assert!(compact.contains("<key>KeepAlive</key><dict><key>Crashed</key><true/></dict>"));
    }

    #[test]
    #[ignore = "needs python3"]
    fn the_launch_agent_parses_with_any_path() {
        let settings = Settings {
            daemon: "/A & B/<bin>/devhelpd".to_owned(),
            socket: String::new(),
            log: "/log".to_owned(),
            env: vec![("DEVHELP_HOME", "/é \"x\"".to_owned())],
        };
        let script = "import plistlib, sys; p = plistlib.loads(sys.argv[1].encode()); \
            print(*p['ProgramArguments'], *p['EnvironmentVariables'].values())";
        let parse = |plist: &str| {
            let output = Command::new("python3")
                .args(["-X", "utf8", "-c", script, plist])
                .output();
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        assert_eq!(parse(&plist(&settings)), "/A & B/<bin>/devhelpd /é \"x\"\n");
        assert_eq!(parse(PLIST_TEMPLATE), "/usr/local/bin/devhelpd\n");
    }
}
