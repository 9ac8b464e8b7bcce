//! Turns the gate's result into a direct run's status, exit code and last message.

use devhelp_base::event::{Ending, Status};
use devhelp_gate::{ChangeOutcome, DispatchResult, RunReport};

/// A user who `is_watching` has been shown how the command ended, and how it was confined.
pub fn ending_of(result: &DispatchResult, is_watching: bool) -> Ending {
    if let Some(failure) = result.failure() {
        return Ending::new(Status::Failed, failure);
    }
    if let DispatchResult::NeedUnmet { because, .. } = result {
        return Ending {
            message: result.to_string(),
            ..ending_of(because, is_watching)
        };
    }
    if let Some(denial) = result.denial() {
        return Ending::new(Status::NotApproved, denial);
    }

    match result {
        DispatchResult::Ran(report) => ending_of_command(report, is_watching),
        DispatchResult::Job { has_failed: true, .. } => Ending::new(Status::Failed, result.to_string()),
        DispatchResult::Job { has_failed: false, .. } | DispatchResult::AlreadyRunning(_) => {
            Ending::new(Status::Done, result.to_string())
        }
        DispatchResult::Refused(reason) => Ending::new(Status::BadInput, reason),
        DispatchResult::Cancelled | DispatchResult::Reviewed(ChangeOutcome::Dropped(_)) => {
            Ending::new(Status::Interrupted, "")
        }
        DispatchResult::Previewed(_) | DispatchResult::Reviewed(_) | DispatchResult::Chosen { .. } => {
            Ending::new(Status::Done, "")
        }
        // Both of these have returned above.
        DispatchResult::NeedUnmet { .. } | DispatchResult::NotApproved(_) => Ending::new(Status::Done, ""),
    }
}

fn ending_of_command(report: &RunReport, is_watching: bool) -> Ending {
    let outcome = &report.outcome;
    if outcome.cancelled {
        return Ending::new(Status::Interrupted, "");
    }

    let mut lines = Vec::new();
    // A command that exited by itself has explained any failure in its own output.
    if !outcome.exited_by_itself() && !is_watching {
        lines.push(format!("The command {outcome}."));
    }
    if matches!(report.changes, ChangeOutcome::Dropped(_)) {
        lines.push(report.changes.to_string());
    }
    if outcome.tried_network && !is_watching {
        lines.push(format!("It ran {}.", report.how_it_ran()));
    }
    if let Some(offer) = &report.offer {
        lines.push(offer.advice_for_user());
    }

    let status = if outcome.passed() { Status::Done } else { Status::Failed };
    Ending {
        exit_code: outcome.shell_code(),
        ..Ending::new(status, lines.join("\n"))
    }
}
