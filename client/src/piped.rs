//! Reads input that was piped or redirected to a prompt.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use anyhow::Result;
use devhelp_proto::limits::PROMPT_BYTES;
use devhelp_proto::text::without_bom;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::screen;

/// A parent can hand down a pipe that it never writes to or closes.
const PATIENCE: Duration = Duration::from_secs(2);

/// With `wait`, the user has said that input is coming, however slowly.
pub fn read(wait: bool) -> Result<String> {
    let stdin = io::stdin();
    if !wait {
        if stdin.is_terminal() {
            return Ok(String::new());
        }
        if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::try_from(PATIENCE)?))? == 0 {
            screen::note(
                "Going on without piped input: none came. End the prompt with `-` to wait for it, or add `</dev/null`.",
            );
            return Ok(String::new());
        }
    }
    let mut bytes = Vec::new();
    // One byte past the limit is enough to be refused.
    stdin.take(PROMPT_BYTES as u64 + 4).read_to_end(&mut bytes)?;
    Ok(without_bom(&String::from_utf8_lossy(&bytes)).to_owned())
}

/// Whether a pipe or a file has input ready.
pub fn is_waiting() -> bool {
    !io::stdin().is_terminal() && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}
