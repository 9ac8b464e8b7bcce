//! Ids of sessions, dispatches, questions and undo steps.

const ID_LENGTH: usize = 10;
/// Characters that look alike (`0` and `o`; `1`, `i` and `l`) are left out.
const ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";

/// Returns a random id that is easy to read out and to type.
pub fn new_id() -> String {
    (0..ID_LENGTH)
        .map(|_| ALPHABET[fastrand::usize(..ALPHABET.len())] as char)
        .collect()
}
