//! Where devhelp keeps its files, and where its socket is.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The variables that decide these paths, which a daemon must share with its clients.
pub const VARIABLES: [&str; 4] = ["DEVHELP_HOME", "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];

/// A socket's path is limited to 104 bytes on macOS and 108 on Linux, including the terminator.
const MAX_SOCKET_PATH_BYTES: usize = 100;
const STICKY_BIT: u32 = 0o1000;

#[derive(Debug, Clone)]
pub struct Home {
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
    /// Whether the user chose the folders with `DEVHELP_HOME`.
    pub is_overridden: bool,
}

impl Home {
    pub fn locate() -> Result<Self> {
        if let Some(dir) = std::env::var_os("DEVHELP_HOME").filter(|dir| !dir.is_empty()) {
            let dir: PathBuf = std::path::absolute(dir)?.components().collect();
            return Ok(Self {
                config_dir: dir.clone(),
                state_dir: dir,
                is_overridden: true,
            });
        }
        let dirs = directories::ProjectDirs::from("", "", "devhelp")
            .context("cannot find your home directory. Set HOME or DEVHELP_HOME")?;
        let state_dir = match default_state_dir().map(fs::canonicalize) {
            Some(Ok(existing)) => existing,
            _ => dirs.state_dir().unwrap_or(dirs.data_local_dir()).to_owned(),
        };
        Ok(Self {
            config_dir: dirs.config_dir().to_owned(),
            state_dir,
            is_overridden: false,
        })
    }

    /// Where the copy tier keeps its copies of workspaces. The ending keeps Spotlight out.
    ///
    /// On macOS they go with the caches, since the state's path has a space, and backups should leave them out.
    pub fn copies_dir(&self) -> Result<PathBuf> {
        let dirs = directories::ProjectDirs::from("", "", "devhelp");
        let parent = match dirs.filter(|_| cfg!(target_os = "macos") && !self.is_overridden) {
            Some(dirs) => dirs.cache_dir().to_owned(),
            None => self.state_dir.canonicalize()?,
        };
        Ok(parent.join("copies.noindex"))
    }

    /// The socket is in the state folder, or under `/tmp` if that path is too long. `XDG_RUNTIME_DIR` is not used,
    /// because cron, ssh and sudo each set it differently.
    pub fn socket(&self) -> PathBuf {
        let beside_state = self.state_dir.join("daemon.sock");
        if beside_state.as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
            return beside_state;
        }
        let uid = rustix::process::geteuid().as_raw();
        let hash = sha1_smol::Sha1::from(self.state_dir.as_os_str().as_bytes());
        let digest = hash.digest().to_string();
        PathBuf::from(format!("/tmp/devhelp-{uid}/{}.sock", &digest[..16]))
    }

    /// The daemon locks this file for as long as it runs. The lock shows that it is alive; the pid inside does not.
    pub fn daemon_lock(&self) -> PathBuf {
        self.state_dir.join("daemon.lock")
    }

    pub fn daemon_log(&self) -> PathBuf {
        self.state_dir.join("daemon.log")
    }

    /// Creates the state and socket folders, and makes sure that only this user can enter them.
    pub fn prepare(&self) -> Result<()> {
        ensure_private_dir(&self.state_dir)?;
        if !self.is_overridden {
            self.link_default_state_dir();
        }
        if let Some(socket_dir) = self.socket().parent()
            && socket_dir != self.state_dir
        {
            ensure!(
                !socket_dir.is_symlink(),
                "{} is a symbolic link. Remove it",
                socket_dir.display()
            );
            ensure_private_dir(socket_dir)?;
        }
        Ok(())
    }

    /// cron and ssh do not set `XDG_STATE_HOME`. A link at the default location lets them find the same state.
    fn link_default_state_dir(&self) {
        let Some(default_dir) = default_state_dir() else { return };
        if default_dir.exists() {
            return;
        }
        if let Some(parent) = default_dir.parent() {
            let _ = fs::create_dir_all(parent);
        }
        let _ = std::os::unix::fs::symlink(&self.state_dir, default_dir);
    }
}

/// Returns the state folder that applies when `XDG_STATE_HOME` is unset. Only Linux uses that variable.
fn default_state_dir() -> Option<PathBuf> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    Some(std::env::home_dir()?.join(".local/state/devhelp"))
}

/// Creates `dir` if necessary, and makes sure that it belongs to this user and is closed to others.
pub fn ensure_private_dir(dir: &Path) -> Result<()> {
    let (nearest_existing, metadata) = dir
        .ancestors()
        .find_map(|path| Some((path, fs::metadata(path).ok()?)))
        .with_context(|| format!("cannot reach {}", dir.display()))?;
    let uid = rustix::process::geteuid().as_raw();
    let exists = nearest_existing == dir;
    let is_sticky = metadata.mode() & STICKY_BIT != 0;

    // Root may create the folder in another user's folder only if that is shared, as /tmp is. Otherwise sudo would
    // leave root's files in someone's home.
    let may_create = !exists && (uid != 0 || is_sticky);
    ensure!(
        metadata.uid() == uid || may_create,
        "{} belongs to another user. Run devhelp as that user, or set DEVHELP_HOME to a folder of your own",
        nearest_existing.display()
    );

    if !exists || !metadata.is_dir() {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        created.with_context(|| {
            format!(
                "cannot create {}. Set DEVHELP_HOME to a folder you can write",
                dir.display()
            )
        })?;
        // Check again, because another user may have created the folder first.
        return ensure_private_dir(dir);
    }

    let is_open_to_others = metadata.mode() & 0o077 != 0;
    if is_open_to_others {
        ensure!(
            !is_sticky,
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

/// Returns the file's modification time in nanoseconds, which distinguishes two builds of the same version.
pub fn executable_time(path: &Path) -> Option<i64> {
    let file = fs::metadata(path).ok()?;
    Some(file.mtime() * 1_000_000_000 + file.mtime_nsec())
}
