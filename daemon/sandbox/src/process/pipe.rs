//! Reads one stream of a command's output: at once while it is little, and in batches once it floods.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

#[cfg(target_os = "linux")]
use super::linux::Flood;

pub const CHUNK: usize = 64 << 10;
const FLOOD_AFTER: usize = 1 << 20;

pub struct Pipe {
    descriptor: Arc<OwnedFd>,
    /// Absent while a flood lasts, since waking for each write costs the writer more than the write does.
    watch: Option<AsyncFd<Arc<OwnedFd>>>,
    total: usize,
    flood: Option<Flood>,
    is_drained: bool,
    pub is_open: bool,
    /// For the caller to take.
    pub bytes: Vec<u8>,
}

impl Pipe {
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        let (descriptor, bytes) = (descriptor.into(), Vec::with_capacity(CHUNK));
        Ok(Self {
            descriptor,
            watch: None,
            total: 0,
            flood: None,
            is_drained: false,
            is_open: true,
            bytes,
        })
    }

    /// Returns with more bytes, or closed. Safe to cancel.
    pub async fn read(&mut self) -> io::Result<()> {
        // A pipe that is never empty must not keep a cancel waiting.
        tokio::task::coop::consume_budget().await;
        if let Some(flood) = self.flood.as_ref().filter(|_| self.is_drained) {
            self.watch = None;
            flood.let_it_fill().await?;
        }
        while !self.try_read()? {
            let watch = match &mut self.watch {
                Some(watch) => watch,
                none => none.insert(readable(self.descriptor.clone())?),
            };
            watch.readable().await?.clear_ready();
        }
        Ok(())
    }

    /// Takes what is there and stops, since a process outside the tree may hold the other end open.
    pub fn close(&mut self) -> io::Result<()> {
        self.bytes
            .reserve(rustix::io::ioctl_fionread(&self.descriptor)? as usize);
        self.try_read()?;
        self.is_open = false;
        Ok(())
    }

    fn try_read(&mut self) -> io::Result<bool> {
        self.is_drained = false;
        let length = match rustix::io::read(&self.descriptor, rustix::buffer::spare_capacity(&mut self.bytes)) {
            Err(Errno::AGAIN | Errno::INTR) => return Ok(false),
            read => read?,
        };
        if self.total <= FLOOD_AFTER && self.total + length > FLOOD_AFTER {
            self.flood = Flood::widening(&self.descriptor);
        }
        (self.total, self.is_drained, self.is_open) = (self.total.saturating_add(length), length < CHUNK, length > 0);
        Ok(true)
    }
}

pub(super) fn readable(descriptor: Arc<OwnedFd>) -> io::Result<AsyncFd<Arc<OwnedFd>>> {
    // SAFETY: the descriptor is shared, so it stays open and the same for as long as it is registered.
    unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }.map_err(Into::into)
}

/// Only Linux can widen a pipe.
#[cfg(not(target_os = "linux"))]
enum Flood {}

#[cfg(not(target_os = "linux"))]
impl Flood {
    fn widening(_pipe: &OwnedFd) -> Option<Self> {
        None
    }

    async fn let_it_fill(&self) -> io::Result<()> {
        match *self {}
    }
}
