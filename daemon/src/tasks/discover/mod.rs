//! Finds tasks by reading files. It never runs anything: even `make -n` executes repository code.

mod just;
mod make;
mod package_json;
mod scripts;
mod source;

use std::path::Path;

use ignore::WalkBuilder;

pub use source::Lines;
use source::Source;

use super::Task;

/// To add a runner, write its module and list it here.
const RUNNERS: [Runner; 4] = [make::RUNNER, just::RUNNER, package_json::RUNNER, scripts::RUNNER];

/// Other people's code, and task files that are only test data or samples.
const SKIPPED_DIRS: [&str; 16] = [
    ".git",
    ".venv",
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

/// The tasks, nearest the root first, and a message for each file that could not be read.
pub fn all(root: &Path) -> (Vec<Task>, Vec<String>) {
    let is_wanted = |entry: &ignore::DirEntry| {
        let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !is_dir || !(name.starts_with('.') || SKIPPED_DIRS.contains(&&*name))
    };
    let walk = WalkBuilder::new(root)
        .hidden(false)
        .parents(false)
        .git_global(false)
        .require_git(false)
        .filter_entry(is_wanted)
        .build();
    let mut claimed = Vec::new();
    for entry in walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir())) {
        let Some(file) = entry.path().strip_prefix(root).ok().and_then(Path::to_str) else { continue };
        let (dir, name) = file.rsplit_once('/').unwrap_or(("", file));
        let runners = RUNNERS.iter().enumerate().filter(|(_, runner)| (runner.claims)(Path::new(dir), name));
        claimed.extend(runners.map(|(runner, _)| (entry.depth(), dir.to_owned(), runner, file.to_owned())));
    }
    claimed.sort();
    let (mut tasks, mut problems) = (Vec::new(), Vec::new());
    for (_, _, runner, file) in claimed {
        match (RUNNERS[runner].read)(&Source::new(root, &file)) {
            Ok(found) => tasks.extend(found.into_iter().filter(|task| !task.name.starts_with('-'))),
            Err(problem) => problems.push(format!("{file}: {problem}")),
        }
    }
    (tasks, problems)
}
