//! What every other part of the daemon shares: the caller, the config, events and the audit log.

#![forbid(unsafe_code)]

pub mod audit;
pub mod caller;
pub mod config;
pub mod event;
pub mod excerpt;
pub mod files;
pub mod host;
pub mod ids;
pub mod masked;
pub mod outcome;
pub mod threads;
pub mod time;
pub mod usage;
