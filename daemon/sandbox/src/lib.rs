//! Runs commands, confined where the machine allows. This is the only crate of the daemon that starts processes.
//!
//! [`Sandboxes`] picks a tier for a request and gives a [`Sandbox`], which hands out [`working_copy`] objects.
//! A working copy asks [`spec`] what a command may see and write, and a supervisor in [`process`] enforces that.
//! For a command on an [`engine`], that supervisor's parent is the [`remote`] one, on the other machine.

pub mod engine;
pub mod gateway;
mod notify;
pub mod open_files;
mod permissions;
mod probes;
pub mod process;
pub mod remote;
mod sandbox;
mod sandboxes;
mod spares;
pub mod spec;
pub mod terminals;
mod tier;
mod twins;
pub mod working_copy;

pub use notify::notify;
pub use permissions::Permissions;
pub use sandbox::Sandbox;
pub use sandboxes::Sandboxes;
pub use tier::{Tier, WhyLowered};
