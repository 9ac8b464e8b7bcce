//! Tasks of a `Taskfile.yml`, with those of the files that it includes.

mod variables;

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::formats::{one_or_many, read_yaml, strings};
use super::source::Source;
use super::variables::inherit_from_callees;
use super::{Runner, Task, dedup_by_name};
use crate::tasks::Param;
use crate::tasks::runner_args::WILDCARD;

pub const RUNNER: Runner = Runner {
    matches: |_, name| TASKFILE_NAMES.contains(&name),
    read,
};

/// In the order in which Task looks for them.
const TASKFILE_NAMES: [&str; 8] = [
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
    #[serde(default)]
    vars: Value,
}

/// One Taskfile, and how the root Taskfile reaches it.
struct Reader<'a, 'w> {
    /// The Taskfile in whose directory every task runs.
    root: &'a Source<'w>,
    source: &'a Source<'w>,
    /// What stands before the name of each task, such as `docs:`.
    namespace: &'a str,
    /// The files through which this one is included, and this one last.
    include_chain: Vec<&'a str>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    if source.is_shadowed(&TASKFILE_NAMES) {
        return Ok(Vec::new());
    }
    let reader = Reader {
        root: source,
        source,
        namespace: "",
        include_chain: vec![&source.file],
    };
    // The last of a repeated key wins. So does an included task, in the versions of Task that allow such a clash.
    let mut tasks = dedup_by_name(reader.read()?, |_, _| true);
    inherit_from_callees(&mut tasks);
    Ok(tasks)
}

impl Reader<'_, '_> {
    fn read(&self) -> Result<Vec<Task>, String> {
        let taskfile = read_yaml::<Option<Taskfile>>(self.source)?.unwrap_or_default();
        let mut tasks = Vec::new();
        for (name, entry) in taskfile.tasks.unwrap_or_default() {
            tasks.push(self.task(&name, &entry, &taskfile.vars));
        }
        for (name, include) in taskfile.includes.unwrap_or_default() {
            tasks.extend(self.included_tasks(&name, &include, &taskfile.vars));
        }
        Ok(tasks)
    }

    fn task(&self, name: &Spanned<String>, entry: &Value, globals: &Value) -> Task {
        let steps = steps(entry);
        let commands: Vec<&str> = steps
            .iter()
            .filter_map(|step| step.as_str().or(step["cmd"].as_str()))
            .collect();
        let dependencies = one_or_many(&entry["deps"]).filter_map(|dep| dep.as_str().or(dep["task"].as_str()));
        let called = steps.iter().filter_map(|step| step["task"].as_str());
        let description = entry["desc"].as_str().or(entry["summary"].as_str());
        let line = name.referenced.line() as usize;
        Task {
            description: description
                .and_then(|text| text.lines().next())
                .map(|text| variables::fill(text, [&entry["vars"], globals])),
            variables: variables::settable(entry, globals),
            params: wildcard_params(&name.value),
            is_default: self.qualified(&name.value) == "default",
            body: commands.join("\n"),
            calls: dependencies.chain(called).map(|name| self.qualified(name)).collect(),
            aliases: strings(&entry["aliases"])
                .into_iter()
                .map(|alias| self.qualified(alias))
                .collect(),
            confirms: !entry["prompt"].is_null(),
            private: entry["internal"] == true,
            separates_args: true,
            file: self.source.file.clone(),
            ..self.root.task("task", &["task"], &self.qualified(&name.value), line)
        }
    }

    /// The name as the root Taskfile knows it. A name that starts with `:` is the root's already.
    fn qualified(&self, name: &str) -> String {
        match name.strip_prefix(':') {
            Some(root_name) => root_name.to_owned(),
            None => format!("{}{name}", self.namespace),
        }
    }

    fn included_tasks(&self, name: &str, include: &Value, globals: &Value) -> Vec<Task> {
        let template = include.as_str().or(include["taskfile"].as_str()).unwrap_or_default();
        let path = with_platform(&variables::fill(template, [&Value::Null, globals]));
        let Some(included) = find_taskfile(self.source, &path) else {
            return Vec::new();
        };
        if self.include_chain.contains(&included.file.as_str()) {
            return Vec::new();
        }

        let mut namespace = self.namespace.to_owned();
        if include["flatten"] != true {
            namespace += &format!("{name}:");
        }
        let reader = Reader {
            root: self.root,
            source: &included,
            namespace: &namespace,
            include_chain: [self.include_chain.as_slice(), &[included.file.as_str()]].concat(),
        };
        let mut tasks = included.read_as_include(|| reader.read());

        let excluded: HashSet<&str> = strings(&include["excludes"]).into_iter().collect();
        tasks.retain(|task| {
            task.name
                .strip_prefix(&namespace)
                .is_none_or(|name| !excluded.contains(name))
        });
        for task in &mut tasks {
            task.private |= include["internal"] == true;
            task.yields_id |= path != template;
        }
        tasks
    }
}

/// One parameter for each wildcard in a task's name, such as `start:*`.
fn wildcard_params(name: &str) -> Vec<Param> {
    let param = Param {
        name: "name".to_owned(),
        ..Param::default()
    };
    vec![param; name.matches(WILDCARD).count()]
}

/// Fills in `{{OS}}` and `{{ARCH}}`, by Go's names for them.
fn with_platform(path: &str) -> String {
    let os = std::env::consts::OS.replace("macos", "darwin");
    let arch = std::env::consts::ARCH
        .replace("x86_64", "amd64")
        .replace("aarch64", "arm64");
    path.replace("{{ ", "{{")
        .replace(" }}", "}}")
        .replace("{{OS}}", &os)
        .replace("{{ARCH}}", &arch)
}

/// `path` names either a Taskfile or the directory of one.
fn find_taskfile<'w>(source: &Source<'w>, path: &str) -> Option<Source<'w>> {
    let in_directory = || {
        TASKFILE_NAMES
            .iter()
            .find_map(|name| source.relative(&format!("{path}/{name}")))
    };
    source.relative(path).or_else(in_directory)
}

/// A task's steps, deferred ones included. In the short form, the task's whole value is its steps.
fn steps(entry: &Value) -> Vec<&Value> {
    let lists = if entry.is_object() {
        vec![&entry["cmd"], &entry["cmds"]]
    } else {
        vec![entry]
    };
    lists
        .into_iter()
        .flat_map(one_or_many)
        .map(|step| step.get("defer").unwrap_or(step))
        .collect()
}
