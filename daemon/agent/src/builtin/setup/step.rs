//! One step of a setup: its command, what it waits for, and how to tell that it is done.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use devhelp_gate::setup::{LastRun, SetupStep, last_run};
use devhelp_gate::{Escalation, Subject, TaskCall, TurnContext};
use devhelp_proto::command::{Command, Mode};
use devhelp_proto::text::{command_line, quote};
use devhelp_workspace::tasks::Task;

use super::projects::{Ecosystem, Repository};
use crate::builtin::selection::is_below;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Gets files that later steps may or may not need: submodules, `.env`, or a build.
    Prepare,
    Services,
    /// Nothing in the step's project works without it.
    Install,
    Migrate,
    Test,
}

pub enum Done {
    /// Only the tool itself can tell, so the step always runs.
    Unknown,
    IfExists(PathBuf),
    /// The step has passed since `inputs` last changed, and one of its `outputs` is there, if it has any.
    IfFresh {
        /// A folder stands for all of its files that git does not ignore.
        inputs: Vec<PathBuf>,
        outputs: Vec<PathBuf>,
    },
    /// Like `IfFresh`. The tool writes the marker last, so it also shows an install that the user ran by hand.
    IfMarked {
        inputs: Vec<PathBuf>,
        markers: Vec<PathBuf>,
    },
}

pub struct Step {
    pub kind: Kind,
    pub request: SetupStep,
    pub dir: String,
    pub argv: Vec<String>,
    /// `None` for a step that may involve any.
    pub ecosystem: Option<Ecosystem>,
    /// The programs that must be on the `PATH`.
    pub programs: Vec<String>,
    /// The ids of the tasks that must pass first.
    pub needs: Vec<String>,
    pub migrates: bool,
    pub done: Done,
    /// Why the step must not run. This completes "It did not run, since …".
    pub left_out: Option<String>,
    /// What is amiss with what an earlier run of the step has left.
    pub warning: Option<String>,
}

impl Step {
    pub fn task(kind: Kind, task: &Task, args: Vec<String>) -> Self {
        let argv = task.argv_with(&args, &Default::default());
        let call = TaskCall {
            task: task.id.clone(),
            args,
        };
        let mut step = Self::new(kind, Subject::Task(call), &task.dir, argv, task.source());
        step.ecosystem = Ecosystem::of_runner(task.runner);
        step.request.task = Some(task.id.clone());
        step
    }

    /// For a command that is no task. `argv` is not empty.
    pub fn command(repo: &Repository, kind: Kind, dir: &str, argv: &[impl AsRef<str>], source: String) -> Self {
        let argv: Vec<String> = argv.iter().map(|word| word.as_ref().to_owned()).collect();
        let command = Command {
            mode: Mode::Program {
                program: argv[0].clone(),
                args: argv[1..].to_vec(),
            },
            cwd: Some(repo.root.join(dir).to_string_lossy().into_owned()),
            env: BTreeMap::new(),
            stdin: None,
            timeout_ms: None,
        };
        Self::new(kind, Subject::Command(command), dir, argv, source)
    }

    fn new(kind: Kind, subject: Subject, dir: &str, argv: Vec<String>, source: String) -> Self {
        Self {
            kind,
            request: SetupStep {
                subject,
                task: None,
                env: BTreeMap::new(),
                escalate: Some(Escalation::Network),
                reads_dotenv: true,
                source,
            },
            dir: dir.to_owned(),
            programs: argv.first().map(|program| programs_for(program)).unwrap_or_default(),
            argv,
            ecosystem: None,
            needs: Vec::new(),
            migrates: false,
            done: Done::Unknown,
            left_out: None,
            warning: None,
        }
    }

    /// A task that migrates would run unconfined. Its command gets only the network, as a local database needs.
    pub fn run_as_command(&mut self, repo: &Repository) {
        let command = Self::command(repo, self.kind, &self.dir, &self.argv, String::new());
        self.request.subject = command.request.subject;
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.request.env.insert(name.to_owned(), value.to_owned());
    }

    pub fn task_id(&self) -> Option<&str> {
        match &self.request.subject {
            Subject::Task(call) => Some(&call.task),
            Subject::Command(_) => None,
        }
    }

    /// The command as a person would type it at the root.
    pub fn label(&self) -> String {
        self.label_of(&command_line(&self.argv))
    }

    /// Like [`Self::label`], for the command as it turned out once the earlier steps had run.
    pub fn label_of(&self, command: &str) -> String {
        if self.dir == "." {
            return format!("`{command}`");
        }
        format!("`cd {} && {command}`", quote(&self.dir))
    }

    /// Whether this step is pointless unless `earlier` has passed.
    pub fn depends_on(&self, earlier: &Step) -> bool {
        if earlier.request.task.as_ref().is_some_and(|id| self.needs.contains(id)) {
            return true;
        }
        match earlier.kind {
            Kind::Install if self.kind == Kind::Install => {
                self.dir == earlier.dir && self.ecosystem == earlier.ecosystem
            }
            Kind::Install => {
                let differs =
                    self.ecosystem.is_some() && earlier.ecosystem.is_some() && self.ecosystem != earlier.ecosystem;
                self.kind != Kind::Services && !differs && is_below(&self.dir, &earlier.dir)
            }
            // The database may be a file, or run outside a container.
            Kind::Services | Kind::Prepare | Kind::Migrate | Kind::Test => false,
        }
    }

    pub fn is_done(&self, turn: &TurnContext) -> bool {
        // An engine has packages and builds of its own, which no file here tells of.
        if turn.engine().is_some() && (self.kind != Kind::Prepare || !matches!(self.done, Done::IfExists(_))) {
            return false;
        }
        let last_run = last_run(turn, &self.request);
        match (&self.done, last_run) {
            (Done::Unknown, _) => false,
            (Done::IfExists(path), _) => path.symlink_metadata().is_ok(),
            (
                Done::IfFresh { inputs, outputs }
                | Done::IfMarked {
                    inputs,
                    markers: outputs,
                },
                LastRun::Passed(time),
            ) => {
                let has_output = outputs.is_empty() || outputs.iter().any(|output| output.exists());
                has_output && !has_changed_since(inputs, time)
            }
            (Done::IfMarked { inputs, markers }, LastRun::Never) => {
                let marked_at = markers.iter().find_map(|marker| modified(marker));
                marked_at.is_some_and(|time| !has_changed_since(inputs, time))
            }
            (Done::IfFresh { .. } | Done::IfMarked { .. }, _) => false,
        }
    }
}

/// The program itself, unless it is one of the project's files, and the runtime that it needs.
fn programs_for(program: &str) -> Vec<String> {
    let runtime = match program {
        "npm" | "npx" | "pnpm" | "yarn" => Some("node"),
        "bundle" | "bin/rails" => Some("ruby"),
        "composer" => Some("php"),
        "mvn" | "gradle" | "./mvnw" | "./gradlew" => Some("java"),
        "cmake" | "meson" | "./configure" => Some("cc"),
        _ => None,
    };
    let mut programs = Vec::from_iter(runtime.map(str::to_owned));
    if !program.contains('/') {
        programs.push(program.to_owned());
    }
    programs
}

fn has_changed_since(inputs: &[PathBuf], time: SystemTime) -> bool {
    inputs.iter().any(|input| {
        // A build folder that git does not ignore is no input.
        let mut walk = ignore::WalkBuilder::new(input);
        walk.filter_entry(|entry| entry.depth() != 1 || entry.file_name() != "build");
        let mut files = walk.build().flatten().filter(|entry| entry.path().is_file());
        files.any(|file| modified(file.path()).is_some_and(|modified| modified > time))
    })
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}
