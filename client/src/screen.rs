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
const DOWN: &str = "\x1bD";
const UP: &str = "\x1b[A";
const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";

static STATUS_IS_SHOWN: AtomicBool = AtomicBool::new(false);

/// What an output stream can display. The default describes a pipe.
#[derive(Clone, Copy, Default)]
pub struct Capabilities {
    /// Whether escape sequences of any kind may be written.
    pub colour: bool,
    pub columns: Option<usize>,
}

impl Capabilities {
    pub fn of(stream: &(impl IsTerminal + AsFd)) -> Self {
        let non_empty_var = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let supports_escapes = non_empty_var("TERM").is_some_and(|term| term != "dumb");
        Self {
            colour: stream.is_terminal() && supports_escapes && non_empty_var("NO_COLOR").is_none(),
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

/// Returns the window's width, or `None` if the stream is not a terminal of known size.
pub fn columns(stream: impl AsFd) -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(stream).ok()?;
    if size.ws_col > 0 {
        Some(size.ws_col.into())
    } else {
        None
    }
}

/// Shows lines below the cursor, without moving the cursor. Each must fit in a row. The next write erases them.
pub fn show_status(lines: &[String]) -> io::Result<()> {
    let rows = rustix::termios::tcgetwinsize(io::stderr()).map_or(0, |size| usize::from(size.ws_row));
    let room = if rows == 0 { lines.len() } else { rows - 1 };
    let lines = &lines[lines.len().saturating_sub(room)..];
    STATUS_IS_SHOWN.store(true, Ordering::Relaxed);
    // Moving down and up first makes any scrolling happen before the cursor's position is saved.
    let scroll = DOWN.repeat(lines.len()) + &UP.repeat(lines.len());
    let text: String = lines.iter().map(|line| format!("\r\n{line}")).collect();
    let sequence = format!("{ERASE_BELOW}{scroll}{SAVE_CURSOR}{text}{RESTORE_CURSOR}");
    write_all(rustix::stdio::stderr(), sequence.as_bytes())
}

pub fn is_status_shown() -> bool {
    STATUS_IS_SHOWN.load(Ordering::Relaxed)
}

pub fn clear_status() {
    if STATUS_IS_SHOWN.swap(false, Ordering::Relaxed) {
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

/// Writes a line to stderr. A failure is ignored, because there is nowhere left to report it.
pub fn note(line: &str) {
    let _ = err(format!("{line}\n"));
}

pub fn json_line(value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string(value)?;
    out(format!("{}\n", inert_json(&json)))?;
    Ok(())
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
            Err(Errno::AGAIN) => {
                let _ = poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None);
            }
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Whether stderr is `/dev/null`, as it is when a shell asks for completions.
pub fn is_stderr_discarded() -> bool {
    match (rustix::fs::fstat(io::stderr()), rustix::fs::stat("/dev/null")) {
        (Ok(stderr), Ok(null)) => stderr.st_rdev == null.st_rdev,
        _ => false,
    }
}
