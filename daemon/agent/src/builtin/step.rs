//! One thing that the builtin model has decided to run, and the tool call that runs it.

use std::collections::BTreeMap;
use std::path::Path;

use devhelp_gate::Escalation;
use serde_json::{Value, json};

use super::invocation::Invocation;
use crate::tool::Tool;
use crate::tools::exec::Exec;
use crate::tools::run_task::RunTask;

#[derive(Clone)]
pub enum Step<'a> {
    Task(Invocation<'a>),
    Program(Program),
}

/// A command that is no task of the repository.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Program {
    pub argv: Vec<String>,
    /// Relative to the workspace, which is `.`.
    pub dir: String,
    pub env: BTreeMap<String, String>,
    pub escalate: Option<Escalation>,
}

impl Step<'_> {
    /// The name of the tool, and its arguments.
    pub fn call(&self, root: &Path) -> (&'static str, Value) {
        match self {
            Self::Task(Invocation { task, args }) => (RunTask::NAME, json!({"task": task.id, "args": args})),
            Self::Program(program) => {
                let arguments = json!({
                    "program": program.argv[0],
                    "args": program.argv[1..],
                    "cwd": root.join(&program.dir).to_string_lossy(),
                    "env": program.env,
                    "escalate": program.escalate,
                });
                (Exec::NAME, arguments)
            }
        }
    }
}
