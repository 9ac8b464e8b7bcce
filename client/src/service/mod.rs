//! Installs the daemon as a user service of systemd or launchd.

mod launchd;
mod systemd;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use devhelp_proto::bad_input;
use devhelp_proto::home::{Home, open_private};

const MANAGER: &dyn ServiceManager = if cfg!(target_os = "macos") {
    &launchd::Launchd
} else {
    &systemd::Systemd
};

trait ServiceManager {
    /// Returns the files that define the service, without writing them.
    fn files(&self, settings: &Settings, user_home: &Path) -> Result<Vec<ServiceFile>>;
    fn enable(&self, files: &[PathBuf]) -> Result<()>;
    fn start(&self) -> Result<()>;
    fn check_loaded(&self) -> Result<()>;
    fn disable(&self) -> Result<()>;
    fn forget_removed_files(&self) -> Result<()>;
    /// Whether `enable` first unloads the installed service, so that a failure leaves none loaded.
    fn enable_unloads_service(&self) -> bool;
}

/// The values that are filled into the service files.
#[derive(Default)]
struct Settings {
    daemon: String,
    socket: String,
    log: String,
    env: Vec<(&'static str, String)>,
}

struct ServiceFile {
    path: PathBuf,
    content: Vec<u8>,
}

/// The manifest lists the installed files. It is in the state folder because every client can find that folder,
/// with or without a login session.
fn manifest_path(home: &Home) -> PathBuf {
    home.state_dir.join("service")
}

pub fn is_installed(home: &Home) -> bool {
    manifest_path(home).exists()
}

/// Installs and starts the service, and returns the files written. The caller must stop any running daemon first.
pub fn install(home: &Home, daemon: &Path) -> Result<Vec<PathBuf>> {
    ensure!(
        daemon.is_file(),
        "{} is missing. Install it beside devhelp",
        daemon.display()
    );
    home.prepare()?;
    open_private(&home.daemon_log())?;

    let settings = Settings::new(home, daemon)?;
    let user_home = std::env::home_dir().context("cannot find your home directory")?;
    let files = MANAGER.files(&settings, &user_home)?;
    let paths: Vec<PathBuf> = files.iter().map(|file| file.path.clone()).collect();
    let previous_files: Vec<ServiceFile> = paths.iter().filter_map(|path| ServiceFile::read(path).ok()).collect();

    for file in &files {
        file.write()
            .with_context(|| format!("cannot write {}", file.path.display()))?;
    }
    fs::write(manifest_path(home), serde_json::to_vec(&paths)?)?;

    if let Err(error) = MANAGER.enable(&paths).and_then(|()| start()) {
        let outcome = roll_back(home, &paths, &previous_files)?;
        return Err(error.context(outcome));
    }
    Ok(paths)
}

/// Undoes a failed installation, and returns a sentence that tells the user what is installed.
fn roll_back(home: &Home, paths: &[PathBuf], previous_files: &[ServiceFile]) -> Result<&'static str> {
    if previous_files.is_empty() {
        uninstall(home)?;
        return Ok("nothing was installed, and devhelp goes on starting its daemon by itself");
    }

    for file in previous_files {
        file.write()?;
    }
    if MANAGER.enable(paths).is_err() && MANAGER.enable_unloads_service() {
        return Ok("the earlier service's file is back, but is not loaded. Run `devhelp daemon install` again");
    }
    Ok("the service that was installed before stays as it was")
}

/// Returns the files that belonged to the service.
pub fn uninstall(home: &Home) -> Result<Vec<PathBuf>> {
    let Ok(manifest) = fs::read(manifest_path(home)) else {
        return Ok(Vec::new());
    };
    let paths: Vec<PathBuf> = serde_json::from_slice(&manifest).unwrap_or_default();

    // Disabling fails if the service manager is not running, in which case there is nothing to stop.
    let _ = MANAGER.disable();
    for path in paths.iter().filter(|path| path.exists()).chain([&manifest_path(home)]) {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    let _ = MANAGER.forget_removed_files();
    Ok(paths)
}

/// Checks that the service files exist, that they start `daemon`, and that the service manager has loaded them.
pub fn verify(home: &Home, daemon: &Path) -> Result<()> {
    let paths: Vec<PathBuf> = serde_json::from_slice(&fs::read(manifest_path(home))?)?;
    let mut contents = String::new();
    for path in &paths {
        contents += &fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    }

    let daemon_path = daemon.to_string_lossy();
    // These characters are escaped in the files, so a plain search would not find the path.
    let is_escaped = daemon_path.contains(['%', '&', '<', '>']);
    ensure!(
        is_escaped || contents.contains(&*daemon_path),
        "it starts another daemon than {daemon_path}"
    );
    MANAGER.check_loaded()
}

/// Call this only when no daemon is running, because it may restart the service.
pub fn start() -> Result<()> {
    MANAGER.start()
}

/// Runs `command` with `args` appended, and turns a failure into an error that quotes its stderr.
fn run_checked(mut command: Command, args: &[&str]) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    command.args(args).stdin(Stdio::null());
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "`{program} {}` failed: {}",
        args.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}

impl Settings {
    fn new(home: &Home, daemon: &Path) -> Result<Self> {
        let state_dir = printable_path(&home.state_dir)?;
        // The config folder reaches the service files through XDG_CONFIG_HOME, so it must be printable too.
        printable_path(&home.config_dir)?;

        let mut env = Vec::new();
        if home.is_overridden {
            env.push(("DEVHELP_HOME", state_dir));
        } else {
            for name in ["XDG_CONFIG_HOME", "XDG_STATE_HOME"] {
                if let Ok(value) = std::env::var(name) {
                    env.push((name, value));
                }
            }
        }
        Ok(Self {
            daemon: printable_path(daemon)?,
            socket: printable_path(&home.socket())?,
            log: printable_path(&home.daemon_log())?,
            env,
        })
    }
}

fn printable_path(path: &Path) -> Result<String> {
    match path.to_str() {
        Some(text) if !text.contains(char::is_control) => Ok(text.to_owned()),
        _ => bad_input!("devhelp's paths hold characters that a service file cannot. Move it, or set DEVHELP_HOME"),
    }
}

impl ServiceFile {
    fn read(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            content: fs::read(path)?,
        })
    }

    fn write(&self) -> io::Result<()> {
        if let Some(dir) = self.path.parent() {
            fs::create_dir_all(dir)?;
        }
        fs::write(&self.path, &self.content)
    }
}
