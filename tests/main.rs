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
mod confinement;
mod connections;
mod conversation;
mod copy_tier;
mod crashes;
mod daemon;
mod daily_commands;
mod detached;
mod direct_runs;
mod discovery;
mod docs;
mod doctor;
mod documented_tasks;
mod drafts;
mod ecosystems;
mod edits;
mod engines;
mod escalation;
mod everyday_tools;
mod exit_status;
mod failures;
mod file_tools;
mod follow_ups;
mod gate;
mod hints;
mod init_and_gaps;
mod jobs;
mod limits;
mod load;
mod maintenance;
mod mcp;
mod model_tools;
mod models;
mod orders;
mod other_writers;
mod pipelines;
mod prompts;
mod provider_refusals;
mod providers;
mod questions;
mod random_changes;
mod random_losses;
mod released_state;
mod restarts;
mod runner_forms;
mod runners;
mod scratch;
mod screens;
mod secrets;
mod selection;
mod semantic_ranking;
mod service;
mod sessions;
mod setup;
mod store;
mod subagents;
mod task_analysis;
mod terminal_attach;
mod typed_api;
mod typing;
mod undo;

fn main() -> std::process::ExitCode {
    harness::main()
}
