//! Writes to stdout and stderr, unbuffered, with a closed pipe as an error rather than a panic.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::Style;
use anyhow::Result;
use devhelp_proto::text::inert_json;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

const ERASE_BELOW: &str = "\x1b[J";

static SHOWS_STATUS: AtomicBool = AtomicBool::new(false);

/// What a stream can show. The default is a pipe's.
#[derive(Clone, Copy, Default)]
pub struct Look {
    /// Escapes of any kind.
    pub colour: bool,
    pub columns: Option<usize>,
}

impl Look {
    pub fn of(stream: &(impl IsTerminal + AsFd)) -> Self {
        let var = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        Self {
            colour: stream.is_terminal() && var("NO_COLOR").is_none() && var("TERM").is_some_and(|term| term != "dumb"),
            columns: columns(stream),
        }
    }

    pub fn styled(self, text: &str, style: Style) -> String {
        if self.colour && !text.is_empty() {
            format!("{style}{text}{style:#}")
        } else {
            text.to_owned()
        }
    }
}

pub fn columns(stream: impl AsFd) -> Option<usize> {
    rustix::termios::tcgetwinsize(stream)
        .ok()
        .map(|size| size.ws_col.into())
        .filter(|columns| *columns > 0)
}

/// Shows one line below the cursor, which stays where it is, until anything else is written.
pub fn show_status(line: &str) -> io::Result<()> {
    SHOWS_STATUS.store(true, Ordering::Relaxed);
    // Down and up again first, so that any scrolling is over before the place is saved.
    write_all(
        rustix::stdio::stderr(),
        format!("{ERASE_BELOW}\x1bD\x1b[A\x1b7\r\n{line}\x1b8").as_bytes(),
    )
}

pub fn clear_status() {
    if SHOWS_STATUS.swap(false, Ordering::Relaxed) {
        let _ = write_all(rustix::stdio::stderr(), ERASE_BELOW.as_bytes());
    }
}

pub fn out(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    clear_status();
    write_all(rustix::stdio::stdout(), bytes.as_ref())
}

pub fn err(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    clear_status();
    write_all(rustix::stdio::stderr(), bytes.as_ref())
}

/// A line on stderr. If that fails, there is nowhere left to say so.
pub fn note(line: &str) {
    let _ = err(format!("{line}\n"));
}

pub fn json_line(value: &impl serde::Serialize) -> Result<()> {
    Ok(out(format!("{}\n", inert_json(&serde_json::to_string(value)?)))?)
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn write_all(fd: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(written) => bytes = &bytes[written..],
            // Some parents, such as Node, hand down a non-blocking pipe.
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None)),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// As under a shell's completion.
pub fn are_notes_discarded() -> bool {
    let null = rustix::fs::stat("/dev/null");
    rustix::fs::fstat(std::io::stderr()).is_ok_and(|own| null.is_ok_and(|null| own.st_rdev == null.st_rdev))
}
