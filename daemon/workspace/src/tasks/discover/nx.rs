//! Nx's targets: each in all projects, and those of each project that has a `project.json`.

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

/// A target that one of Nx's plugins adds to each project that has a certain file.
struct Inferred {
    plugin: &'static str,
    /// How the name of that file starts.
    file: &'static str,
    /// The plugin's option that renames the target.
    option: &'static str,
    name: &'static str,
}

const fn inferred(plugin: &'static str, file: &'static str, option: &'static str, name: &'static str) -> Inferred {
    Inferred {
        plugin,
        file,
        option,
        name,
    }
}

const INFERRED_TARGETS: [Inferred; 17] = [
    inferred("eslint", "eslint.config.", "targetName", "lint"),
    inferred("eslint", ".eslintrc", "targetName", "lint"),
    inferred("jest", "jest.config.", "targetName", "test"),
    inferred("vitest", "vitest.config.", "testTargetName", "test"),
    inferred("cypress", "cypress.config.", "targetName", "e2e"),
    inferred("playwright", "playwright.config.", "targetName", "e2e"),
    inferred("vite", "vitest.config.", "testTargetName", "test"),
    inferred("vite", "vite.config.", "buildTargetName", "build"),
    inferred("vite", "index.html", "serveTargetName", "serve"),
    inferred("webpack", "webpack.config.", "buildTargetName", "build"),
    inferred("webpack", "webpack.config.", "serveTargetName", "serve"),
    inferred("rspack", "rspack.config.", "buildTargetName", "build"),
    inferred("rspack", "rspack.config.", "serveTargetName", "serve"),
    inferred("rsbuild", "rsbuild.config.", "buildTargetName", "build"),
    inferred("rsbuild", "rsbuild.config.", "devTargetName", "dev"),
    inferred("next", "next.config.", "buildTargetName", "build"),
    inferred("next", "next.config.", "devTargetName", "dev"),
];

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

    let mut targets = project["targets"].as_object().cloned().unwrap_or_default();
    for name in inferred_targets(source, &workspace) {
        targets.entry(name).or_insert(Value::Null);
    }

    let mut tasks = Vec::new();
    for (name, target) in &targets {
        let mut argv = program.clone();
        argv.extend(["run".to_owned(), format!("{project_name}:{name}")]);
        tasks.push(Task {
            argv,
            runs_in: Some(workspace.dir().to_owned()),
            description: target["metadata"]["description"].as_str().map(str::to_owned),
            body: body(target),
            calls: strings(&target["dependsOn"]).into_iter().map(str::to_owned).collect(),
            package: project_name.rsplit('/').next().unwrap_or_default().to_owned(),
            ..source.task("nx", &program, name, lines.line_of(name))
        });
    }
    Ok(tasks)
}

fn inferred_targets(project: &Source, workspace: &Source) -> Vec<String> {
    if !workspace.shared_text().contains("\"plugins\"") {
        return Vec::new();
    }
    let Ok((config, _)) = read_jsonc(workspace) else {
        return Vec::new();
    };
    let files = project.sorted_names_in(".");

    let mut names = Vec::new();
    for entry in list_items(&config["plugins"]) {
        let package = entry.as_str().or(entry["plugin"].as_str()).unwrap_or_default();
        let plugin = package.trim_start_matches("@nx/").trim_end_matches("/plugin");
        for target in INFERRED_TARGETS.iter().filter(|target| target.plugin == plugin) {
            if files.iter().any(|file| file.starts_with(target.file)) {
                let name = entry["options"][target.option].as_str().unwrap_or(target.name);
                names.push(name.to_owned());
            }
        }
    }
    names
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
