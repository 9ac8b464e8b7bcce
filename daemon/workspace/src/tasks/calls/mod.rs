//! Works out what a task starts, so that `bash scripts/x.sh`, `./scripts/x.sh` and `make x` are known to be one thing.

mod resolver;

use std::collections::{HashMap, HashSet};

use resolver::Resolver;

use super::{Catalog, Task};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Callee {
    /// A task, by its position in the catalog.
    Task(usize),
    /// A script that is not a task, by its path from the workspace.
    File(String),
    Program {
        dir: String,
        name: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Call {
    pub callee: Callee,
    pub args: Vec<String>,
}

impl Call {
    /// A call, without arguments, of the task at `position` in the catalog.
    pub fn of_task(position: usize) -> Self {
        Self {
            callee: Callee::Task(position),
            args: Vec::new(),
        }
    }
}

/// The position of each task in the catalog, by the ways in which a command can name the task.
#[derive(Default)]
pub struct CalleeIndex {
    by_name: HashMap<QualifiedName, usize>,
    by_script_path: HashMap<String, usize>,
    /// The target that a bare `make` builds, by directory.
    default_make_targets: HashMap<String, usize>,
}

#[derive(PartialEq, Eq, Hash)]
struct QualifiedName {
    runner: String,
    dir: String,
    name: String,
}

impl QualifiedName {
    fn new(runner: &str, dir: &str, name: &str) -> Self {
        Self {
            runner: canonical_runner(runner).to_owned(),
            dir: dir.to_owned(),
            name: name.to_owned(),
        }
    }
}

impl CalleeIndex {
    pub fn new(tasks: &[Task]) -> Self {
        let mut index = Self::default();
        for (position, task) in tasks.iter().enumerate() {
            if task.declared.is_some() || task.is_standard {
                continue;
            }
            if is_script(task) {
                index.by_script_path.insert(task.file.clone(), position);
            }
            if task.runner == "make" {
                index.default_make_targets.entry(task.dir.clone()).or_insert(position);
            }
            for name in task.aliases.iter().chain([&task.name]) {
                index
                    .by_name
                    .insert(QualifiedName::new(task.runner, &task.dir, name), position);
            }
        }
        index
    }

    /// What `argv` starts when it runs in the directory of `task`.
    pub fn calls_in_argv(&self, tasks: &[Task], task: &Task, argv: &[String]) -> Vec<Call> {
        Resolver::new(tasks, self, task).resolve_argv(argv)
    }

    /// What `code`, which is part of `task`, starts.
    pub fn calls_in_code(&self, tasks: &[Task], task: &Task, code: &str) -> Vec<Call> {
        Resolver::new(tasks, self, task).resolve_body(code)
    }

    /// The tasks that the runner starts for `task`, such as a target's prerequisites.
    pub fn dependencies(&self, task: &Task) -> Vec<Call> {
        task.calls
            .iter()
            .filter_map(|name| self.find(task.runner, &task.dir, name))
            .map(Call::of_task)
            .collect()
    }

    /// Everything that a discovered task may start directly.
    fn direct_calls(&self, tasks: &[Task], task: &Task) -> Vec<Call> {
        let mut calls = self.calls_in_code(tasks, task, &task.body);
        calls.extend(self.calls_in_code(tasks, task, &task.expanded));
        calls.extend(self.dependencies(task));
        calls
    }

    fn find(&self, runner: &str, dir: &str, name: &str) -> Option<usize> {
        self.by_name.get(&QualifiedName::new(runner, dir, name)).copied()
    }
}

impl Catalog {
    /// The calls that running `task` as `argv` leads to, nearest first. The search looks inside a called task only if
    /// `should_enter` holds for the call.
    pub(super) fn reachable_calls(
        &self,
        task: &Task,
        argv: &[String],
        should_enter: impl Fn(&Call) -> bool,
    ) -> Vec<Call> {
        let index = self.callee_index();
        let mut calls = index.calls_in_argv(&self.tasks, task, argv);
        // The task itself runs, even if its argv is in a form that is not recognised.
        if let Some(position) = self.tasks.element_offset(task)
            && task.declared.is_none()
            && !task.is_standard
            && calls.iter().all(|call| call.callee != Callee::Task(position))
        {
            calls.push(Call::of_task(position));
        }

        let mut entered = HashSet::new();
        let mut next = 0;
        while let Some(call) = calls.get(next) {
            if let Callee::Task(position) = call.callee
                && should_enter(call)
                && entered.insert(position)
            {
                calls.extend(index.direct_calls(&self.tasks, &self.tasks[position]));
            }
            next += 1;
        }
        calls
    }
}

/// Whether the task is a whole file, which a command can also start by its path.
fn is_script(task: &Task) -> bool {
    task.runner == "script" || (task.runner == "mise" && !task.file.ends_with(".toml"))
}

/// One name for all the programs that run the same tasks.
fn canonical_runner(program: &str) -> &str {
    match program {
        "$(MAKE)" | "${MAKE}" | "gmake" => "make",
        "pnpm" | "yarn" | "bun" => "npm",
        "gradlew" => "gradle",
        other => other,
    }
}
