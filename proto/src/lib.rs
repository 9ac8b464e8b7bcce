//! The gRPC API, and the few things on which the client and the daemon must agree.

#![forbid(unsafe_code)]

pub mod command;
pub mod confinement;
pub mod decision;
pub mod error;
pub mod exit;
pub mod home;
mod json;
pub mod limits;
pub mod question;
pub mod rlimits;
pub mod text;
pub mod wire;

pub mod v1 {
    tonic::include_proto!("devhelp.v1");
}

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Rises when the daemon starts to send something that the client cannot do without. Revision 1 has the typed fields.
pub const API_REVISION: u32 = 1;

/// The prefix of the model name in a session that holds one tool call relayed from an MCP client.
pub const RELAY_PREFIX: &str = "mcp:";

/// The prompt that `devhelp setup` sends to the builtin model.
pub const SETUP_PROMPT: &str = "get me set up";

/// The encoded file descriptor set, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
