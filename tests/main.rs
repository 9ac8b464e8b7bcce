//! Drives the real binaries as a user would, in a temporary home and against a scripted model.

// Replaces the built-in `#[test]` in every module. Under a custom harness, that one would drop its test silently.
#[macro_use]
extern crate devhelp_test_attribute;

mod harness;
mod support;

mod agent;
mod approvals;
mod argv;
mod audit;
mod build_output;
mod builtin;
mod changes;
mod compaction;
mod completion;
mod conversation;
mod crashes;
mod daemon;
mod detached;
mod discovery;
mod docs;
mod doctor;
mod edits;
mod endings;
mod escalation;
mod file_tools;
mod gate;
mod hints;
mod jobs;
mod judged;
mod lent_terminal;
mod limits;
mod load;
mod mcp;
mod meaning;
mod models;
mod other_writers;
mod prompts;
mod providers;
mod random_changes;
mod random_losses;
mod refusals;
mod released;
mod restarts;
mod runners;
mod scratch;
mod screens;
mod scripts;
mod secrets;
mod service;
mod sessions;
mod store;
mod subagents;
mod team;
mod undo;
mod upkeep;
mod walls;

fn main() -> std::process::ExitCode {
    harness::main()
}
