//! Running and installing a repository's pre-commit hooks.

use serde_json::Value;

use super::formats::{list_items, read_yaml};
use super::python::tool;
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == ".pre-commit-config.yaml",
    read,
};

/// The commands of well-known hooks whose id is not their command.
const HOOK_COMMANDS: [(&str, &str); 7] = [
    ("ruff", "ruff check"),
    ("ruff-check", "ruff check"),
    ("ruff-format", "ruff format"),
    ("fmt", "cargo fmt"),
    ("clippy", "cargo clippy"),
    ("go-fmt", "go fmt"),
    ("go-vet", "go vet"),
];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let pre_commit = tool(source, "pre-commit");
    let run = pre_commit.task("pre-commit", "run --all-files", "Run the pre-commit hooks on all files");
    let mut commands = vec![run.body.clone()];
    commands.extend(hook_commands(source));
    Ok(vec![
        Task {
            expanded: commands.join("\n"),
            ..run
        },
        pre_commit.task("install-hooks", "install", "Install the pre-commit git hooks"),
    ])
}

/// What each hook runs. Only a local hook says so, and the id of any other is mostly its program.
fn hook_commands(source: &Source) -> Vec<String> {
    // pre-commit reports a broken file by itself.
    let config: Value = read_yaml(source).unwrap_or_default();
    let mut commands = Vec::new();
    for hook in list_items(&config["repos"])
        .iter()
        .flat_map(|repo| list_items(&repo["hooks"]))
    {
        let id = hook["id"].as_str().unwrap_or_default();
        let known = HOOK_COMMANDS.iter().find(|(known, _)| *known == id);
        let command = hook["entry"].as_str().or(known.map(|(_, command)| *command));
        commands.push(command.unwrap_or(id).to_owned());
    }
    commands
}
