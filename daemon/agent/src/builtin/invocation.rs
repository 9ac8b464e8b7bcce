//! A task with its arguments, as far as a request gives them.

use devhelp_proto::text::command_line;
use devhelp_workspace::tasks::{Param, Task};

use super::arguments;

#[derive(Clone)]
pub struct Invocation<'a> {
    pub task: &'a Task,
    pub args: Vec<String>,
}

impl<'a> Invocation<'a> {
    /// For a task that is not a clear match. A free-form value would be a guess, so only listed choices are filled in.
    pub fn suggested(task: &'a Task, request: &str) -> Self {
        let mut args = Vec::new();
        if !task.params.is_empty()
            && let Some(filled) = arguments::fill(task, request)
        {
            let filled_params = &task.params[..filled.args.len()];
            if filled_params.iter().all(|param| !param.choices.is_empty()) {
                args = filled.args;
            }
        }
        Self { task, args }
    }

    pub fn with_argument(&self, value: &str) -> Self {
        let mut extended = self.clone();
        extended.args.push(value.to_owned());
        extended
    }

    /// The first parameter that the user still has to give. One with listed choices counts even if it has a default.
    pub fn missing_parameter(&self) -> Option<&'a Param> {
        self.unfilled_params()
            .find(|param| param.default.is_none() || !param.choices.is_empty())
    }

    /// The words that follow `devhelp run`, with a placeholder for each parameter that has no value.
    pub fn usage(&self) -> String {
        let mut words = vec![self.task.id.clone()];
        words.extend_from_slice(&self.args);

        let mut usage = command_line(&words);
        for param in self.unfilled_params() {
            usage += &format!(" {}", param.usage());
        }
        usage
    }

    fn unfilled_params(&self) -> impl Iterator<Item = &'a Param> {
        self.task.params.iter().skip(self.args.len())
    }
}
