//! The Unix socket on which the daemon accepts its clients.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener as StdUnixListener;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::{UnixListener, UnixStream};
use tracing::warn;

/// The pause after a failed `accept`, so that a lasting error does not make the daemon spin.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct Socket {
    pub path: PathBuf,
    listener: UnixListener,
    is_from_systemd: bool,
}

impl Socket {
    pub fn from_systemd(listener: StdUnixListener, path: PathBuf) -> Result<Self> {
        listener.set_nonblocking(true)?;
        Ok(Self {
            path,
            listener: UnixListener::from_std(listener)?,
            is_from_systemd: true,
        })
    }

    /// The caller must hold the daemon's lock, which proves that any socket already at `path` is stale.
    pub fn bind(path: PathBuf) -> Result<Self> {
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path).with_context(|| format!("cannot listen on {}", path.display()))?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        Ok(Self {
            path,
            listener,
            is_from_systemd: false,
        })
    }

    /// Waits for a connection. Returns `None` if it failed, or came from another user.
    pub async fn accept(&self) -> Option<UnixStream> {
        match self.listener.accept().await {
            Ok((stream, _)) if is_same_user(&stream) => return Some(stream),
            Ok(_) => warn!("refused a connection from another user"),
            Err(error) => {
                warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            }
        }
        None
    }

    /// Removes the socket's file, unless systemd made it and so will remove it.
    pub fn unlink(&self) {
        if !self.is_from_systemd {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn is_same_user(stream: &UnixStream) -> bool {
    let own_uid = rustix::process::geteuid().as_raw();
    stream.peer_cred().is_ok_and(|peer| peer.uid() == own_uid)
}
