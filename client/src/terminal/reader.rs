//! A cancellable read from the terminal, on a thread of its own.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;

use rustix::event::{FdSetElement, FdSetIter, fd_set_insert, fd_set_num_elements, select};
use rustix::io::Errno;
use rustix::termios::tcgetattr;
use tokio::sync::oneshot;

use super::Input;

/// Dropping this value cancels the read, so that it takes no keys from the terminal's next reader.
pub struct PendingRead {
    result: oneshot::Receiver<Input>,
    /// Closing this pipe wakes the reading thread.
    _cancel: PipeWriter,
}

impl PendingRead {
    pub fn start(device: &File) -> io::Result<Self> {
        let device = device.try_clone()?;
        let (cancel_reader, cancel_writer) = io::pipe()?;
        let (sender, receiver) = oneshot::channel();
        std::thread::spawn(move || {
            if wait_until_readable(&device, &cancel_reader) {
                let _ = sender.send(read(device));
            }
        });
        Ok(Self {
            result: receiver,
            _cancel: cancel_writer,
        })
    }

    pub async fn wait(&mut self) -> Input {
        (&mut self.result).await.unwrap_or(Input::HungUp)
    }
}

/// Returns false if the read was cancelled or the wait failed. Uses `select` because macOS cannot `poll` a terminal.
#[expect(unsafe_code, reason = "`select` takes raw descriptors")]
fn wait_until_readable(device: &File, cancel: &PipeReader) -> bool {
    let device_fd = device.as_raw_fd();
    let cancel_fd = cancel.as_raw_fd();
    let fd_bound = device_fd.max(cancel_fd) + 1;
    loop {
        let mut ready = vec![FdSetElement::default(); fd_set_num_elements(2, fd_bound)];
        fd_set_insert(&mut ready, device_fd);
        fd_set_insert(&mut ready, cancel_fd);
        // SAFETY: both descriptors are borrowed, so they stay open during the call.
        match unsafe { select(fd_bound, Some(&mut ready), None, None, None) } {
            Ok(_) => return FdSetIter::new(&ready).all(|fd| fd != cancel_fd),
            Err(Errno::INTR) => {}
            Err(_) => return false,
        }
    }
}

fn read(mut device: File) -> Input {
    let mut buffer = [0; 4096];
    match device.read(&mut buffer) {
        Ok(length) if length > 0 => Input::Bytes(buffer[..length].to_vec()),
        // Ctrl-D and a hang-up both end the input, but only a live terminal still reports its modes.
        _ if tcgetattr(&device).is_ok() => Input::Eof,
        _ => Input::HungUp,
    }
}
