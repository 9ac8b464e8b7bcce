//! Keeps track of what a turn's commands came to, for its exit code.

use indexmap::IndexMap;

use crate::event::{Ending, Status};
use crate::gate::Verdict;

#[derive(Default)]
pub struct Score {
    /// The first thing that was not approved.
    not_approved: Option<String>,
    /// Whether each task's latest run passed. A failed `exec` is often just a look around, and does not count.
    tasks: IndexMap<String, bool>,
    /// The last request to run something was refused.
    ends_refused: bool,
}

impl Score {
    pub fn record(&mut self, verdict: &Verdict) {
        self.ends_refused = matches!(verdict.cause(), Verdict::Refused(_));
        match (verdict.denial(), verdict.cause()) {
            (Some(denial), _) => drop(self.not_approved.get_or_insert(denial)),
            (None, Verdict::Ran(report)) => {
                self.tasks.extend(report.task.clone().map(|task| (task, report.outcome.passed())))
            }
            (None, Verdict::Job { command, has_failed, .. }) => drop(self.tasks.insert(command.clone(), !has_failed)),
            _ => {}
        }
    }

    /// The ending of a turn that the model finished by itself.
    pub fn ending(&self) -> Ending {
        let failed: Vec<&str> =
            self.tasks.iter().filter(|(_, passed)| !**passed).map(|(task, _)| task.as_str()).collect();
        match &self.not_approved {
            Some(denial) => Ending::new(Status::NotApproved, denial),
            None if !failed.is_empty() => Ending::new(Status::Failed, format!("Did not pass: {}.", failed.join(", "))),
            None if self.ends_refused => {
                Ending::new(Status::Failed, "The last command that was asked for did not run.")
            }
            None => Ending::new(Status::Done, ""),
        }
    }
}
