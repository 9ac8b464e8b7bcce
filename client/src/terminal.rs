//! The person's terminal: for questions, and on loan to an approved command. Piped input is never an answer.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use devhelp_proto::v1::Window;
use rustix::event::{FdSetElement, FdSetIter, fd_set_insert, fd_set_num_elements, select};
use rustix::io::Errno;
use rustix::termios::{
    LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios, tcflush, tcgetattr, tcgetpgrp, tcgetwinsize,
    tcsetattr,
};
use tokio::sync::oneshot;

use crate::screen::{self, Look};

/// The settings to put back, kept where a thread that is about to exit the process can reach them.
static BEFORE_RAW_MODE: Mutex<Option<(File, Termios)>> = Mutex::new(None);
/// What a command that is stopped has no chance to set back.
static HAS_SET_MODES: AtomicBool = AtomicBool::new(false);
static IS_ON_ALTERNATE_SCREEN: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    device: File,
    /// Dropping the pipe calls the read off, so that it takes no keys from whoever reads next.
    reading: Option<(oneshot::Receiver<Keys>, PipeWriter)>,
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
        let from_stdin = || {
            stdin
                .is_terminal()
                .then(|| stdin.as_fd().try_clone_to_owned().ok().map(File::from))
                .flatten()
        };
        let device = writable("/dev/tty").or_else(from_stdin)?;
        // A background job that read from the terminal would be stopped, unseen.
        let in_background = tcgetpgrp(&device).is_ok_and(|group| group != rustix::process::getpgrp());
        (!in_background).then_some(Self {
            device,
            reading: None,
            line: Vec::new(),
        })
    }

    pub fn look(&self) -> Look {
        Look::of(&self.device)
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
        screen::clear_status();
        (&self.device).write_all(text.as_ref())
    }

    /// Shows a prompt. Whatever was typed before it appeared is thrown away.
    pub fn prompt(&mut self, text: &str) -> Result<()> {
        self.stop_reading();
        tcflush(&self.device, QueueSelector::IFlush)?;
        self.line.clear();
        Ok(self.write(text)?)
    }

    pub fn stop_reading(&mut self) {
        self.reading = None;
    }

    /// Safe to cancel.
    pub async fn keys(&mut self) -> Keys {
        if self.reading.is_none() {
            let (Ok(device), Ok((called_off, call_off))) = (self.device.try_clone(), io::pipe()) else {
                return Keys::HungUp;
            };
            let (typed, reading) = oneshot::channel();
            std::thread::spawn(move || has_keys(&device, &called_off).then(|| typed.send(read(device))));
            self.reading = Some((reading, call_off));
        }
        let keys = match &mut self.reading {
            Some((reading, _)) => reading.await.ok(),
            None => None,
        };
        self.stop_reading();
        keys.unwrap_or(Keys::HungUp)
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
        let before = self.remember_modes()?;
        let mut raw = before.clone();
        raw.make_raw();
        raw.local_modes |= LocalModes::ISIG;
        // The command's terminal has added its carriage returns, but a pipe's reader on this one may not have.
        raw.output_modes = before.output_modes;
        let disabled = if cfg!(target_os = "macos") { 0xff } else { 0 };
        [SpecialCodeIndex::VSUSP, SpecialCodeIndex::VQUIT]
            .into_iter()
            .for_each(|key| raw.special_codes[key] = disabled);
        Ok(tcsetattr(&self.device, OptionalActions::Now, &raw)?)
    }

    /// They are put back when this is dropped, or a signal ends the process.
    pub fn remember_modes(&self) -> Result<Termios> {
        let modes = tcgetattr(&self.device)?;
        if let Ok(mut saved) = BEFORE_RAW_MODE.lock() {
            saved.get_or_insert((self.device.try_clone()?, modes.clone()));
        }
        Ok(modes)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        leave_raw_mode();
    }
}

/// Call with what a command shows on the lent terminal.
pub fn note_modes(shown: &[u8]) {
    for at in shown
        .windows(3)
        .enumerate()
        .filter(|(_, start)| start == b"\x1b[?")
        .map(|(at, _)| at + 3)
    {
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
            let _ = flag
                .swap(false, Ordering::Relaxed)
                .then(|| device.write_all(reset.as_bytes()));
        }
        let _ = tcsetattr(device, OptionalActions::Now, &before);
    }
}

/// With `select`, since macOS cannot `poll` a terminal.
fn has_keys(device: &File, called_off: &PipeReader) -> bool {
    let descriptors = [device.as_raw_fd(), called_off.as_raw_fd()];
    let bound = descriptors[0].max(descriptors[1]) + 1;
    loop {
        let mut ready = vec![FdSetElement::default(); fd_set_num_elements(descriptors.len(), bound)];
        descriptors
            .iter()
            .for_each(|descriptor| fd_set_insert(&mut ready, *descriptor));
        // SAFETY: both descriptors are borrowed, and so open.
        match unsafe { select(bound, Some(&mut ready), None, None, None) } {
            Err(Errno::INTR) => {}
            selected => return selected.is_ok() && FdSetIter::new(&ready).all(|ready| ready != descriptors[1]),
        }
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
