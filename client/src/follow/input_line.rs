//! The line that the user types while a turn runs. It only edits text: the renderer draws it.

use std::time::{Duration, Instant};

use crate::render::Typed;

const ESCAPE: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// An escape that nothing follows within this time is the Esc key, and not the start of another key's sequence.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(50);

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Send(String),
    Stop,
    Unfold,
    Suspend,
}

#[derive(Default)]
pub struct InputLine {
    before_cursor: String,
    after_cursor: String,
    /// The start of a key's bytes.
    partial_key: Vec<u8>,
    last_input: Option<Instant>,
    is_pasting: bool,
    follows_cr: bool,
}

impl InputLine {
    pub fn typed<'a>(&'a self, queued: &'a [String]) -> Typed<'a> {
        Typed {
            before_cursor: &self.before_cursor,
            after_cursor: &self.after_cursor,
            queued,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.before_cursor.is_empty() && self.after_cursor.is_empty()
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.before_cursor) + &std::mem::take(&mut self.after_cursor)
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<Action> {
        self.last_input = Some(Instant::now());
        let input = [&std::mem::take(&mut self.partial_key), bytes].concat();
        let mut rest = &input[..];
        let mut actions = Vec::new();
        while let Some(length) = key_length(rest) {
            let (key, after) = rest.split_at(length);
            actions.extend(self.press(key));
            rest = after;
        }
        self.partial_key = rest.to_vec();
        actions
    }

    /// Call this now and then, since only time tells that an escape was the Esc key.
    pub fn poll(&mut self) -> Option<Action> {
        let has_waited = self.last_input.is_some_and(|time| time.elapsed() >= ESCAPE_TIMEOUT);
        let is_escape_key = self.partial_key == [ESCAPE] && has_waited && !self.is_pasting;
        is_escape_key.then(|| {
            self.partial_key.clear();
            Action::Stop
        })
    }

    fn press(&mut self, key: &[u8]) -> Option<Action> {
        let (before, after) = (&mut self.before_cursor, &mut self.after_cursor);
        let follows_cr = std::mem::replace(&mut self.follows_cr, key == b"\r");
        match key {
            b"\n" if follows_cr => {}
            PASTE_START | PASTE_END => self.is_pasting = key == PASTE_START,
            b"\r" | b"\n" if self.is_pasting => before.push('\n'),
            b"\t" => before.push('\t'),
            [..0x20 | 0x7f, ..] if self.is_pasting => {}
            b"\r" | b"\n" => {
                return Some(self.take())
                    .filter(|line| !line.trim().is_empty())
                    .map(Action::Send);
            }
            b"\x1b\r" | b"\x1b\n" => before.push('\n'),
            b"\x1b" => return Some(Action::Stop),
            // The control keys are those of readline, but for Ctrl-O.
            b"\x0f" => return Some(Action::Unfold),
            b"\x1a" => return Some(Action::Suspend),
            b"\x7f" | b"\x08" => drop(before.pop()),
            b"\x04" | b"\x1b[3~" => drop(after.drain(..after.ceil_char_boundary(1))),
            b"\x15" => before.clear(),
            b"\x0b" => after.clear(),
            b"\x17" | b"\x1b\x7f" => before.truncate(before.trim_end().trim_end_matches(|c| c != ' ').len()),
            b"\x02" | b"\x1b[D" | b"\x1bOD" => after.insert_str(0, &String::from_iter(before.pop())),
            b"\x06" | b"\x1b[C" | b"\x1bOC" => before.extend(after.drain(..after.ceil_char_boundary(1))),
            b"\x01" | b"\x1b[H" | b"\x1bOH" | b"\x1b[1~" => after.insert_str(0, &std::mem::take(before)),
            b"\x05" | b"\x1b[F" | b"\x1bOF" | b"\x1b[4~" => before.push_str(&std::mem::take(after)),
            [..0x20, ..] => {}
            text => before.push_str(&String::from_utf8_lossy(text)),
        }
        None
    }
}

/// How many bytes the first key has. `None` if they have not all come yet.
fn key_length(bytes: &[u8]) -> Option<usize> {
    let length = match bytes {
        [] | [ESCAPE] => return None,
        [ESCAPE, ESCAPE, b'[' | b'O', ..] => 1 + key_length(&bytes[1..])?,
        [ESCAPE, ESCAPE, ..] => 1,
        [ESCAPE, b'[', rest @ ..] => 3 + rest.iter().position(|byte| !(0x20..0x40).contains(byte))?,
        [ESCAPE, b'O', ..] => 3,
        [ESCAPE, ..] => 2,
        [first, ..] => (first.leading_ones() as usize).clamp(1, 4),
    };
    (length <= bytes.len()).then_some(length)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const KEYS: &str =
        "wrong\x15use  pnpx\x7fm\x1b[H漢\x1b[D\x1b[3~é\x05\x1b[1;5A one\x17\x1b[200~a\r\nb\x0f\x1b[201~\x0f\nrest";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn where_the_keys_are_split_does_not_matter(size in 1..20usize) {
            let mut line = InputLine::default();
            let actions: Vec<Action> = KEYS.as_bytes().chunks(size).flat_map(|keys| line.push(keys)).collect();
            prop_assert_eq!(actions, [Action::Unfold, Action::Send("éuse  pnpm a\nb".to_owned())]);
            prop_assert_eq!(line.take(), "rest");
        }

        #[test]
        fn after_any_bytes_the_line_can_still_be_typed_on(noise: Vec<u8>) {
            let mut line = InputLine::default();
            line.push(&noise);
            line.push(b"....end");
            prop_assert!(line.take().contains("nd"));
        }
    }
}
