//! Removes escape sequences from a command's output. Many tools print colours even into a pipe.

const ESCAPE: char = '\x1b';
const BELL: char = '\x07';

/// A sequence may be split between two chunks of output, so each stream needs a filter of its own.
#[derive(Default)]
pub struct EscapeFilter(State);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    AfterEscape,
    /// After `ESC (` and the like, which choose a character set.
    Intermediate,
    /// After `ESC [`: a colour or a cursor move.
    Csi,
    /// After `ESC ]` and the like: a title, a link's address or the clipboard.
    ControlString,
}

impl EscapeFilter {
    /// Returns the text without its sequences. Other control characters stay, so the result still needs `inert`.
    pub fn push(&mut self, chunk: &str) -> String {
        let mut text = String::with_capacity(chunk.len());
        for c in chunk.chars() {
            self.0 = match (self.0, c) {
                (_, ESCAPE) => State::AfterEscape,
                (State::AfterEscape, '[') => State::Csi,
                (State::AfterEscape, ']' | 'P' | 'X' | '^' | '_') => State::ControlString,
                (State::AfterEscape | State::Intermediate, ' '..='/') => State::Intermediate,
                (State::AfterEscape | State::Intermediate, '0'..='~') => State::Text,
                (State::Csi, ' '..='?') => State::Csi,
                (State::Csi, '@'..='~') => State::Text,
                (State::ControlString, BELL) => State::Text,
                // A string that is never closed must not hide the lines after it.
                (State::ControlString, _) if c != '\n' => State::ControlString,
                _ => {
                    text.push(c);
                    State::Text
                }
            };
        }
        text
    }
}

/// For output that is not part of a stream.
pub fn without_escapes(output: &str) -> String {
    EscapeFilter::default().push(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_removed_wherever_the_output_is_split() {
        for (output, expected) in [
            ("\x1b[1m\x1b[38;5;46m RUN \x1b(B\x1b[m✓", " RUN ✓"),
            ("\x1bc\x1b[2K\x1b[?25la\x1b7", "a"),
            ("\x1b]0;title\x07a", "a"),
            ("\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\", "link"),
            ("\x1b]never closed\nFAILED\x1b[\nagain", "\nFAILED\nagain"),
        ] {
            for (position, _) in output.char_indices() {
                let mut filter = EscapeFilter::default();
                let text = filter.push(&output[..position]) + &filter.push(&output[position..]);
                assert_eq!(text, expected, "{output:?} split at {position}");
            }
        }
    }
}
