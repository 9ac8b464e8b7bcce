//! Shows what is going on, and for how long, whenever nothing else moves.

use std::io;
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthChar;

use super::QUIET;
use crate::{screen, wrap};

const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const STILL_FOR: Duration = Duration::from_millis(300);
const LONGEST_LINE: usize = 16 << 10;

pub struct Spinner {
    activity: &'static str,
    since: Instant,
    last_moved: Instant,
    /// The line that the cursor is on.
    open_line: Vec<u8>,
}

impl Spinner {
    pub fn new() -> Self {
        Self {
            activity: "working",
            since: Instant::now(),
            last_moved: Instant::now(),
            open_line: Vec::new(),
        }
    }

    pub fn begin(&mut self, activity: &'static str) {
        (self.activity, self.since) = (activity, Instant::now());
    }

    pub fn note_written(&mut self, bytes: &[u8]) {
        self.last_moved = Instant::now();
        let start = bytes
            .iter()
            .rposition(|byte| b"\r\n".contains(byte))
            .map_or(0, |end| end + 1);
        if start > 0 {
            self.open_line.clear();
        }
        self.open_line
            .extend(bytes[start..].iter().take(LONGEST_LINE - self.open_line.len()));
    }

    pub fn draw(&self) -> io::Result<()> {
        let columns = screen::columns(io::stderr());
        if self.last_moved.elapsed() < STILL_FOR || columns.is_some_and(|columns| self.fills_row(columns)) {
            return Ok(());
        }
        let elapsed = self.since.elapsed();
        let time = match elapsed.as_secs() {
            seconds @ ..60 => format!("{seconds} s"),
            seconds => format!("{} min {} s", seconds / 60, seconds % 60),
        };
        let line = format!(
            "{} {} {time}",
            FRAMES[elapsed.as_millis() as usize / 100 % FRAMES.len()],
            self.activity
        );
        screen::show_status(&format!("{QUIET}{}{QUIET:#}", wrap::cut(&line, columns)))
    }

    /// The cursor then rests on the last character, which erasing would take away.
    fn fills_row(&self, columns: usize) -> bool {
        let line = String::from_utf8_lossy(&self.open_line);
        let column = anstream::adapter::strip_str(&line)
            .flat_map(str::chars)
            .fold(0, |column, c| {
                let width = if c == '\t' {
                    8 - column % 8
                } else {
                    c.width().unwrap_or(0)
                };
                if column + width > columns {
                    width
                } else {
                    column + width
                }
            });
        column >= columns || self.open_line.len() == LONGEST_LINE
    }
}
