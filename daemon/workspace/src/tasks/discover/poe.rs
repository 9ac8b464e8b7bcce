//! Poe the Poet's tasks.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::python::launcher;
use super::source::{Source, strings, toml_file};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    claims: |_, name| ["pyproject.toml", "poe_tasks.toml"].contains(&name),
    read,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Poe {
    tasks: IndexMap<Spanned<String>, Value>,
    groups: IndexMap<String, Poe>,
    include: Value,
    tool: Option<Box<Tool>>,
}

#[derive(Deserialize)]
struct Tool {
    poe: Option<Poe>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    // poe reads one config file, and prefers a pyproject.toml that has its table.
    if source.name() != "pyproject.toml"
        && let Some(preferred) = source.beside("pyproject.toml")
        && let Ok((Poe { tool: Some(tool), .. }, _)) = toml_file(&preferred)
        && tool.poe.is_some()
    {
        return Ok(Vec::new());
    }
    read_file(source, source, true)
}

fn read_file(project: &Source, source: &Source, may_include: bool) -> Result<Vec<Task>, String> {
    let (file, lines): (Poe, _) = toml_file(source)?;
    let poe = match file.tool {
        Some(tool) => tool.poe.unwrap_or_default(),
        None if source.name() == "pyproject.toml" => Poe::default(),
        None => file,
    };
    let entries: Vec<_> = poe
        .tasks
        .into_iter()
        .chain(poe.groups.into_values().flat_map(|group| group.tasks))
        .collect();
    let program = if entries.is_empty() {
        Vec::new()
    } else {
        launcher(project, "poe", "poethepoet")
    };
    let program: Vec<&str> = program.iter().map(String::as_str).collect();
    let task = |(name, entry): (Spanned<String>, Value)| {
        let steps = if entry.is_array() {
            vec![&entry]
        } else {
            vec![&entry["sequence"], &entry["parallel"]]
        };
        let steps: Vec<&Value> = steps.into_iter().filter_map(Value::as_array).flatten().collect();
        let parts = || steps.iter().copied().chain([&entry]);
        let commands = parts()
            .flat_map(|part| ["cmd", "shell", "script", "expr"].map(|kind| &part[kind]))
            .filter_map(Value::as_str);
        let called = steps
            .iter()
            .filter_map(|step| step.as_str())
            .chain(parts().filter_map(|part| part["ref"].as_str()))
            .chain(strings(&entry["deps"]));
        Task {
            description: entry["help"]
                .as_str()
                .and_then(|help| help.trim().lines().next())
                .map(str::to_owned),
            body: commands.chain(entry.as_str()).collect::<Vec<_>>().join("\n"),
            calls: called
                .filter_map(|call| call.split_whitespace().next())
                .map(str::to_owned)
                .collect(),
            private: name.get_ref().starts_with('_'),
            file: source.file.clone(),
            ..project.task("poe", &program, name.get_ref(), lines.at(name.span().start))
        }
    };
    let mut tasks: Vec<Task> = entries.into_iter().map(task).collect();
    let includes = super::source::one_or_many(&poe.include).filter(|_| may_include);
    for included in includes.filter_map(|include| source.beside(include.as_str().or(include["path"].as_str())?)) {
        tasks.extend(included.absorb(|| {
            if included.name().ends_with(".toml") {
                read_file(project, &included, false)
            } else {
                Ok(Vec::new())
            }
        }));
    }
    Ok(tasks)
}
