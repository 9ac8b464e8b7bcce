//! Restores the terminal's modes, which a command that is killed cannot do itself.
//!
//! The state is global so that the signal thread can restore the terminal just before it exits the process.

use std::fs::File;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

const PRIVATE_MODE_PREFIX: &[u8] = b"\x1b[?";
const ALTERNATE_SCREEN_MODE: &[u8] = b"1049";
const LEAVE_ALTERNATE_SCREEN: &[u8] = b"\x1b[?1049l";
/// Shows the cursor, and resets cursor keys, mouse, focus and paste reporting, and colours.
const RESET_PRIVATE_MODES: &[u8] = b"\x1b[?25h\x1b[?1;1000;1002;1003;1004;1006;2004l\x1b[0m";

static SAVED_MODES: Mutex<Option<(File, Termios)>> = Mutex::new(None);
static PRIVATE_MODES_CHANGED: AtomicBool = AtomicBool::new(false);
static ON_ALTERNATE_SCREEN: AtomicBool = AtomicBool::new(false);

/// Returns the current modes, and keeps them for [`restore`] unless earlier ones are already kept.
pub(super) fn save(device: &File) -> Result<Termios> {
    let modes = tcgetattr(device)?;
    if let Ok(mut saved) = SAVED_MODES.lock() {
        saved.get_or_insert((device.try_clone()?, modes.clone()));
    }
    Ok(modes)
}

/// Records the mode changes in output that is sent to the terminal, so that [`restore`] can undo them.
pub fn track_escapes(output: &[u8]) {
    for start in 0..output.len() {
        let Some(mode) = output[start..].strip_prefix(PRIVATE_MODE_PREFIX) else {
            continue;
        };
        PRIVATE_MODES_CHANGED.store(true, Ordering::Relaxed);
        if let Some([action, ..]) = mode.strip_prefix(ALTERNATE_SCREEN_MODE) {
            ON_ALTERNATE_SCREEN.store(*action == b'h', Ordering::Relaxed);
        }
    }
}

/// Restores the saved modes, if any. Errors are ignored because the terminal may be gone.
pub fn restore() {
    let saved = SAVED_MODES.lock().ok().and_then(|mut saved| saved.take());
    let Some((mut device, modes)) = saved else {
        return;
    };
    if ON_ALTERNATE_SCREEN.swap(false, Ordering::Relaxed) {
        let _ = device.write_all(LEAVE_ALTERNATE_SCREEN);
    }
    if PRIVATE_MODES_CHANGED.swap(false, Ordering::Relaxed) {
        let _ = device.write_all(RESET_PRIVATE_MODES);
    }
    let _ = tcsetattr(device, OptionalActions::Now, &modes);
}
