//! The turns and direct runs that are in progress.

mod runs;
mod turn;
mod turns;

pub use runs::Runs;
pub use turn::{Progress, Turn};
pub use turns::{IdleSession, Turns, Unavailable};
