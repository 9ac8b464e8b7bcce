//! Poe the Poet's tasks.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::formats::{entries, list_items, one_or_many, pattern, read_toml, read_yaml, referenced_task, strings};
use super::python::tool_argv;
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| CONFIG_FILES.contains(&name),
    read,
};

/// In the order in which poe looks for them.
const CONFIG_FILES: [&str; 5] = [
    "pyproject.toml",
    "poe_tasks.toml",
    "poe_tasks.yaml",
    "poe_tasks.yml",
    "poe_tasks.json",
];

/// Reads a project's config file and the files that it includes.
struct Reader<'a, 'w> {
    /// The config file, in whose directory every task runs.
    project: &'a Source<'w>,
    files_read: HashSet<String>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    // poe reads one config file. A pyproject.toml counts only if it has poe's table.
    if source.name() != "pyproject.toml" {
        let pyproject = source.relative("pyproject.toml");
        let has_table = pyproject.is_some_and(|file| read_config(&file).is_ok_and(|config| !config.is_null()));
        if has_table || source.is_shadowed(&CONFIG_FILES[1..]) {
            return Ok(Vec::new());
        }
    }
    let mut reader = Reader {
        project: source,
        files_read: HashSet::new(),
    };
    reader.read_file(source, true)
}

/// Poe's settings, which are either at the top of a file or under `tool.poe`.
fn read_config(source: &Source) -> Result<Value, String> {
    let mut content: Value = if source.name().ends_with(".toml") {
        read_toml(source)?.0
    } else {
        // JSON is YAML too.
        read_yaml(source)?
    };
    let table = ["/tool/poe", "/tool.poe"]
        .iter()
        .find_map(|path| content.pointer_mut(path).map(Value::take));
    Ok(match table {
        Some(table) => table,
        None if source.name() == "pyproject.toml" => Value::Null,
        None => content,
    })
}

impl Reader<'_, '_> {
    fn read_file(&mut self, source: &Source, follows_includes: bool) -> Result<Vec<Task>, String> {
        if !self.files_read.insert(source.file.clone()) {
            return Ok(Vec::new());
        }
        let config = read_config(source)?;
        let mut tasks = self.tasks_in(source, &config);
        if !follows_includes {
            return Ok(tasks);
        }

        for entry in one_or_many(&config["include"]) {
            let path = entry.as_str().or(entry["path"].as_str());
            let Some(included) = path.and_then(|path| source.relative(path)) else {
                continue;
            };
            let mut found = included.read_as_include(|| self.read_file(&included, entry["recursive"] != false));
            for task in &mut found {
                task.yields_id |= source.file != self.project.file;
            }
            tasks.append(&mut found);
        }
        Ok(tasks)
    }

    fn tasks_in(&self, source: &Source, config: &Value) -> Vec<Task> {
        let grouped = entries(&config["groups"]).flat_map(|(_, group)| entries(&group["tasks"]));
        let named: Vec<_> = entries(&config["tasks"]).chain(grouped).collect();
        // Finding the program can take reading a lockfile, which a project without poe's tasks is spared.
        if named.is_empty() {
            return Vec::new();
        }
        let program = tool_argv(self.project, "poe", "poethepoet");
        let text = source.shared_text();
        let lines = definition_lines(&text);

        let mut tasks = Vec::new();
        for (name, entry) in named {
            let help = entry["help"].as_str().and_then(|help| help.trim().lines().next());
            let line = lines.get(name.as_str()).copied().unwrap_or(1);
            tasks.push(Task {
                description: help.map(str::to_owned),
                body: body(entry),
                calls: called_tasks(entry),
                private: name.starts_with('_'),
                yields_id: !source.name().ends_with(".toml"),
                file: source.file.clone(),
                ..self.project.task("poe", &program, name, line)
            });
        }
        tasks
    }
}

/// The first line on which each name is a key or ends a table's header, from the first mention of tasks on.
/// This serves TOML, YAML and JSON alike.
fn definition_lines(text: &str) -> HashMap<&str, usize> {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^\s*(?:\[.*\btasks\.)?(?:["']([^"']+)["']|([\w-]+))\s*[\].=:]"#));

    let mut lines = HashMap::new();
    let numbered = text.lines().zip(1..);
    for (line, number) in numbered.skip_while(|(line, _)| !line.contains("tasks")) {
        if let Some(key) = KEY.captures(line).and_then(|found| found.get(1).or(found.get(2))) {
            lines.entry(key.as_str()).or_insert(number);
        }
    }
    lines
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
