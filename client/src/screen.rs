//! Writes to stdout and stderr, unbuffered, with a closed pipe as an error rather than a panic.

use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;

use anstyle::Style;
use anyhow::Result;
use devhelp_proto::text::inert_json;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

pub fn out(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    write_all(rustix::stdio::stdout(), bytes.as_ref())
}

pub fn err(bytes: impl AsRef<[u8]>) -> io::Result<()> {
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
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn wants_colour(stream: &impl IsTerminal) -> bool {
    let var = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    stream.is_terminal() && var("NO_COLOR").is_none() && var("TERM").is_some_and(|term| term != "dumb")
}

pub fn styled(text: &str, style: Style, colour: bool) -> String {
    if colour { format!("{style}{text}{style:#}") } else { text.to_owned() }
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
