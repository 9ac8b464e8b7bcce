//! Lends an approved command a terminal, whose keys and screen a client relays.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;

use crate::caller::Window;

/// Screen output waits here for a client to attach, or to catch up. Past this it is dropped, so that nothing stalls.
const SCREEN_CHUNKS: usize = 256;
/// Masking anything shorter would garble the output.
const SHORTEST_MASKED: usize = 4;

#[derive(Default)]
pub struct Terminals(Mutex<HashMap<String, Lent>>);

type Lent = (Arc<Terminal>, mpsc::Receiver<Vec<u8>>);

pub struct Terminal {
    master: AsyncFd<OwnedFd>,
    /// Held open, so that reading never fails between the command's own opens.
    _slave: OwnedFd,
    pub path: PathBuf,
    screen: Mutex<Option<mpsc::Sender<Vec<u8>>>>,
    typing: Mutex<Typing>,
}

/// Keeps what the user types out of the output that is stored and sent to a model.
#[derive(Default)]
struct Typing {
    line: Vec<u8>,
    entered: Vec<Vec<u8>>,
    /// Lines that were entered, and whose echo has not ended yet.
    echoes_due: usize,
}

impl Terminals {
    pub fn open(&self, dispatch: &str, window: Window) -> Result<Arc<Terminal>> {
        #[cfg(target_os = "linux")]
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        #[cfg(not(target_os = "linux"))]
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)
            .and_then(|master| rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).map(|()| master))?;
        grantpt(&master).and_then(|()| unlockpt(&master))?;
        let path = PathBuf::from(std::ffi::OsString::from_vec(ptsname(&master, Vec::new())?.into_bytes()));
        let slave = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let (sender, receiver) = mpsc::channel(SCREEN_CHUNKS);
        let terminal = Terminal {
            // SAFETY: the descriptor is owned, so it stays open and the same for as long as it is registered.
            master: unsafe { AsyncFd::register(master) }.map_err(std::io::Error::from)?,
            _slave: slave,
            path,
            screen: Mutex::new(Some(sender)),
            typing: Mutex::default(),
        };
        terminal.resize(window.rows, window.columns);
        let terminal = Arc::new(terminal);
        self.0.lock().insert(dispatch.to_owned(), (terminal.clone(), receiver));
        Ok(terminal)
    }

    /// Call when the command has ended. A client that is a moment late still gets what it showed.
    pub fn forget(self: &Arc<Self>, dispatch: &str) {
        const GRACE: std::time::Duration = std::time::Duration::from_secs(5);
        if self.0.lock().contains_key(dispatch) {
            let (terminals, dispatch) = (self.clone(), dispatch.to_owned());
            tokio::spawn(async move {
                tokio::time::sleep(GRACE).await;
                terminals.take(&dispatch);
            });
        }
    }

    /// The first client to ask gets it.
    pub fn take(&self, dispatch: &str) -> Option<Lent> {
        self.0.lock().remove(dispatch)
    }
}

impl Terminal {
    pub fn resize(&self, rows: u16, columns: u16) {
        let _ = tcsetwinsize(&self.master, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 });
    }

    pub async fn type_keys(&self, mut keys: &[u8]) -> Result<()> {
        self.typing.lock().note(keys);
        while !keys.is_empty() {
            keys = &keys
                [self.master.async_io(Interest::WRITABLE, |master| Ok(rustix::io::write(master, keys)?)).await?..];
        }
        Ok(())
    }

    pub async fn readable(&self) -> Result<()> {
        self.master.readable().await?.clear_ready();
        Ok(())
    }

    /// Shows what the command has written, and returns it without what the user typed. `None` when there is no more for now.
    pub async fn relay(&self) -> Option<Vec<u8>> {
        const PATIENCE: std::time::Duration = std::time::Duration::from_secs(1);
        let mut bytes = Vec::with_capacity(16 << 10);
        rustix::io::read(&self.master, rustix::buffer::spare_capacity(&mut bytes)).ok().filter(|length| *length > 0)?;
        let screen = self.screen.lock().clone();
        if let Some(screen) = screen
            && screen.send_timeout(bytes.clone(), PATIENCE).await.is_err()
        {
            self.close_screen();
        }
        Some(self.typing.lock().without_typed(&bytes))
    }

    pub fn close_screen(&self) {
        self.screen.lock().take();
    }
}

impl Typing {
    fn note(&mut self, keys: &[u8]) {
        for key in keys {
            if !b"\r\n".contains(key) {
                self.line.push(*key);
                continue;
            }
            self.echoes_due += usize::from(!self.line.is_empty());
            self.entered.extend(Some(std::mem::take(&mut self.line)).filter(|line| line.len() >= SHORTEST_MASKED));
        }
    }

    /// From the first key of a line to the end of that line on the screen, everything may be its echo.
    fn without_typed(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut kept = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let is_echo = self.echoes_due > 0 || !self.line.is_empty();
            let repeats_typed = self.entered.iter().any(|line| memchr::memmem::find(piece, line).is_some());
            match (is_echo || repeats_typed, piece.ends_with(b"\n")) {
                (false, _) => kept.extend_from_slice(piece),
                (true, false) => {}
                (true, true) => {
                    kept.extend_from_slice(b"[typed]\n");
                    // A single key, as for a y/N prompt, is answered without Enter.
                    if self.echoes_due == 0 {
                        self.entered
                            .extend(Some(std::mem::take(&mut self.line)).filter(|line| line.len() >= SHORTEST_MASKED));
                    }
                    self.echoes_due = self.echoes_due.saturating_sub(1);
                }
            }
        }
        kept
    }
}
