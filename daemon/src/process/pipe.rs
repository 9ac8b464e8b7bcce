//! Reads one stream of a command's output: at once while it is little, and in batches once it floods.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub const CHUNK: usize = 64 << 10;
const FLOOD: usize = 1 << 20;
/// Waking for each write costs the writer more than the write does. In this long it fills less than half the pipe.
const NAP: Duration = Duration::from_micros(250);

pub struct Pipe {
    descriptor: Arc<OwnedFd>,
    /// Absent during a flood.
    watch: Option<AsyncFd<Arc<OwnedFd>>>,
    total: usize,
    has_napped: bool,
    pub is_open: bool,
    /// For the caller to take.
    pub bytes: Vec<u8>,
}

impl Pipe {
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        let bytes = Vec::with_capacity(CHUNK);
        Ok(Self { descriptor: descriptor.into(), watch: None, total: 0, has_napped: false, is_open: true, bytes })
    }

    /// Returns with more bytes, or closed. Safe to cancel.
    pub async fn read(&mut self) -> io::Result<()> {
        // A pipe that is never empty must not keep a cancel waiting.
        tokio::task::coop::consume_budget().await;
        while !self.try_read()? {
            if self.total > FLOOD && !self.has_napped {
                self.watch = None;
                tokio::task::spawn_blocking(|| std::thread::sleep(NAP)).await?;
                self.has_napped = true;
                continue;
            }
            let watch = match &mut self.watch {
                Some(watch) => watch,
                // SAFETY: the descriptor is shared, so it stays open and the same for as long as it is registered.
                none => none
                    .insert(unsafe { AsyncFd::register_with_interest(self.descriptor.clone(), Interest::READABLE) }?),
            };
            watch.readable().await?.clear_ready();
        }
        Ok(())
    }

    /// Takes what is there and stops, since a process outside the tree may hold the other end open.
    pub fn close(&mut self) -> io::Result<()> {
        self.bytes.reserve(rustix::io::ioctl_fionread(&self.descriptor)? as usize);
        self.try_read()?;
        self.is_open = false;
        Ok(())
    }

    fn try_read(&mut self) -> io::Result<bool> {
        let length = match rustix::io::read(&self.descriptor, rustix::buffer::spare_capacity(&mut self.bytes)) {
            Err(Errno::AGAIN | Errno::INTR) => return Ok(false),
            read => read?,
        };
        #[cfg(target_os = "linux")]
        if self.total <= FLOOD && self.total + length > FLOOD {
            let _ = rustix::pipe::fcntl_setpipe_size(&self.descriptor, FLOOD);
        }
        (self.total, self.has_napped, self.is_open) = (self.total.saturating_add(length), false, length > 0);
        Ok(true)
    }
}
