//! Drives the real binaries as a user would, in a temporary home and against a scripted model.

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

#[test]
fn every_test_file_is_listed_here() {
    static TESTS: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/tests");
    let modules = TESTS
        .files()
        .filter_map(|file| file.path().to_str()?.strip_suffix(".rs"));
    for module in modules.filter(|module| *module != "main") {
        assert!(
            include_str!("main.rs").contains(&format!("mod {module};")),
            "tests/{module}.rs is never run"
        );
    }
}
