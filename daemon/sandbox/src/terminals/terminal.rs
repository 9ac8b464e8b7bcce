//! One pseudo-terminal, as the daemon holds it.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;

use super::input_mask::InputMask;

const READ_BUFFER_BYTES: usize = 16 << 10;
const SCREEN_SEND_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Terminal {
    master: AsyncFd<OwnedFd>,
    /// The slave is held open, so that reading never fails between the command's own opens.
    _slave: OwnedFd,
    pub path: PathBuf,
    /// Carries the output to a client's screen. `None` once the screen is closed.
    screen: Mutex<Option<mpsc::Sender<Vec<u8>>>>,
    /// No client took the last output in time, so further output does not wait for one.
    is_stalled: AtomicBool,
    input_mask: Mutex<InputMask>,
}

impl Terminal {
    pub(super) fn open(screen: mpsc::Sender<Vec<u8>>) -> Result<Self> {
        let master = open_master()?;
        grantpt(&master)?;
        unlockpt(&master)?;
        let path = PathBuf::from(OsString::from_vec(ptsname(&master, Vec::new())?.into_bytes()));
        let slave = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        rustix::io::ioctl_fionbio(&master, true)?;
        Ok(Self {
            master: register(master)?,
            _slave: slave,
            path,
            screen: Mutex::new(Some(screen)),
            is_stalled: AtomicBool::new(false),
            input_mask: Mutex::default(),
        })
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        let size = Winsize {
            ws_row: rows,
            ws_col: columns,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let _ = tcsetwinsize(&self.master, size);
    }

    pub async fn type_keys(&self, mut keys: &[u8]) -> Result<()> {
        self.input_mask.lock().record_keys(keys);
        while !keys.is_empty() {
            let written = self
                .master
                .async_io(Interest::WRITABLE, |master| Ok(rustix::io::write(master, keys)?))
                .await?;
            keys = &keys[written..];
        }
        Ok(())
    }

    /// Waits until the command has written something.
    pub async fn readable(&self) -> Result<()> {
        self.master.readable().await?.clear_ready();
        Ok(())
    }

    /// Sends the command's next output to the screen, and returns it without what the user typed.
    ///
    /// `None` if no output is waiting.
    pub async fn relay(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(READ_BUFFER_BYTES);
        let length = rustix::io::read(&self.master, rustix::buffer::spare_capacity(&mut bytes)).ok()?;
        if length == 0 {
            return None;
        }
        self.send_to_screen(&bytes).await;
        Some(self.input_mask.lock().mask(&bytes))
    }

    async fn send_to_screen(&self, bytes: &[u8]) {
        let Some(screen) = self.screen.lock().clone() else {
            return;
        };
        if screen.capacity() == 0 && self.is_stalled.load(Ordering::Relaxed) {
            return;
        }
        let sent = screen.send_timeout(bytes.to_vec(), SCREEN_SEND_TIMEOUT).await;
        self.is_stalled.store(sent.is_err(), Ordering::Relaxed);
    }

    pub fn close_screen(&self) {
        self.screen.lock().take();
    }
}

#[cfg(target_os = "linux")]
fn open_master() -> rustix::io::Result<OwnedFd> {
    openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)
}

#[cfg(not(target_os = "linux"))]
fn open_master() -> rustix::io::Result<OwnedFd> {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
    Ok(master)
}

#[expect(unsafe_code, reason = "registering a descriptor with tokio is unsafe")]
fn register(master: OwnedFd) -> std::io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: the descriptor is owned, so it stays open and the same for as long as it is registered.
    unsafe { AsyncFd::register(master) }.map_err(std::io::Error::from)
}
