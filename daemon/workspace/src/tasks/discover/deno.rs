//! The tasks in `deno.json`, and Deno's own commands.

use super::formats::{KeyLines, entries, read_jsonc, strings};
use super::source::Source;
use super::tool::{Row, Tool};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| CONFIGS.contains(&name),
    read,
};

const CONFIGS: [&str; 2] = ["deno.json", "deno.jsonc"];
const TASKS: [Row; 5] = [
    ("test", "test", "Run the tests with Deno"),
    ("lint", "lint", "Lint the code with Deno"),
    ("fmt", "fmt", "Format the code with Deno"),
    ("fmt-check", "fmt --check", "Check the formatting with Deno"),
    ("typecheck", "check .", "Typecheck the code with Deno"),
];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    if source.is_shadowed(&CONFIGS) {
        return Ok(Vec::new());
    }
    let (config, text) = read_jsonc(source)?;
    let lines = KeyLines::new(&text, "tasks");

    let mut tasks = Vec::new();
    for (name, entry) in entries(&config["tasks"]) {
        let body = entry.as_str().or(entry["command"].as_str()).unwrap_or_default();
        let mut calls = strings(&entry["dependencies"]);
        calls.extend(
            body.split("deno task ")
                .skip(1)
                .filter_map(|rest| rest.split([' ', ';', '&']).next()),
        );
        tasks.push(Task {
            description: entry["description"].as_str().map(str::to_owned),
            body: body.to_owned(),
            calls: calls.into_iter().map(str::to_owned).collect(),
            ..source.task("deno", &["deno", "task"], name, lines.line_of(name))
        });
    }

    // A Node project may keep the file only to publish with, and a workspace is checked from its root.
    let is_node_project = source.has_file("package.json") && !source.has_file("deno.lock");
    if !is_node_project && source.nearest_above(&CONFIGS).is_none() {
        let deno = Tool::on_path(source, "deno");
        tasks.extend(deno.tasks(&TASKS));
        tasks.push(deno.task("install", "install", "Install the dependencies").installing());
    }
    Ok(tasks)
}
