//! The scripts of Hatch, PDM, Pipenv and taskipy, and the programs that a Python project installs.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::environment::{in_venv, manager, tool_argv};
use super::project::Project;
use crate::shell::scan;
use crate::tasks::Task;
use crate::tasks::discover::formats::{LineIndex, referenced_task, strings};
use crate::tasks::discover::source::Source;

/// A table that may hold scripts, or lead to one that does. Each file that is read here fits this shape.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Table {
    scripts: IndexMap<Spanned<String>, Value>,
    envs: IndexMap<String, Table>,
    project: Option<Box<Table>>,
    tool: Option<Box<Table>>,
    hatch: Option<Box<Table>>,
    pdm: Option<Box<Table>>,
    poetry: Option<Box<Table>>,
    taskipy: Taskipy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Taskipy {
    tasks: IndexMap<Spanned<String>, Value>,
}

struct ScriptFile<'a> {
    source: Source<'a>,
    lines: LineIndex,
}

pub fn tasks(project: &Project) -> Vec<Task> {
    let mut tasks = Vec::new();
    if let Some((file, table)) = ScriptFile::read(project.source, "hatch.toml") {
        tasks.extend(file.hatch_tasks(&table));
    }
    if let Some((file, table)) = ScriptFile::read(project.source, "Pipfile") {
        tasks.extend(file.run_tasks("pipenv", "", &table));
    }
    if let Some((file, table)) = ScriptFile::read(project.source, "pyproject.toml") {
        let tool = table.tool.unwrap_or_default();
        tasks.extend(file.hatch_tasks(&tool.hatch.unwrap_or_default()));
        tasks.extend(file.run_tasks("pdm", "", &tool.pdm.unwrap_or_default()));
        tasks.extend(file.taskipy_tasks(&tool.taskipy));
        for programs in [table.project, tool.poetry].into_iter().flatten() {
            tasks.extend(file.program_tasks(&programs));
        }
    }
    tasks
}

impl<'a> ScriptFile<'a> {
    fn read(project: &Source<'a>, name: &str) -> Option<(Self, Table)> {
        let source = project.relative(name)?.seen_from(project.dir());
        let text = source.shared_text();
        if !text.contains("scripts") && !text.contains("taskipy") {
            return None;
        }
        let table = toml::from_str(&text).ok()?;
        let lines = LineIndex::new(&text);
        Some((Self { source, lines }, table))
    }

    fn hatch_tasks(&self, hatch: &Table) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (name, environment) in &hatch.envs {
            let prefix = if name == "default" {
                String::new()
            } else {
                format!("{name}:")
            };
            tasks.extend(self.run_tasks("hatch", &prefix, environment));
        }
        tasks
    }

    /// The scripts that run as `RUNNER run NAME`, each with `prefix` before its name.
    fn run_tasks(&self, runner: &'static str, prefix: &str, table: &Table) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (key, script) in &table.scripts {
            let name = key.get_ref();
            // PDM keeps the settings that all scripts share under this name.
            if name == "_" {
                continue;
            }
            let commands = commands_of(script);
            let mut calls = vec![format!("pre_{name}"), format!("post_{name}")];
            calls.extend(commands.iter().filter_map(|command| referenced_task(command)));
            calls.retain(|called| table.scripts.contains_key(called.as_str()));

            let line = self.lines.line_at(key.span().start);
            tasks.push(Task {
                description: script["help"].as_str().map(str::to_owned),
                body: commands.join("\n"),
                calls: calls.iter().map(|called| format!("{prefix}{called}")).collect(),
                private: name.starts_with('_'),
                ..self
                    .source
                    .task(runner, &[runner, "run"], &format!("{prefix}{name}"), line)
            });
        }
        tasks
    }

    fn taskipy_tasks(&self, taskipy: &Taskipy) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (key, script) in &taskipy.tasks {
            let name = key.get_ref();
            let body = commands_of(script).join("\n");
            let mut calls = vec![format!("pre_{name}"), format!("post_{name}")];
            calls.extend(scan::words_after(&body, |word| word == "task").map(str::to_owned));
            calls.retain(|called| taskipy.tasks.contains_key(called.as_str()));

            let program = tool_argv(&self.source, "task", "taskipy");
            tasks.push(Task {
                description: script["help"].as_str().map(str::to_owned),
                body,
                calls,
                ..self
                    .source
                    .task("taskipy", &program, name, self.lines.line_at(key.span().start))
            });
        }
        tasks
    }

    fn program_tasks(&self, table: &Table) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (key, entry_point) in &table.scripts {
            let name = key.get_ref();
            let argv = match manager(&self.source) {
                Some(manager) => vec![manager.to_owned(), "run".to_owned(), name.clone()],
                None => vec![in_venv(&self.source, name).unwrap_or(name.clone())],
            };
            let line = self.lines.line_at(key.span().start);
            tasks.push(Task {
                argv,
                description: Some(format!("Run the {name} program")),
                body: entry_point.as_str().unwrap_or_default().to_owned(),
                ..self.source.task("python", &["python"], name, line)
            });
        }
        tasks
    }
}

/// A script is a command, a list of commands, or a table that says what kind it is.
fn commands_of(script: &Value) -> Vec<String> {
    let mut commands = Vec::new();
    // Under `cmd`, a list is the words of one command.
    if !script["cmd"].is_null() {
        commands.push(strings(&script["cmd"]).join(" "));
    }
    for part in [script, &script["shell"], &script["call"], &script["composite"]] {
        commands.extend(strings(part).into_iter().map(str::to_owned));
    }
    commands
}
