//! Lets heavy output collect in its pipe, so that it is read in few and large pieces.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use tokio::io::unix::AsyncFd;

use crate::process::pipe::watch_readable;

const PIPE_BYTES: usize = 1 << 20;
/// At 2 GB/s this delay nearly fills the pipe. It needs a timerfd, because tokio's timers count in milliseconds.
const BATCH_DELAY: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 450_000,
};

pub struct ReadBatcher {
    timer: AsyncFd<Arc<OwnedFd>>,
}

impl ReadBatcher {
    /// Enlarges the pipe. `None` if that fails, since with a small pipe the delay would hold the command up.
    pub fn for_pipe(pipe: &OwnedFd) -> Option<Self> {
        rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES).ok()?;
        let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC).ok()?;
        Some(Self {
            timer: watch_readable(timer.into()).ok()?,
        })
    }

    pub async fn wait_for_batch(&self) -> io::Result<()> {
        // The timer of a cancelled wait keeps running, so that a busy second stream cannot delay this one for ever.
        let remaining = rustix::time::timerfd_gettime(&self.timer)?.it_value;
        if remaining == Timespec::default() {
            let once = Itimerspec {
                it_interval: Timespec::default(),
                it_value: BATCH_DELAY,
            };
            rustix::time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
        }
        self.timer.readable().await?.clear_ready();
        Ok(())
    }
}
