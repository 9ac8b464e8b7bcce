//! Where devhelp keeps its files, and where its socket is.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The variables that decide these paths, which a daemon must share with its clients.
pub const VARIABLES: [&str; 4] = ["DEVHELP_HOME", "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];

/// Below macOS's 104 and Linux's 108, terminator included.
const LONGEST_SOCKET_PATH: usize = 100;

#[derive(Debug, Clone)]
pub struct Home {
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
    /// Set by `DEVHELP_HOME`.
    pub is_chosen: bool,
}

impl Home {
    pub fn locate() -> Result<Self> {
        if let Some(dir) = std::env::var_os("DEVHELP_HOME").filter(|dir| !dir.is_empty()) {
            let dir: PathBuf = std::path::absolute(dir)?.components().collect();
            return Ok(Self {
                config_dir: dir.clone(),
                state_dir: dir,
                is_chosen: true,
            });
        }
        let dirs = directories::ProjectDirs::from("", "", "devhelp")
            .context("cannot find your home directory. Set HOME or DEVHELP_HOME")?;
        let wanted = dirs.state_dir().unwrap_or(dirs.data_local_dir()).to_owned();
        let state_dir = usual_state_dir()
            .and_then(|usual| usual.canonicalize().ok())
            .unwrap_or(wanted);
        Ok(Self {
            config_dir: dirs.config_dir().to_owned(),
            state_dir,
            is_chosen: false,
        })
    }

    /// Beside the state rather than in `XDG_RUNTIME_DIR`, which cron, ssh and sudo each set differently.
    pub fn socket(&self) -> PathBuf {
        let beside_state = self.state_dir.join("daemon.sock");
        if beside_state.as_os_str().len() <= LONGEST_SOCKET_PATH {
            return beside_state;
        }
        let digest = sha1_smol::Sha1::from(self.state_dir.as_os_str().as_bytes())
            .digest()
            .to_string();
        format!(
            "/tmp/devhelp-{}/{}.sock",
            rustix::process::geteuid().as_raw(),
            &digest[..16]
        )
        .into()
    }

    /// Locked by the daemon for life. The pid inside is only a note.
    pub fn daemon_lock(&self) -> PathBuf {
        self.state_dir.join("daemon.lock")
    }

    pub fn daemon_log(&self) -> PathBuf {
        self.state_dir.join("daemon.log")
    }

    /// Creates the state and socket folders, and makes sure that only this user can enter them.
    pub fn prepare(&self) -> Result<()> {
        private_dir(&self.state_dir)?;
        if let Some(usual) = usual_state_dir().filter(|usual| !self.is_chosen && !usual.exists()) {
            let _ = usual.parent().map(fs::create_dir_all);
            let _ = std::os::unix::fs::symlink(&self.state_dir, usual);
        }
        match self.socket().parent() {
            Some(shared) if shared != self.state_dir => {
                ensure!(
                    !shared.is_symlink(),
                    "{} is a symbolic link. Remove it",
                    shared.display()
                );
                private_dir(shared)
            }
            _ => Ok(()),
        }
    }
}

/// cron and ssh lack `XDG_STATE_HOME`. So the usual place always leads to the state, by a link if that is elsewhere.
fn usual_state_dir() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".local/state/devhelp")).filter(|_| cfg!(target_os = "linux"))
}

fn private_dir(dir: &Path) -> Result<()> {
    let user = rustix::process::geteuid().as_raw();
    let (nearest, found) = dir
        .ancestors()
        .find_map(|path| Some((path, fs::metadata(path).ok()?)))
        .with_context(|| format!("cannot reach {}", dir.display()))?;
    // Under sudo, creating it would leave root's files in someone's home.
    let may_create_in = nearest != dir && (user != 0 || found.mode() & 0o1000 != 0);
    ensure!(
        found.uid() == user || may_create_in,
        "{} belongs to another user. Run devhelp as that user, or set DEVHELP_HOME to a folder of your own",
        nearest.display()
    );
    if nearest != dir || !found.is_dir() {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(dir)
            .with_context(|| {
                format!(
                    "cannot create {}. Set DEVHELP_HOME to a folder you can write",
                    dir.display()
                )
            })?;
        return private_dir(dir);
    }
    if found.mode() & 0o077 != 0 {
        ensure!(
            found.mode() & 0o1000 == 0,
            "{} is shared. Set DEVHELP_HOME to a folder of your own",
            dir.display()
        );
        fs::set_permissions(dir, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// Opens a file for reading and appending, and creates it for its owner alone.
pub fn open_private(path: &Path) -> Result<File> {
    OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .with_context(|| format!("cannot open {}", path.display()))
}

/// Tells two builds of one version apart.
pub fn executable_time(path: &Path) -> Option<i64> {
    let file = fs::metadata(path).ok()?;
    Some(file.mtime() * 1_000_000_000 + file.mtime_nsec())
}
