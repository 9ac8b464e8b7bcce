//! A request to run something, as the user or a model makes it.

use devhelp_proto::command::Command;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::Plan;

#[derive(Clone)]
pub struct Request {
    pub subject: Subject,
    pub escalate: Option<Escalation>,
    /// The command is to run as a job.
    pub background: bool,
    /// The model's own words on why, which a question shows.
    pub reason: Option<String>,
    /// The id of the tool call that makes the request.
    pub call: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Task(TaskCall),
    Command(Command),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TaskCall {
    pub task: String,
    pub args: Vec<String>,
}

/// More access than the sandbox gives by default, smallest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Escalation {
    Network,
    Write,
    Unconfined,
}

impl Request {
    /// The same request, in a form that means `plan` from whichever directory it is made.
    pub(crate) fn independent_of_dir(mut self, plan: &Plan) -> Self {
        match &mut self.subject {
            Subject::Task(call) => plan.task_id().unwrap_or_default().clone_into(&mut call.task),
            Subject::Command(command) => command.cwd = Some(plan.command.dir.to_string_lossy().into_owned()),
        }
        self
    }

    /// A request to run in the foreground, with no more access than the policy gives.
    pub fn new(subject: Subject) -> Self {
        Self {
            subject,
            escalate: None,
            background: false,
            reason: None,
            call: None,
        }
    }
}
