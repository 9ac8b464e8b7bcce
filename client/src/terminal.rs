//! Puts a question to the person at the terminal. Piped input is never an answer.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;

use anyhow::Result;
use rustix::termios::{QueueSelector, tcflush, tcgetattr, tcgetpgrp};
use tokio::sync::oneshot;

use crate::screen;

pub struct Terminal {
    device: File,
    /// A read cannot be called off, so one left over from an earlier question serves the next.
    reading: Option<oneshot::Receiver<Typed>>,
}

pub enum Typed {
    Line(String),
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
        (!in_background).then_some(Self { device, reading: None })
    }

    pub fn wants_colour(&self) -> bool {
        screen::wants_colour(&self.device)
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        (&self.device).write_all(text.as_bytes())
    }

    /// Shows a prompt. Whatever was typed before it appeared is thrown away.
    pub fn prompt(&mut self, text: &str) -> Result<()> {
        tcflush(&self.device, QueueSelector::IFlush)?;
        if self.reading.as_ref().is_none_or(|reading| !reading.is_empty()) {
            let (typed, reading) = oneshot::channel();
            let device = self.device.try_clone()?;
            std::thread::spawn(move || typed.send(read_line(device)));
            self.reading = Some(reading);
        }
        Ok(self.write(text)?)
    }

    /// Safe to cancel.
    pub async fn typed(&mut self) -> Typed {
        let Some(reading) = &mut self.reading else { return std::future::pending().await };
        let typed = reading.await.unwrap_or(Typed::HungUp);
        self.reading = None;
        typed
    }
}

fn read_line(mut device: File) -> Typed {
    let mut line = Vec::new();
    let mut byte = [0];
    loop {
        match device.read_exact(&mut byte) {
            Ok(()) if matches!(byte, [b'\n' | b'\r']) => {
                return Typed::Line(String::from_utf8_lossy(&line).into_owned());
            }
            Ok(()) => line.extend(byte),
            Err(_) if tcgetattr(&device).is_ok() => return Typed::EndOfInput,
            Err(_) => return Typed::HungUp,
        }
    }
}
