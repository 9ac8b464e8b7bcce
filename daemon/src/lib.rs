//! The devhelp daemon. A request flows one way: service → session → agent → tool → gate → process.

mod run;

mod doctor;

#[cfg(any(test, fuzzing))]
pub mod fuzz;

mod lifecycle;

mod resources;

mod service;
mod session;
mod state;
mod store;

mod gaps;
mod init;
mod task_entry;

use std::process::ExitCode;

use devhelp_proto::{VERSION, exit};
use devhelp_sandbox::process;
use devhelp_sandbox::working_copy::{FILE_OP_MODE, serve_file_op};

const USAGE: &str = "Usage: devhelpd [--version]

Runs the devhelp daemon in the foreground and logs to stderr.
You rarely need this: `devhelp` starts the daemon when none runs.";

pub fn main() -> ExitCode {
    let first = std::env::args_os().nth(1);
    match first.as_ref().map(|argument| argument.to_string_lossy()).as_deref() {
        None => return lifecycle::run(),
        Some(process::SUPERVISE) => return process::supervise(),
        Some(FILE_OP_MODE) => return serve_file_op(),
        Some("--version" | "-V") => println!("devhelpd {VERSION}"),
        Some("--help" | "-h") => println!("{USAGE}"),
        Some(_) => {
            eprintln!("{USAGE}");
            return exit::BAD_INPUT.into();
        }
    }
    ExitCode::SUCCESS
}
