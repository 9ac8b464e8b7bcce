//! The person's terminal: for questions, and on loan to an approved command. Piped input is never an answer.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use devhelp_proto::v1::Window;
use rustix::termios::{
    LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios, tcflush, tcgetattr, tcgetpgrp, tcgetwinsize,
    tcsetattr,
};
use tokio::sync::oneshot;

use crate::screen;

/// The settings to put back, kept where a thread that is about to exit the process can reach them.
static BEFORE_RAW_MODE: Mutex<Option<(File, Termios)>> = Mutex::new(None);
/// What a command that is stopped has no chance to set back.
static HAS_SET_MODES: AtomicBool = AtomicBool::new(false);
static IS_ON_ALTERNATE_SCREEN: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    device: File,
    /// A read cannot be called off, so one that is left over serves whoever reads next.
    reading: Option<oneshot::Receiver<Keys>>,
    line: Vec<u8>,
}

pub enum Keys {
    Typed(Vec<u8>),
    EndOfInput,
    /// The window is gone, which is no answer: the question waits.
    HungUp,
}

impl Terminal {
    pub fn find() -> Option<Self> {
        let writable = |path| File::options().read(true).write(true).open(path).ok();
        let stdin = io::stdin();
        let from_stdin =
            || stdin.is_terminal().then(|| stdin.as_fd().try_clone_to_owned().ok().map(File::from)).flatten();
        let device = writable("/dev/tty").or_else(from_stdin)?;
        // A background job that read from the terminal would be stopped, unseen.
        let in_background = tcgetpgrp(&device).is_ok_and(|group| group != rustix::process::getpgrp());
        (!in_background).then_some(Self { device, reading: None, line: Vec::new() })
    }

    pub fn wants_colour(&self) -> bool {
        screen::wants_colour(&self.device)
    }

    pub fn window(&self, shows_output: bool) -> Window {
        let size = tcgetwinsize(&self.device).ok();
        Window {
            rows: size.map_or(0, |size| size.ws_row.into()),
            columns: size.map_or(0, |size| size.ws_col.into()),
            shows_output,
        }
    }

    pub fn write(&self, text: impl AsRef<[u8]>) -> io::Result<()> {
        (&self.device).write_all(text.as_ref())
    }

    /// Shows a prompt. Whatever was typed before it appeared is thrown away.
    pub fn prompt(&mut self, text: &str) -> Result<()> {
        tcflush(&self.device, QueueSelector::IFlush)?;
        self.reading.take_if(|reading| !reading.is_empty());
        self.line.clear();
        Ok(self.write(text)?)
    }

    /// Safe to cancel.
    pub async fn keys(&mut self) -> Keys {
        let reading = self.reading.get_or_insert_with(|| {
            let ((typed, reading), device) = (oneshot::channel(), self.device.try_clone());
            std::thread::spawn(move || device.map(|device| typed.send(read(device))));
            reading
        });
        let keys = reading.await.unwrap_or(Keys::HungUp);
        self.reading = None;
        keys
    }

    /// Like `keys`, but waits for a whole line.
    pub async fn line(&mut self) -> Keys {
        while !self.line.iter().any(|key| b"\r\n".contains(key)) {
            match self.keys().await {
                Keys::Typed(keys) => self.line.extend(keys),
                other => return other,
            }
        }
        Keys::Typed(std::mem::take(&mut self.line))
    }

    /// Every key then arrives as it is typed, but for Ctrl-C, which still cancels.
    pub fn enter_raw_mode(&self) -> Result<()> {
        let before = tcgetattr(&self.device)?;
        let mut raw = before.clone();
        raw.make_raw();
        raw.local_modes |= LocalModes::ISIG;
        // The command's terminal has added its carriage returns, but a pipe's reader on this one may not have.
        raw.output_modes = before.output_modes;
        let disabled = if cfg!(target_os = "macos") { 0xff } else { 0 };
        [SpecialCodeIndex::VSUSP, SpecialCodeIndex::VQUIT]
            .into_iter()
            .for_each(|key| raw.special_codes[key] = disabled);
        if let Ok(mut saved) = BEFORE_RAW_MODE.lock() {
            saved.get_or_insert((self.device.try_clone()?, before));
        }
        Ok(tcsetattr(&self.device, OptionalActions::Now, &raw)?)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        leave_raw_mode();
    }
}

/// Call with what a command shows on the lent terminal.
pub fn note_modes(shown: &[u8]) {
    for at in shown.windows(3).enumerate().filter(|(_, start)| start == b"\x1b[?").map(|(at, _)| at + 3) {
        HAS_SET_MODES.store(true, Ordering::Relaxed);
        if let Some([switch, ..]) = shown[at..].strip_prefix(b"1049") {
            IS_ON_ALTERNATE_SCREEN.store(*switch == b'h', Ordering::Relaxed);
        }
    }
}

pub fn leave_raw_mode() {
    /// The cursor shown; cursor keys, mouse, focus and paste reports, and colours as usual.
    const USUAL_MODES: &str = "\x1b[?25h\x1b[?1;1000;1002;1003;1004;1006;2004l\x1b[0m";
    if let Some((mut device, before)) = BEFORE_RAW_MODE.lock().ok().and_then(|mut saved| saved.take()) {
        for (flag, reset) in [(&IS_ON_ALTERNATE_SCREEN, "\x1b[?1049l"), (&HAS_SET_MODES, USUAL_MODES)] {
            let _ = flag.swap(false, Ordering::Relaxed).then(|| device.write_all(reset.as_bytes()));
        }
        let _ = tcsetattr(device, OptionalActions::Now, &before);
    }
}

fn read(mut device: File) -> Keys {
    let mut keys = vec![0; 4096];
    match device.read(&mut keys) {
        Ok(length @ 1..) => Keys::Typed(keys[..length].to_vec()),
        _ if tcgetattr(&device).is_ok() => Keys::EndOfInput,
        _ => Keys::HungUp,
    }
}
