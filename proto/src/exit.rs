//! Exit codes, and the one kind of error that is the caller's to fix.

use std::fmt;

pub const DONE: u8 = 0;
pub const FAILED: u8 = 1;
pub const BAD_INPUT: u8 = 2;
pub const LIMIT: u8 = 75;
pub const NOT_APPROVED: u8 = 77;
pub const TIMED_OUT: u8 = 124;
pub const CANNOT_EXECUTE: u8 = 126;
pub const NOT_FOUND: u8 = 127;
pub const INTERRUPTED: u8 = 130;

/// Bad usage or input. The message names the cause and the next step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadInput(pub String);

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}

/// Returns early with a [`BadInput`].
#[macro_export]
macro_rules! bad_input {
    ($($message:tt)*) => {
        return Err($crate::exit::BadInput(format!($($message)*)).into())
    };
}
