//! A task with its arguments, as far as a request gives them.

use devhelp_proto::text::command_line;
use devhelp_workspace::tasks::{Param, Task};

use super::{arguments, order};

#[derive(Clone)]
pub struct Invocation<'a> {
    pub task: &'a Task,
    pub args: Vec<String>,
}

impl<'a> Invocation<'a> {
    /// For a task that is not a clear match. A free-form value would be a guess, so only listed choices are filled in.
    pub fn suggested(task: &'a Task, request: &str) -> Self {
        let mut args = Vec::new();
        if task.params.iter().any(|param| !param.choices.is_empty()) {
            args = arguments::named_choices(task, &order::subject_of(request));
        }
        Self { task, args }
    }

    /// The first parameter that has neither a value nor a default.
    pub fn missing_parameter(&self) -> Option<&'a Param> {
        self.unfilled_params().into_iter().find(|param| param.default.is_none())
    }

    /// One invocation for each choice of the first parameter that has choices and no value.
    pub fn with_each_choice(&self) -> Vec<Self> {
        let unfilled = self.unfilled_params();
        let Some(param) = unfilled.into_iter().find(|param| !param.choices.is_empty()) else {
            return Vec::new();
        };
        let is_next = self.task.params[self.args.len()].name == param.name;
        let with_choice = |choice: &String| {
            let mut extended = self.clone();
            extended.args.push(if is_next {
                choice.clone()
            } else {
                format!("{}={choice}", param.name)
            });
            extended
        };
        param.choices.iter().map(with_choice).collect()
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

    fn unfilled_params(&self) -> Vec<&'a Param> {
        self.task.params_without_argument(&self.args)
    }
}
