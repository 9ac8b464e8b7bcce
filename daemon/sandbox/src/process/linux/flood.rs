//! Lets a flood of output gather in its pipe, to be read in few and large pieces.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use tokio::io::unix::AsyncFd;

use crate::process::pipe::readable;

const PIPE_BYTES: usize = 1 << 20;
/// At 2 GB/s this nearly fills the pipe. Tokio's own timers count in milliseconds.
const NAP: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 450_000,
};

pub struct Flood {
    timer: AsyncFd<Arc<OwnedFd>>,
}

impl Flood {
    /// `None` if the pipe stays narrow, since a nap would then hold the command up.
    pub fn widening(pipe: &OwnedFd) -> Option<Self> {
        rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES).ok()?;
        let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC).ok()?;
        Some(Self {
            timer: readable(timer.into()).ok()?,
        })
    }

    pub async fn let_it_fill(&self) -> io::Result<()> {
        // A wait that was cancelled goes on, so that a busy second stream cannot put this one off for ever.
        if rustix::time::timerfd_gettime(&self.timer)?.it_value == Timespec::default() {
            let once = Itimerspec {
                it_interval: Timespec::default(),
                it_value: NAP,
            };
            rustix::time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
        }
        self.timer.readable().await?.clear_ready();
        Ok(())
    }
}
