//! The `devhelp` command: parses arguments, reaches the daemon, renders events and relays answers. It holds no policy.

mod caller;
mod cli;
mod commands;
mod connect;
mod follow;
mod interrupt;
mod lend;
mod period;
mod piped;
mod render;
mod screen;
mod service;
mod table;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use devhelp_proto::exit::{self, BadInput};
use devhelp_proto::text::inert;

pub fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    block_on(commands::run(cli)).unwrap_or_else(|error| report(&error)).into()
}

fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future)
}

/// The one place that prints an error and picks its exit code.
fn report(error: &anyhow::Error) -> u8 {
    let (message, code) = match error.downcast_ref::<tonic::Status>() {
        _ if screen::is_closed_pipe(error) => return exit::DONE,
        Some(status) if status.code() == tonic::Code::InvalidArgument => (status.message().to_owned(), exit::BAD_INPUT),
        Some(status) if status.code() == tonic::Code::FailedPrecondition => (status.message().to_owned(), exit::FAILED),
        Some(status) if status.code() == tonic::Code::Unimplemented => (
            "the running daemon is too old for this. Run `devhelp daemon stop` once it is idle".to_owned(),
            exit::FAILED,
        ),
        Some(_) => {
            let message = "lost the daemon, which ends whatever it was running. Sessions are kept: \
                `devhelp --continue` goes on, and `devhelp daemon logs` may say why";
            (message.to_owned(), exit::FAILED)
        }
        None => (format!("{error:#}"), if error.is::<BadInput>() { exit::BAD_INPUT } else { exit::FAILED }),
    };
    screen::note(&format!("devhelp: {}", inert(&message)));
    code
}
