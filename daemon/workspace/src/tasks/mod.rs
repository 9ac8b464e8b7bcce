//! A repository's tasks: declared in `devhelp.toml`, or discovered without running anything.

mod calls;
mod catalog;
mod declared;
mod discover;
mod documented;
mod external_effects;
mod fingerprint;
pub mod glossary;
mod guards;
mod hashed_form;
mod ids;
pub mod keywords;
mod mentions;
mod named_args;
mod params;
pub(crate) mod paths;
pub mod profile;
mod runner_args;
mod servers;
pub mod vocabulary;
mod wrapped;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

pub use catalog::Catalog;
pub use declared::{Access, Declarations, TASK_FILE};
use devhelp_proto::text::command_line;
pub(crate) use discover::{LineIndex, parse_yaml};
pub use discover::{exec_with, is_own, may_define_tasks, without_missing_wrapper};
pub use external_effects::{external_word_in, has_external_effects};
pub use keywords::Ranked;
pub use mentions::{Mention, Mentions};
pub use params::Param;
pub use servers::{is_server_command, starts_server};

use crate::shell;

const MAX_ABOUT_BYTES: usize = 160;
/// The body of these runners' tasks is a program's source, whose first line says nothing.
const RUNNERS_OF_OTHER_LANGUAGES: &str = "script django artisan symfony gradle cmake rake nox invoke flask xtask \
    mage gulp grunt";
/// A line that starts with one of these only prepares or announces a task's work.
const PREAMBLE_WORDS: &str = "echo printf set export local cd mkdir source . $(info";
/// Comparing for typos takes quadratic time, so a longer text is never taken for a misspelt id.
const MAX_MISSPELT_ID_BYTES: usize = 99;
/// The first of these in a description ends the part that says what the task does.
const CLAUSE_BREAKS: [&str; 12] = [
    ", ",
    "; ",
    " (",
    ". ",
    " - ",
    " without ",
    " except ",
    " but ",
    " not ",
    " no ",
    " skip",
    " excluding ",
];

#[derive(Debug, Clone, Default)]
pub struct Task {
    /// What `devhelp run` takes: the name, qualified as far as it must be.
    pub id: String,
    pub name: String,
    /// The tool that runs the task, such as `make` or `pnpm`. It is `script` for a script, and `devhelp` if declared.
    pub runner: &'static str,
    /// The directory of the task's project, relative to the workspace, which is `.`.
    pub dir: String,
    /// Where the command runs, if its runner wants that to be above the project in `dir`, as Nx does.
    pub runs_in: Option<String>,
    pub argv: Vec<String>,
    pub description: Option<String>,
    /// The defining file, relative to the workspace.
    pub file: String,
    pub line: usize,
    /// The task's commands, as they are written.
    pub body: String,
    /// The body with its variables' values filled in, or empty. It is a guess, and is never shown as what runs.
    pub expanded: String,
    /// Words that may name other tasks, of the same runner and directory, that this one runs.
    pub calls: Vec<String>,
    /// The names of the tasks, of the same runner and directory, that must pass before this discovered one. Each
    /// passes the gate by itself, so they are no part of this task's fingerprint.
    pub needs: Vec<String>,
    pub aliases: Vec<String>,
    /// The name of the task's package in a monorepo, or empty.
    pub package: String,
    /// Whether the tool has this task in any project, as with `cargo test`, rather than the team having written it.
    pub is_standard: bool,
    /// Whether one of the team's tasks runs this script or standard command, and so is the preferred way to run it.
    /// A documented command is wrapped if it runs another task with other arguments.
    pub is_wrapped: bool,
    /// Whether the task installs dependencies, and so is known to need the network.
    pub installs: bool,
    /// Whether the task needs what an install needs without being the project's install, as an update does.
    pub downloads: bool,
    /// Whether the task's own runner would ask before running it.
    pub confirms: bool,
    /// Whether the runner needs `--` before the task's arguments.
    pub separates_args: bool,
    /// Whether the runner skips the task when a file of its name is up to date.
    pub makes_file: bool,
    /// Whether the runner leaves the task out of its listings.
    pub private: bool,
    /// Whether the task leaves its name to another that has it. This is set for the forms of a runner's file that older
    /// releases did not read, so that the ids in people's scripts stay as they are.
    pub yields_id: bool,
    /// Whether the runner runs this task when it is given no name, as make does its default goal.
    pub is_default: bool,
    /// The variables that the task reads and that the user may set, with `NAME=value` among its arguments.
    pub variables: Vec<String>,
    pub params: Vec<Param>,
    pub declared: Option<Declared>,
}

/// What only `devhelp.toml` can say about a task.
#[derive(Debug, Clone)]
pub struct Declared {
    pub access: Access,
    pub network: bool,
    pub secrets: Vec<String>,
    pub needs: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub timeout: Option<Duration>,
    pub background: bool,
    /// Each is `HOST` or `HOST:PORT`, to which the task may connect once it is trusted.
    pub hosts: Vec<String>,
    /// What the task may write as a job once it is trusted, relative to the root.
    pub writes: Vec<String>,
    /// Where the task runs once the file is trusted, as `--sandbox` would name it.
    pub engine: Option<String>,
}

/// Whether `word` is one of the space-separated words of `list`.
fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

impl Task {
    /// Where the task is defined, as `FILE:LINE`.
    pub fn source(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    pub fn working_dir(&self) -> &str {
        self.runs_in.as_ref().unwrap_or(&self.dir)
    }

    /// Whether the task is a command from a doc or a CI step, rather than a runner's own.
    pub fn is_documented(&self) -> bool {
        [documented::DOCS_RUNNER, documented::CI_RUNNER].contains(&self.runner)
    }

    /// The commands that the task runs, with variables filled in as far as that can be guessed.
    pub fn code(&self) -> &str {
        if self.expanded.is_empty() {
            &self.body
        } else {
            &self.expanded
        }
    }

    /// Whether `id` is the task's id with at most `max_typos` characters added, dropped, changed or swapped.
    pub fn is_within_typos(&self, id: &str, max_typos: usize) -> bool {
        id.len() <= MAX_MISSPELT_ID_BYTES
            && id.len().abs_diff(self.id.len()) <= max_typos
            && strsim::damerau_levenshtein(&self.id, id) <= max_typos
    }

    /// The task's name, without the folder and the extension if it is a script.
    pub fn base_name(&self) -> &str {
        if self.runner != "script" {
            return &self.name;
        }
        let stem = Path::new(&self.name).file_stem().and_then(|stem| stem.to_str());
        stem.unwrap_or(&self.name)
    }

    /// Splits the description into what the task does, and the rest, which often says what it does not do.
    pub fn split_description(&self) -> (&str, &str) {
        let description = self.description.as_deref().unwrap_or_default();
        let first_break = CLAUSE_BREAKS.iter().filter_map(|text| description.find(text)).min();
        description.split_at(first_break.unwrap_or(description.len()))
    }

    /// The task's line in a list for a model.
    fn for_model(&self, notes: &[String]) -> String {
        // Small models take whatever stands before the colon for the id, so the parameters come last.
        let mut line = format!("{}: {} ({})", self.id, self.about(), self.source());
        if !notes.is_empty() {
            line += &format!(" [{}]", notes.join("; "));
        }
        if !self.params.is_empty() {
            let params: Vec<String> = self.params.iter().map(Param::for_model).collect();
            line += &format!(" Its args: {}", params.join(", then "));
        }
        line
    }

    /// The id with its parameters, as in `deploy <payments|ledger>`.
    pub fn usage(&self) -> String {
        let mut usage = self.id.clone();
        for param in &self.params {
            usage.push(' ');
            usage += &param.usage();
        }
        usage
    }

    /// A few words for a person or a model to choose by: the description, or else the first command.
    pub fn about(&self) -> String {
        let mut about = match &self.description {
            Some(description) => description.clone(),
            None => self.first_command().unwrap_or_else(|| command_line(&self.argv)),
        };
        about.truncate(about.floor_char_boundary(MAX_ABOUT_BYTES));
        about
    }

    /// The first line of the task that does work, or else the tasks that it runs.
    pub fn first_command(&self) -> Option<String> {
        if is_in(RUNNERS_OF_OTHER_LANGUAGES, self.runner) {
            return None;
        }
        let lines = shell::logical_lines(&self.body);
        let commands: Vec<&str> = lines
            .iter()
            .map(|line| shell::strip_recipe_prefix(line.trim()).trim())
            .collect();
        let does_work = |command: &&&str| {
            let program = command.split_whitespace().next().unwrap_or("#");
            !program.starts_with('#') && (!is_in(PREAMBLE_WORDS, program) || command.contains("&&"))
        };
        match commands.iter().find(does_work) {
            Some(command) => Some(command.to_string()),
            None if !self.calls.is_empty() => Some(format!("Runs {}", self.calls.join(", "))),
            None => commands.first().map(|command| command.to_string()),
        }
    }
}
