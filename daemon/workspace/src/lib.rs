//! Everything that devhelp knows about a repository, or does to its files. Nothing here starts a process.

#![deny(unsafe_code)]

pub mod changes;
pub mod docs;
pub mod files;
pub mod folders;
pub mod git;
pub mod index;
pub mod install_hint;
pub mod layer;
mod masking;
pub mod root;
pub mod secrets;
pub mod shell;
pub mod stamp;
pub mod tasks;
pub mod toolchain;
pub mod view;
pub mod virtualenv;
pub mod words;
