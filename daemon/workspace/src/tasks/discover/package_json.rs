//! `package.json` scripts, run by the package manager that the project uses.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::formats::{LineIndex, read_yaml, strings};
use super::lockfiles::install_task;
use super::source::Source;
use super::{Runner, Task, node_tools};
use crate::shell::scan;
use crate::words::words;

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "package.json",
    read,
};

/// Each lockfile, with its package manager.
const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("pnpm-workspace.yaml", "pnpm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
];
const INSTALL_COMMANDS: [&str; 4] = ["npm install", "pnpm install", "yarn install", "bun install"];
/// Folders of samples have one of these names, or its plural.
const SAMPLE_DIRS: [&str; 3] = ["example", "sample", "template"];

/// After one of these words, the next word that is not an option may name a script.
const RUNS_ONE_SCRIPT: [&str; 8] = ["npm", "pnpm", "yarn", "bun", "nr", "run", "run-script", "--run"];
/// After one of these words, every word of the command may name a script.
const RUNS_MANY_SCRIPTS: [&str; 7] = ["run-s", "run-p", "npm-run-all", "npm-run-all2", "turbo", "nx", "lerna"];

struct Package<'a> {
    /// The values are slices of the file's text, so that each one's position gives its line.
    scripts: IndexMap<String, &'a RawValue>,
    name: Value,
    package_manager: Value,
    workspaces: Value,
}

impl<'a> Package<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        // In a map the last of two equal keys wins, as it does in JavaScript. A derived struct would refuse them.
        let fields: HashMap<String, &RawValue> = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let value = |name: &str| serde_json::from_str::<Value>(fields.get(name)?.get()).ok();
        let scripts_json = fields.get("scripts").map_or("null", |scripts| scripts.get());
        let scripts: Option<_> = serde_json::from_str(scripts_json).map_err(|_| "`scripts` is not an object")?;
        Ok(Self {
            scripts: scripts.unwrap_or_default(),
            name: value("name").unwrap_or_default(),
            package_manager: value("packageManager").unwrap_or_default(),
            workspaces: value("workspaces").unwrap_or_default(),
        })
    }

    /// The `web` of `@acme/web`.
    fn unscoped_name(&self) -> &str {
        let name = self.name.as_str().unwrap_or_default();
        name.rsplit('/').next().unwrap_or_default()
    }
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let package = Package::parse(&text)?;
    let manager = package_manager(source, &package);

    let mut tasks = script_tasks(source, &text, &package, manager);
    if needs_own_install_task(source, &text)
        && let Some(command) = INSTALL_COMMANDS
            .into_iter()
            .find(|command| command.starts_with(manager))
    {
        let is_standalone = nearest_lockfile(source).is_none() && source.nearest_above(&["package.json"]).is_none();
        tasks.push(Task {
            yields_id: !is_standalone || !text.contains("ependencies\""),
            ..install_task(source, command)
        });
    }
    let with_tools = node_tools::Package {
        source,
        text: &text,
        manager,
        scripts: &tasks,
        is_workspace_member: is_in_workspace(source),
    };
    let tool_tasks = with_tools.tool_tasks();
    tasks.extend(tool_tasks);
    for member in sample_members(source, &package.workspaces) {
        tasks.extend(member.read_as_include(|| read(&member)));
    }
    Ok(tasks)
}

fn script_tasks(source: &Source, text: &str, package: &Package, manager: &'static str) -> Vec<Task> {
    let lines = LineIndex::new(text);
    let package_name = if source.dir() == "." {
        ""
    } else {
        package.unscoped_name()
    };

    let mut tasks = Vec::new();
    for (name, json) in &package.scripts {
        // JSON has no comments, so people write them as keys.
        if name.starts_with("//") {
            continue;
        }
        let Ok(body) = serde_json::from_str::<String>(json.get()) else {
            continue;
        };
        let mut calls = vec![format!("pre{name}"), format!("post{name}")];
        calls.extend(possible_script_names(&body).into_iter().map(str::to_owned));
        calls.retain(|called| package.scripts.contains_key(called));

        let offset = json.get().as_ptr() as usize - text.as_ptr() as usize;
        tasks.push(Task {
            calls,
            body,
            package: package_name.to_owned(),
            separates_args: manager == "npm",
            ..source.task(manager, &[manager, "run"], name, lines.line_at(offset))
        });
    }
    tasks
}

/// The install task usually comes from the lockfile, but libraries often keep none. A workspace's members need no
/// such task, since they are installed from its root.
fn needs_own_install_task(source: &Source, text: &str) -> bool {
    // This matches `dependencies`, `devDependencies` and the like.
    let has_dependencies = text.contains("ependencies\"");
    let has_members = text.contains("\"workspaces\"");
    (has_dependencies || has_members) && !is_in_workspace(source) && !has_own_lockfile(source)
}

fn has_own_lockfile(source: &Source) -> bool {
    LOCKFILES
        .iter()
        .any(|(file, _)| *file != "pnpm-workspace.yaml" && source.has_file(file))
}

/// Whether a directory above the package is the root of a workspace.
fn is_in_workspace(source: &Source) -> bool {
    let Some(above) = source.nearest_above(&["package.json", "pnpm-workspace.yaml"]) else {
        return false;
    };
    let root = above.cached("workspace", || {
        let is_root = above.shared_text().contains("\"workspaces\"")
            || above.has_any_file(&["pnpm-workspace.yaml", "lerna.json", "nx.json"]);
        (is_root || is_in_workspace(&above)).then_some("workspace")
    });
    root.is_some()
}

/// How to start a program that the package in the directory of `source` installs.
pub fn exec_argv(source: &Source, program: &str) -> Vec<String> {
    let manager = source.relative("package.json").and_then(|file| manager_of(&file));
    exec_with(manager.unwrap_or("npm"), program)
}

pub fn exec_with(manager: &str, program: &str) -> Vec<String> {
    let launcher: &[&str] = match manager {
        "pnpm" => &["pnpm", "exec"],
        "yarn" => &["yarn"],
        "bun" => &["bunx"],
        _ => &["npx"],
    };
    launcher.iter().chain([&program]).map(|word| word.to_string()).collect()
}

/// The names of the scripts of the package in the directory of `source`.
pub fn script_names(source: &Source) -> HashSet<String> {
    match Package::parse(&source.text_of("package.json")) {
        Ok(package) => package.scripts.into_keys().collect(),
        Err(_) => HashSet::new(),
    }
}

/// The words that may name other scripts. In `mkdocs build` and `pnpm exec astro build`, `build` does not.
///
/// This scans rather than parses, since `concurrently "npm run a" "npm:b"` has its commands inside quotes.
fn possible_script_names(body: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for command in scan::commands(body) {
        let mut expects_name = false;
        let mut all_are_names = false;
        for word in scan::fragments(command, "\"'()") {
            match word.split_once(':') {
                Some((manager, name)) if !expects_name && RUNS_ONE_SCRIPT.contains(&manager) => names.push(name),
                _ if expects_name || all_are_names => names.push(word),
                _ => {}
            }
            expects_name = RUNS_ONE_SCRIPT.contains(&word) || (expects_name && word.starts_with('-'));
            all_are_names |= RUNS_MANY_SCRIPTS.contains(&word);
        }
    }
    names
}

/// Discovery stays out of `examples/`, but a package that the workspace lists there is one that the team works on.
fn sample_members<'a>(source: &Source<'a>, workspaces: &Value) -> Vec<Source<'a>> {
    let pnpm_workspace = read_pnpm_workspace(source).unwrap_or_default();
    let pattern_lists = [workspaces, &workspaces["packages"], &pnpm_workspace["packages"]];

    let mut members = Vec::new();
    for pattern in pattern_lists.into_iter().flat_map(strings) {
        for folder in sample_folder_patterns(pattern) {
            members.extend(source.glob(&format!("{folder}/package.json")));
        }
    }
    members.retain(|member| member.dir().len() > source.dir().len() && !member.file.contains("fixture"));
    members
}

fn read_pnpm_workspace(source: &Source) -> Option<Value> {
    if source.dir() != "." {
        return None;
    }
    read_yaml(&source.relative("pnpm-workspace.yaml")?).ok()
}

/// Narrows a pattern of workspace members to the folders of samples that it can match.
fn sample_folder_patterns(pattern: &str) -> Vec<String> {
    let mut folders = match pattern.trim_end_matches('/').strip_suffix('*') {
        Some(parent) if is_in_samples(parent) => vec![format!("{}*", parent.trim_end_matches('*'))],
        Some(parent) => SAMPLE_DIRS
            .iter()
            .flat_map(|name| [format!("{parent}{name}"), format!("{parent}{name}s")])
            .collect(),
        None => vec![pattern.to_owned()],
    };
    folders.retain(|folder| is_in_samples(folder));
    folders
}

fn is_in_samples(dir: &str) -> bool {
    dir.split('/')
        .any(|part| SAMPLE_DIRS.contains(&part.trim_end_matches('s')))
}

/// The manager that `packageManager` names, or else the nearest lockfile's, or else the enclosing package's.
fn package_manager(source: &Source, package: &Package) -> &'static str {
    let named = package
        .package_manager
        .as_str()
        .and_then(|value| value.split('@').next());
    let lockfile = nearest_lockfile(source);

    if let Some((_, manager)) = LOCKFILES.iter().find(|(_, manager)| named == Some(manager)) {
        return manager;
    }
    let manager = lockfile.and_then(|lockfile| manager_of_lockfiles(&lockfile));
    manager.or_else(|| enclosing_package_manager(source)).unwrap_or("npm")
}

/// Of the managers that left a lockfile in this one's folder, the one that the README uses, or else the first.
fn manager_of_lockfiles(lockfile: &Source) -> Option<&'static str> {
    lockfile.cached("lockfiles' manager", || {
        let present = LOCKFILES.iter().filter(|(file, _)| lockfile.has_file(file));
        let mut managers = Vec::from_iter(present.map(|(_, manager)| *manager));
        managers.dedup();
        if managers.len() > 1 {
            let readme = words(&["README.md", "readme.md"].map(|name| lockfile.text_of(name)).concat());
            managers.sort_by_key(|manager| !readme.iter().any(|word| word == manager));
        }
        managers.first().copied()
    })
}

fn enclosing_package_manager(source: &Source) -> Option<&'static str> {
    manager_of(&source.nearest_above(&["package.json"])?)
}

fn manager_of(package_json: &Source) -> Option<&'static str> {
    package_json.cached("manager", || {
        let text = package_json.shared_text();
        let package = Package::parse(&text).ok()?;
        Some(package_manager(package_json, &package))
    })
}

fn nearest_lockfile<'a>(source: &Source<'a>) -> Option<Source<'a>> {
    source.nearest(&LOCKFILES.map(|(file, _)| file))
}
