//! mise tasks: those in its config file, and the scripts in its task folders.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::source::{Lines, Source, strings, toml_file};
use super::{Runner, Task};

// These see every file of the workspace, so each starts with a cheap look at the text.
pub const RUNNER: Runner = Runner {
    claims: |dir, name| name.ends_with(".toml") && CONFIGS.iter().any(|config| dir.join(name).ends_with(config)),
    read,
};
pub const FILE_TASKS: Runner = Runner {
    claims: |dir, _| dir.to_string_lossy().contains("mise") && task_folder(dir).is_some(),
    read: read_file_task,
};

/// The longer ones first, since they end in the shorter.
const CONFIGS: [&str; 6] = [
    ".config/mise/config.toml",
    ".config/mise.toml",
    ".mise/config.toml",
    "mise/config.toml",
    "mise.toml",
    ".mise.toml",
];
const FOLDERS: [&str; 5] = [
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
    let config = CONFIGS
        .iter()
        .find(|config| Path::new(&source.file).ends_with(config))
        .unwrap_or(&"");
    let dir = above(&source.file, config);
    let (Config { tasks, task_config }, lines) = toml_file(source)?;
    let mut found = from_entries(source, &dir, tasks, &lines);
    let to_project = "../".repeat(config.matches('/').count());
    found.extend(local_overrides(source, &to_project, &dir, &found));
    for include in strings(&task_config["includes"]) {
        let path = format!("{to_project}{include}");
        if let Some(file) = source.beside(&path) {
            found.extend(
                file.absorb(|| toml_file(&file).map(|(entries, lines)| from_entries(&file, &dir, entries, &lines))),
            );
        }
        for (name, file) in source.files_in(&path) {
            found.extend(file.absorb(|| file_task(&file, &dir, &name)));
        }
    }
    Ok(found)
}

/// `file` is relative to its project. The lowest rank counts.
pub fn rank(file: &str) -> usize {
    PRECEDENCE
        .iter()
        .position(|place| Path::new(file).starts_with(place))
        .map_or(0, |position| position + 1)
}

/// The user's own versions of the `shared` tasks. Git usually ignores their files, so the walk does not find them.
fn local_overrides(source: &Source, to_project: &str, dir: &str, shared: &[Task]) -> Vec<Task> {
    let mut found = Vec::new();
    for name in PRECEDENCE.iter().filter(|name| name.ends_with(".local.toml")) {
        let Some(file) = source.beside(&format!("{to_project}{name}")) else {
            continue;
        };
        found.extend(file.nested(|| {
            let (Config { tasks, .. }, lines) = toml_file(&file)?;
            Ok(from_entries(&file, dir, tasks, &lines))
        }));
    }
    let names: HashSet<&str> = shared.iter().map(|task| task.name.as_str()).collect();
    found.retain(|task| names.contains(task.name.as_str()));
    found
}

fn from_entries(source: &Source, dir: &str, entries: Entries, lines: &Lines) -> Vec<Task> {
    let task = |(name, entry): (Spanned<String>, Value)| {
        describe(source, dir, name.get_ref(), lines.at(name.span().start), &entry)
    };
    entries.into_iter().map(task).collect()
}

fn describe(source: &Source, dir: &str, name: &str, line: usize, entry: &Value) -> Task {
    let run = if entry.is_object() { &entry["run"] } else { entry };
    let steps = run
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(|step| [&step["task"], &step["tasks"]]);
    let needed = steps
        .chain([&entry["depends"], &entry["depends_post"]])
        .flat_map(strings);
    Task {
        dir: dir.to_owned(),
        description: entry["description"].as_str().map(str::to_owned),
        body: [strings(run), strings(&entry["file"])].concat().join("\n"),
        calls: needed
            .filter_map(|task| task.split_whitespace().next())
            .map(str::to_owned)
            .collect(),
        aliases: strings(&entry["alias"]).into_iter().map(str::to_owned).collect(),
        confirms: !entry["confirm"].is_null(),
        private: entry["hide"] == true,
        ..source.task("mise", &["mise", "run"], name, line)
    }
}

/// The task folder that `dir` is or lies in, and which of the usual ones it is.
fn task_folder(dir: &Path) -> Option<(&Path, &'static str)> {
    dir.ancestors()
        .find_map(|above| Some((above, *FOLDERS.iter().find(|folder| above.ends_with(folder))?)))
}

fn read_file_task(source: &Source) -> Result<Vec<Task>, String> {
    let Some((folder, usual)) = task_folder(Path::new(source.dir())) else {
        return Ok(Vec::new());
    };
    let folder = folder.to_string_lossy();
    file_task(source, &above(&folder, usual), &source.file[folder.len() + 1..])
}

/// mise runs only executable files, and reads their settings from `#MISE` comments.
fn file_task(source: &Source, dir: &str, path_in_folder: &str) -> Result<Vec<Task>, String> {
    if !source.is_executable() {
        return Ok(Vec::new());
    }
    let body = source.text()?;
    let comments = body
        .lines()
        .filter_map(|line| line.strip_prefix('#').or(line.strip_prefix("//")))
        .map(str::trim_start);
    let settings = comments.filter_map(|comment| {
        ["MISE ", "[MISE] ", "mise "]
            .iter()
            .find_map(|mark| comment.strip_prefix(mark))
    });
    let entry: Value = settings
        .filter_map(|setting| toml::from_str::<serde_json::Map<_, _>>(setting).ok())
        .flatten()
        .collect();
    let name = Path::new(path_in_folder)
        .with_extension("")
        .to_string_lossy()
        .replace('/', ":");
    Ok(vec![Task {
        body: body.clone(),
        ..describe(source, dir, name.trim_end_matches(":_default"), 1, &entry)
    }])
}

fn above(path: &str, ending: &str) -> String {
    let dir = path.strip_suffix(ending).unwrap_or(path).trim_end_matches('/');
    if dir.is_empty() { "." } else { dir }.to_owned()
}
