//! A started program, on pipes or on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use super::{WAIT_TIMEOUT, assert_has, terminal, wait_until};

/// A program that may still be running. Dropping this kills the program.
pub struct Running {
    child: Child,
    /// On a terminal, everything that the program prints counts as stdout.
    stdout: Capture,
    stderr: Capture,
    /// The master side of the program's terminal, if it has one.
    terminal: Option<File>,
    /// Where the next [`Self::wait_for`] starts its search.
    search_start: usize,
}

/// A program that has exited. Its methods are assertions, and can be chained.
#[derive(Debug)]
pub struct Ended {
    /// As in a shell, a signal gives 128 plus its number.
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    /// The bytes of stdout and of stderr.
    pub raw: [Vec<u8>; 2],
}

/// Runs a program with no terminal and no input.
#[track_caller]
pub fn run_to_end(command: Command) -> Ended {
    Running::piped(command, b"").end()
}

impl Running {
    /// Starts a program in a new session, so that it cannot reach the terminal on which the tests run.
    pub fn piped(mut command: Command, input: &[u8]) -> Self {
        // SAFETY: setsid is async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(())
            })
        };
        Self::piped_in_same_session(command, input)
    }

    /// For a program that starts a new session by itself.
    pub fn piped_in_same_session(mut command: Command, input: &[u8]) -> Self {
        // An empty pipe would look like input that is yet to come, until the thread below has closed it.
        let stdin = if input.is_empty() {
            Stdio::null()
        } else {
            Stdio::piped()
        };
        let mut child = command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();

        if let Some(mut stdin) = child.stdin.take() {
            let input = input.to_vec();
            std::thread::spawn(move || stdin.write_all(&input));
        }

        Self {
            stdout: Capture::start(child.stdout.take().unwrap()),
            stderr: Capture::start(child.stderr.take().unwrap()),
            child,
            terminal: None,
            search_start: 0,
        }
    }

    /// The terminal has no size if `columns` is 0.
    pub fn on_terminal(command: Command, columns: u16) -> Self {
        let (child, master) = terminal::spawn(command, columns);
        Self {
            child,
            stdout: Capture::start(master.try_clone().unwrap()),
            stderr: Capture::default(),
            terminal: Some(master),
            search_start: 0,
        }
    }

    pub fn resize(&self, columns: u16) {
        terminal::set_width(self.terminal.as_ref().unwrap(), columns);
    }

    /// Everything printed so far: stdout, then stderr.
    pub fn text(&self) -> String {
        self.stdout.text() + &self.stderr.text()
    }

    /// Waits until `part` is printed, and returns the text up to its end.
    ///
    /// On a terminal, each call starts after the previous match. On pipes, each call searches all of the output.
    #[track_caller]
    pub fn wait_for(&mut self, part: &str) -> String {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        loop {
            // This is read before the text, so that output which arrives in between is not missed.
            let is_last_attempt = self.has_output_ended() || Instant::now() > deadline;
            let text = self.text().split_off(self.search_start);
            if let Some(start) = text.find(part) {
                let end = start + part.len();
                if self.terminal.is_some() {
                    self.search_start += end;
                }
                return text[..end].to_owned();
            }
            assert!(!is_last_attempt, "never saw {part:?} in:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Waits until a conversation's line editor reads keys, which it begins by turning on bracketed paste.
    pub fn wait_for_prompt(&mut self) {
        // The input line of a turn does so too, after hiding the cursor.
        while self.wait_for("\x1b[?2004h").ends_with("\x1b[?25l\x1b[?2004h") {}
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.terminal.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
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

    /// Waits for the program to exit and for its output to end.
    #[track_caller]
    pub fn end(mut self) -> Ended {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        wait_until("the program exits", || {
            // This fails just before `wait_until` would, in order to show the output.
            assert!(Instant::now() < deadline, "the program never exited:\n{}", self.text());
            self.has_exited() && self.has_output_ended()
        });

        let status = self.child.wait().unwrap();
        let stdout = self.stdout.bytes();
        let stderr = self.stderr.bytes();
        Ended {
            exit_code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: String::from_utf8_lossy(&stdout).into_owned(),
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
            raw: [stdout, stderr],
        }
    }

    fn has_output_ended(&self) -> bool {
        self.stdout.has_ended() && self.stderr.has_ended()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        kill_and_reap(&mut self.child);
    }
}

impl Ended {
    /// Asserts the exit code.
    #[track_caller]
    pub fn code(self, expected: i32) -> Self {
        assert_eq!(
            self.exit_code, expected,
            "stdout:\n{}\nstderr:\n{}",
            self.stdout, self.stderr
        );
        self
    }

    /// Asserts that stdout contains `part`. On a terminal, everything counts as stdout.
    #[track_caller]
    pub fn out(self, part: &str) -> Self {
        assert_has(&self.stdout, part);
        self
    }

    /// Asserts that stderr contains `part`.
    #[track_caller]
    pub fn err(self, part: &str) -> Self {
        assert_has(&self.stderr, part);
        self
    }
}

/// One output stream, which a thread reads to its end. The default is a stream that is empty and has ended.
#[derive(Default)]
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Capture {
    fn start(mut source: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let destination = bytes.clone();
        let reader = std::thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = source.read(&mut buffer) {
                destination.lock().unwrap().extend_from_slice(&buffer[..length]);
            }
        });
        Self {
            bytes,
            reader: Some(reader),
        }
    }

    fn bytes(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }

    /// The output so far, with a terminal's line endings made plain.
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).replace("\r\n", "\n")
    }

    fn has_ended(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

/// Ignores errors, because it runs in destructors, also while a failed test unwinds.
pub fn kill_and_reap(child: &mut Child) {
    if child.kill().is_ok() {
        let _ = child.wait();
    }
}

/// The number of processes that have exactly this command line.
pub fn count_processes(command_line: &str) -> usize {
    let listing = Command::new("ps").args(["-A", "-o", "args="]).output().unwrap().stdout;
    String::from_utf8_lossy(&listing)
        .lines()
        .filter(|line| line.trim() == command_line)
        .count()
}
