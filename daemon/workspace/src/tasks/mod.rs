//! A repository's tasks: declared in `devhelp.toml`, or discovered without running anything.

mod calls;
mod catalog;
mod declared;
mod discover;
mod external_effects;
mod fingerprint;
pub mod glossary;
mod guards;
mod hashed_form;
pub mod keywords;
mod mentions;
mod params;
mod paths;

use std::collections::BTreeMap;
use std::time::Duration;

pub use catalog::Catalog;
pub use declared::{Access, Declarations, FILE};
use devhelp_proto::text::command_line;
pub use discover::{is_own, may_define_tasks, without_missing_wrapper};
pub use keywords::Ranked;
pub use mentions::{Mention, Mentions};
pub use params::Param;

#[derive(Debug, Clone, Default)]
pub struct Task {
    /// What `devhelp run` takes: the name, qualified as far as it must be.
    pub id: String,
    pub name: String,
    pub runner: &'static str,
    /// Relative to the workspace, which is `.`.
    pub dir: String,
    pub argv: Vec<String>,
    pub description: Option<String>,
    /// The defining file, relative to the workspace.
    pub file: String,
    pub line: usize,
    /// The commands that it stands for, as they are written.
    pub body: String,
    /// The body with its variables' values filled in. A guess, and never shown as what runs.
    pub expanded: String,
    /// Names of the tasks of the same runner and directory that it runs too.
    pub calls: Vec<String>,
    pub aliases: Vec<String>,
    /// What its directory is called in a workspace of packages.
    pub package: String,
    /// The tool has it in any project, rather than the team having written it.
    pub is_standard: bool,
    /// One of the team's tasks runs this script or standard command, and is the way that they mean it to be run.
    pub is_wrapped: bool,
    /// It installs dependencies, so it is known to need the network.
    pub installs: bool,
    /// Its own runner would ask before running it.
    pub confirms: bool,
    /// The runner needs `--` before the task's arguments.
    pub separates_args: bool,
    /// Its runner skips it when a file of its name is up to date.
    pub makes_file: bool,
    /// Left out of listings by its own runner.
    pub private: bool,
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
}

impl Task {
    pub fn source(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// What it runs, as far as that can be guessed.
    pub fn code(&self) -> &str {
        if self.expanded.is_empty() {
            &self.body
        } else {
            &self.expanded
        }
    }

    pub fn is_within_typos(&self, id: &str, most: usize) -> bool {
        id.len() < 100 && id.len().abs_diff(self.id.len()) <= most && strsim::damerau_levenshtein(&self.id, id) <= most
    }

    /// A script is known by its file's stem.
    pub fn telling_name(&self) -> &str {
        let stem = std::path::Path::new(&self.name)
            .file_stem()
            .and_then(|stem| stem.to_str());
        stem.filter(|_| self.runner == "script").unwrap_or(&self.name)
    }

    /// What the description says that the task does, and the rest, which often says what it does not do.
    pub fn gist(&self) -> (&str, &str) {
        let text = self.description.as_deref().unwrap_or_default();
        let turns = [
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
        text.split_at(
            turns
                .iter()
                .filter_map(|turn| text.find(turn))
                .min()
                .unwrap_or(text.len()),
        )
    }

    pub fn for_model(&self) -> String {
        // Small models take whatever stands before the colon for the id.
        let params: Vec<String> = self.params.iter().map(Param::for_model).collect();
        let args = if params.is_empty() {
            String::new()
        } else {
            format!(" Its args: {}", params.join(", then "))
        };
        format!("{}: {} ({}){args}", self.id, self.about(), self.source())
    }

    /// The id with its parameters, as in `deploy <payments|ledger>`.
    pub fn usage(&self) -> String {
        self.params
            .iter()
            .fold(self.id.clone(), |usage, param| format!("{usage} {}", param.usage()))
    }

    /// A few words for a person or a model to choose by.
    pub fn about(&self) -> String {
        const LONGEST: usize = 160;
        let about = self
            .description
            .clone()
            .unwrap_or_else(|| match self.body.lines().next() {
                Some(first) if self.runner != "script" => first.to_owned(),
                _ => command_line(&self.argv),
            });
        about[..about.floor_char_boundary(LONGEST)].to_owned()
    }
}
