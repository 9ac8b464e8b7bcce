//! Reads one stream of a command's output: at once while there is little, and in batches once there is a lot.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

#[cfg(target_os = "linux")]
use super::linux::ReadBatcher;

pub const CHUNK_BYTES: usize = 64 << 10;
/// Reads are batched once a stream has carried this much.
const BATCHING_THRESHOLD_BYTES: usize = 1 << 20;

pub struct Pipe {
    descriptor: Arc<OwnedFd>,
    /// `None` while reads are batched, since waking the reader costs the writer more than the write itself.
    readiness: Option<AsyncFd<Arc<OwnedFd>>>,
    total_bytes: usize,
    batcher: Option<ReadBatcher>,
    /// The last read returned little, so the pipe is probably empty.
    is_drained: bool,
    pub is_open: bool,
    /// The output that has been read. The caller clears it.
    pub bytes: Vec<u8>,
}

impl Pipe {
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        Ok(Self {
            descriptor: Arc::new(descriptor),
            readiness: None,
            total_bytes: 0,
            batcher: None,
            is_drained: false,
            is_open: true,
            bytes: Vec::with_capacity(CHUNK_BYTES),
        })
    }

    /// Waits until there are more bytes or the pipe is closed. This is cancel-safe.
    pub async fn read(&mut self) -> io::Result<()> {
        // A pipe that is never empty must not keep a cancel waiting.
        tokio::task::coop::consume_budget().await;
        if self.is_drained
            && let Some(batcher) = &self.batcher
        {
            self.readiness = None;
            batcher.wait_for_batch().await?;
        }
        while !self.try_read()? {
            let readiness = match &mut self.readiness {
                Some(readiness) => readiness,
                unset => unset.insert(watch_readable(self.descriptor.clone())?),
            };
            readiness.readable().await?.clear_ready();
        }
        Ok(())
    }

    /// Takes what is there and stops, since a process outside the tree may hold the other end open.
    pub fn close(&mut self) -> io::Result<()> {
        let waiting_bytes = rustix::io::ioctl_fionread(&self.descriptor)?;
        self.bytes.reserve(waiting_bytes as usize);
        self.try_read()?;
        self.is_open = false;
        Ok(())
    }

    /// Returns false if the read would have blocked.
    fn try_read(&mut self) -> io::Result<bool> {
        self.is_drained = false;
        let length = match rustix::io::read(&self.descriptor, rustix::buffer::spare_capacity(&mut self.bytes)) {
            Err(Errno::AGAIN | Errno::INTR) => return Ok(false),
            read => read?,
        };
        if self.total_bytes <= BATCHING_THRESHOLD_BYTES && self.total_bytes + length > BATCHING_THRESHOLD_BYTES {
            self.batcher = ReadBatcher::for_pipe(&self.descriptor);
        }
        self.total_bytes = self.total_bytes.saturating_add(length);
        self.is_drained = length < CHUNK_BYTES;
        self.is_open = length > 0;
        Ok(true)
    }
}

pub(super) fn watch_readable(descriptor: Arc<OwnedFd>) -> io::Result<AsyncFd<Arc<OwnedFd>>> {
    // SAFETY: the descriptor is shared, so it stays open and the same for as long as it is registered.
    unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }.map_err(Into::into)
}

/// Only Linux can enlarge a pipe.
#[cfg(not(target_os = "linux"))]
enum ReadBatcher {}

#[cfg(not(target_os = "linux"))]
impl ReadBatcher {
    fn for_pipe(_pipe: &OwnedFd) -> Option<Self> {
        None
    }

    async fn wait_for_batch(&self) -> io::Result<()> {
        match *self {}
    }
}
