//! Checks each sign against the project and this machine, and words the first that holds, with the next command.

mod dependencies;
mod migrations;
mod ports;
mod tools;
mod variables;

use std::path::Path;

use devhelp_gate::TurnContext;
use devhelp_gate::failure::Failure;
use devhelp_proto::text::{command_line, quote};
use devhelp_workspace::tasks::Task;

use super::log::Log;
use super::signs::{self, Kind, Sign};
use crate::builtin::selection::is_below;
use crate::builtin::setup::Repository;

pub struct Cause {
    /// One or two whole sentences.
    pub finding: String,
    /// What to type next, in backticks.
    pub next: Option<String>,
    /// The index of the line that shows it.
    pub line: Option<usize>,
}

impl Cause {
    pub fn new(finding: String) -> Self {
        Self {
            finding,
            next: None,
            line: None,
        }
    }

    fn then_type(self, command: Option<String>) -> Self {
        Self {
            next: command.map(|command| format!("`{command}`")),
            ..self
        }
    }

    fn then_run(self, task: &Task) -> Self {
        let next = format!("`devhelp run {}` ({})", quote(&task.id), command_line(&task.argv));
        Self {
            next: Some(next),
            ..self
        }
    }
}

/// The output that is to be explained, and where it comes from.
struct Context<'a> {
    repo: Repository<'a>,
    log: &'a Log,
    /// `None` for a piped log.
    failure: Option<&'a Failure>,
    /// Where the command ran, relative to the root.
    dir: String,
}

pub fn find(turn: &TurnContext, log: &Log, failure: Option<&Failure>) -> Option<Cause> {
    let missing_program = failure.and_then(Failure::missing_program);
    let signs = signs::find(log);
    if signs.is_empty() && missing_program.is_none() {
        return None;
    }
    let context = Context::new(turn, log, failure);
    if let Some(program) = missing_program {
        return tools::missing(&context, program);
    }
    signs.iter().find_map(|sign| {
        Some(Cause {
            line: Some(sign.line),
            ..context.check(sign)?
        })
    })
}

/// For a command that starts a server on `port` in the sandbox, where every port is free.
pub fn taken_port(turn: &TurnContext, port: u16) -> Option<Cause> {
    ports::taken(turn, port)
}

impl<'a> Context<'a> {
    fn new(turn: &'a TurnContext, log: &'a Log, failure: Option<&'a Failure>) -> Self {
        let repo = Repository::new(turn);
        let dir = match failure.map(|failure| failure.run.dir.strip_prefix(repo.root)) {
            Some(Ok(dir)) if dir != "" => dir.to_string_lossy().into_owned(),
            Some(_) => ".".to_owned(),
            None => repo.here.clone(),
        };
        Self {
            repo,
            log,
            failure,
            dir,
        }
    }

    fn check(&self, sign: &Sign) -> Option<Cause> {
        let name = sign.part("name");
        let line = self.log.text().lines().nth(sign.line)?;
        let is_due_to_sandbox = self.failure.is_some_and(|failure| failure.offer.is_some());
        match sign.kind {
            Kind::Version(tool) => tools::wrong_version(self, tool, sign.part("wanted"), sign.part("found")),
            Kind::Module(ecosystem) => dependencies::missing_module(self, ecosystem, name),
            Kind::NotInstalled(ecosystem) => Some(dependencies::not_installed(self, ecosystem)),
            Kind::Program => tools::missing(self, name),
            Kind::Variable => variables::missing(self, name),
            Kind::PortInUse => Some(ports::in_use(self)),
            Kind::DockerDown | Kind::Refused if is_due_to_sandbox => None,
            Kind::DockerDown => Some(ports::docker_down(self)),
            Kind::Refused => ports::service_down(self, line),
            Kind::UnknownHost => ports::container_name(self, name),
            Kind::MissingTable => migrations::missing_table(self, name),
            Kind::PendingMigration => Some(migrations::pending(self)),
        }
    }

    /// The command's folder and those above it, the nearest first.
    fn dirs(&self) -> Vec<&str> {
        let below_root = Path::new(&self.dir).ancestors().filter_map(Path::to_str);
        let mut dirs: Vec<&str> = below_root.filter(|dir| !["", "."].contains(dir)).collect();
        dirs.push(".");
        dirs
    }

    /// The wanted tasks: first those of the command's folder and the ones above it, and then the others.
    fn nearest_tasks(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<&'a Task> {
        let dirs = self.dirs();
        let mut tasks: Vec<&Task> = self.repo.catalog.tasks.iter().filter(|task| is_wanted(task)).collect();
        tasks.sort_by_key(|task| dirs.iter().position(|dir| *dir == task.dir).unwrap_or(dirs.len()));
        tasks
    }

    fn is_below(&self, task: &Task) -> bool {
        is_below(&self.dir, &task.dir)
    }

    /// A file of the workspace, as a word that the user can type where they are.
    fn typed_path(&self, dir: &str, name: &str) -> String {
        let path = self.repo.path(dir, name);
        let path = path.strip_prefix(&self.repo.turn.workspace().dir).unwrap_or(&path);
        let clean: std::path::PathBuf = path.components().collect();
        quote(&clean.to_string_lossy()).into_owned()
    }
}
