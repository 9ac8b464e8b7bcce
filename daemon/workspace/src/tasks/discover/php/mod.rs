//! The tasks of PHP projects.

mod composer;
mod console;

pub use composer::COMPOSER;
pub use console::CONSOLE_COMMANDS;
