//! Finds tasks by reading files. Discovery never runs anything, since even `make -n` executes repository code.

mod autotools;
mod bazel;
mod cargo;
mod cargo_make;
mod cmake;
mod compose;
mod configured;
mod deno;
pub(super) mod description;
mod devcontainer;
mod dotnet;
pub(super) mod environment;
mod formats;
mod go;
mod gradle;
mod gulp;
mod just;
mod lockfiles;
mod mage;
mod make;
mod maven;
mod meson;
mod mise;
mod mix;
mod node_tools;
mod nox;
mod nx;
mod package_json;
mod php;
mod poe;
mod pre_commit;
mod procfile;
mod python;
mod ruby;
mod scripts;
mod source;
mod taskfile;
mod tool;
mod toolchains;
mod tox;
mod turbo;
mod upkeep;
mod variables;
mod xtask;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

pub use formats::{LineIndex, parse_yaml};
use indexmap::IndexMap;
use indexmap::map::Entry;
pub use just::is_justfile;
pub use make::MAKEFILE_NAMES;
pub use package_json::exec_with;
pub use python::without_missing_wrapper;
use source::{DiscoveryState, Source};

use super::Task;
use super::ids::is_primary;
use crate::layer::LayeredTree;

/// To add a runner, write its module and list it here.
const RUNNERS: &[Runner] = &[
    make::RUNNER,
    just::RUNNER,
    taskfile::RUNNER,
    mise::RUNNER,
    mise::FILE_TASKS,
    package_json::RUNNER,
    poe::RUNNER,
    tox::RUNNER,
    nox::RUNNER,
    python::PYTEST,
    python::PROJECT,
    python::DJANGO,
    python::DJANGO_COMMANDS,
    python::INVOKE,
    python::ALEMBIC,
    python::MKDOCS,
    python::SPHINX,
    ruby::RAKE,
    ruby::GEMFILE,
    php::COMPOSER,
    php::CONSOLE_COMMANDS,
    cmake::RUNNER,
    cargo::RUNNER,
    cargo::ALIASES,
    go::RUNNER,
    gradle::RUNNER,
    gradle::SETTINGS,
    maven::RUNNER,
    xtask::RUNNER,
    cargo_make::RUNNER,
    mage::RUNNER,
    gulp::RUNNER,
    meson::RUNNER,
    autotools::RUNNER,
    bazel::RUNNER,
    dotnet::RUNNER,
    mix::RUNNER,
    deno::RUNNER,
    turbo::RUNNER,
    nx::WORKSPACE,
    nx::PROJECT,
    toolchains::DART,
    toolchains::SWIFT,
    toolchains::SBT,
    toolchains::ZIG,
    toolchains::TERRAFORM,
    toolchains::DOCKERFILE,
    configured::RUNNER,
    procfile::RUNNER,
    pre_commit::RUNNER,
    devcontainer::RUNNER,
    lockfiles::RUNNER,
    compose::RUNNER,
    scripts::RUNNER,
];

/// Directories of other people's code, or of task files that are only test data or samples.
const SKIPPED_DIRS: &str = "node_modules bower_components site-packages venv vendor vendored third_party thirdparty third-party \
    fixture fixtures __fixtures__ test-fixtures test_fixtures testdata test-data test_data testFixtures __snapshots__ \
    example examples sample samples template templates";
/// A task file in one of these, or one level below, runs the tests. One that is deeper down is test data.
const TEST_DIRS: [&str; 4] = ["test", "tests", "__tests__", "spec"];
/// The only hidden directories that are not skipped.
const SEARCHED_DOT_DIRS: [&str; 6] = [".cargo", ".config", ".mise", ".mise-tasks", ".github", ".circleci"];

struct Runner {
    /// Whether a file, given by its directory and its name, is this runner's.
    matches: fn(&Path, &str) -> bool,
    read: fn(&Source) -> Result<Vec<Task>, String>,
}

pub struct Discovered {
    /// The tasks, those nearest the root first.
    pub tasks: Vec<Task>,
    /// A message for each file that could not be read.
    pub problems: Vec<String>,
    /// Every file that was read or looked for.
    pub consulted: Vec<PathBuf>,
}

/// A file and a runner that reads it. The order of the fields is the order in which files are read.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TaskFile<'a> {
    depth: usize,
    dir: &'a str,
    runner_index: usize,
    /// Puts `compose.yml` before `compose.dev.yml`.
    path_len: usize,
    path: &'a str,
}

/// Whether discovery reads the file at `path`, which is relative to the workspace.
pub fn may_define_tasks(path: &Path) -> bool {
    let Some(dir) = path.parent() else {
        return false;
    };
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else {
        return false;
    };
    // The rest of that hidden folder is for building the container.
    if devcontainer::is_config(dir, name) {
        return true;
    }
    RUNNERS.iter().any(|runner| (runner.matches)(dir, name)) && is_own(dir) && !dir.starts_with(".github")
}

/// Whether a directory holds the repository's own files, rather than vendored code, samples or test data.
pub fn is_own(dir: &Path) -> bool {
    let parts: Vec<&str> = dir.iter().map(|part| part.to_str().unwrap_or(".")).collect();
    if parts.iter().any(|part| is_skipped_dir(part)) {
        return false;
    }
    let levels_below_tests = parts
        .iter()
        .skip_while(|part| !TEST_DIRS.contains(part))
        .skip(1)
        .count();
    levels_below_tests <= 1
}

fn is_skipped_dir(name: &str) -> bool {
    if name.starts_with('.') {
        return !SEARCHED_DOT_DIRS.contains(&name);
    }
    SKIPPED_DIRS.split_ascii_whitespace().any(|skipped| skipped == name)
}

/// Reads the tasks of `files`, which are relative to `root`.
pub fn discover(root: &Path, tree: &LayeredTree, files: &[String]) -> Discovered {
    let state = RefCell::new(DiscoveryState::new(tree, files));
    let mut tasks = Vec::new();
    for file in in_reading_order(files) {
        if state.borrow().included.contains(file.path) {
            continue;
        }
        let source = Source::new(root, &state, file.path);
        match (RUNNERS[file.runner_index].read)(&source) {
            Ok(found) => {
                let install = found.iter().find(|task| upkeep::is_plain_install(task));
                let upkeep = install.map(|install| upkeep::tasks(&source.seen_from(&install.dir), install));
                tasks.extend(found);
                tasks.extend(upkeep.unwrap_or_default());
            }
            Err(problem) => source.report(&problem),
        }
    }
    // A runner would take such a name for an option.
    tasks.retain(|task| !task.name.starts_with('-'));

    let DiscoveryState {
        mut problems,
        consulted,
        ..
    } = state.into_inner();
    problems.dedup();
    Discovered {
        tasks: dedup_by_name(tasks, takes_precedence),
        problems,
        consulted: consulted.into_keys().collect(),
    }
}

fn in_reading_order(paths: &[String]) -> Vec<TaskFile<'_>> {
    let mut files = Vec::new();
    for path in paths {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
        for (runner_index, runner) in RUNNERS.iter().enumerate() {
            if (runner.matches)(Path::new(dir), name) {
                files.push(TaskFile {
                    depth: path.matches('/').count(),
                    dir,
                    runner_index,
                    path_len: path.len(),
                    path,
                });
            }
        }
    }
    files.sort();
    files
}

/// Of the definitions of one name, keeps the one that its runner runs, since that is the one to judge and to show.
/// `overrides` is given a later definition and an earlier one.
fn dedup_by_name(tasks: Vec<Task>, overrides: impl Fn(&Task, &Task) -> bool) -> Vec<Task> {
    let mut kept = IndexMap::with_capacity(tasks.len());
    for task in tasks {
        match kept.entry((task.runner, task.dir.clone(), task.name.clone())) {
            Entry::Occupied(mut earlier) => {
                if overrides(&task, earlier.get()) {
                    earlier.insert(task);
                }
            }
            Entry::Vacant(slot) => {
                slot.insert(task);
            }
        }
    }
    kept.into_values().collect()
}

/// Whether a runner prefers the `later` definition of a name, which is in another of its files.
fn takes_precedence(later: &Task, earlier: &Task) -> bool {
    // mise reads its fragments in the order of their names, and the last one wins.
    if later.runner == "mise" && later.file.contains("conf.d/") && earlier.file.contains("conf.d/") {
        return later.file > earlier.file;
    }
    // A plain name such as `coverage` is the team's, if it has an alias or a registered task of that name.
    if ["cargo", "gradle"].contains(&later.runner) && earlier.is_standard && !later.is_standard {
        return !is_primary(earlier);
    }
    file_rank(later) < file_rank(earlier)
}

/// Ranks the files of a runner that has several in one project. The lowest rank wins, and then the file read first.
fn file_rank(task: &Task) -> usize {
    let file = task.file.strip_prefix(&format!("{}/", task.dir)).unwrap_or(&task.file);
    match task.runner {
        "mise" => mise::file_rank(file),
        "tox" => tox::file_rank(file),
        _ => 0,
    }
}
