//! Finds tasks by reading files. It never runs anything: even `make -n` executes repository code.

mod just;
mod make;
mod package_json;
mod scripts;
mod source;

use std::path::{Path, PathBuf};

pub use source::Lines;
use source::Source;

use super::Task;

/// To add a runner, write its module and list it here.
const RUNNERS: [Runner; 4] = [make::RUNNER, just::RUNNER, package_json::RUNNER, scripts::RUNNER];

/// Other people's code, and task files that are only test data or samples.
const SKIPPED_DIRS: [&str; 14] = [
    "__fixtures__",
    "bower_components",
    "example",
    "examples",
    "fixture",
    "fixtures",
    "node_modules",
    "site-packages",
    "test-fixtures",
    "testdata",
    "third_party",
    "thirdparty",
    "vendor",
    "venv",
];

struct Runner {
    /// Whether a file, given by its directory and its name, is this runner's.
    claims: fn(&Path, &str) -> bool,
    read: fn(&Source) -> Result<Vec<Task>, String>,
}

#[derive(Default)]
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
    let is_skipped =
        |part: &std::ffi::OsStr| part.to_str().is_none_or(|part| part.starts_with('.') || SKIPPED_DIRS.contains(&part));
    RUNNERS.iter().any(|runner| (runner.claims)(dir, name)) && !dir.iter().any(is_skipped)
}

pub fn all(root: &Path, files: &[String]) -> Found {
    let mut claimed = Vec::new();
    for file in files {
        let (dir, name) = file.rsplit_once('/').unwrap_or(("", file));
        let runners = RUNNERS.iter().enumerate().filter(|(_, runner)| (runner.claims)(Path::new(dir), name));
        claimed.extend(runners.map(|(runner, _)| (file.matches('/').count(), dir, runner, file)));
    }
    claimed.sort();
    let (mut found, consulted) = (Found::default(), Default::default());
    for (_, _, runner, file) in claimed {
        match (RUNNERS[runner].read)(&Source::new(root, &consulted, file)) {
            Ok(tasks) => found.tasks.extend(tasks.into_iter().filter(|task| !task.name.starts_with('-'))),
            Err(problem) => found.problems.push(format!("{file}: {problem}")),
        }
    }
    found.consulted = consulted.into_inner().into_keys().collect();
    found
}
