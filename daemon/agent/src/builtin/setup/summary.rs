//! How each step of a setup ended, and the closing words about all of them.

use devhelp_gate::{DispatchResult, TurnContext};
use devhelp_proto::text::count;

use super::run::as_text;
use super::services;
use super::step::{Kind, Step};
use super::tools::Problem;
use crate::builtin::answer::pattern::Pattern;
use crate::builtin::failure;
use crate::tool::ToolResult;

/// What a test runner prints when it passes for lack of anything to run.
const NO_TESTS: &str = concat!(
    r"(?im)^\W*(?:ran 0 tests|0 runs, 0 assertions|0 examples, 0|0 passing|tests 0$|running 0 tests|.*\[no test files\]",
    r"|(?:there are )?no tests? (?:were |files |is )?(?:executed|defined|found|ran|to run|available))",
);
/// What a test runner prints when some tests did run. Each part of a workspace has a report of its own.
const SOME_TESTS: &str =
    r"(?im)\btests? passed\b|\b[1-9]\d* (?:passed|passing)\b|tests run: [1-9]|^ok +\S+\s+(?:\d|\(cached)|^ok: +[1-9]";

pub enum State {
    Pending,
    DoneBefore,
    Passed,
    /// The test runner worked, and found no test.
    FoundNoTests,
    /// These lines say how it failed.
    Failed(Vec<String>),
    /// This completes "It did not run, since …".
    Skipped(String),
}

impl State {
    pub fn after(turn: &TurnContext, step: &Step, result: &DispatchResult) -> Self {
        let DispatchResult::Ran(report) = result else {
            if result.went_well() {
                return Self::Passed;
            }
            return Self::Failed(vec![format!("{}: {result}", step.label())]);
        };
        let found_no_tests = step.kind == Kind::Test
            && Pattern::new(NO_TESTS).is_in(&report.output)
            && !Pattern::new(SOME_TESTS).is_in(&report.output);
        let command = step.label_of(&report.command);
        if !report.outcome.passed() {
            let mut lines = vec![format!("{command} {}.", report.outcome)];
            match services::explain_failure(&report.output) {
                Some(cause) if step.kind == Kind::Services => lines.push(cause.to_owned()),
                _ => lines.extend(failure::for_summary(turn).lines().map(str::to_owned)),
            }
            Self::Failed(lines)
        } else if !result.went_well() {
            Self::Failed(vec![format!("{command} ran. {}", report.changes)])
        } else if found_no_tests {
            Self::FoundNoTests
        } else {
            Self::Passed
        }
    }
}

/// Says so if a step that is not the tests printed a test report, as a Makefile's `all` may.
pub fn tests_within(step: &Step, result: &DispatchResult) -> Option<String> {
    let DispatchResult::Ran(report) = result else {
        return None;
    };
    let test_report = Pattern::new(SOME_TESTS);
    (step.kind != Kind::Test && test_report.is_in(&report.output))
        .then(|| format!("There is no test task, but {} ran tests and succeeded.", step.label()))
}

/// `states` has one entry for each step. `other_tests` comes from [`tests_within`].
pub fn write(
    turn: &TurnContext,
    steps: &[Step],
    states: &[State],
    problems: &[Problem],
    other_tests: Option<String>,
) -> ToolResult {
    let mut shortfalls = Vec::new();
    let mut has_run_something = false;
    let mut passed_steps = 0;
    let mut tests = Vec::new();
    for (step, state) in steps.iter().zip(states) {
        has_run_something |= matches!(state, State::Passed | State::Failed(_));
        match state {
            State::Failed(lines) => shortfalls.extend(lines.iter().map(|line| format!("  {line}"))),
            State::Skipped(reason) => shortfalls.push(format!("  {} did not run, since {reason}.", step.label())),
            State::Passed if step.kind != Kind::Test => passed_steps += 1,
            State::Pending | State::DoneBefore | State::Passed | State::FoundNoTests => {}
        }
        if step.kind == Kind::Test && !matches!(state, State::FoundNoTests) {
            tests.push(state);
        }
    }
    let tests_pass = !tests.is_empty() && tests.iter().all(|state| matches!(state, State::Passed));

    let was_interrupted = turn.cancel.is_cancelled();
    if shortfalls.is_empty() && was_interrupted {
        return ToolResult::error("Setup was interrupted. `devhelp setup` goes on from here.\n".to_owned());
    }
    if shortfalls.is_empty() && turn.options().dry_run {
        return ToolResult::text("Dry run: nothing ran.".to_owned());
    }
    if shortfalls.is_empty() {
        let done = match passed_steps {
            0 => "Nothing needed setting up".to_owned(),
            number => format!("Set up in {}", count(number, "step")),
        };
        let has_test_step = steps.iter().any(|step| step.kind == Kind::Test);
        return ToolResult::text(match other_tests {
            _ if tests_pass => format!("{done}, and the tests pass."),
            _ if has_test_step => format!("{done}. No tests were found, so none ran."),
            Some(sentence) => format!("{done}. {sentence}"),
            None => format!("{done}. No test task was found."),
        });
    }

    let heading = if was_interrupted {
        "Setup was interrupted. Before that:"
    } else if tests_pass {
        "The tests pass, but setup is not complete:"
    } else {
        "Setup is not complete:"
    };
    let mut lines = vec![heading.to_owned()];
    lines.extend(shortfalls);
    // By now the first mention has scrolled away.
    if has_run_something && !turn.options().dry_run {
        for problem in problems {
            let is_said = |wish: &String| lines.iter().any(|line| line.contains(wish));
            if problem.wish.as_ref().is_some_and(is_said) {
                continue;
            }
            let start = if problem.is_missing {
                ""
            } else {
                "This may matter too: "
            };
            lines.push(format!("{start}{}", problem.message));
        }
    }
    lines.push("Once that is mended, `devhelp setup` goes on from here.".to_owned());
    ToolResult::error(as_text(&lines))
}
