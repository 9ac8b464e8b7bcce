//! Gives each task the shortest id that no other task has.

use std::collections::{HashMap, HashSet};

use super::{Task, declared};

/// Who defined a task. Of the tasks that share a name, the one that is first in this order keeps the name as its id.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Origin {
    Declared,
    WrittenByTeam,
    Standard,
    SecondaryWrittenByTeam,
    SecondaryStandard,
}

impl Origin {
    fn of(task: &Task) -> Self {
        if task.declared.is_some() {
            Self::Declared
        } else {
            match (is_primary(task), task.is_standard) {
                (true, false) => Self::WrittenByTeam,
                (true, true) => Self::Standard,
                (false, false) => Self::SecondaryWrittenByTeam,
                (false, true) => Self::SecondaryStandard,
            }
        }
    }
}

/// People's scripts and stored approvals hold the ids of these tasks, so no other discovered task takes one away.
/// Nothing is ever added here.
pub fn is_primary(task: &Task) -> bool {
    let is_one_of = |names: &str| names.split(' ').any(|name| name == task.name);
    let is_install = task.name == "install";
    match task.runner {
        _ if task.yields_id => false,
        "make" | "just" | "task" | "mise" | "poe" | "tox" | "nox" | "pytest" | "script" => true,
        "npm" | "pnpm" | "yarn" | "bun" => !task.is_standard || is_install,
        "uv" | "poetry" | "pdm" | "pipenv" | "bundle" | "composer" => is_install && task.file.ends_with(".lock"),
        "cargo" => !task.is_standard || is_one_of("build test run check clippy fmt doc bench fetch"),
        "go" => is_one_of("build test vet fmt download"),
        "gradle" => !task.is_standard || is_one_of("build test check clean bootRun run spotlessApply"),
        "maven" => is_one_of("test package compile verify clean spring-boot:run quarkus:dev spotless:apply"),
        // A service's command ends in `up` and the service's name.
        "compose" => task.argv.last() == Some(&task.name) && task.argv.iter().rev().skip(1).any(|word| word == "up"),
        _ => false,
    }
}

/// The task's name, qualified by its directory unless that is the root.
pub fn short_id(task: &Task) -> String {
    match (task.dir.as_str(), task.runner) {
        (".", _) | (_, declared::RUNNER) => task.name.clone(),
        (dir, "script") => format!("{dir}/{}", task.name),
        (dir, _) => format!("{dir}:{}", task.name),
    }
}

/// Of the tasks that share a short id, a declared one keeps it, or else the only one that the team wrote. The others
/// get their runner in front.
pub fn assign_ids(tasks: &mut [Task]) {
    let mut origins_by_id = HashMap::<String, Vec<Origin>>::new();
    for task in tasks.iter_mut() {
        task.id = short_id(task);
        origins_by_id.entry(task.id.clone()).or_default().push(Origin::of(task));
    }
    for task in tasks.iter_mut() {
        let claimants = origins_by_id[&task.id]
            .iter()
            .filter(|origin| **origin <= Origin::of(task))
            .count();
        if claimants > 1 {
            task.id = format!("{}:{}", task.runner, task.id);
        }
    }

    // A task `web:build` at the root would still clash with `build` in `web/`.
    let ids_below_root: HashSet<String> = tasks
        .iter()
        .filter(|task| task.dir != ".")
        .map(|task| task.id.clone())
        .collect();
    for task in tasks.iter_mut() {
        if task.dir == "." && ids_below_root.contains(&task.id) {
            task.id = format!("{}:.:{}", task.runner, task.name);
        }
    }
}
