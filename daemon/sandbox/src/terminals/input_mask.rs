//! Keeps what the user types out of the output that is stored and sent to a model.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// Masking anything shorter would garble the output.
const MIN_MASKED_BYTES: usize = 4;
const REPLACEMENT: &[u8] = b"[typed]";

const BACKSPACE: char = '\x08';
const DELETE: char = '\x7f';
const CTRL_U: char = '\x15';
const CTRL_W: char = '\x17';

static ESCAPE_SEQUENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\x1b[\[O][0-9;]*[@-~]").expect("the pattern is valid"));

#[derive(Default)]
pub struct InputMask {
    /// The keys of the line that is being typed.
    current_line: Vec<u8>,
    /// The longest line comes first, so that masking a shorter one leaves no part of it behind.
    entered_lines: Vec<Vec<u8>>,
    /// How many lines were entered whose echo has not ended yet.
    pending_echoes: usize,
}

impl InputMask {
    pub fn record_keys(&mut self, keys: &[u8]) {
        for &key in keys {
            if key != b'\r' && key != b'\n' {
                self.current_line.push(key);
                continue;
            }
            if !self.current_line.is_empty() {
                self.pending_echoes += 1;
            }
            self.end_line();
        }
    }

    /// Returns `output` without what the user typed.
    ///
    /// From the first key of a line until that line ends on the screen, all output may be its echo, and is dropped.
    pub fn mask(&mut self, output: &[u8]) -> Vec<u8> {
        let mut masked = Vec::new();
        for piece in output.split_inclusive(|byte| *byte == b'\n') {
            let may_be_echo = self.pending_echoes > 0 || !self.current_line.is_empty();
            if !may_be_echo {
                masked.extend(self.mask_entered_lines(piece));
            } else if piece.ends_with(b"\n") {
                masked.extend_from_slice(REPLACEMENT);
                masked.push(b'\n');
                if self.pending_echoes > 0 {
                    self.pending_echoes -= 1;
                } else {
                    // A single key, as for a y/N prompt, is answered without Enter.
                    self.end_line();
                }
            }
        }
        masked
    }

    fn mask_entered_lines(&self, output: &[u8]) -> Vec<u8> {
        let mut masked = output.to_vec();
        for line in &self.entered_lines {
            masked = mask_occurrences(&masked, line);
        }
        masked
    }

    fn end_line(&mut self) {
        let keys = std::mem::take(&mut self.current_line);
        for line in [apply_line_editing(&keys), keys] {
            if line.len() >= MIN_MASKED_BYTES {
                self.entered_lines.push(line);
            }
        }
        self.entered_lines.sort_by_key(|line| std::cmp::Reverse(line.len()));
        self.entered_lines.dedup();
    }
}

/// The line as the command reads it: after corrections, and without the escape sequences around a paste.
fn apply_line_editing(keys: &[u8]) -> Vec<u8> {
    let plain_keys = ESCAPE_SEQUENCE.replace_all(keys, b"");
    let mut line = String::new();
    for key in String::from_utf8_lossy(&plain_keys).chars() {
        match key {
            BACKSPACE | DELETE => {
                line.pop();
            }
            CTRL_U => line.clear(),
            CTRL_W => {
                let last_word_start = line.trim_end().rfind(' ').map_or(0, |space| space + 1);
                line.truncate(last_word_start);
            }
            _ => line.push(key),
        }
    }
    line.trim().into()
}

fn mask_occurrences(output: &[u8], line: &[u8]) -> Vec<u8> {
    let mut masked = Vec::new();
    let mut copied_to = 0;
    for start in memchr::memmem::find_iter(output, line) {
        masked.extend_from_slice(&output[copied_to..start]);
        masked.extend_from_slice(REPLACEMENT);
        copied_to = start + line.len();
    }
    masked.extend_from_slice(&output[copied_to..]);
    masked
}
