//! The projects of a repository that a contributor installs, each with the task that does it.

use std::path::{Path, PathBuf};

use devhelp_base::caller::Caller;
use devhelp_base::files::read_text;
use devhelp_gate::TurnContext;
use devhelp_workspace::tasks::{Catalog, Task};
use devhelp_workspace::words::is_listed;

use super::hints::{self, Hint};
use super::step::Step;
use crate::builtin::selection::is_below;

/// A monorepo with more is set up from the folder of the project that the user works on.
const MAX_PROJECTS: usize = 12;
/// Beside a project at the root, a folder with one of these words is another part of the same product.
const PART_WORDS: &str = "api app apps assets backend client frontend server service services ui web webapp worker";
/// A project in one of these folders is not needed to work on the others.
const SIDE_FOLDERS: &str = "bench benches benchmark benchmarks ci demo demos doc docs e2e example examples fuzz playground \
    sample samples scripts site test tests tools website www";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ecosystem {
    Python,
    Node,
    Ruby,
    Php,
    Rust,
    Go,
    Jvm,
    Dotnet,
    Elixir,
    Deno,
    Native,
}

impl Ecosystem {
    /// `None` for a runner of any kind of task, such as Make.
    pub fn of_runner(runner: &str) -> Option<Self> {
        Some(match runner {
            "pip" | "uv" | "poetry" | "pdm" | "pipenv" | "hatch" | "poe" | "tox" | "nox" | "pytest" | "unittest"
            | "django" | "flask" | "alembic" => Self::Python,
            "npm" | "pnpm" | "yarn" | "bun" | "turbo" | "nx" | "prisma" => Self::Node,
            "bundle" | "rails" | "rake" | "rspec" => Self::Ruby,
            "composer" | "artisan" | "symfony" | "phpunit" | "pest" => Self::Php,
            "cargo" => Self::Rust,
            "go" => Self::Go,
            "gradle" | "maven" | "mvn" => Self::Jvm,
            "dotnet" => Self::Dotnet,
            "mix" => Self::Elixir,
            "deno" => Self::Deno,
            "cmake" | "meson" => Self::Native,
            _ => return None,
        })
    }
}

pub struct Project<'a> {
    pub ecosystem: Ecosystem,
    pub dir: &'a str,
    /// The task that installs the dependencies. For a project that has no such task, it is another standard one.
    pub task: &'a Task,
}

/// All that a plan is made from.
pub struct Repository<'a> {
    pub turn: &'a TurnContext,
    pub root: &'a Path,
    pub caller: &'a Caller,
    pub catalog: &'a Catalog,
    /// The user's directory, relative to the root.
    pub here: String,
    pub hints: Vec<Hint>,
}

impl<'a> Repository<'a> {
    pub fn new(turn: &'a TurnContext) -> Self {
        Self {
            turn,
            root: &turn.workspace().root,
            caller: &turn.env.caller,
            catalog: turn.env.catalog(),
            here: turn.workspace().relative_dir(),
            hints: hints::read(turn.env.catalog()),
        }
    }

    pub fn path(&self, dir: &str, name: &str) -> PathBuf {
        self.root.join(dir).join(name)
    }

    pub fn paths(&self, dir: &str, names: &[&str]) -> Vec<PathBuf> {
        names.iter().map(|name| self.path(dir, name)).collect()
    }

    pub fn has(&self, dir: &str, name: &str) -> bool {
        self.path(dir, name).exists()
    }

    /// This is empty for a file that is missing, or that a link puts outside the workspace.
    pub fn text(&self, dir: &str, name: &str) -> String {
        match self.path(dir, name).canonicalize() {
            Ok(path) if path.starts_with(self.root) => read_text(&path).unwrap_or_default(),
            _ => String::new(),
        }
    }

    /// The names in a folder, sorted.
    pub fn names_in(&self, dir: &str, folder: &str) -> Vec<String> {
        let entries = self.path(dir, folder).read_dir().into_iter().flatten().flatten();
        let mut names: Vec<String> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        names
    }

    pub fn tasks_in(&self, dir: &str) -> Vec<&'a Task> {
        self.catalog.tasks.iter().filter(|task| task.dir == dir).collect()
    }

    pub fn task_of(&self, step: &Step) -> Option<&'a Task> {
        self.catalog.find(step.task_id()?, ".").ok()
    }

    /// The ids of the tasks that must pass before `task`, directly or not.
    pub fn needs_of(&self, task: &'a Task) -> Vec<String> {
        let mut ids = Vec::new();
        let mut unread = vec![task];
        while let Some(task) = unread.pop() {
            let names = task.declared.iter().flat_map(|declared| &declared.needs);
            let declared = names.filter_map(|name| self.catalog.find(name, ".").ok());
            for needed in declared.chain(self.catalog.needed_by(task)) {
                if !ids.contains(&needed.id) {
                    ids.push(needed.id.clone());
                    unread.push(needed);
                }
            }
        }
        ids
    }

    /// The commands of a task and of the tasks that it calls, without comments.
    pub fn code_of(&self, task: &Task) -> String {
        let called = self.catalog.task_and_callees(task);
        let lines = called.iter().flat_map(|task| task.code().lines());
        let code: Vec<&str> = lines.filter(|line| !line.trim_start().starts_with('#')).collect();
        code.join("\n")
    }

    /// The projects to set up, and whether there were more than can be.
    pub fn projects(&self) -> (Vec<Project<'a>>, bool) {
        let has_root_project = self.tasks_in(".").into_iter().any(marks_project);
        let mut projects: Vec<Project> = Vec::new();
        // The tasks that install come first, so that a project gets one of them if it has any.
        let (installing, others): (Vec<&Task>, Vec<&Task>) = self.catalog.tasks.iter().partition(|task| task.installs);
        for task in installing.into_iter().chain(others) {
            let Some(ecosystem) = Ecosystem::of_runner(task.runner) else {
                continue;
            };
            if !marks_project(task) || !self.is_wanted(&task.dir, has_root_project) || self.is_stale_lockfile(task) {
                continue;
            }
            // Without an install of its own, a project is a member of the one above it.
            let is_known = projects.iter().any(|known| {
                let is_same = known.dir == task.dir || (!task.installs && is_below(&task.dir, known.dir));
                known.ecosystem == ecosystem && is_same
            });
            if is_known {
                continue;
            }
            if projects.len() == MAX_PROJECTS {
                return (projects, true);
            }
            projects.push(Project {
                ecosystem,
                dir: &task.dir,
                task,
            });
        }
        (projects, false)
    }

    fn is_wanted(&self, dir: &str, has_root_project: bool) -> bool {
        if is_below(&self.here, dir) {
            return true;
        }
        if !is_below(dir, &self.here)
            || dir
                .split('/')
                .any(|folder| is_listed(folder.trim_matches('_'), SIDE_FOLDERS))
        {
            return false;
        }
        let top_folder = dir.split('/').next().unwrap_or(dir);
        let is_part = top_folder.split(['-', '_']).any(|word| is_listed(word, PART_WORDS));
        let is_documented = self.hints.iter().any(|hint| hint.job.is_none() && hint.dir == dir);
        !has_root_project || self.here != "." || is_part || is_documented
    }

    /// Of two lockfiles for one `package.json`, the one in use is that of the manager that runs the scripts.
    fn is_stale_lockfile(&self, install: &Task) -> bool {
        if Ecosystem::of_runner(install.runner) != Some(Ecosystem::Node) {
            return false;
        }
        let tasks = self.tasks_in(&install.dir);
        let Some(script) = tasks
            .iter()
            .find(|task| !task.is_standard && task.file.ends_with("package.json"))
        else {
            return false;
        };
        script.runner != install.runner && tasks.iter().any(|task| task.installs && task.runner == script.runner)
    }
}

/// Whether the task shows that its folder holds a project.
fn marks_project(task: &Task) -> bool {
    match Ecosystem::of_runner(task.runner) {
        _ if !task.is_standard => false,
        // `go mod tidy` installs too, but it edits `go.mod`.
        Some(Ecosystem::Go) => task.name == "download" || task.name == "test",
        Some(Ecosystem::Python | Ecosystem::Jvm | Ecosystem::Rust | Ecosystem::Deno) => {
            task.installs || task.name == "test"
        }
        Some(Ecosystem::Native) => task.name == "build",
        Some(_) => task.installs,
        None => false,
    }
}

pub fn is_named(task: &Task, name: &str) -> bool {
    task.name == name || task.aliases.iter().any(|alias| alias == name)
}
