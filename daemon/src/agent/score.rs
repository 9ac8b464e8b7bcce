//! Keeps track of what a turn's commands came to, for its exit code.

use indexmap::IndexMap;

use crate::event::{Ending, Status};
use crate::gate::{Subject, Verdict};

#[derive(Default)]
pub struct Score {
    /// The first thing that was not approved.
    not_approved: Option<String>,
    /// Whether each task's latest run passed. A failed `exec` is often just a look around, and does not count.
    tasks: IndexMap<String, bool>,
    /// The last task request was refused, and nothing has gone through the gate since.
    ends_refused: bool,
}

impl Score {
    pub fn record(&mut self, subject: &Subject, verdict: &Verdict) {
        self.ends_refused = matches!((subject, verdict), (Subject::Task { .. }, Verdict::Refused(_)));
        match (subject, verdict.cause()) {
            (_, denial @ Verdict::NotApproved(_)) => drop(self.not_approved.get_or_insert(denial.to_string())),
            (Subject::Task { task, args }, _) if !self.ends_refused => {
                let name = std::iter::once(task).chain(args).map(String::as_str).collect::<Vec<_>>().join(" ");
                self.tasks.insert(name, verdict.went_well());
            }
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
            None if self.ends_refused => Ending::new(Status::Failed, "The task that was asked for did not run."),
            None => Ending::new(Status::Done, ""),
        }
    }
}
