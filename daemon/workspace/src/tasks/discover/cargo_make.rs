//! The tasks in cargo-make's `Makefile.toml`.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::formats::{read_toml, strings};
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "Makefile.toml",
    read,
};

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    tasks: IndexMap<Spanned<String>, Value>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let (file, lines) = read_toml::<File>(source)?;
    let mut tasks = Vec::new();
    for (name, task) in &file.tasks {
        // cargo-make refuses to start a private task, and skips a disabled one.
        let is_runnable = task["private"] != true && task["disabled"] != true;
        let command = [strings(&task["command"]), strings(&task["args"])].concat().join(" ");
        let mut body = strings(&task["script"]);
        body.extend(Some(command.as_str()).filter(|command| !command.is_empty()));
        let called = [
            &task["dependencies"],
            &task["alias"],
            &task["run_task"],
            &task["run_task"]["name"],
        ];

        let line = lines.line_at(name.span().start);
        tasks.push(Task {
            description: task["description"].as_str().map(str::to_owned),
            body: body.join("\n"),
            calls: called.into_iter().flat_map(strings).map(str::to_owned).collect(),
            private: !is_runnable,
            ..source.task("cargo-make", &["cargo", "make"], name.get_ref(), line)
        });
    }
    Ok(tasks)
}
