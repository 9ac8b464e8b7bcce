//! Reads git's own files. Running git instead could run the repository's code, through its fsmonitor or its filters.

pub mod config;
mod dirs;
mod ignore_rules;
mod index;
pub mod state;

pub use self::dirs::GitDirs;
pub use self::ignore_rules::IgnoreRules;
pub use self::index::{Lookup, Tracked, blobs_in_index, index_digest};
