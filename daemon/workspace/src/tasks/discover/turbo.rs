//! Turborepo's tasks, each run in all packages.

use super::formats::{KeyLines, entries, read_jsonc};
use super::package_json::{exec_argv, script_names};
use super::source::Source;
use super::tool::Tool;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| ["turbo.json", "turbo.jsonc"].contains(&name),
    read,
};

/// Turborepo's docs give these names to a task that no package has, and that only passes on changes of dependencies.
const TRANSIT_NODES: [&str; 2] = ["topo", "transit"];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let (config, text) = read_jsonc(source)?;
    // A package's own file only adjusts the root's.
    if config.get("extends").is_some() {
        return Ok(Vec::new());
    }
    // Turborepo 1 calls the tasks a pipeline.
    let section = if config.get("tasks").is_some() {
        "tasks"
    } else {
        "pipeline"
    };
    let lines = KeyLines::new(&text, section);
    let scripts = script_names(source);
    let turbo = Tool::new(source, "turbo", &exec_argv(source, "turbo"));

    let mut tasks = Vec::new();
    for (name, _) in entries(&config[section]) {
        // `web#build` is one package's script, which is already a task. So is a script of the root.
        let only_orders_others = TRANSIT_NODES.contains(&name.as_str());
        if name.contains('#') || scripts.contains(name) || only_orders_others {
            continue;
        }
        tasks.push(Task {
            line: lines.line_of(name),
            separates_args: true,
            ..turbo.task_with(name, &["run", name], &format!("Run {name} in all packages"))
        });
    }
    Ok(tasks)
}
