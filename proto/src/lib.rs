//! The gRPC API, and the few things on which the client and the daemon must agree.

pub mod command;
mod command_preview;
mod command_wire;
pub mod exit;
pub mod home;
pub mod limits;
pub mod rlimits;
pub mod text;

pub mod v1 {
    tonic::include_proto!("devhelp.v1");
}

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Starts the model's name in a session that is one call of another agent's.
pub const RELAY_PREFIX: &str = "mcp:";

/// For gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
