//! mise tasks: those in its config file, and the scripts in its task folders.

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
    matches: |dir, name| name.ends_with(".toml") && config_place(&dir.join(name)).is_some(),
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
/// A user's own file, which may also be a project's only one.
const LOCAL_FILES: [&str; 2] = ["mise.local.toml", ".mise.local.toml"];
/// Each TOML file in this folder is a config file.
const FRAGMENTS_FOLDER: &str = ".config/mise/conf.d";
const TASK_FOLDERS: [&str; 5] = [
    ".config/mise/tasks",
    ".mise/tasks",
    "mise/tasks",
    "mise-tasks",
    ".mise-tasks",
];
/// Where mise looks for a name, in order, once the included files do not have it. As of mise 2026.4.
const PRECEDENCE: [&str; 18] = [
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
    FRAGMENTS_FOLDER,
];

type Entries = IndexMap<Spanned<String>, Value>;

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    tasks: Entries,
    #[serde(default)]
    task_config: Value,
    #[serde(default)]
    task_templates: Value,
}

/// Which of the config files `path` is, as a path in its project.
fn config_place(path: &Path) -> Option<String> {
    if path.parent()?.ends_with(FRAGMENTS_FOLDER) {
        return Some(format!("{FRAGMENTS_FOLDER}/{}", path.file_name()?.to_str()?));
    }
    let config = CONFIG_FILES
        .into_iter()
        .chain(LOCAL_FILES)
        .find(|config| path.ends_with(config))?;
    Some(config.to_owned())
}

fn read(file: &Source) -> Result<Vec<Task>, String> {
    let place = config_place(Path::new(&file.file)).unwrap_or_default();
    let project = file.seen_from(&project_dir(&file.file, &place));
    let dir = project.dir();

    let (config, lines) = read_toml::<Config>(file)?;
    let templates = &config.task_templates;
    let mut tasks = tasks_from_entries(file, dir, config.tasks, &lines, templates);
    for task in &mut tasks {
        task.yields_id = !CONFIG_FILES.contains(&place.as_str());
    }
    tasks.extend(local_tasks(&project, &tasks, templates));

    // An include is a TOML file of tasks, a folder of scripts, or a pattern of such files.
    for include in strings(&config.task_config["includes"]) {
        for included in project.glob(include) {
            let mut found = included.read_as_include(|| {
                if !included.name().ends_with(".toml") {
                    return file_task(&included, dir, included.name());
                }
                let (entries, lines) = read_toml(&included)?;
                Ok(tasks_from_entries(&included, dir, entries, &lines, templates))
            });
            for task in &mut found {
                task.yields_id = include.contains('*');
            }
            tasks.append(&mut found);
        }
        for (path_in_folder, script) in project.files_in(include) {
            tasks.extend(script.read_as_include(|| file_task(&script, dir, &path_in_folder)));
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

/// The user's own tasks, and their versions of the `shared` ones. Git usually ignores their files, so the walk does
/// not find them.
fn local_tasks(project: &Source, shared: &[Task], templates: &Value) -> Vec<Task> {
    let mut tasks = Vec::new();
    for name in PRECEDENCE.iter().filter(|name| name.ends_with(".local.toml")) {
        let Some(file) = project.relative(name) else {
            continue;
        };
        tasks.extend(file.read_nested(|| {
            let (config, lines) = read_toml::<Config>(&file)?;
            Ok(tasks_from_entries(
                &file,
                project.dir(),
                config.tasks,
                &lines,
                templates,
            ))
        }));
    }
    for task in &mut tasks {
        task.yields_id = shared.iter().all(|other| other.name != task.name);
    }
    tasks
}

fn tasks_from_entries(source: &Source, dir: &str, entries: Entries, lines: &LineIndex, templates: &Value) -> Vec<Task> {
    let mut tasks = Vec::new();
    for (name, mut entry) in entries {
        if let Some(template) = entry["extends"].as_str().and_then(|base| templates[base].as_object())
            && let Some(own) = entry.as_object_mut()
        {
            for (key, value) in template {
                own.entry(key).or_insert_with(|| value.clone());
            }
        }
        let line = lines.line_at(name.span().start);
        tasks.push(task_from_entry(source, dir, name.get_ref(), line, &entry));
    }
    tasks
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
        is_default: name == "default",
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
    let dir = project_dir(&folder, kind);
    if has_own_includes(&source.seen_from(&dir)) {
        return Ok(Vec::new());
    }
    file_task(source, &dir, &source.file[folder.len() + 1..])
}

/// Whether the project lists the folders of its tasks. mise then looks in none of the usual ones.
fn has_own_includes(project: &Source) -> bool {
    CONFIG_FILES
        .iter()
        .filter_map(|path| project.relative(path))
        .any(|file| {
            let verdict = file.cached("mise includes", || {
                let (config, _) = read_toml::<Config>(&file).ok()?;
                config.task_config.get("includes").map(|_| "has includes")
            });
            verdict.is_some()
        })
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
        .replace(':', "_")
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
