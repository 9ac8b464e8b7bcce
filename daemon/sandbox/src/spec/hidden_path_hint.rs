//! Writes the hint about paths that a command tried to use, which exist but which its sandbox did not show.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use devhelp_base::files::read_text;
use devhelp_workspace::tasks::Task;

use super::SandboxInputs;
use crate::process::Launch;

const MAX_PATHS_FROM_OUTPUT: usize = 200;
const MAX_PATHS_IN_HINT: usize = 5;

/// A command has its own version of these, so adding them to `readable` is never the answer.
const PRIVATE_DIRS: [&str; 7] = [
    "/tmp",
    "/var/tmp",
    "/private/tmp",
    "/private/var",
    "/dev",
    "/proc",
    "/run",
];

/// Where a project names the folders beside it that it depends on.
const MANIFESTS: &str = "package.json pnpm-workspace.yaml tsconfig.json Cargo.toml go.mod go.work pyproject.toml \
    requirements.txt Gemfile composer.json CMakeLists.txt Makefile settings.gradle settings.gradle.kts pom.xml";

/// Says which paths the command wanted and could not see, and how to show them. `failure` is its output, if it failed.
pub fn hidden_path_hint(
    inputs: &SandboxInputs,
    launch: &Launch,
    task: Option<&Task>,
    failure: Option<&str>,
) -> Option<String> {
    let paths = hidden_paths(inputs, launch, task, failure);
    if paths.is_empty() {
        return None;
    }
    Some(format!(
        "The sandbox hides {}. To let commands read there, add the path to `readable` in {}.",
        paths.join(", "),
        inputs.home.config_dir.join("config.toml").display()
    ))
}

/// The hidden paths that the command or its task names. After a failure, its output and the manifests count too.
fn hidden_paths(inputs: &SandboxInputs, launch: &Launch, task: Option<&Task>, failure: Option<&str>) -> Vec<String> {
    let Some(spec) = &launch.spec else { return Vec::new() };
    let root = &inputs.index.root;
    let code = command_text(launch, task);
    let optional_includes = match task {
        Some(task) => optional_includes(&root.join(&task.file)),
        None => String::new(),
    };

    let mut candidates = BTreeSet::new();
    for word in words(&code).chain(words(&optional_includes)) {
        if word.starts_with(['/', '~', '.']) {
            candidates.insert(inputs.caller.expand(word, &launch.dir));
        }
    }
    // `cd build && cmake ..` does not mean the workspace's parent.
    let may_mean_parent = candidates.contains(&launch.dir.join("..")) && !words(&code).any(|word| word == "cd");
    if let Some(output) = failure {
        candidates.extend(outside_paths_in_manifests(&launch.dir));
        candidates.extend(outside_paths_in_manifests(root));
        let printed_paths = words(output)
            .filter(|word| word.contains('/'))
            .take(MAX_PATHS_FROM_OUTPUT);
        candidates.extend(printed_paths.map(|word| launch.dir.join(word)));
        candidates.extend(missing_node_module(output));
    }

    let mut hidden = BTreeSet::new();
    for real in candidates.iter().filter_map(|path| path.canonicalize().ok()) {
        let is_intended = !root.starts_with(&real) || (may_mean_parent && root.parent() == Some(&real));
        if is_intended && !spec.shows(&real) && is_worth_suggesting(&real, inputs) {
            hidden.insert(widen_to_sibling(&real, root).to_string_lossy().into_owned());
        }
    }
    hidden.into_iter().take(MAX_PATHS_IN_HINT).collect()
}

/// The command line, the script and the task's code, as one text.
fn command_text(launch: &Launch, task: Option<&Task>) -> String {
    let mut parts: Vec<&str> = launch.argv.iter().map(String::as_str).collect();
    if let Some(script) = &launch.script {
        parts.push(&script.content);
    }
    if let Some(task) = task {
        parts.push(task.code());
    }
    parts.join(" ")
}

/// Where Node would have found the module that it reports as missing. Its search starts at the file that asked for the
/// module, which is the first in its "Require stack".
fn missing_node_module(output: &str) -> Option<PathBuf> {
    let (_, error) = output.split_once("Cannot find module '")?;
    let (module, rest) = error.split_once('\'')?;
    let importer = words(rest).find(|word| word.starts_with('/'))?;
    let dir = Path::new(importer).parent()?;

    let places = if module.starts_with('.') {
        vec![dir.join(module), dir.join(format!("{module}.js"))]
    } else {
        dir.ancestors()
            .map(|dir| dir.join("node_modules").join(module))
            .collect()
    };
    places.into_iter().find(|place| place.exists())
}

fn outside_paths_in_manifests(dir: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for name in MANIFESTS.split_whitespace() {
        let Ok(manifest) = read_text(&dir.join(name)) else {
            continue;
        };
        let relative_paths = words(&manifest).filter(|word| word.starts_with("../"));
        paths.extend(relative_paths.map(|path| dir.join(path)));
    }
    paths
}

/// Splits `text` into the words that could be paths. A glob pattern is cut at its first wildcard.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`=:,;()<>[]{}|&".contains(c))
        .filter_map(|word| word.split(['*', '?']).next())
        .filter(|word| !word.is_empty())
}

/// The lines of a Makefile that name files which Make silently does without.
fn optional_includes(task_file: &Path) -> String {
    if !task_file.to_string_lossy().to_lowercase().ends_with("makefile") {
        return String::new();
    }
    let text = read_text(task_file).unwrap_or_default();
    let lines: Vec<&str> = text
        .lines()
        .filter(|line| line.starts_with("-include") || line.contains("$(wildcard"))
        .collect();
    lines.join("\n")
}

/// False for a place that a command has its own version of, such as `/tmp`, or that is hidden on
/// purpose, such as `~/.ssh`.
fn is_worth_suggesting(path: &Path, inputs: &SandboxInputs) -> bool {
    let is_beside_workspace = inputs
        .index
        .root
        .parent()
        .is_some_and(|parent| path.starts_with(parent));
    let mut private_dirs = PRIVATE_DIRS.into_iter().chain(inputs.caller.var("TMPDIR"));
    if !is_beside_workspace && private_dirs.any(|dir| path.starts_with(dir)) {
        return false;
    }
    if path.starts_with(&inputs.home.state_dir) || path.starts_with(&inputs.home.config_dir) {
        return false;
    }

    let home = inputs.caller.home().and_then(|home| home.canonicalize().ok());
    let Some(relative) = home.and_then(|home| path.strip_prefix(home).ok()) else {
        return true;
    };
    let name = relative.as_os_str().as_encoded_bytes();
    !name.is_empty() && !name.starts_with(b".")
}

/// For a path in a folder beside the workspace, that whole folder. Any other path stays as it is.
fn widen_to_sibling(path: &Path, root: &Path) -> PathBuf {
    path.ancestors()
        .find(|dir| dir.parent() == root.parent())
        .unwrap_or(path)
        .to_owned()
}
