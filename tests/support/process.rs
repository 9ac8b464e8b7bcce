//! A started program, on pipes or on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::{PATIENCE, assert_has, wait_until};

type Captured = Arc<Mutex<Vec<u8>>>;

pub struct Running {
    child: Child,
    /// On a terminal, everything is in the first.
    captured: [Captured; 2],
    readers: Vec<JoinHandle<()>>,
    keyboard: Option<File>,
    /// How much of the terminal's text earlier waits have passed.
    seen: usize,
}

#[derive(Debug)]
pub struct Ended {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    pub raw: [Vec<u8>; 2],
}

impl Running {
    pub fn piped(mut command: Command, input: &[u8]) -> Self {
        // SAFETY: setsid is async-signal-safe. It takes away the terminal that the tests run on.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        Self::on_pipes(command, input)
    }

    /// For a command that leaves the tests' terminal by itself.
    pub fn on_pipes(mut command: Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        let captured = [Captured::default(), Captured::default()];
        let readers = vec![
            capture(child.stdout.take().unwrap(), &captured[0]),
            capture(child.stderr.take().unwrap(), &captured[1]),
        ];
        Self {
            child,
            captured,
            readers,
            keyboard: None,
            seen: 0,
        }
    }

    /// With 0 columns, the terminal has no size.
    pub fn on_terminal(mut command: Command, columns: u16) -> Self {
        let (keyboard, screen) = open_terminal();
        set_width(&keyboard, columns);
        let child = spawn_on(&mut command, screen);
        drop(command);
        let captured = [Captured::default(), Captured::default()];
        let readers = vec![capture(keyboard.try_clone().unwrap(), &captured[0])];
        Self {
            child,
            captured,
            readers,
            keyboard: Some(keyboard),
            seen: 0,
        }
    }

    /// Closes the terminal once it shows `last`, and waits for the program to exit.
    pub fn until_its_terminal_closes(command: Command, last: &str) {
        let (mut child, mut terminal) = Self::spawn_on_terminal(command);
        let mut shown = Vec::new();
        while !shown.ends_with(last.as_bytes()) {
            let mut byte = [0];
            terminal.read_exact(&mut byte).unwrap();
            shown.extend(byte);
        }
        drop(terminal);
        child.wait().unwrap();
    }

    /// Dropping the file closes the terminal.
    pub fn spawn_on_terminal(mut command: Command) -> (Child, File) {
        let (keyboard, screen) = open_terminal();
        (spawn_on(&mut command, screen), keyboard)
    }

    pub fn resize(&self, columns: u16) {
        set_width(self.keyboard.as_ref().unwrap(), columns);
    }

    pub fn text(&self) -> String {
        self.captured
            .iter()
            .map(|bytes| String::from_utf8_lossy(&bytes.lock().unwrap()).replace("\r\n", "\n"))
            .collect()
    }

    /// On a terminal, waits for `part` after what the last wait found, and returns the text in between.
    #[track_caller]
    pub fn wait_for(&mut self, part: &str) -> String {
        let deadline = std::time::Instant::now() + PATIENCE;
        loop {
            let is_over = self.readers.iter().all(JoinHandle::is_finished) || std::time::Instant::now() > deadline;
            let text = self.text().split_off(self.seen);
            if let Some(found) = text.find(part) {
                self.seen += if self.keyboard.is_some() { found + part.len() } else { 0 };
                return text[..found + part.len()].to_owned();
            }
            assert!(!is_over, "never saw {part:?} in:\n{}", self.text());
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the next question, answers it, and returns its text.
    #[track_caller]
    pub fn answer(&mut self, keys: &str) -> String {
        let question = self.wait_for("[y/N") + &self.wait_for("] ");
        self.press(keys);
        question
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn end(mut self) -> Ended {
        let deadline = std::time::Instant::now() + PATIENCE;
        wait_until("it exits", || {
            assert!(
                std::time::Instant::now() < deadline,
                "it never exited:\n{}",
                self.text()
            );
            self.child.try_wait().unwrap().is_some() && self.readers.iter().all(JoinHandle::is_finished)
        });
        let status = self.child.wait().unwrap();
        let raw = self.captured.each_ref().map(|bytes| bytes.lock().unwrap().clone());
        let [stdout, stderr] = raw.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Ended {
            exit_code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout,
            stderr,
            raw,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Ended {
    #[track_caller]
    pub fn code(self, expected: i32) -> Self {
        assert_eq!(
            self.exit_code, expected,
            "stdout:\n{}\nstderr:\n{}",
            self.stdout, self.stderr
        );
        self
    }

    /// On a terminal, everything counts as stdout.
    #[track_caller]
    pub fn out(self, part: &str) -> Self {
        assert_has(&self.stdout, part);
        self
    }

    #[track_caller]
    pub fn err(self, part: &str) -> Self {
        assert_has(&self.stderr, part);
        self
    }
}

/// The person's side, and the program's.
fn open_terminal() -> (File, File) {
    #[cfg(target_os = "linux")]
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
    let keyboard = openpt(flags).unwrap();
    grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
    let name = ptsname(&keyboard, Vec::new()).unwrap();
    let screen = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    (keyboard.into(), screen.into())
}

fn set_width(terminal: &File, columns: u16) {
    let size = Winsize {
        ws_row: columns.min(50),
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(terminal, size).unwrap();
}

fn spawn_on(command: &mut Command, screen: File) -> Child {
    command
        .stdin(screen.try_clone().unwrap())
        .stdout(screen.try_clone().unwrap())
        .stderr(screen);
    // SAFETY: both calls are async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        })
    };
    command.spawn().unwrap()
}

fn capture(mut source: impl Read + Send + 'static, into: &Captured) -> JoinHandle<()> {
    let into = into.clone();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            into.lock().unwrap().extend_from_slice(&buffer[..length]);
        }
    })
}

/// How many processes have exactly this command line.
pub fn processes_with(command_line: &str) -> usize {
    let listed = Command::new("ps").args(["-A", "-o", "args="]).output().unwrap().stdout;
    String::from_utf8_lossy(&listed)
        .lines()
        .filter(|line| line.trim() == command_line)
        .count()
}
