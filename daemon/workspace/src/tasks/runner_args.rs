//! Puts a discovered task's arguments where its runner expects them.

use super::Task;
use crate::docs::is_assignment;

/// In the name of a Taskfile's task, this stands for any text.
pub const WILDCARD: char = '*';

impl Task {
    pub(super) fn discovered_argv(&self, args: &[String]) -> Vec<String> {
        let mut argv = self.argv.clone();
        let (assignments, mut rest): (Vec<String>, Vec<String>) =
            args.iter().cloned().partition(|arg| self.sets_variable(arg));

        if let Some(name) = argv.last_mut().filter(|_| self.has_wildcards()) {
            let values: Vec<String> = rest.drain(..self.params.len().min(rest.len())).collect();
            *name = fill_wildcards(name, &values);
        }
        // After a recipe's name, just would take `NAME=value` for an argument of the recipe.
        let position = argv.len() - usize::from(self.runner == "just");
        argv.splice(position..position, assignments);

        if self.separates_args && !rest.is_empty() {
            argv.push("--".to_owned());
        }
        argv.append(&mut rest);
        argv
    }

    /// Checks that each wildcard in the task's name is given a plain word.
    pub(super) fn check_wildcard_values(&self, args: &[String]) -> Result<(), String> {
        if !self.has_wildcards() {
            return Ok(());
        }
        let mut values = args.iter().filter(|arg| !self.sets_variable(arg));
        for param in &self.params {
            match values.next() {
                Some(value) => param.check(value)?,
                None => return Err(format!("task {} needs a value for each `{WILDCARD}`", self.id)),
            }
        }
        Ok(())
    }

    pub(super) fn has_wildcards(&self) -> bool {
        self.runner == "task" && self.name.contains(WILDCARD)
    }

    /// Whether the argument must be moved to set a variable. Make and Rake take one anywhere.
    fn sets_variable(&self, arg: &str) -> bool {
        let Some((name, _)) = arg.split_once('=').filter(|_| is_assignment(arg)) else {
            return false;
        };
        let is_known = self.variables.iter().any(|known| known == name);
        match self.runner {
            "just" => is_known,
            // A task that passes its arguments on may well be given one such as `a=b`.
            "task" => is_known || !(self.body.contains("CLI_ARGS") || name.contains(char::is_lowercase)),
            _ => false,
        }
    }
}

/// A wildcard for which there is no value stays.
fn fill_wildcards(name: &str, values: &[String]) -> String {
    let mut values = values.iter();
    let mut filled = String::new();
    for c in name.chars() {
        if c == WILDCARD
            && let Some(value) = values.next()
        {
            filled += value;
        } else {
            filled.push(c);
        }
    }
    filled
}
