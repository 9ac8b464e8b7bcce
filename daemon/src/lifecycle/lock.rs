//! The lock file that allows one daemon for each state folder.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use devhelp_proto::home::{Home, open_private};

pub struct DaemonLock {
    file: &'static File,
    path: PathBuf,
}

impl DaemonLock {
    /// Takes the lock, and writes this process's id into its file.
    pub fn acquire(home: &Home) -> Result<Self> {
        let path = home.daemon_lock();
        let mut file = open_private(&path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!("a daemon is already running. Stop it with `devhelp daemon stop`"),
            Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
        }
        file.set_len(0)?;
        writeln!(file, "{}", std::process::id())?;

        // The file stays open until the process ends, so that the next daemon never shares the store with this one.
        let file = Box::leak(Box::new(file));
        Ok(Self { file, path })
    }

    /// False once the state folder has been removed, even if another daemon has made a new one with its own lock.
    pub fn is_in_place(&self) -> bool {
        let Ok(held) = self.file.metadata() else {
            return false;
        };
        let Ok(at_path) = self.path.metadata() else {
            return false;
        };
        held.dev() == at_path.dev() && held.ino() == at_path.ino()
    }
}
