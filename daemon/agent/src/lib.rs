//! The agent: the loop that asks a model and runs its calls, with the tools, the prompts and the builtin model.
//!
//! This crate cannot name the sandbox. It runs commands and changes files only through the gate.

#![forbid(unsafe_code)]

mod agent;
mod builtin;
mod context;
mod history;
mod model;
pub mod prompts;
mod relay;
mod role;
mod tools;

pub use agent::Agent;
pub use context::{AgentContext, AgentServices};
pub use history::SessionHistory;
pub use model::{BUILTIN, Model};
pub use relay::Relay;
