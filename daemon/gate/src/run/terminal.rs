//! Notices a task that ended only because it had no terminal: a console, a prompt or a watch mode.

use devhelp_base::outcome::Outcome;
use devhelp_workspace::tasks::Task;

use crate::plan::Plan;

const INTERACTIVE: [&str; 6] = ["console", "repl", "shell", "watch", "interactive", "prompt"];
const CHECKS: [&str; 9] = ["test", "tests", "spec", "check", "lint", "build", "fmt", "format", "ci"];
/// Given a file as their input, these search it in place of the directory.
const SEARCHERS: [&str; 3] = ["rg", "ag", "ack"];
const COMPLAINTS: [&str; 8] = [
    "not a tty",
    "not a terminal",
    "no tty",
    "no terminal",
    "needs a terminal",
    "requires a terminal",
    "interactive terminal",
    "stdin was closed",
];

/// How likely a task is to want a terminal. A guess, which only decides whether evidence is looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Suspicion {
    /// A test, a build or a network client often reads its input, and loses nothing by finding it empty.
    None,
    Slight,
    Strong,
}

impl Suspicion {
    pub fn of(plan: &Plan, has_network: bool) -> Self {
        let Some(task) = &plan.task else { return Self::None };
        let is_named = |names: &[&str]| words(task.telling_name()).any(|word| names.contains(&word));
        let mut given = plan
            .command
            .argv
            .iter()
            .map(String::as_str)
            .chain(task.code().split_whitespace());
        if words(task.code()).any(|word| SEARCHERS.contains(&word)) {
            Self::None
        } else if is_named(&INTERACTIVE) || given.any(|word| word == "--watch") {
            Self::Strong
        } else if is_named(&CHECKS) || task.is_standard {
            Self::None
        } else if starts_a_prompt(task) {
            Self::Strong
        } else if has_network {
            Self::None
        } else {
            Self::Slight
        }
    }

    /// It asked for input and got none, or its last words say what it lacks, and it ended before it can have done much.
    pub fn is_confirmed(self, outcome: &Outcome, output: &str) -> bool {
        let ended_at_once = match self {
            Self::None => return false,
            Self::Slight => outcome.duration_ms < 2_000 && output.lines().count() <= 10,
            Self::Strong => outcome.duration_ms < 10_000,
        };
        let last_line = output
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .unwrap_or_default()
            .to_lowercase();
        let complains = COMPLAINTS.iter().any(|words| last_line.contains(words));
        outcome.exited_by_itself() && ended_at_once && (outcome.read_input || complains)
    }
}

/// An exit code of 0 would call it a success.
pub fn mark_as_failed(outcome: &mut Outcome) {
    if outcome.passed() {
        outcome.exit_code = None;
        outcome.fault = Some("needs a terminal, and ended at once without one".to_owned());
    }
}

/// Such as `node -i`, `read answer` or `rails console`.
fn starts_a_prompt(task: &Task) -> bool {
    task.code().split(['\n', ';', '&']).any(|command| {
        match command
            .trim()
            .trim_start_matches('@')
            .split_whitespace()
            .collect::<Vec<_>>()[..]
        {
            ["read", ..] | [_, "-i"] => true,
            [.., last] => INTERACTIVE.contains(&last),
            [] => false,
        }
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
}
