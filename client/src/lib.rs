//! The `devhelp` command: parses arguments, reaches the daemon, renders events and relays answers. It holds no policy.

pub mod caller;
mod cli;
mod commands;
mod completion;
pub mod connect;
mod follow;
mod interrupt;
mod lend;
mod line_editor;
mod period;
mod piped;
mod render;
mod screen;
mod service;
mod step_id;
mod table;
mod terminal;
mod wrap;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use devhelp_proto::exit::{self, BadInput};
use devhelp_proto::text::inert;
use devhelp_proto::v1::Question;

/// The argument that makes `devhelpd` serve MCP. The next one is the directory.
pub const MCP_MODE: &str = "--mcp";

pub fn main() -> ExitCode {
    let ended = match cli::Cli::try_parse_from(cli::arguments()) {
        _ if completion::is_asked() => completion::print_candidates(),
        Ok(cli) => block_on(commands::run(cli)),
        Err(error) => match cli::Unquoted::behind(&error) {
            Some(unquoted) => block_on(commands::offer_as_prompt(unquoted)),
            None => error.exit(),
        },
    };
    ended.unwrap_or_else(|error| report(&error)).into()
}

fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(future)
}

/// What a question shows above its prompt, as plain text.
pub fn question_lines(question: &Question) -> String {
    render::question_lines(question, screen::Look::default())
}

/// The one place that prints an error. Returns its exit code.
pub fn report(error: &anyhow::Error) -> u8 {
    if screen::is_closed_pipe(error) {
        return exit::DONE;
    }
    let (message, code) = explain(error);
    let columns = screen::columns(std::io::stderr());
    format!("devhelp: {}", inert(&message))
        .lines()
        .for_each(|line| screen::note(&wrap::sentence(line, "  ", columns)));
    code
}

/// An error's message and exit code.
pub fn explain(error: &anyhow::Error) -> (String, u8) {
    match error.downcast_ref::<tonic::Status>() {
        Some(status) if status.code() == tonic::Code::InvalidArgument => (status.message().to_owned(), exit::BAD_INPUT),
        Some(status) if status.code() == tonic::Code::FailedPrecondition => (status.message().to_owned(), exit::FAILED),
        Some(status) if status.code() == tonic::Code::Unimplemented => (
            "the running daemon is too old for this. Run `devhelp daemon stop` once it is idle".to_owned(),
            exit::FAILED,
        ),
        Some(_) => {
            let message = "lost the daemon, which ends whatever it was running. Sessions are kept: \
                `devhelp --continue \"go on\"` goes on, and `devhelp daemon logs` may say why";
            (message.to_owned(), exit::FAILED)
        }
        None => (
            format!("{error:#}"),
            if error.is::<BadInput>() {
                exit::BAD_INPUT
            } else {
                exit::FAILED
            },
        ),
    }
}
