//! Poe the Poet's tasks.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::formats::{list_items, one_or_many, read_toml, referenced_task, strings};
use super::python::tool_argv;
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| ["pyproject.toml", "poe_tasks.toml"].contains(&name),
    read,
};

/// Poe's settings, which are either at the top of a file or under `tool.poe`. A group has the same shape.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    tasks: IndexMap<Spanned<String>, Value>,
    groups: IndexMap<String, Config>,
    include: Value,
    tool: Option<Box<Tool>>,
}

#[derive(Deserialize)]
struct Tool {
    poe: Option<Config>,
}

struct PoeFile {
    tasks: Vec<Task>,
    include: Value,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    // poe reads one config file, and prefers a pyproject.toml that has its table.
    if source.name() != "pyproject.toml"
        && let Some(pyproject) = source.relative("pyproject.toml")
        && let Ok((Config { tool: Some(tool), .. }, _)) = read_toml(&pyproject)
        && tool.poe.is_some()
    {
        return Ok(Vec::new());
    }

    let PoeFile { mut tasks, include } = read_file(source, source)?;
    for entry in one_or_many(&include) {
        if let Some(path) = entry.as_str().or(entry["path"].as_str())
            && let Some(included) = source.relative(path)
        {
            tasks.extend(included.read_as_include(|| read_included(source, &included)));
        }
    }
    Ok(tasks)
}

/// The includes of an included file are not followed.
fn read_included(project: &Source, included: &Source) -> Result<Vec<Task>, String> {
    if !included.name().ends_with(".toml") {
        return Ok(Vec::new());
    }
    Ok(read_file(project, included)?.tasks)
}

/// Reads the tasks of `source`, which run in the directory of `project`.
fn read_file(project: &Source, source: &Source) -> Result<PoeFile, String> {
    let (top_level, lines) = read_toml::<Config>(source)?;
    let config = match top_level.tool {
        Some(tool) => tool.poe.unwrap_or_default(),
        None if source.name() == "pyproject.toml" => Config::default(),
        None => top_level,
    };
    let grouped = config.groups.into_values().flat_map(|group| group.tasks);
    let entries: Vec<_> = config.tasks.into_iter().chain(grouped).collect();

    let mut tasks = Vec::new();
    // Finding the program can take reading a lockfile, which a project without poe's tasks is spared.
    if !entries.is_empty() {
        let program = tool_argv(project, "poe", "poethepoet");
        for (name, entry) in entries {
            let help = entry["help"].as_str().and_then(|help| help.trim().lines().next());
            tasks.push(Task {
                description: help.map(str::to_owned),
                body: body(&entry),
                calls: called_tasks(&entry),
                private: name.get_ref().starts_with('_'),
                file: source.file.clone(),
                ..project.task("poe", &program, name.get_ref(), lines.line_at(name.span().start))
            });
        }
    }
    Ok(PoeFile {
        tasks,
        include: config.include,
    })
}

fn steps(entry: &Value) -> impl Iterator<Item = &Value> {
    [entry, &entry["sequence"], &entry["parallel"]]
        .into_iter()
        .flat_map(list_items)
}

fn body(entry: &Value) -> String {
    let mut commands = Vec::new();
    for part in steps(entry).chain([entry]) {
        for kind in ["cmd", "shell", "script", "expr"] {
            commands.extend(part[kind].as_str());
        }
    }
    commands.extend(entry.as_str());
    commands.join("\n")
}

fn called_tasks(entry: &Value) -> Vec<String> {
    let named_steps = steps(entry).filter_map(Value::as_str);
    let references = steps(entry).chain([entry]).filter_map(|part| part["ref"].as_str());
    named_steps
        .chain(references)
        .chain(strings(&entry["deps"]))
        .filter_map(referenced_task)
        .collect()
}
