//! The build directories that a named task may write on the read-only tier.

use std::fs;
use std::path::{Path, PathBuf};

use devhelp_workspace::folders::{Folder, SELF_IGNORING};
use devhelp_workspace::git::IgnoreRules;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::Task;

use super::{CommandProfile, RunDir};

/// A file that marks a kind of project, and the directories that its tools create.
const EXPECTED: [(&[&str], &[&str]); 4] = [
    (&["Cargo.toml", "pom.xml"], &["target"]),
    (&["build.gradle", "build.gradle.kts"], &["build", ".gradle"]),
    (
        &["package.json"],
        &["dist", "coverage", ".nyc_output", ".next", ".turbo"],
    ),
    (
        &["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"],
        &SELF_IGNORING,
    ),
];
/// The same for installing dependencies.
const INSTALLED: [(&[&str], &[&str]); 2] = [
    (&["package.json"], &["node_modules"]),
    (&["uv.lock", "poetry.lock"], &[".venv"]),
];

/// A right can only be given to what exists, so the directories that a build will want are made for it.
pub fn places_to_build(run_dir: &mut RunDir, index: &WorkspaceIndex, profile: &CommandProfile) -> Vec<PathBuf> {
    let mut places = index.build_dirs.clone();
    let mut wanted = Vec::new();
    if profile.permissions.installs {
        places.extend(index.dependency_dirs.iter().cloned());
    }
    for modules in index.dependency_dirs.iter().filter(|dir| dir.ends_with("node_modules")) {
        wanted.extend(Folder::caches_in_node_modules().iter().map(|cache| modules.join(cache)));
    }
    let task_dir = index.root.join(profile.task.map_or(".", |task| &task.dir));
    for dir in task_dir.ancestors().take_while(|dir| dir.starts_with(&index.root)) {
        let expected = EXPECTED
            .iter()
            .chain(INSTALLED.iter().filter(|_| profile.permissions.installs));
        let expected = expected.filter(|(marks, _)| marks.iter().any(|mark| dir.join(mark).exists()));
        wanted.extend(expected.flat_map(|(_, names)| names.iter().map(|name| dir.join(name))));
    }
    let tasks = profile
        .task
        .map(|task| index.catalog.with_called(task))
        .unwrap_or_default();
    wanted.extend(
        tasks
            .iter()
            .flat_map(|task| mentioned_build_dirs(task))
            .map(|name| task_dir.join(name)),
    );

    let mut rules = IgnoreRules::new(&index.root);
    for dir in wanted {
        let is_ignored = dir.strip_prefix(&index.root).is_ok_and(|inside| {
            SELF_IGNORING.iter().any(|cache| inside.ends_with(cache)) || rules.ignores(inside, true)
        });
        // Make would take a directory of a target's name for that target, already built.
        let is_target = tasks.iter().any(|task| task.makes_file && dir.ends_with(&task.name));
        if is_ignored && !is_target && dir.parent().is_some_and(is_real_dir) && fs::create_dir(&dir).is_ok() {
            run_dir.prepared.push(dir.clone());
        }
        places.extend(is_ignored.then_some(dir));
    }
    let mut tracked = index.tracked.lookup();
    places.retain(|dir| is_real_dir(dir) && !tracked.holds(dir));
    places
}

fn mentioned_build_dirs(task: &Task) -> impl Iterator<Item = &str> {
    let words = [&task.body, &task.expanded]
        .into_iter()
        .flat_map(|text| text.split(|c: char| c.is_whitespace() || "\"'=>;".contains(c)));
    let tops = words
        .filter_map(|word| word.trim_start_matches("./").split_once('/'))
        .map(|(top, _)| top);
    tops.filter(|top| Folder::named(top.as_ref()) == Some(Folder::Build))
}

pub fn is_real_dir(path: &Path) -> bool {
    path.is_dir()
        && path
            .canonicalize()
            .is_ok_and(|real| real == path.components().collect::<PathBuf>())
}
