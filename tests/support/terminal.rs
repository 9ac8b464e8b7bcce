//! Pseudo-terminals.

use std::fs::File;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

/// Starts a program on a new terminal, which has no size if `columns` is 0.
///
/// Also returns the terminal's master side, which takes keys and gives what is shown. Dropping it closes the terminal.
pub fn spawn(mut command: Command, columns: u16) -> (Child, File) {
    let master = open_master();
    if columns > 0 {
        set_width(&master, columns);
    }

    let slave = open_slave(&master);
    command
        .stdin(slave.try_clone().unwrap())
        .stdout(slave.try_clone().unwrap())
        .stderr(slave);
    // SAFETY: both calls are async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            Ok(())
        })
    };
    (command.spawn().unwrap(), master)
}

/// Starts a program on a terminal, closes the terminal once it shows `text`, and waits for the program to exit.
pub fn close_terminal_after(command: Command, text: &str) {
    let (mut child, mut master) = spawn(command, 0);
    let mut shown = Vec::new();
    while !shown.ends_with(text.as_bytes()) {
        let mut byte = [0];
        master.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    drop(master);
    child.wait().unwrap();
}

pub fn set_width(master: &File, columns: u16) {
    let size = Winsize {
        ws_row: columns.min(50),
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(master, size).unwrap();
}

fn open_master() -> File {
    #[cfg(target_os = "linux")]
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
    let master = openpt(flags).unwrap();
    grantpt(&master).unwrap();
    unlockpt(&master).unwrap();
    master.into()
}

fn open_slave(master: &File) -> File {
    let path = ptsname(master, Vec::new()).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    rustix::fs::open(path, flags, Mode::empty()).unwrap().into()
}
