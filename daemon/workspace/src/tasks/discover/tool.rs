//! Makes the standard tasks of one tool, which all start with the same words.

use devhelp_proto::text::command_line;

use super::Task;
use super::source::Source;

/// A task's name, the tool's arguments with spaces between them, and a description.
pub type Row = (&'static str, &'static str, &'static str);

/// Tools' own names for common jobs, each with the plain name that the task also answers to.
const PLAIN_NAMES: [(&str, &str); 10] = [
    ("runserver", "serve"),
    ("server", "serve"),
    ("phx.server", "serve"),
    ("db:migrate", "migrate"),
    ("ecto.migrate", "migrate"),
    ("console", "shell"),
    ("tinker", "shell"),
    ("fmt", "format"),
    ("restore", "install"),
    ("deps.get", "install"),
];

pub struct Tool<'a> {
    source: &'a Source<'a>,
    runner: &'static str,
    program: Vec<String>,
}

impl<'a> Tool<'a> {
    /// A tool that `program` starts in the directory of `source`.
    pub fn new(source: &'a Source<'a>, runner: &'static str, program: &[impl AsRef<str>]) -> Self {
        Self {
            source,
            runner,
            program: program.iter().map(|word| word.as_ref().to_owned()).collect(),
        }
    }

    /// A tool whose program has the runner's name.
    pub fn on_path(source: &'a Source<'a>, runner: &'static str) -> Self {
        Self::new(source, runner, &[runner])
    }

    /// Spaces separate the words of `args`, so text from the repository goes to [`Self::task_with`] instead.
    pub fn task(&self, name: &str, args: &str, description: &str) -> Task {
        self.task_with(name, &Vec::from_iter(args.split_whitespace()), description)
    }

    pub fn task_with(&self, name: &str, args: &[&str], description: &str) -> Task {
        let mut argv = self.program.clone();
        argv.extend(args.iter().map(|word| word.to_string()));
        let plain_name = PLAIN_NAMES.iter().find(|(own_name, _)| *own_name == name);
        Task {
            body: command_line(&argv),
            argv,
            description: Some(description.to_owned()),
            aliases: Vec::from_iter(plain_name.map(|(_, plain)| plain.to_string())),
            is_standard: true,
            ..self.source.task(self.runner, &self.program, name, 1)
        }
    }

    pub fn tasks(&self, rows: &[Row]) -> Vec<Task> {
        rows.iter()
            .map(|(name, args, description)| self.task(name, args, description))
            .collect()
    }
}

impl Task {
    pub(super) fn installing(self) -> Self {
        Self { installs: true, ..self }
    }

    pub(super) fn downloading(self) -> Self {
        Self {
            downloads: true,
            ..self
        }
    }

    pub(super) fn needing(mut self, name: &str) -> Self {
        self.needs.push(name.to_owned());
        self
    }
}
