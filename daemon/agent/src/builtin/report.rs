//! What the builtin model says once a command has ended.

use devhelp_gate::{DispatchResult, TurnContext};

use super::{Action, dependencies, failure};

/// Says how a task ended, and why if it failed. `content` is the tool's result, and `outcome` its typed form.
pub(super) fn report_result(turn: &TurnContext, content: &str, outcome: Option<&DispatchResult>) -> Action {
    let summary = match outcome {
        Some(outcome) if has_seen_ending(turn, outcome) => String::new(),
        Some(DispatchResult::Ran(report)) if turn.env.caller.is_watching() => format!("{}\n", report.changes),
        _ => format!("{}\n", content.lines().next().unwrap_or_default()),
    };
    Action::Answer(summary + &failure::after_run(turn) + dependencies::after_run(&turn.env, outcome))
}

/// Whether the user's terminal already shows all that there is to say about how a request ended.
pub fn has_seen_ending(turn: &TurnContext, outcome: &DispatchResult) -> bool {
    if !turn.env.caller.is_watching() {
        return false;
    }
    match outcome {
        DispatchResult::Ran(report) => report.changes.went_well(),
        // The gate has given a notice of these.
        DispatchResult::Refused(_) | DispatchResult::NeedUnmet { .. } => true,
        _ => false,
    }
}
