//! Nx's targets: each in all projects, and those that a `project.json` defines.

use serde_json::Value;

use super::formats::{KeyLines, entries, list_items, read_jsonc, strings};
use super::package_json::{exec_argv, script_names};
use super::source::Source;
use super::tool::Tool;
use super::{Runner, Task};

pub const WORKSPACE: Runner = Runner {
    matches: |_, name| name == "nx.json",
    read: read_workspace,
};
pub const PROJECT: Runner = Runner {
    matches: |_, name| name == "project.json",
    read: read_project,
};

fn read_workspace(source: &Source) -> Result<Vec<Task>, String> {
    let (config, _) = read_jsonc(source)?;
    let mut targets: Vec<&str> = entries(&config["targetDefaults"])
        .map(|(name, _)| name.as_str())
        .collect();
    // A plugin's options name the targets that it adds to projects.
    for plugin in list_items(&config["plugins"]) {
        for (option, value) in entries(&plugin["options"]) {
            if option == "targetName" || option.ends_with("TargetName") {
                targets.extend(value.as_str());
            } else {
                targets.extend(value["targetName"].as_str());
            }
        }
    }

    let scripts = script_names(source);
    // Defaults can also be given for an executor, such as `@nx/js:tsc`, or for a pattern.
    targets.retain(|name| !name.contains(['@', '/', '*']) && !name.starts_with("nx:") && !scripts.contains(*name));
    let nx = Tool::new(source, "nx", &exec_argv(source, "nx"));
    let task = |name: &str| nx.task_with(name, &["run-many", "-t", name], &format!("Run {name} in all projects"));
    Ok(targets.into_iter().map(task).collect())
}

fn read_project(source: &Source) -> Result<Vec<Task>, String> {
    let Some(workspace) = source.nearest(&["nx.json"]) else {
        return Ok(Vec::new());
    };
    let (project, text) = read_jsonc(source)?;
    let folder = source.dir().rsplit('/').next().unwrap_or_default();
    let project_name = project["name"].as_str().unwrap_or(folder);
    if project_name.starts_with('-') {
        return Ok(Vec::new());
    }
    let lines = KeyLines::new(&text, "targets");
    let program = exec_argv(&workspace, "nx");

    let mut tasks = Vec::new();
    for (name, target) in entries(&project["targets"]) {
        let mut argv = program.clone();
        argv.extend(["run".to_owned(), format!("{project_name}:{name}")]);
        tasks.push(Task {
            argv,
            description: target["metadata"]["description"].as_str().map(str::to_owned),
            body: body(target),
            calls: strings(&target["dependsOn"]).into_iter().map(str::to_owned).collect(),
            package: project_name.rsplit('/').next().unwrap_or_default().to_owned(),
            ..source.task("nx", &program, name, lines.line_of(name))
        });
    }
    Ok(tasks)
}

/// The target's commands, or else its executor.
fn body(target: &Value) -> String {
    let options = &target["options"];
    let mut commands = Vec::new();
    for entry in [target, options].into_iter().chain(list_items(&options["commands"])) {
        commands.extend(entry.as_str().or(entry["command"].as_str()));
    }
    if commands.is_empty() {
        commands.extend(target["executor"].as_str());
    }
    commands.join("\n")
}
