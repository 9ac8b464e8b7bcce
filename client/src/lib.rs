//! The `devhelp` command: parses arguments, reaches the daemon, renders events and relays answers. It holds no policy.

#![deny(unsafe_code)]

pub mod caller;
mod cli;
mod commands;
mod completion;
pub mod connect;
pub mod error;
mod follow;
mod interrupt;
mod line_editor;
mod piped_input;
mod pty_relay;
pub mod queries;
mod render;
mod screen;
mod service;
mod shell_init;
mod table;
mod terminal;
mod time_range;
mod wrap;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use devhelp_proto::v1::Question;

use crate::cli::{Cli, UnquotedPrompt};
pub use crate::render::words::prompt as question_prompt;

/// The argument that makes `devhelpd` serve MCP. The argument after it is the directory to serve.
pub const MCP_MODE: &str = "--mcp";

pub fn main() -> ExitCode {
    let code = run().unwrap_or_else(|error| error::report(&error));
    ExitCode::from(code)
}

fn run() -> Result<u8> {
    if completion::is_requested() {
        return completion::print_candidates();
    }
    match Cli::try_parse_from(cli::arguments()) {
        Ok(cli) => block_on(commands::run(cli)),
        Err(error) => match UnquotedPrompt::from_usage_error(&error) {
            Some(unquoted) => block_on(commands::offer_as_prompt(unquoted)),
            None => error.exit(),
        },
    }
}

fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(future)
}

/// Returns the lines that a question shows above its prompt, as plain text.
pub fn question_lines(question: &Question) -> String {
    render::question_lines(question, screen::Capabilities::default())
}
