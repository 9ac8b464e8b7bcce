//! Runs commands, confined where the machine allows. This is the only crate of the daemon that starts processes.

pub mod open_files;
pub mod process;
pub mod spec;
pub mod terminals;
