//! The user's terminal, which answers questions and can be relayed to an approved command.
//!
//! Answers are read only from the terminal, so piped input can never approve anything.

pub mod modes;
mod reader;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;

use anyhow::Result;
use devhelp_proto::v1::Window;
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios, tcflush, tcgetattr, tcgetpgrp,
    tcgetwinsize, tcsetattr,
};

use self::reader::PendingRead;
use crate::screen::{self, Capabilities};

/// The value that turns a special key off (`_POSIX_VDISABLE`).
const DISABLED_KEY: u8 = if cfg!(target_os = "macos") { 0xff } else { 0 };

const HIDE_CURSOR_AND_MARK_PASTES: &[u8] = b"\x1b[?25l\x1b[?2004h";

pub struct Terminal {
    device: File,
    pending_read: Option<PendingRead>,
    partial_line: Vec<u8>,
    is_listening: bool,
}

pub enum Input {
    Bytes(Vec<u8>),
    Eof,
    /// The terminal was closed. That does not count as an answer, so a question stays pending.
    HungUp,
}

impl Terminal {
    /// Returns `None` if the process has no terminal, or runs in the background.
    pub fn open() -> Option<Self> {
        let device = open_device()?;
        // A background job that reads from the terminal is stopped, and the user would not see why.
        if is_in_background(&device) {
            return None;
        }
        Some(Self {
            device,
            pending_read: None,
            partial_line: Vec::new(),
            is_listening: false,
        })
    }

    pub fn capabilities(&self) -> Capabilities {
        Capabilities::of(&self.device)
    }

    /// Returns the window's size, or zeros if the size is unknown.
    pub fn window(&self) -> Window {
        let Ok(size) = tcgetwinsize(&self.device) else {
            return Window::default();
        };
        Window {
            rows: size.ws_row.into(),
            columns: size.ws_col.into(),
            shows_output: false,
            shows_answer: false,
        }
    }

    pub fn write(&self, text: impl AsRef<[u8]>) -> io::Result<()> {
        screen::clear_status();
        (&self.device).write_all(text.as_ref())
    }

    /// Shows a prompt, and discards whatever was typed before the prompt appeared.
    pub fn prompt(&mut self, text: &str) -> Result<()> {
        self.stop_listening();
        self.stop_reading();
        tcflush(&self.device, QueueSelector::IFlush)?;
        self.partial_line.clear();
        self.write(text)?;
        Ok(())
    }

    pub fn stop_reading(&mut self) {
        self.pending_read = None;
    }

    /// Waits for the next input. This method is cancel safe.
    pub async fn read_keys(&mut self) -> Input {
        if self.pending_read.is_none() {
            self.pending_read = PendingRead::start(&self.device).ok();
        }
        let Some(pending_read) = &mut self.pending_read else {
            return Input::HungUp;
        };
        let input = pending_read.wait().await;
        self.stop_reading();
        input
    }

    /// Waits for a whole line. This method is cancel safe.
    pub async fn read_line(&mut self) -> Input {
        while !self.partial_line.iter().any(|key| b"\r\n".contains(key)) {
            match self.read_keys().await {
                Input::Bytes(keys) => self.partial_line.extend(keys),
                other => return other,
            }
        }
        Input::Bytes(std::mem::take(&mut self.partial_line))
    }

    /// Takes the keys for an input line. If that cannot be drawn, the terminal goes on showing and editing the line.
    pub fn listen(&mut self) -> Result<()> {
        if self.is_listening || is_in_background(&self.device) {
            return Ok(());
        }
        self.is_listening = true;
        if !Capabilities::of(&io::stderr()).colour {
            return Ok(());
        }
        let mut keys = self.save_modes()?;
        keys.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::IEXTEN;
        keys.input_modes -= InputModes::ICRNL;
        keys.special_codes[SpecialCodeIndex::VMIN] = 1;
        keys.special_codes[SpecialCodeIndex::VTIME] = 0;
        // Their signals would leave the terminal in these modes.
        keys.special_codes[SpecialCodeIndex::VSUSP] = DISABLED_KEY;
        keys.special_codes[SpecialCodeIndex::VQUIT] = DISABLED_KEY;
        tcsetattr(&self.device, OptionalActions::Now, &keys)?;
        modes::track_escapes(HIDE_CURSOR_AND_MARK_PASTES);
        Ok(self.write(HIDE_CURSOR_AND_MARK_PASTES)?)
    }

    /// The start of a line that the terminal still holds, because it edits the line itself.
    pub fn take_partial_line(&mut self) -> Result<Vec<u8>> {
        let modes = tcgetattr(&self.device)?;
        if !self.is_listening || !modes.local_modes.contains(LocalModes::ICANON) {
            return Ok(Vec::new());
        }
        self.stop_reading();
        let mut without_waiting = modes.clone();
        without_waiting.local_modes -= LocalModes::ICANON;
        without_waiting.special_codes[SpecialCodeIndex::VMIN] = 0;
        without_waiting.special_codes[SpecialCodeIndex::VTIME] = 0;
        tcsetattr(&self.device, OptionalActions::Now, &without_waiting)?;
        let mut typed = Vec::new();
        let read = self.device.read_to_end(&mut typed);
        tcsetattr(&self.device, OptionalActions::Now, &modes)?;
        Ok(read.map(|_| typed)?)
    }

    pub fn is_listening(&self) -> bool {
        self.is_listening
    }

    pub fn stop_listening(&mut self) {
        if std::mem::take(&mut self.is_listening) {
            self.stop_reading();
            screen::clear_status();
            modes::restore();
        }
    }

    pub fn ring_bell(&self) {
        if std::env::var_os("TERM").is_some_and(|term| term != "dumb") {
            let _ = self.write("\x07");
        }
    }

    /// Makes every key arrive as it is typed, except the one that cancels: Ctrl-C, or with `passes_ctrl_c`, Ctrl-\.
    pub fn enter_raw_mode(&self, passes_ctrl_c: bool) -> Result<()> {
        let original = self.save_modes()?;
        let mut raw = original.clone();
        raw.make_raw();
        raw.local_modes |= LocalModes::ISIG;
        // The command's pty adds its own carriage returns, but another program in the pipeline may rely on ours.
        raw.output_modes = original.output_modes;
        raw.special_codes[SpecialCodeIndex::VSUSP] = DISABLED_KEY;
        if passes_ctrl_c {
            raw.special_codes[SpecialCodeIndex::VINTR] = original.special_codes[SpecialCodeIndex::VQUIT];
        }
        raw.special_codes[SpecialCodeIndex::VQUIT] = DISABLED_KEY;
        tcsetattr(&self.device, OptionalActions::Now, &raw)?;
        Ok(())
    }

    /// Saves the current modes, which are restored when this terminal is dropped or a signal ends the process.
    pub fn save_modes(&self) -> Result<Termios> {
        modes::save(&self.device)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        modes::restore();
    }
}

fn is_in_background(device: &File) -> bool {
    tcgetpgrp(device).is_ok_and(|group| group != rustix::process::getpgrp())
}

fn open_device() -> Option<File> {
    if let Ok(device) = File::options().read(true).write(true).open("/dev/tty") {
        return Some(device);
    }
    let stdin = io::stdin();
    if !stdin.is_terminal() {
        return None;
    }
    stdin.as_fd().try_clone_to_owned().ok().map(File::from)
}
