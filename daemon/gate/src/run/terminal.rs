//! Detects a task that ended only because it had no terminal: a console, a prompt or a watch mode.

use devhelp_base::outcome::Outcome;
use devhelp_workspace::shell::{self, Command, Operator};
use devhelp_workspace::tasks::Task;

use crate::plan::Plan;

const INTERACTIVE_NAMES: [&str; 6] = ["console", "repl", "shell", "watch", "interactive", "prompt"];
const BATCH_NAMES: [&str; 9] = ["test", "tests", "spec", "check", "lint", "build", "fmt", "format", "ci"];
/// If their stdin is a file, these programs search it in place of the directory. So their stdin must not be watched.
const SEARCH_PROGRAMS: [&str; 3] = ["rg", "ag", "ack"];
const NO_TERMINAL_ERRORS: [&str; 11] = [
    "not a tty",
    "not running in a tty",
    "not running in a terminal",
    "requires a tty",
    "not a terminal",
    "no tty",
    "no terminal",
    "needs a terminal",
    "requires a terminal",
    "interactive terminal",
    "stdin was closed",
];

// A task that runs longer or prints more than this has done real work, and did not just give up.
const MAX_MS: u64 = 10_000;
const MAX_MS_IF_SLIGHT: u64 = 2_000;
const MAX_LINES_IF_SLIGHT: usize = 10;

/// How likely a task is to need a terminal. This is a guess, which only decides whether evidence is looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Suspicion {
    /// A test, a build or a network client often reads its input, and loses nothing by finding it empty.
    None,
    /// A tool's own command. It may read its input for any reason, so only its complaint counts.
    IfItComplains,
    Slight,
    Strong,
}

impl Suspicion {
    pub fn of(plan: &Plan, has_network: bool) -> Self {
        let Some(task) = &plan.task else {
            return Self::None;
        };
        let name = task.base_name();
        if has_any_word(task.code(), &SEARCH_PROGRAMS) {
            return Self::None;
        }
        if has_any_word(name, &INTERACTIVE_NAMES) || has_watch_flag(plan, task) {
            return Self::Strong;
        }
        if has_any_word(name, &BATCH_NAMES) {
            return Self::None;
        }
        if task.is_standard {
            return if has_network { Self::None } else { Self::IfItComplains };
        }
        if starts_a_prompt(task.code()) {
            return Self::Strong;
        }
        if has_network { Self::None } else { Self::Slight }
    }

    pub fn watches_input(self) -> bool {
        matches!(self, Self::Slight | Self::Strong)
    }

    /// Whether the task ended before it can have done much, and either read its empty input or complained in its last
    /// line that it has no terminal.
    pub fn is_confirmed(self, outcome: &Outcome, output: &str) -> bool {
        if self == Self::None || !outcome.exited_by_itself() || outcome.duration_ms >= MAX_MS {
            return false;
        }
        let has_complained = ends_with_no_terminal_error(output);
        if self == Self::Strong {
            return has_complained || outcome.read_input;
        }
        let gave_up_on_input = outcome.read_input && outcome.duration_ms < MAX_MS_IF_SLIGHT;
        output.lines().count() <= MAX_LINES_IF_SLIGHT && (has_complained || gave_up_on_input)
    }
}

/// Whether the task's name or the command's words are those of a test, a build or the like.
pub fn is_batch_work(plan: &Plan) -> bool {
    match &plan.task {
        Some(task) => has_any_word(task.base_name(), &BATCH_NAMES),
        None => plan
            .command
            .argv
            .iter()
            .any(|word| BATCH_NAMES.contains(&word.as_str())),
    }
}

/// Makes sure that a task which needed a terminal is not reported as a success, even if it exited with 0.
pub fn mark_as_failed(outcome: &mut Outcome) {
    if outcome.passed() {
        outcome.exit_code = None;
        outcome.fault = Some("needs a terminal, and ended at once without one".to_owned());
    }
}

pub fn has_any_word(text: &str, wanted: &[&str]) -> bool {
    text.split(|c: char| !c.is_alphanumeric())
        .any(|word| wanted.contains(&word))
}

fn has_watch_flag(plan: &Plan, task: &Task) -> bool {
    plan.command.argv.iter().any(|arg| arg == "--watch") || task.code().split_whitespace().any(|word| word == "--watch")
}

fn ends_with_no_terminal_error(output: &str) -> bool {
    let Some(last_line) = output.lines().rfind(|line| !line.trim().is_empty()) else {
        return false;
    };
    let lowercase = last_line.to_lowercase();
    NO_TERMINAL_ERRORS.iter().any(|error| lowercase.contains(error))
}

/// Whether `code` has a command such as `node -i`, `read answer` or `rails console`.
fn starts_a_prompt(code: &str) -> bool {
    shell::logical_lines(code).iter().any(|line| {
        let script = shell::parse(shell::strip_recipe_prefix(line));
        let mut pipelines = script
            .commands
            .split_inclusive(|command| command.terminator != Operator::Pipe);
        pipelines.any(is_interactive)
    })
}

/// A pipeline is judged as a whole, since a `read` after a pipe does not read from the terminal.
fn is_interactive(pipeline: &[Command]) -> bool {
    let words: Vec<&str> = pipeline
        .iter()
        .flat_map(|command| &command.words)
        .map(String::as_str)
        .collect();
    let is_redirected = pipeline.last().is_some_and(|command| !command.redirections.is_empty());
    match words.as_slice() {
        ["read", ..] => true,
        [_, "-i"] => !is_redirected,
        [.., last] => !is_redirected && INTERACTIVE_NAMES.contains(last),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_found_anywhere_in_a_recipe() {
        for code in [
            "node -i",
            "@read answer",
            "cd app && rails console",
            "echo hi\nbin/rails \\\n  console",
        ] {
            assert!(starts_a_prompt(code), "{code}");
        }
    }

    #[test]
    fn piped_and_redirected_commands_are_not_prompts() {
        for code in [
            "",
            "sed -i s/a/b/ file",
            "ls | grep -i",
            "ls | read name",
            "node -i < script.js",
        ] {
            assert!(!starts_a_prompt(code), "{code}");
        }
    }
}
