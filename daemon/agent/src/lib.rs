//! The agent: the loop that asks a model and runs its calls, with the tools, the prompts and the builtin model.
//!
//! To add a tool, implement `tool::Tool` in a new file in `tools/`, and name that file in `tools/mod.rs`.
//!
//! This crate cannot name the sandbox. It runs commands and changes files only through the gate.

#![forbid(unsafe_code)]

mod agent_loop;
mod builtin;
mod context;
mod history;
mod inbox;
mod instruction_file;
mod model;
pub mod prompts;
mod recall;
mod relay;
mod role;
mod skills;
mod tool;
mod tools;

pub use agent_loop::{Agent, Opening};
pub use builtin::failure::after_direct_run as explain_direct_run;
pub use context::{AgentContext, AgentServices};
pub use history::SessionHistory;
pub use inbox::Inbox;
pub use model::{BUILTIN, Model};
pub use relay::Relay;
