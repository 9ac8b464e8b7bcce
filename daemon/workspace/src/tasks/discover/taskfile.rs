//! Tasks of a `Taskfile.yml`, with those of the files that it includes.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::source::{Source, one_or_many, strings, yaml};
use super::{Runner, Task, keep_one_of_each};

pub const RUNNER: Runner = Runner {
    claims: |_, name| NAMES.contains(&name),
    read,
};

const NAMES: [&str; 8] = [
    "Taskfile.yml",
    "taskfile.yml",
    "Taskfile.yaml",
    "taskfile.yaml",
    "Taskfile.dist.yml",
    "taskfile.dist.yml",
    "Taskfile.dist.yaml",
    "taskfile.dist.yaml",
];

#[derive(Default, Deserialize)]
struct Taskfile {
    tasks: Option<IndexMap<Spanned<String>, Value>>,
    includes: Option<IndexMap<String, Value>>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    if source.is_outranked(&NAMES) {
        return Ok(Vec::new());
    }
    // The last of a repeated key counts. So does an included task, for the versions that do not refuse such a clash.
    Ok(keep_one_of_each(read_file(source, source, "", &[])?, |_, _| true))
}

/// `outer` are the files through which this one is included.
fn read_file(taskfile: &Source, source: &Source, namespace: &str, outer: &[&str]) -> Result<Vec<Task>, String> {
    let chain = [outer, &[&source.file]].concat();
    let Taskfile { tasks, includes } = yaml::<Option<Taskfile>>(source)?.unwrap_or_default();
    let qualified = |name: &str| {
        name.strip_prefix(':')
            .map_or_else(|| format!("{namespace}{name}"), str::to_owned)
    };
    let mut found = Vec::new();
    for (name, task) in tasks.unwrap_or_default() {
        let steps: Vec<&Value> = match &task {
            Value::Object(_) => [&task["cmd"], &task["cmds"]]
                .into_iter()
                .flat_map(one_or_many)
                .collect(),
            short => one_or_many(short).collect(),
        };
        let steps: Vec<&Value> = steps
            .into_iter()
            .map(|step| step.get("defer").unwrap_or(step))
            .collect();
        let needed = one_or_many(&task["deps"]).filter_map(|dep| dep.as_str().or(dep["task"].as_str()));
        found.push(Task {
            description: task["desc"]
                .as_str()
                .or(task["summary"].as_str())
                .and_then(|text| text.lines().next())
                .map(str::to_owned),
            body: steps
                .iter()
                .filter_map(|step| step.as_str().or(step["cmd"].as_str()))
                .collect::<Vec<_>>()
                .join("\n"),
            calls: needed
                .chain(steps.iter().filter_map(|step| step["task"].as_str()))
                .map(qualified)
                .collect(),
            aliases: strings(&task["aliases"]).into_iter().map(qualified).collect(),
            confirms: !task["prompt"].is_null(),
            private: task["internal"] == true,
            separates_args: true,
            file: source.file.clone(),
            ..taskfile.task(
                "task",
                &["task"],
                &qualified(&name.value),
                name.referenced.line() as usize,
            )
        });
    }
    for (name, include) in &includes.unwrap_or_default() {
        let path = include.as_str().or(include["taskfile"].as_str()).unwrap_or_default();
        let Some(included) = source
            .beside(path)
            .or_else(|| NAMES.iter().find_map(|file| source.beside(&format!("{path}/{file}"))))
        else {
            continue;
        };
        if chain.contains(&&*included.file) {
            continue;
        }
        let namespace = if include["flatten"] == true {
            namespace.to_owned()
        } else {
            format!("{namespace}{name}:")
        };
        let mut tasks = included.absorb(|| read_file(taskfile, &included, &namespace, &chain));
        let excluded: HashSet<&str> = strings(&include["excludes"]).into_iter().collect();
        tasks.retain(|task| {
            !task
                .name
                .strip_prefix(&namespace)
                .is_some_and(|name| excluded.contains(name))
        });
        found.extend(tasks.into_iter().map(|task| Task {
            private: task.private || include["internal"] == true,
            ..task
        }));
    }
    Ok(found)
}
