//! Explains a failure: after a run, for a piped log, or when the user asks why.
//!
//! `log` picks the telling lines of an output. `signs` finds the messages of common causes in it, and `causes` checks
//! each against the project and the machine.

mod causes;
mod explanation;
mod log;
mod question;
mod replay;
mod signs;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::caller::ShellFailure;
use devhelp_gate::TurnContext;
use devhelp_gate::failure::{self, Failure};
use devhelp_proto::text::{count, visible};

use self::explanation::Explanation;
use self::question::Question;
pub use self::replay::ReplayTool;
use super::{Action, answer};
use crate::context::AgentContext;
use crate::prompts::piped_input_of;

const NO_FAILURE_KNOWN: &str = "No failed command is known here. Pipe one in, as in `make 2>&1 | devhelp`. \
    With `devhelp shell-init`, your shell remembers its last one.\n";
const NO_ERROR_IN_LOG: &str = "No line of the piped input looks like an error. \
    Most tools print their errors to stderr, so put `2>&1` before the pipe.\n";

/// The failure that a question is about.
enum Meant<'a> {
    Run(Arc<Failure>),
    Shell(&'a ShellFailure),
}

pub fn is_asked(prompt: &str) -> bool {
    Question::parse(prompt).is_some()
}

/// Answers a prompt for which [`is_asked`] holds. `context` is what came with it, such as piped input.
pub(super) async fn explain(ctx: &AgentContext, prompt: &str, context: &str) -> Result<Action> {
    let turn = &ctx.turn;
    if let Some(output) = piped_input_of(context) {
        let explanation = Explanation::new(turn, output, None);
        if explanation.is_empty() {
            return Ok(Action::GiveUp(NO_ERROR_IN_LOG.to_owned()));
        }
        return Ok(Action::Answer(explanation.text(turn)));
    }

    let Some(question) = Question::parse(prompt) else {
        return answer::answer(ctx, prompt).await;
    };
    match find_meant(turn, &question) {
        Some(Meant::Run(failure)) => Ok(Action::Answer(recall(turn, &failure))),
        Some(Meant::Shell(failure)) => Ok(replay::start(turn, failure)),
        None if question.fits_any_command() => Ok(Action::GiveUp(NO_FAILURE_KNOWN.to_owned())),
        None => answer::answer(ctx, prompt).await,
    }
}

/// Ends the turn with the result of a [`ReplayTool`] call.
pub(super) fn finish(result: &str, is_error: bool) -> Action {
    let text = format!("{}\n", result.trim_end());
    if is_error {
        Action::GiveUp(text)
    } else {
        Action::Answer(text)
    }
}

/// What to add to the report of the turn's latest command. It is empty unless that failed.
pub fn after_run(turn: &TurnContext) -> String {
    match failure::of_latest_command(turn) {
        Some(failure) => Explanation::of(turn, &failure).without_lines_on_screen(turn).text(turn),
        None => String::new(),
    }
}

/// Like [`after_run`], for a summary that comes after other commands' output.
pub fn for_summary(turn: &TurnContext) -> String {
    match failure::of_latest_command(turn) {
        Some(failure) => Explanation::of(turn, &failure).or_last_lines().text(turn),
        None => String::new(),
    }
}

/// Like [`after_run`]. Off a terminal, whoever asked for a direct run has its output whole, and gets no line twice.
pub fn after_direct_run(turn: &TurnContext) -> String {
    match failure::of_latest_command(turn) {
        Some(failure) if !turn.env.caller.is_watching() => Explanation::of(turn, &failure).without_lines().text(turn),
        _ => after_run(turn),
    }
}

/// Tells a language model of the failure that `prompt` asks about. It is empty for any other prompt.
pub fn context_for_model(turn: &TurnContext, prompt: &str) -> String {
    match Question::parse(prompt).and_then(|question| find_meant(turn, &question)) {
        Some(Meant::Run(failure)) => format!("\n<last-failure>\n{}</last-failure>", recall(turn, &failure)),
        Some(Meant::Shell(failure)) if replay::is_in_workspace(turn, failure) => {
            let (heading, dir) = (replay::heading(failure), failure.dir.display());
            format!("\n<last-failure>\n{heading} The user typed it in {dir}.\n</last-failure>")
        }
        Some(Meant::Shell(_)) | None => String::new(),
    }
}

/// The latest failure that the question names, or else the latest of all.
fn find_meant<'a>(turn: &'a TurnContext, question: &Question) -> Option<Meant<'a>> {
    let runs = failure::in_workspace(turn);
    let shell = turn.env.caller.shell_failure.as_ref();
    let is_named = |failure: &&Arc<Failure>| {
        let run = &failure.run;
        question.names(&run.command) || run.task.as_ref().is_some_and(|task| question.names(task))
    };
    let named = newer(
        turn,
        runs.iter().find(is_named),
        shell.filter(|shell| question.names(&shell.command)),
    );
    if named.is_none() && question.fits_any_command() {
        return newer(turn, runs.first(), shell);
    }
    named
}

fn newer<'a>(turn: &TurnContext, run: Option<&Arc<Failure>>, shell: Option<&'a ShellFailure>) -> Option<Meant<'a>> {
    match (run, shell) {
        (Some(run), Some(shell)) if shell.age < age_of(run) && replay::is_in_workspace(turn, shell) => {
            Some(Meant::Shell(shell))
        }
        (Some(run), _) => Some(Meant::Run(run.clone())),
        (None, shell) => shell.map(Meant::Shell),
    }
}

fn recall(turn: &TurnContext, failure: &Failure) -> String {
    let heading = format!(
        "{}, `{}` {}.",
        ago(age_of(failure)),
        failure.run.command,
        failure.outcome
    );
    let mut text = format!("{}\n", visible(&heading));
    text += &Explanation::of(turn, failure).or_last_lines().text(turn);
    if let Some(offer) = &failure.offer {
        text += &format!("{}\n", offer.advice_for_user());
    }
    text
}

/// In whole seconds, as a shell gives it.
fn age_of(failure: &Failure) -> Duration {
    Duration::from_secs(failure.ended_at.elapsed().unwrap_or_default().as_secs())
}

/// Starts a sentence.
fn ago(age: Duration) -> String {
    match age.as_secs() / 60 {
        0 => "Just now".to_owned(),
        minutes @ 1..120 => format!("{} ago", count(minutes, "minute")),
        minutes => format!("{} ago", count(minutes / 60, "hour")),
    }
}
