//! Keeps what the user types out of the output that is stored and sent to a model.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// Masking anything shorter would garble the output.
const SHORTEST_MASKED: usize = 4;

#[derive(Default)]
pub struct Typing {
    keys: Vec<u8>,
    /// Longest first, so that no part of one is left over.
    entered: Vec<Vec<u8>>,
    /// Lines that were entered, and whose echo has not ended yet.
    echoes_due: usize,
}

impl Typing {
    pub fn note(&mut self, keys: &[u8]) {
        for key in keys {
            if b"\r\n".contains(key) {
                self.echoes_due += usize::from(!self.keys.is_empty());
                self.end_line();
            } else {
                self.keys.push(*key);
            }
        }
    }

    /// From the first key of a line to the end of that line on the screen, everything may be its echo.
    pub fn without_typed(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut kept = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.echoes_due == 0 && self.keys.is_empty() {
                kept.extend(
                    self.entered
                        .iter()
                        .fold(piece.to_vec(), |piece, line| masked(&piece, line)),
                );
            } else if piece.ends_with(b"\n") {
                kept.extend_from_slice(b"[typed]\n");
                // A single key, as for a y/N prompt, is answered without Enter.
                if self.echoes_due == 0 {
                    self.end_line();
                }
                self.echoes_due = self.echoes_due.saturating_sub(1);
            }
        }
        kept
    }

    fn end_line(&mut self) {
        let keys = std::mem::take(&mut self.keys);
        self.entered.extend(
            [edited(&keys), keys]
                .into_iter()
                .filter(|line| line.len() >= SHORTEST_MASKED),
        );
        self.entered.sort_by_key(|line| std::cmp::Reverse(line.len()));
        self.entered.dedup();
    }
}

/// The line as its reader gets it: after corrections, and without the marks around a paste.
fn edited(keys: &[u8]) -> Vec<u8> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\x1b[\[O][0-9;]*[@-~]").expect("it is valid"));
    let mut line = String::new();
    for key in String::from_utf8_lossy(&ESCAPE.replace_all(keys, b"")).chars() {
        match key {
            '\x08' | '\x7f' => line.truncate(line.floor_char_boundary(line.len().saturating_sub(1))),
            '\x15' => line.clear(),
            '\x17' => line.truncate(line.trim_end().rfind(' ').map_or(0, |space| space + 1)),
            _ => line.push(key),
        }
    }
    line.trim().into()
}

fn masked(text: &[u8], line: &[u8]) -> Vec<u8> {
    let (mut kept, mut from) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(text, line) {
        kept.extend([&text[from..at], b"[typed]"].concat());
        from = at + line.len();
    }
    [&kept, &text[from..]].concat()
}
