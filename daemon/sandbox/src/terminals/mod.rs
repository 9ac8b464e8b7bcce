//! Lends an approved command a terminal, whose keys and screen a client relays.

mod typing;

use std::collections::{HashMap, VecDeque};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use devhelp_base::caller::Window;
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;
use typing::Typing;

/// Screen output waits here for a client to attach, or to catch up. Past this it is dropped, so that nothing stalls.
const SCREEN_CHUNKS: usize = 256;
/// A client that takes over from another is shown this much of what that one saw.
const REPLAYED_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Terminals(Mutex<HashMap<String, Lent>>);

type Lent = (Arc<Terminal>, Arc<tokio::sync::Mutex<Screen>>);

struct Screen {
    fresh: mpsc::Receiver<Vec<u8>>,
    shown: VecDeque<u8>,
}

pub struct Terminal {
    master: AsyncFd<OwnedFd>,
    /// Held open, so that reading never fails between the command's own opens.
    _slave: OwnedFd,
    pub path: PathBuf,
    screen: Mutex<Option<mpsc::Sender<Vec<u8>>>>,
    /// Nobody takes the screen's output for now, so it is not waited for.
    is_stalled: AtomicBool,
    typing: Mutex<Typing>,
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
            is_stalled: AtomicBool::new(false),
            typing: Mutex::default(),
        };
        terminal.resize(window.rows, window.columns);
        let terminal = Arc::new(terminal);
        let screen = Screen {
            fresh: receiver,
            shown: VecDeque::new(),
        };
        self.0
            .lock()
            .insert(dispatch.to_owned(), (terminal.clone(), Arc::new(screen.into())));
        Ok(terminal)
    }

    /// Call when the command has ended. A client that is a moment late still gets what it showed.
    pub fn forget(self: &Arc<Self>, dispatch: &str) {
        const GRACE: std::time::Duration = std::time::Duration::from_secs(5);
        if self.0.lock().contains_key(dispatch) {
            let (terminals, dispatch) = (self.clone(), dispatch.to_owned());
            tokio::spawn(async move {
                tokio::time::sleep(GRACE).await;
                terminals.0.lock().remove(&dispatch);
            });
        }
    }

    /// One client at a time has it, until that one drops the screen's stream.
    pub fn borrow(&self, dispatch: &str) -> Result<(Arc<Terminal>, impl Stream<Item = Vec<u8>> + use<>)> {
        let (terminal, screen) = self.0.lock().get(dispatch).cloned().context("that command has ended")?;
        let screen = screen
            .try_lock_owned()
            .ok()
            .context("another client has that command's terminal")?;
        let earlier = Some(Vec::from(screen.shown.clone())).filter(|shown| !shown.is_empty());
        let fresh = stream::unfold(screen, async |mut screen| {
            let bytes = screen.fresh.recv().await?;
            screen.shown.extend(&bytes);
            let excess = screen.shown.len().saturating_sub(REPLAYED_BYTES);
            screen.shown.drain(..excess);
            Some((bytes, screen))
        });
        Ok((terminal, stream::iter(earlier).chain(fresh)))
    }
}

impl Terminal {
    pub fn resize(&self, rows: u16, columns: u16) {
        let _ = tcsetwinsize(
            &self.master,
            Winsize {
                ws_row: rows,
                ws_col: columns,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        );
    }

    pub async fn type_keys(&self, mut keys: &[u8]) -> Result<()> {
        self.typing.lock().note(keys);
        while !keys.is_empty() {
            keys = &keys[self
                .master
                .async_io(Interest::WRITABLE, |master| Ok(rustix::io::write(master, keys)?))
                .await?..];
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
        rustix::io::read(&self.master, rustix::buffer::spare_capacity(&mut bytes))
            .ok()
            .filter(|length| *length > 0)?;
        let screen = self.screen.lock().clone();
        if let Some(screen) = screen.filter(|screen| screen.capacity() > 0 || !self.is_stalled.load(Ordering::Relaxed))
        {
            self.is_stalled.store(
                screen.send_timeout(bytes.clone(), PATIENCE).await.is_err(),
                Ordering::Relaxed,
            );
        }
        Some(self.typing.lock().without_typed(&bytes))
    }

    pub fn close_screen(&self) {
        self.screen.lock().take();
    }
}
