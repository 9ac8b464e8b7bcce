//! Validates the id of an undo step.

use std::fmt;

const STEP_ID_LEN: usize = 10;

#[derive(Debug)]
pub struct InvalidStepId;

impl fmt::Display for InvalidStepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it is no step's id. `devhelp undo --list` shows them")
    }
}

impl std::error::Error for InvalidStepId {}

/// The check is strict so that `devhelp undo that` fails to parse, and is offered as a prompt instead.
pub fn parse(word: &str) -> Result<String, InvalidStepId> {
    let is_id_byte = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    if word.len() == STEP_ID_LEN && word.bytes().all(is_id_byte) {
        Ok(word.to_owned())
    } else {
        Err(InvalidStepId)
    }
}
