//! Decides whether a run that passed covers a task that failed, however each of the two was started.

use serde::{Deserialize, Serialize};

use super::invocation::Invocation;

/// Any option but these may make a command run less.
const VERBOSITY_OPTIONS: [&str; 5] = ["-v", "-vv", "--verbose", "-q", "--quiet"];

/// A task with its arguments, as something that passes or fails.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    /// The commands that each run the whole task.
    pub(super) spellings: Vec<Invocation>,
    /// The arguments that select a part of the task.
    pub(super) args: Vec<String>,
}

impl Check {
    /// A check for a command that is known only by its text. No run covers such a check.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            spellings: Vec::new(),
            args: Vec::new(),
        }
    }

    /// Whether one of `runs` does at least as much as this check.
    pub fn is_covered_by(&self, runs: &[Invocation]) -> bool {
        runs.iter().any(|run| {
            self.spellings
                .iter()
                .filter_map(|spelling| run.args_added_to(spelling))
                .any(|run_args| self.is_selected_by(run_args))
        })
    }

    /// Whether `run_args` select everything that this check's own arguments do.
    fn is_selected_by(&self, run_args: &[String]) -> bool {
        let mut options = run_args.iter().filter(|arg| is_option(arg));
        if !options.all(|option| self.allows_option(option)) {
            return false;
        }

        let run_operands = operands(run_args);
        if run_operands.is_empty() {
            return true;
        }
        let own_operands = operands(&self.args);
        // An extra operand could be a filter just as well as another file.
        if run_operands.len() > own_operands.len() {
            return false;
        }
        own_operands
            .iter()
            .all(|own| run_operands.iter().any(|operand| selector_contains(operand, own)))
    }

    /// Whether a run with `option` still does all that this check does.
    fn allows_option(&self, option: &str) -> bool {
        if self.args.iter().any(|arg| arg == option) {
            return true;
        }
        // To Make, `-v` and `-q` mean that nothing is run.
        let is_make = self.spellings.iter().any(|spelling| spelling.program() == Some("make"));
        !is_make && VERBOSITY_OPTIONS.contains(&option)
    }
}

fn is_option(arg: &str) -> bool {
    arg.starts_with('-')
}

fn operands(args: &[String]) -> Vec<&str> {
    args.iter().map(String::as_str).filter(|arg| !is_option(arg)).collect()
}

/// For example, `tests/` contains `tests/api.py`, which contains `tests/api.py::login`.
fn selector_contains(outer: &str, inner: &str) -> bool {
    match inner.strip_prefix(outer.trim_end_matches('/')) {
        Some(rest) => rest.is_empty() || rest.starts_with(['/', ':']),
        None => false,
    }
}
