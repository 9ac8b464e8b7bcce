//! Reads input that was piped or redirected to a prompt.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::Result;
use devhelp_proto::limits::PROMPT_BYTES;
use devhelp_proto::text::without_bom;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::screen;

/// A parent can hand down a pipe that it never writes to or closes.
const FOR_START: Duration = Duration::from_secs(2);
const FOR_MORE: Duration = Duration::from_secs(5);

/// With `waits`, the user has said that input is coming, however slowly.
pub fn read(mut waits: bool) -> Result<String> {
    let (stdin, mut bytes) = (io::stdin(), Vec::new());
    // One byte past the limit is enough to be refused.
    while (waits || !stdin.is_terminal()) && bytes.len() < PROMPT_BYTES + 4 {
        let patience = Timespec::try_from(if bytes.is_empty() { FOR_START } else { FOR_MORE })?;
        if poll(
            &mut [PollFd::new(&stdin, PollFlags::IN)],
            Some(&patience).filter(|_| !waits),
        )? == 0
        {
            waits = !bytes.is_empty() && io::stderr().is_terminal();
            screen::note(match (waits, bytes.is_empty()) {
                (true, _) => "Waiting for the piped input to end.",
                (_, true) => {
                    "Going on without piped input: none came. End the prompt with `-` to wait for it, or add `</dev/null`."
                }
                _ => {
                    "Going on with the piped input so far: it paused, and did not end. End the prompt with `-` to wait for all of it."
                }
            });
            if !waits {
                break;
            }
        }
        bytes.reserve(64 << 10);
        match rustix::io::read(&stdin, rustix::buffer::spare_capacity(&mut bytes)) {
            Ok(0) | Err(rustix::io::Errno::BADF) => break,
            read => read.map(drop)?,
        }
    }
    Ok(without_bom(&String::from_utf8_lossy(&bytes)).to_owned())
}

/// Whether a pipe or a file has input ready.
pub fn is_waiting() -> bool {
    !io::stdin().is_terminal() && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}
