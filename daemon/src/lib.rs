//! The devhelp daemon. A request flows one way: service → session → agent → tool → gate → process.

mod agent;
mod audit;
mod builtin;
mod caller;
mod changes;
mod config;
mod direct;
mod docs;
mod doctor;
mod edit;
mod errand;
mod event;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gate;
mod jobs;
mod lifecycle;
mod model;
mod process;
mod prompts;
mod questions;
mod ranking;
mod resources;
mod sandbox;
mod search;
mod secrets;
mod service;
mod session;
mod state;
mod store;
mod survey;
mod tally;
mod tasks;
mod team;
mod terminals;
mod tools;
mod work;
mod workspace;

use std::process::ExitCode;

use devhelp_proto::{VERSION, exit};

const USAGE: &str = "Usage: devhelpd [--version]

Runs the devhelp daemon in the foreground and logs to stderr.
You rarely need this: `devhelp` starts the daemon when none runs.";

pub fn main() -> ExitCode {
    let first = std::env::args_os().nth(1);
    match first.as_ref().map(|argument| argument.to_string_lossy()).as_deref() {
        None => return lifecycle::run(),
        Some(process::SUPERVISE) => return process::supervise(),
        Some(errand::MODE) => return errand::serve(),
        Some("--version" | "-V") => println!("devhelpd {VERSION}"),
        Some("--help" | "-h") => println!("{USAGE}"),
        Some(_) => {
            eprintln!("{USAGE}");
            return exit::BAD_INPUT.into();
        }
    }
    ExitCode::SUCCESS
}

/// Ten characters that are easy to read out and to type.
fn new_id() -> String {
    const ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
    (0..10)
        .map(|_| ALPHABET[fastrand::usize(..ALPHABET.len())] as char)
        .collect()
}

/// RFC 3339 with a fixed width, so that times sort as text.
fn now() -> String {
    spell_time(jiff::Timestamp::now())
}

fn spell_time(time: jiff::Timestamp) -> String {
    format!("{time:.6}")
}
