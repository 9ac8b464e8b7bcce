//! The build directories that a named task may write on the read-only tier.

use std::fs;
use std::path::{Path, PathBuf};

use devhelp_workspace::folders::{CACHES_IN_NODE_MODULES, Folder, SELF_IGNORING};
use devhelp_workspace::git::IgnoreRules;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::Task;

use crate::spec::{CommandProfile, RunDir};

/// Returns the directories to make writable. Access can only be granted to what exists, so missing ones are created.
pub fn prepare_build_dirs(run_dir: &mut RunDir, index: &WorkspaceIndex, profile: &CommandProfile) -> Vec<PathBuf> {
    let mut writable = index.build_dirs.clone();
    if profile.permissions.installs {
        writable.extend(index.dependency_dirs.iter().cloned());
    }

    let task_dir = index.root.join(profile.task.map_or(".", |task| &task.dir));
    let tasks = match profile.task {
        Some(task) => index.catalog.task_and_callees(task),
        None => Vec::new(),
    };
    let mut expected = dirs_expected_by_project(index, profile, &task_dir);
    for task in &tasks {
        expected.extend(mentioned_build_dirs(task).map(|name| task_dir.join(name)));
    }

    let mut rules = IgnoreRules::new(&index.root);
    for dir in expected {
        let Ok(relative) = dir.strip_prefix(&index.root) else {
            continue;
        };
        // A tool that finds such a folder ready does not make git ignore it.
        let is_self_ignoring = SELF_IGNORING.iter().any(|cache| relative.ends_with(cache));
        let is_wanted = if is_self_ignoring {
            !profile.is_server
        } else {
            rules.ignores(relative, true)
        };
        if !is_wanted {
            continue;
        }
        // Make would take a directory with a target's name for that target, already built.
        let is_make_target = tasks.iter().any(|task| task.makes_file && dir.ends_with(&task.name));
        if !is_make_target && dir.parent().is_some_and(is_real_dir) && fs::create_dir(&dir).is_ok() {
            run_dir.created_build_dirs.push(dir.clone());
        }
        writable.push(dir);
    }

    let mut tracked = index.tracked.lookup();
    writable.retain(|dir| is_real_dir(dir) && !tracked.holds(dir));
    writable
}

/// The directories that tools are likely to write, judging by the project files in `task_dir` and above it.
fn dirs_expected_by_project(index: &WorkspaceIndex, profile: &CommandProfile, task_dir: &Path) -> Vec<PathBuf> {
    let mut expected = Vec::new();
    for modules in index.dependency_dirs.iter().filter(|dir| dir.ends_with("node_modules")) {
        expected.extend(CACHES_IN_NODE_MODULES.map(|cache| modules.join(cache)));
    }
    for dir in task_dir.ancestors().take_while(|dir| dir.starts_with(&index.root)) {
        expected.extend(Folder::Build.expected_in(dir));
        if profile.permissions.installs {
            expected.extend(Folder::Dependencies.expected_in(dir));
        }
    }
    expected
}

/// The build folders that paths in a task's code start with, such as `out` for `./out/app.js`.
fn mentioned_build_dirs(task: &Task) -> impl Iterator<Item = &str> {
    let words = [&task.body, &task.expanded]
        .into_iter()
        .flat_map(|text| text.split(|c: char| c.is_whitespace() || "\"'=>;".contains(c)));
    words
        .filter_map(|word| word.trim_start_matches("./").split_once('/'))
        .map(|(first_component, _)| first_component)
        .filter(|name| Folder::named(name.as_ref()) == Some(Folder::Build))
}

/// Whether `path` is a directory that is reached without any symbolic link.
pub fn is_real_dir(path: &Path) -> bool {
    let normalized: PathBuf = path.components().collect();
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == normalized)
}
