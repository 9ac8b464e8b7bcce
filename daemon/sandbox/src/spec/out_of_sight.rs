//! Finds the paths that a command wanted, that exist, and that its sandbox did not show.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use devhelp_base::files::read_text;
use devhelp_workspace::tasks::Task;

use super::SandboxInputs;
use crate::process::Launch;

const MOST_LOOKED_UP: usize = 200;
const MOST_NAMED: usize = 5;
/// Where a project names the folders beside it that it depends on.
const MANIFESTS: &str = "package.json pnpm-workspace.yaml tsconfig.json Cargo.toml go.mod go.work pyproject.toml \
    requirements.txt Gemfile composer.json CMakeLists.txt Makefile settings.gradle settings.gradle.kts pom.xml";

/// Says which paths the command wanted and could not see, and how to show them. `failure` is its output, if it failed.
pub fn out_of_sight(
    inputs: &SandboxInputs,
    launch: &Launch,
    task: Option<&Task>,
    failure: Option<&str>,
) -> Option<String> {
    let paths = wanted_paths(inputs, launch, task, failure);
    if paths.is_empty() {
        return None;
    }
    Some(format!(
        "The sandbox hides {}. To let commands read there, add the path to `readable` in {}.",
        paths.join(", "),
        inputs.home.config_dir.join("config.toml").display()
    ))
}

/// Those that the command line or the task names. After a failure, also those in its output and the project's manifests.
fn wanted_paths(inputs: &SandboxInputs, launch: &Launch, task: Option<&Task>, failure: Option<&str>) -> Vec<String> {
    let Some(walls) = &launch.spec else { return Vec::new() };
    let root = &inputs.index.root;
    let mut code: Vec<&str> = launch.argv.iter().map(String::as_str).collect();
    code.extend(launch.script.as_ref().map(|script| script.content.as_str()));
    code.extend(task.map(Task::code));
    let code = code.join(" ");
    let optional_includes = task
        .map(|task| optional_includes(&root.join(&task.file)))
        .unwrap_or_default();

    let mut wanted = BTreeSet::new();
    for word in words(&code)
        .chain(words(&optional_includes))
        .filter(|word| word.starts_with(['/', '~', '.']))
    {
        wanted.insert(inputs.caller.expand(word, &launch.dir));
    }
    // `cd build && cmake ..` does not mean the workspace's parent.
    let may_mean_parent = wanted.contains(&launch.dir.join("..")) && !words(&code).any(|word| word == "cd");
    if let Some(output) = failure {
        for dir in [&launch.dir, root] {
            for manifest in MANIFESTS
                .split_whitespace()
                .filter_map(|name| read_text(&dir.join(name)).ok())
            {
                wanted.extend(
                    words(&manifest)
                        .filter(|word| word.starts_with("../"))
                        .map(|word| dir.join(word)),
                );
            }
        }
        let paths = words(output).filter(|word| word.contains('/')).take(MOST_LOOKED_UP);
        wanted.extend(paths.map(|word| launch.dir.join(word)));
    }

    let mut found = BTreeSet::new();
    for real in wanted.iter().filter_map(|path| path.canonicalize().ok()) {
        let is_meant = !root.starts_with(&real) || (may_mean_parent && root.parent() == Some(&real));
        if is_meant && !walls.shows(&real) && could_be_given(&real, inputs) {
            found.insert(whole_sibling(&real, root).to_string_lossy().into_owned());
        }
    }
    found.into_iter().take(MOST_NAMED).collect()
}

/// A pattern counts as far as its first wildcard.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`=:,;()<>[]{}|&".contains(c));
    words
        .filter_map(|word| word.split(['*', '?']).next())
        .filter(|word| !word.is_empty())
}

/// Make goes on without these, and says nothing.
fn optional_includes(task_file: &Path) -> String {
    if !task_file.to_string_lossy().to_lowercase().ends_with("makefile") {
        return String::new();
    }
    let text = read_text(task_file).unwrap_or_default();
    let is_optional = |line: &&str| line.starts_with("-include") || line.contains("$(wildcard");
    text.lines().filter(is_optional).collect::<Vec<_>>().join("\n")
}

/// Not what a command has its own of, such as `/tmp`, and not what is hidden on purpose, such as `~/.ssh`.
fn could_be_given(path: &Path, inputs: &SandboxInputs) -> bool {
    let is_beside = inputs
        .index
        .root
        .parent()
        .is_some_and(|parent| path.starts_with(parent));
    let temporary = [
        "/tmp",
        "/var/tmp",
        "/private/tmp",
        "/private/var",
        "/dev",
        "/proc",
        "/run",
    ];
    if !is_beside
        && temporary
            .iter()
            .copied()
            .chain(inputs.caller.var("TMPDIR"))
            .any(|dir| path.starts_with(dir))
    {
        return false;
    }
    if path.starts_with(&inputs.home.state_dir) || path.starts_with(&inputs.home.config_dir) {
        return false;
    }
    let home = inputs.caller.home().and_then(|home| home.canonicalize().ok());
    match home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
        Some(inside) => !matches!(inside.as_os_str().as_encoded_bytes(), [] | [b'.', ..]),
        None => true,
    }
}

/// A file of the checkout next door stands for that checkout.
fn whole_sibling(path: &Path, root: &Path) -> PathBuf {
    path.ancestors()
        .find(|dir| dir.parent() == root.parent())
        .unwrap_or(path)
        .to_owned()
}
