//! Turns a score into the turn's status and closing message.

use devhelp_base::event::{Ending, Status};

use super::{FailureKind, Score};
use crate::jobs::Jobs;

const MAX_LISTED_EFFECTS: usize = 5;

impl Score {
    /// The ending of a turn that the model finished by itself.
    pub fn ending(&self, jobs: &Jobs) -> Ending {
        let is_declined = self.declined.iter().any(|declined| !declined.is_replaced);
        let mut problem = self.describe_failures(jobs);
        if problem.is_none() && !is_declined {
            problem = self.describe_what_did_not_run();
        }
        let status = if is_declined {
            Status::NotApproved
        } else if problem.is_some() {
            Status::Failed
        } else {
            Status::Done
        };

        let mut lines = self.describe_declined();
        // After a single declined call, its failure has just been shown beside the question.
        let is_already_shown = is_declined && self.calls <= 1;
        if let Some(problem) = problem
            && !is_already_shown
        {
            lines.push(problem);
        }
        if !self.unconfirmed.is_empty() {
            let names: Vec<&str> = self.unconfirmed.iter().map(|check| check.name.as_str()).collect();
            lines.push(format!(
                "Not confirmed: {} failed earlier, and last ran with its exit code hidden.",
                names.join(", ")
            ));
        }
        Ending::new(status, lines.join("\n"))
    }

    /// Lists what was declined after what did take effect, so that the user takes neither for the whole turn.
    fn describe_declined(&self) -> Vec<String> {
        if self.declined.is_empty() {
            return Vec::new();
        }
        if let [only] = self.declined.as_slice()
            && self.calls <= 1
            && self.effects.is_empty()
        {
            return vec![only.sole_message.clone()];
        }

        let mut lines = Vec::new();
        let unlisted_count = self.effects.len().saturating_sub(MAX_LISTED_EFFECTS);
        if unlisted_count > 0 {
            lines.push(format!("Done earlier: {unlisted_count} more."));
        }
        lines.extend_from_slice(&self.effects[unlisted_count..]);
        lines.extend(self.declined.iter().map(|declined| declined.summary_line.clone()));
        lines
    }

    /// Names the checks that did not pass, or else the last change that could not be applied.
    fn describe_failures(&self, jobs: &Jobs) -> Option<String> {
        let mut names = self.names_of_failures(|kind| kind != FailureKind::NeedUnmet);
        for (job_id, check) in &self.jobs {
            let has_failed = jobs.find(Some(job_id), None).is_ok_and(|job| job.has_failed());
            if has_failed && !names.contains(&check.name.as_str()) {
                names.push(&check.name);
            }
        }
        if !names.is_empty() {
            return Some(format!("Did not pass: {}.", names.join(", ")));
        }
        self.unapplied.last().map(|(_, message)| message.clone())
    }

    fn describe_what_did_not_run(&self) -> Option<String> {
        let names = self.names_of_failures(|kind| kind == FailureKind::NeedUnmet);
        if !names.is_empty() {
            return Some(format!("Did not run: {}.", names.join(", ")));
        }
        if self.last_call_was_refused {
            return Some("The last command that was asked for did not run.".to_owned());
        }
        None
    }

    fn names_of_failures(&self, is_wanted: fn(FailureKind) -> bool) -> Vec<&str> {
        self.failures
            .iter()
            .filter(|failure| is_wanted(failure.kind))
            .map(|failure| failure.check.name.as_str())
            .collect()
    }
}
