//! Reads input that was piped or redirected to a prompt.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::Result;
use devhelp_proto::limits::MAX_PROMPT_BYTES;
use devhelp_proto::text::without_bom;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::process::{getpgid, getpgrp, getpid, getppid};

use crate::{screen, shell_init};

// Reads time out because a parent process can hand down a pipe that it never writes to or closes.
const FIRST_INPUT_TIMEOUT: Duration = Duration::from_secs(2);
const MORE_INPUT_TIMEOUT: Duration = Duration::from_secs(5);

/// Enough to be refused as too long, even after a three-byte byte order mark is removed.
const MAX_READ_BYTES: usize = MAX_PROMPT_BYTES + 4;
const CHUNK_BYTES: usize = 64 << 10;

const NO_INPUT_NOTE: &str =
    "Going on without piped input: none came. End the prompt with `-` to wait for it, or add `</dev/null`.";
const PARTIAL_INPUT_NOTE: &str =
    "Going on with the piped input so far: it paused, and did not end. End the prompt with `-` to wait for all of it.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// Wait for the end of the input, however slowly it comes.
    UntilEnd,
    /// Stop waiting if the input stalls.
    WithTimeout,
}

pub fn read(mut wait: Wait) -> Result<String> {
    let stdin = io::stdin();
    if wait == Wait::WithTimeout && stdin.is_terminal() {
        return Ok(String::new());
    }

    let mut bytes = Vec::new();
    while bytes.len() < MAX_READ_BYTES {
        let timeout = match wait {
            Wait::UntilEnd => None,
            Wait::WithTimeout if bytes.is_empty() => Some(FIRST_INPUT_TIMEOUT),
            Wait::WithTimeout => Some(MORE_INPUT_TIMEOUT),
        };
        if !wait_until_readable(timeout)? {
            if bytes.is_empty() {
                screen::note(NO_INPUT_NOTE);
                break;
            }
            if !io::stderr().is_terminal() {
                screen::note(PARTIAL_INPUT_NOTE);
                break;
            }
            // A user at a terminal can see the wait and interrupt it.
            screen::note("Waiting for the piped input to end.");
            wait = Wait::UntilEnd;
        }

        bytes.reserve(CHUNK_BYTES);
        match rustix::io::read(&stdin, rustix::buffer::spare_capacity(&mut bytes)) {
            Ok(0) | Err(Errno::BADF) => break,
            Ok(_) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(without_bom(&String::from_utf8_lossy(&bytes)).to_owned())
}

/// Whether a person typed this process as a later part of a pipeline. Its input may then be slow, but it will end.
pub fn is_typed_pipeline() -> bool {
    if !is_pipe() || !io::stderr().is_terminal() {
        return false;
    }
    // An interactive shell puts a pipeline into the process group of its first command.
    let group = getpgrp();
    let is_led_by_sibling = group != getpid() && getpgid(getppid()).is_ok_and(|parents| parents != group);
    is_led_by_sibling || shell_init::is_active()
}

/// Whether stdin has unread input, or is a pipe whose writer may still send some.
pub fn is_expected() -> bool {
    if io::stdin().is_terminal() {
        return false;
    }
    // A pipe that has ended counts as readable. This is checked first, so that input which arrives meanwhile is seen.
    let is_waiting_for_writer = is_pipe() && wait_until_readable(Some(Duration::ZERO)).is_ok_and(|is_ready| !is_ready);
    is_waiting_for_writer || rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}

fn is_pipe() -> bool {
    fstat(io::stdin()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo)
}

/// Returns false if the timeout passes first.
fn wait_until_readable(timeout: Option<Duration>) -> Result<bool> {
    let timespec = timeout.map(Timespec::try_from).transpose()?;
    let ready_count = poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], timespec.as_ref())?;
    Ok(ready_count > 0)
}
