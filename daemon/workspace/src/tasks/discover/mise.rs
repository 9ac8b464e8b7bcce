//! mise tasks: those in its config file, and the scripts in its task folders.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::formats::{LineIndex, list_items, read_toml, referenced_task, strings};
use super::source::Source;
use super::{Runner, Task};

// `matches` is called for every file of the workspace, so each starts with a cheap test.
pub const RUNNER: Runner = Runner {
    matches: |dir, name| name.ends_with(".toml") && CONFIG_FILES.iter().any(|config| dir.join(name).ends_with(config)),
    read,
};
pub const FILE_TASKS: Runner = Runner {
    matches: |dir, _| dir.to_string_lossy().contains("mise") && task_folder(dir).is_some(),
    read: read_file_task,
};

/// The longer paths are first, since they end in the shorter ones.
const CONFIG_FILES: [&str; 6] = [
    ".config/mise/config.toml",
    ".config/mise.toml",
    ".mise/config.toml",
    "mise/config.toml",
    "mise.toml",
    ".mise.toml",
];
const TASK_FOLDERS: [&str; 5] = [
    ".config/mise/tasks",
    ".mise/tasks",
    "mise/tasks",
    "mise-tasks",
    ".mise-tasks",
];
/// Where mise looks for a name, in order, once the included files do not have it. As of mise 2026.4.
const PRECEDENCE: [&str; 17] = [
    "mise-tasks",
    ".mise-tasks",
    ".mise/tasks",
    ".config/mise/tasks",
    "mise/tasks",
    ".mise.local.toml",
    "mise.local.toml",
    "mise/config.local.toml",
    ".mise/config.local.toml",
    ".config/mise.local.toml",
    ".config/mise/config.local.toml",
    ".mise.toml",
    "mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
];

type Entries = IndexMap<Spanned<String>, Value>;

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    tasks: Entries,
    #[serde(default)]
    task_config: Value,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let config_file = CONFIG_FILES
        .into_iter()
        .find(|config| Path::new(&source.file).ends_with(config))
        .unwrap_or_default();
    let dir = project_dir(&source.file, config_file);
    let path_to_project = "../".repeat(config_file.matches('/').count());

    let (config, lines) = read_toml::<Config>(source)?;
    let mut tasks = tasks_from_entries(source, &dir, config.tasks, &lines);
    tasks.extend(local_overrides(source, &path_to_project, &dir, &tasks));

    // An include is either a TOML file of tasks or a folder of scripts.
    for include in strings(&config.task_config["includes"]) {
        let path = format!("{path_to_project}{include}");
        if let Some(file) = source.relative(&path) {
            tasks.extend(file.read_as_include(|| {
                let (entries, lines) = read_toml(&file)?;
                Ok(tasks_from_entries(&file, &dir, entries, &lines))
            }));
        }
        for (path_in_folder, file) in source.files_in(&path) {
            tasks.extend(file.read_as_include(|| file_task(&file, &dir, &path_in_folder)));
        }
    }
    Ok(tasks)
}

/// Of two files that define a name, the one of lower rank wins. `file` is relative to its project.
pub fn file_rank(file: &str) -> usize {
    match PRECEDENCE.iter().position(|place| Path::new(file).starts_with(place)) {
        Some(position) => position + 1,
        // An included file wins over all the others.
        None => 0,
    }
}

/// The user's own versions of the `shared` tasks. Git usually ignores their files, so the walk does not find them.
fn local_overrides(source: &Source, path_to_project: &str, dir: &str, shared: &[Task]) -> Vec<Task> {
    let mut overrides = Vec::new();
    for name in PRECEDENCE.iter().filter(|name| name.ends_with(".local.toml")) {
        let Some(file) = source.relative(&format!("{path_to_project}{name}")) else {
            continue;
        };
        overrides.extend(file.read_nested(|| {
            let (config, lines) = read_toml::<Config>(&file)?;
            Ok(tasks_from_entries(&file, dir, config.tasks, &lines))
        }));
    }
    let shared_names: HashSet<&str> = shared.iter().map(|task| task.name.as_str()).collect();
    overrides.retain(|task| shared_names.contains(task.name.as_str()));
    overrides
}

fn tasks_from_entries(source: &Source, dir: &str, entries: Entries, lines: &LineIndex) -> Vec<Task> {
    entries
        .into_iter()
        .map(|(name, entry)| task_from_entry(source, dir, name.get_ref(), lines.line_at(name.span().start), &entry))
        .collect()
}

fn task_from_entry(source: &Source, dir: &str, name: &str, line: usize, entry: &Value) -> Task {
    let run = if entry.is_object() { &entry["run"] } else { entry };
    let references = list_items(run)
        .iter()
        .flat_map(|step| [&step["task"], &step["tasks"]])
        .chain([&entry["depends"], &entry["depends_post"]])
        .flat_map(strings);
    Task {
        dir: dir.to_owned(),
        description: entry["description"].as_str().map(str::to_owned),
        body: [strings(run), strings(&entry["file"])].concat().join("\n"),
        calls: references.filter_map(referenced_task).collect(),
        aliases: strings(&entry["alias"]).into_iter().map(str::to_owned).collect(),
        confirms: !entry["confirm"].is_null(),
        private: entry["hide"] == true,
        ..source.task("mise", &["mise", "run"], name, line)
    }
}

/// The task folder that `dir` is or lies in, and which of [`TASK_FOLDERS`] that is.
fn task_folder(dir: &Path) -> Option<(&Path, &'static str)> {
    dir.ancestors().find_map(|ancestor| {
        let kind = TASK_FOLDERS.into_iter().find(|folder| ancestor.ends_with(folder))?;
        Some((ancestor, kind))
    })
}

fn read_file_task(source: &Source) -> Result<Vec<Task>, String> {
    let Some((folder_path, kind)) = task_folder(Path::new(source.dir())) else {
        return Ok(Vec::new());
    };
    let folder = folder_path.to_string_lossy();
    let path_in_folder = &source.file[folder.len() + 1..];
    file_task(source, &project_dir(&folder, kind), path_in_folder)
}

fn file_task(source: &Source, dir: &str, path_in_folder: &str) -> Result<Vec<Task>, String> {
    // mise runs only executable files.
    if !source.is_executable() {
        return Ok(Vec::new());
    }
    let body = source.text()?;
    let name = Path::new(path_in_folder)
        .with_extension("")
        .to_string_lossy()
        .replace('/', ":");
    let task = task_from_entry(
        source,
        dir,
        name.trim_end_matches(":_default"),
        1,
        &settings_in_comments(&body),
    );
    Ok(vec![Task { body, ..task }])
}

/// The settings in a script's comments, each of which is a line of TOML, as in `#MISE description="Build"`.
fn settings_in_comments(script: &str) -> Value {
    let mut settings = serde_json::Map::new();
    for line in script.lines() {
        let Some(comment) = line.strip_prefix('#').or(line.strip_prefix("//")) else {
            continue;
        };
        let markers = ["MISE ", "[MISE] ", "mise "];
        if let Some(setting) = markers
            .iter()
            .find_map(|marker| comment.trim_start().strip_prefix(marker))
            && let Ok(table) = toml::from_str::<serde_json::Map<_, _>>(setting)
        {
            settings.extend(table);
        }
    }
    Value::Object(settings)
}

/// The directory of the project in which `path` is `path_in_project`.
fn project_dir(path: &str, path_in_project: &str) -> String {
    match path.strip_suffix(path_in_project).unwrap_or(path).trim_end_matches('/') {
        "" => ".".to_owned(),
        dir => dir.to_owned(),
    }
}
