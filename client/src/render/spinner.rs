//! A status line that shows the current activity and its duration while no output arrives.

use std::io;
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthChar;

use crate::screen;

const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const FRAME_MILLIS: usize = 100;
/// The spinner appears only after this long without output.
const IDLE_DELAY: Duration = Duration::from_millis(300);
const MAX_LINE_BYTES: usize = 16 << 10;
const TAB_COLUMNS: usize = 8;

pub struct Spinner {
    activity: &'static str,
    activity_start: Instant,
    last_output: Instant,
    /// The output on the line that the cursor is on.
    current_line: Vec<u8>,
}

impl Spinner {
    pub fn new() -> Self {
        Self {
            activity: "working",
            activity_start: Instant::now(),
            last_output: Instant::now(),
            current_line: Vec::new(),
        }
    }

    pub fn start_activity(&mut self, activity: &'static str) {
        self.activity = activity;
        self.activity_start = Instant::now();
    }

    pub fn record_output(&mut self, mut bytes: &[u8]) {
        self.last_output = Instant::now();
        if let Some(line_end) = bytes.iter().rposition(|byte| b"\r\n".contains(byte)) {
            self.current_line.clear();
            bytes = &bytes[line_end + 1..];
        }
        let room = MAX_LINE_BYTES - self.current_line.len();
        self.current_line.extend(bytes.iter().take(room));
    }

    /// Whether output has paused, so that a spinner is worth showing.
    pub fn is_due(&self) -> bool {
        self.last_output.elapsed() >= IDLE_DELAY
    }

    /// Such as `⠋ thinking 3 s`.
    pub fn text(&self) -> String {
        let elapsed = self.activity_start.elapsed();
        let frame = FRAMES[elapsed.as_millis() as usize / FRAME_MILLIS % FRAMES.len()];
        format!("{frame} {} {}", self.activity, format_duration(elapsed))
    }

    /// Draws `lines` below the output, unless that would harm it.
    pub fn draw(&self, lines: &[String]) -> io::Result<()> {
        if lines.is_empty() || screen::columns(io::stderr()).is_some_and(|columns| self.row_may_be_full(columns)) {
            screen::clear_status();
            return Ok(());
        }
        screen::show_status(lines)
    }

    /// In a full row the cursor rests on the last character, which drawing the status line would erase.
    fn row_may_be_full(&self, columns: usize) -> bool {
        let line = String::from_utf8_lossy(&self.current_line);
        let mut column = 0;
        for c in anstream::adapter::strip_str(&line).flat_map(str::chars) {
            let width = match c {
                '\t' => TAB_COLUMNS - column % TAB_COLUMNS,
                _ => c.width().unwrap_or(0),
            };
            if column + width > columns {
                column = 0;
            }
            column += width;
        }
        column >= columns || self.current_line.len() == MAX_LINE_BYTES
    }
}

fn format_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    if seconds < 60 {
        format!("{seconds} s")
    } else {
        format!("{} min {} s", seconds / 60, seconds % 60)
    }
}
