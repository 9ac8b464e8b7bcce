//! The devhelp daemon. A request flows one way: service → session or run → agent → gate → sandbox.

#![deny(unsafe_code)]

mod active;
mod doctor;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gaps;
mod init;
mod lifecycle;
mod logging;
#[allow(unsafe_code, reason = "glibc's allocator is tuned through C calls")]
mod resources;
mod run;
mod service;
mod session;
mod state;
mod store;
mod task_entry;

use std::process::ExitCode;

use devhelp_proto::{VERSION, exit};
use devhelp_sandbox::working_copy::{FILE_OP_MODE, serve_file_op};
use devhelp_sandbox::{engine, process};

const USAGE: &str = "Usage: devhelpd [--version]

Runs the devhelp daemon in the foreground and logs to stderr.
You rarely need this: `devhelp` starts the daemon when none runs.";

/// Runs the daemon, or one of the helper processes that the daemon starts from its own executable.
pub fn main() -> ExitCode {
    let Some(argument) = std::env::args_os().nth(1) else {
        return lifecycle::run();
    };
    match &*argument.to_string_lossy() {
        process::SUPERVISE => process::supervise(),
        engine::CLEAN_UP_MODE => engine::clean_up_after_daemon(),
        FILE_OP_MODE => serve_file_op(),
        "--version" | "-V" => {
            println!("devhelpd {VERSION}");
            ExitCode::SUCCESS
        }
        "--help" | "-h" => {
            println!("{USAGE}");
            ExitCode::SUCCESS
        }
        _ => {
            eprintln!("{USAGE}");
            exit::BAD_INPUT.into()
        }
    }
}
