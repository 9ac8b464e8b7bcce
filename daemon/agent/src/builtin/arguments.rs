//! Takes a task's arguments from an order.

use devhelp_workspace::tasks::{Param, Task, vocabulary};
use devhelp_workspace::words::words;

use super::fit::Fit;
use super::order::{Clause, NAME_LIKE_FILLER, is_filler, is_listed};
use super::tool_flags;

/// These runners take `NAME=value` after the task's name.
const RUNNERS_WITH_VARIABLES: &str = "make task rake rails";

#[derive(Debug, Default)]
pub struct Filled {
    pub args: Vec<String>,
    /// Each `NAME=value` that only the environment can carry.
    pub environment: Vec<String>,
    /// Whether a parameter's default may not be what was meant, as in "restart all services".
    pub doubts_default: bool,
}

/// Returns `None` if the order has a word or a setting that the task cannot take.
pub fn fill(task: &Task, clause: &Clause, fit: &Fit) -> Option<Filled> {
    let mut values = Values::new(task, clause, fit);
    values.take_choices()?;
    values.take_named();
    if task.declared.is_some() {
        values.take_settings()?;
    }
    values.take_unnamed();
    let mut assignments = values.take_variables();
    assignments.extend_from_slice(&clause.assignments);
    if !values.spare.is_empty() {
        return None;
    }

    let is_defaulted = |(param, value): (&Param, &Option<String>)| value.is_none() && !param.choices.is_empty();
    let mut filled = Filled {
        doubts_default: clause.has("all") && task.params.iter().zip(&values.given).any(is_defaulted),
        args: values.into_args()?,
        ..Filled::default()
    };
    if task.declared.is_none() {
        filled.args.extend(fit.flags.iter().cloned());
        add_settings(task, clause, assignments, &mut filled)?;
    }
    Some(filled)
}

/// The listed choices that a request names, for a task that is no clear match. A free value would be a guess.
pub fn named_choices(task: &Task, clause: &Clause) -> Vec<String> {
    let mut values = Values::new(task, clause, &Fit::default());
    values
        .take_choices()
        .and_then(|()| values.into_args())
        .unwrap_or_default()
}

/// Passes an order's variables, port, name and flags to a discovered task.
fn add_settings(task: &Task, clause: &Clause, mut assignments: Vec<String>, filled: &mut Filled) -> Option<()> {
    if let Some(port) = &clause.port {
        let variable = task.variables.iter().find(|name| name.eq_ignore_ascii_case("port"));
        match (variable, tool_flags::for_port(task, port)) {
            (Some(name), _) => assignments.push(format!("{name}={port}")),
            (None, Some(flags)) => filled.args.extend(flags),
            // `PORT` is the convention of Node.js servers, and nothing says that another program follows it.
            (None, None) if is_listed(task.runner, "npm pnpm yarn bun") || task.code().contains("PORT") => {
                assignments.push(format!("PORT={port}"));
            }
            (None, None) => return None,
        }
    }
    if is_listed(task.runner, RUNNERS_WITH_VARIABLES) {
        filled.args.extend(assignments);
    } else {
        filled.environment = assignments;
    }

    if let Some(name) = &clause.given_name {
        filled.args.extend(tool_flags::for_new_name(task, name)?);
    }
    if !clause.flags.is_empty() && !tool_flags::passes_arguments_on(task) {
        return None;
    }
    if tool_flags::needs_separator(task, &clause.flags) {
        filled.args.push("--".to_owned());
    }
    filled.args.extend(clause.flags.iter().cloned());
    Some(())
}

/// The values found so far, one for each parameter.
struct Values<'a> {
    task: &'a Task,
    clause: &'a Clause,
    given: Vec<Option<String>>,
    /// The positions of the tokens that nothing accounts for yet.
    spare: Vec<usize>,
}

impl<'a> Values<'a> {
    fn new(task: &'a Task, clause: &'a Clause, fit: &Fit) -> Self {
        let mut spare = Vec::new();
        for word in fit.spare_words.iter().map(|position| &clause.words[*position]) {
            // An implied word has no token, and so can never be used up.
            spare.extend(word.tokens.clone().chain(word.tokens.is_empty().then_some(usize::MAX)));
        }
        spare.dedup();
        Self {
            task,
            clause,
            given: vec![None; task.params.len()],
            spare,
        }
    }

    /// Returns `None` if the order names two choices of one parameter, or a choice that two parameters have.
    fn take_choices(&mut self) -> Option<()> {
        for (index, param) in self.task.params.iter().enumerate() {
            let mut named: Vec<&String> = param.choices.iter().filter(|choice| self.says(choice)).collect();
            // "Payments-api" also says "payments".
            let all_named = named.clone();
            named.retain(|choice| !all_named.iter().any(|other| other != choice && other.contains(*choice)));
            if let Some(value) = self.token_after_name(param)
                && let Some(choice) = named.iter().find(|choice| ***choice == self.clause.tokens[value].text)
            {
                named = vec![*choice];
            }
            match named[..] {
                [] => {}
                [choice] if !self.given.contains(&Some(choice.clone())) => self.given[index] = Some(choice.clone()),
                _ => return None,
            }
        }
        Some(())
    }

    fn says(&self, choice: &str) -> bool {
        let concepts = vocabulary::concepts(choice);
        let is_spelled = self.clause.tokens.iter().any(|token| token.text == choice);
        is_spelled || (!concepts.is_empty() && concepts.iter().all(|concept| self.clause.has(concept)))
    }

    /// Reads "version 1.2" and "tag v3".
    fn take_named(&mut self) {
        for (index, param) in self.free_params() {
            if let Some(position) = self.token_after_name(param) {
                let is_ordinary_word = !self.spare.contains(&position) && !self.is_name_like_filler(position);
                if !is_ordinary_word {
                    self.take(index, position);
                }
            }
        }
    }

    /// Reads "with email sam@example.com" as `email=sam@example.com`, if the task has such a variable.
    fn take_variables(&mut self) -> Vec<String> {
        let mut assignments = Vec::new();
        for (position, pair) in self.clause.tokens.windows(2).enumerate() {
            let variable = self
                .task
                .variables
                .iter()
                .find(|name| name.eq_ignore_ascii_case(&pair[0].text));
            // A plain word after the name is more likely the rest of the sentence.
            let is_value = pair[1].is_quoted || !pair[1].text.chars().all(char::is_alphabetic);
            if let Some(name) = variable
                && is_value
                && self.spare.contains(&(position + 1))
            {
                assignments.push(format!("{name}={}", pair[1].text));
                self.spare.retain(|spare| ![position, position + 1].contains(spare));
            }
        }
        assignments
    }

    fn token_after_name(&self, param: &Param) -> Option<usize> {
        let tokens = &self.clause.tokens;
        let name = words(&param.name);
        let position = tokens.iter().position(|token| words(&token.text) == name)?;
        (position + 1 < tokens.len()).then_some(position + 1)
    }

    /// A declared task takes only what it has a parameter for.
    fn take_settings(&mut self) -> Option<()> {
        let clause = self.clause;
        let assigned = clause
            .assignments
            .iter()
            .filter_map(|assignment| assignment.split_once('='));
        let port = clause.port.iter().map(|port| ("port", port.as_str()));
        let name = clause.given_name.iter().map(|name| ("name", name.as_str()));
        for (name, value) in assigned.chain(port).chain(name) {
            let is_named = |param: &Param| param.name.eq_ignore_ascii_case(name);
            let index = self.task.params.iter().position(is_named)?;
            self.given[index] = Some(value.to_owned());
        }
        clause.flags.is_empty().then_some(())
    }

    /// Gives a word after the task's name to the one free parameter that can take it. A word before the name is more
    /// likely a verb, as in "stop logs".
    fn take_unnamed(&mut self) {
        let name = vocabulary::concepts(self.task.base_name());
        let name_words = self.clause.words.iter().filter(|word| name.contains(&word.concept));
        let Some(start) = name_words.map(|word| word.tokens.end).min() else {
            return;
        };
        for position in start..self.clause.tokens.len() {
            let token = &self.clause.tokens[position];
            if !self.spare.contains(&position) && !self.is_name_like_filler(position) {
                continue;
            }
            let mut takers = self.free_params();
            takers.retain(|(_, param)| param.check(&token.text).is_ok());
            // Words cannot tell which of two free values is which.
            if let [(index, _)] = takers[..] {
                self.take(index, position);
            }
        }
    }

    fn is_name_like_filler(&self, position: usize) -> bool {
        let token = &self.clause.tokens[position];
        token.is(NAME_LIKE_FILLER) && is_filler(token)
    }

    /// The parameters that have neither choices nor a value yet.
    fn free_params(&self) -> Vec<(usize, &'a Param)> {
        let params = self.task.params.iter().enumerate();
        params
            .filter(|(index, param)| param.choices.is_empty() && self.given[*index].is_none())
            .collect()
    }

    fn take(&mut self, index: usize, position: usize) {
        let value = &self.clause.tokens[position].text;
        if self.task.params[index].check(value).is_ok() {
            self.given[index] = Some(value.clone());
            self.spare.retain(|spare| *spare != position);
        }
    }

    /// Values stand in order up to the first gap. After it, only a declared task can take them, by name.
    fn into_args(self) -> Option<Vec<String>> {
        let mut args = Vec::new();
        for (index, (param, value)) in self.task.params.iter().zip(self.given).enumerate() {
            match value {
                Some(value) if args.len() == index && !value.contains('=') => args.push(value),
                Some(value) if self.task.declared.is_some() => args.push(format!("{}={value}", param.name)),
                Some(_) => return None,
                None => {}
            }
        }
        Some(args)
    }
}
