//! Finds tasks by reading files. It never runs anything: even `make -n` executes repository code.

mod cargo;
mod compose;
mod go;
mod gradle;
mod just;
mod lockfiles;
mod make;
mod maven;
mod mise;
mod nox;
mod package_json;
mod poe;
mod python;
mod scripts;
mod source;
mod taskfile;
mod tox;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use indexmap::map::Entry;
pub use python::without_missing_wrapper;
pub use source::Lines;
use source::{Notes, Source};

use super::Task;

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
    cargo::RUNNER,
    cargo::ALIASES,
    go::RUNNER,
    gradle::RUNNER,
    maven::RUNNER,
    lockfiles::RUNNER,
    compose::RUNNER,
    scripts::RUNNER,
];

/// Other people's code, and task files that are only test data or samples.
const SKIPPED_DIRS: &str = "node_modules bower_components site-packages venv vendor vendored third_party thirdparty third-party \
    fixture fixtures __fixtures__ test-fixtures test_fixtures testdata test-data test_data testFixtures __snapshots__ \
    example examples sample samples template templates";
/// Directly in these, a task file runs the tests. Deeper down it is what they test.
const TEST_DIRS: [&str; 4] = ["test", "tests", "__tests__", "spec"];
const DOT_DIRS: [&str; 6] = [".cargo", ".config", ".mise", ".mise-tasks", ".github", ".circleci"];

struct Runner {
    /// Whether a file, given by its directory and its name, is this runner's.
    claims: fn(&Path, &str) -> bool,
    read: fn(&Source) -> Result<Vec<Task>, String>,
}

pub struct Found {
    /// Nearest the root first.
    pub tasks: Vec<Task>,
    /// A message for each file that could not be read.
    pub problems: Vec<String>,
    /// Every file that was read or looked for.
    pub consulted: Vec<PathBuf>,
}

/// `path` is relative to the workspace.
pub fn may_define_tasks(path: &Path) -> bool {
    let (Some(dir), Some(name)) = (path.parent(), path.file_name().and_then(|name| name.to_str())) else {
        return false;
    };
    RUNNERS.iter().any(|runner| (runner.claims)(dir, name)) && is_own(dir) && !dir.starts_with(".github")
}

/// Whether what is in a directory is the repository's own, for its people to use.
pub fn is_own(dir: &Path) -> bool {
    let parts: Vec<&str> = dir.iter().map(|part| part.to_str().unwrap_or(".")).collect();
    let is_skipped = |part: &&str| {
        (part.starts_with('.') && !DOT_DIRS.contains(part))
            || SKIPPED_DIRS.split_ascii_whitespace().any(|known| known == *part)
    };
    let below_tests = parts
        .iter()
        .position(|part| TEST_DIRS.contains(part))
        .map_or(0, |at| parts.len() - at - 1);
    !parts.iter().any(is_skipped) && below_tests <= 1
}

pub fn all(root: &Path, files: &[String]) -> Found {
    let mut claimed = Vec::new();
    for file in files {
        let (dir, name) = file.rsplit_once('/').unwrap_or(("", file));
        let runners = RUNNERS
            .iter()
            .enumerate()
            .filter(|(_, runner)| (runner.claims)(Path::new(dir), name));
        claimed.extend(runners.map(|(runner, _)| (file.matches('/').count(), dir, runner, file.len(), file)));
    }
    claimed.sort();
    let (mut tasks, notes) = (Vec::new(), RefCell::new(Notes::default()));
    for (_, _, runner, _, file) in claimed
        .into_iter()
        .filter(|(.., file)| !notes.borrow().absorbed.contains(*file))
    {
        match (RUNNERS[runner].read)(&Source::new(root, &notes, file)) {
            Ok(found) => tasks.extend(found),
            Err(problem) => notes.borrow_mut().problems.push(format!("{file}: {problem}")),
        }
    }
    tasks.retain(|task: &Task| !task.name.starts_with('-'));
    let tasks = keep_one_of_each(tasks, |later, earlier| file_rank(later) < file_rank(earlier));
    let Notes {
        mut problems,
        consulted,
        ..
    } = notes.into_inner();
    problems.dedup();
    Found {
        tasks,
        problems,
        consulted: consulted.into_keys().collect(),
    }
}

/// Of the definitions of one name, keeps the one that its runner runs, since that is the one to judge and to show.
fn keep_one_of_each(tasks: Vec<Task>, overrides: impl Fn(&Task, &Task) -> bool) -> Vec<Task> {
    let mut kept = IndexMap::with_capacity(tasks.len());
    for task in tasks {
        match kept.entry((task.runner, task.dir.clone(), task.name.clone())) {
            Entry::Occupied(mut earlier) if overrides(&task, earlier.get()) => drop(earlier.insert(task)),
            Entry::Occupied(_) => {}
            Entry::Vacant(free) => drop(free.insert(task)),
        }
    }
    kept.into_values().collect()
}

/// For a runner that has several files in one project: the lowest counts, and the first of equals.
fn file_rank(task: &Task) -> usize {
    let file = task.file.strip_prefix(&format!("{}/", task.dir)).unwrap_or(&task.file);
    match task.runner {
        "mise" => mise::rank(file),
        "tox" => tox::rank(file),
        _ => 0,
    }
}
