//! Keeps a declared task's safeguards from being bypassed.
//!
//! A declared task's command can often be reached as a discovered task too: its script, its Make target, or a task that
//! calls either. Such a task inherits the declared task's `needs`, and asks first if the declared task would.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::calls::{Call, Callee, CalleeIndex};
use super::external_effects::external_word_in;
use super::params::Values;
use super::{Access, Catalog, Param, Task};

/// What a discovered task takes over from the tasks whose commands it runs.
#[derive(Default)]
pub struct Inherited {
    /// The id and the arguments of each task that must run first.
    pub needs: Vec<(String, Vec<String>)>,
    /// The id of a task that asks before it runs the same command.
    pub asks_like: Option<String>,
}

#[derive(Default)]
pub struct Guards {
    by_first_callee: HashMap<Callee, Vec<Guard>>,
    /// Each declared task that makes only one call, with that call. To make such a call is the team's own decision.
    declared_calls: HashMap<Callee, Vec<(usize, Call)>>,
}

/// A set of calls that together do what a guarded task does.
struct Guard {
    /// The guarded task's position in the catalog.
    task: usize,
    calls: Vec<Call>,
}

impl Guards {
    pub fn new(tasks: &[Task], index: &CalleeIndex) -> Self {
        let mut guards = Self::default();
        for (position, task) in tasks.iter().enumerate() {
            if task.declared.is_some() {
                let calls = index.calls_in_argv(tasks, task, &task.argv);
                if let [only] = &calls[..] {
                    guards
                        .declared_calls
                        .entry(only.callee.clone())
                        .or_default()
                        .push((position, only.clone()));
                }
                if is_guarded(task) {
                    guards.add(tasks, index, position, calls);
                }
            } else if is_guarded(task) {
                guards.add(tasks, index, position, vec![Call::of_task(position)]);
            }
        }
        guards
    }

    /// Guards `calls`, and follows them down through each task that only delegates. Steps on the way, such as a build,
    /// stay unguarded.
    fn add(&mut self, tasks: &[Task], index: &CalleeIndex, guarded: usize, calls: Vec<Call>) {
        let mut entered = HashSet::new();
        let mut pending = vec![calls];
        while let Some(calls) = pending.pop() {
            match &calls[..] {
                [] => continue,
                [only] => {
                    if let Callee::Task(position) = only.callee
                        && entered.insert(position)
                    {
                        pending.push(commands_or_dependencies(tasks, index, &tasks[position]));
                    }
                }
                several => {
                    let main_steps = several.iter().filter(|call| is_main_step(tasks, call, &tasks[guarded]));
                    pending.extend(main_steps.map(|call| vec![call.clone()]));
                }
            }
            let first_callee = calls[0].callee.clone();
            self.by_first_callee
                .entry(first_callee)
                .or_default()
                .push(Guard { task: guarded, calls });
        }
    }

    /// Whether some declared task makes exactly this call and no other.
    fn is_declared(&self, tasks: &[Task], call: &Call) -> bool {
        let Some(declared) = self.declared_calls.get(&call.callee) else {
            return false;
        };
        declared
            .iter()
            .any(|(position, template)| bind_params(&tasks[*position], template, call).is_some())
    }

    /// If `call` does what the call `guarded` of `task` does, returns the values that it gives to the task's parameters.
    fn match_call(&self, tasks: &[Task], task: &Task, guarded: &Call, call: &Call) -> Option<Values> {
        if let Some(values) = bind_params(task, guarded, call) {
            return Some(values);
        }
        let does_the_same = match call.callee {
            // Two arguments say what a program does. One is too often a mere subcommand.
            Callee::Program { .. } => guarded.args.len() > 1 && call.args.starts_with(&guarded.args),
            // What other arguments make a script do is unknown, unless the team declared those too.
            Callee::Task(_) | Callee::File(_) => !self.is_declared(tasks, call),
        };
        does_the_same.then(Values::new)
    }
}

impl Catalog {
    /// What `task` inherits when it runs as `argv`. The error is a reason to refuse the run.
    pub fn inherited(&self, task: &Task, argv: &[String]) -> Result<Inherited, String> {
        let mut inherited = Inherited::default();
        if task.declared.is_some() || !self.tasks.iter().any(is_guarded) {
            return Ok(inherited);
        }
        for (guarded, values) in self.guarded_tasks_run_by(task, argv) {
            // A deploy may need its own script's dry run, which must not need the deploy's needs in turn.
            if guarded.id == task.id || self.needs_transitively(guarded, task) {
                continue;
            }
            tracing::debug!(task = %task.id, guarded = %guarded.id, "the task runs a guarded task's command");
            if asks_first(guarded) && inherited.asks_like.is_none() {
                inherited.asks_like = Some(guarded.id.clone());
            }
            for need in declared_needs(guarded) {
                let needed = self
                    .find(need, ".")
                    .map_err(|why| format!("{}: in `needs`, {why}", guarded.source()))?;
                if lacks_shared_value(guarded, needed, &values) {
                    return Err(format!(
                        "{} runs the command of {}, which first needs {} with the same values. Run `{}` instead",
                        task.id,
                        guarded.id,
                        needed.id,
                        guarded.usage()
                    ));
                }
                inherited.needs.push((needed.id.clone(), needed.args_from(&values)));
            }
        }
        Ok(inherited)
    }

    /// Each guarded task whose command `argv` runs, with the values that it gives to that task's parameters.
    fn guarded_tasks_run_by(&self, task: &Task, argv: &[String]) -> Vec<(&Task, Values)> {
        let tasks = &self.tasks;
        let guards = self.guards();
        let calls = self.reachable_calls(task, argv, |call| !guards.is_declared(tasks, call));
        let mut calls_by_callee = HashMap::<&Callee, Vec<&Call>>::new();
        for call in &calls {
            calls_by_callee.entry(&call.callee).or_default().push(call);
        }
        let is_made = |guarded: &Task, wanted: &Call| {
            let mut candidates = calls_by_callee.get(&wanted.callee).into_iter().flatten();
            candidates.any(|call| guards.match_call(tasks, guarded, wanted, call).is_some())
        };

        let mut found: Vec<(&Task, Values)> = Vec::new();
        for call in &calls {
            for guard in guards.by_first_callee.get(&call.callee).into_iter().flatten() {
                let guarded = &tasks[guard.task];
                let Some(values) = guards.match_call(tasks, guarded, &guard.calls[0], call) else {
                    continue;
                };
                // The outermost call comes first, and is the one that has the values.
                let is_repeat = values.is_empty() && found.iter().any(|(earlier, _)| earlier.id == guarded.id);
                if !is_repeat && guard.calls[1..].iter().all(|wanted| is_made(guarded, wanted)) {
                    found.push((guarded, values));
                }
            }
        }
        found
    }

    fn needs_transitively(&self, task: &Task, other: &Task) -> bool {
        let mut needed_ids = HashSet::new();
        let mut pending = vec![task];
        while let Some(current) = pending.pop() {
            for need in declared_needs(current) {
                if let Ok(needed) = self.find(need, ".")
                    && needed_ids.insert(&needed.id)
                {
                    pending.push(needed);
                }
            }
        }
        needed_ids.contains(&other.id)
    }
}

fn is_guarded(task: &Task) -> bool {
    asks_first(task) || !declared_needs(task).is_empty()
}

fn asks_first(task: &Task) -> bool {
    match &task.declared {
        Some(declared) => declared.access == Access::Write,
        None => task.confirms,
    }
}

fn declared_needs(task: &Task) -> &[String] {
    task.declared.as_ref().map_or(&[], |declared| &declared.needs)
}

/// Whether `needed` takes one of the parameters of `task` for which `values` has no value.
fn lacks_shared_value(task: &Task, needed: &Task, values: &Values) -> bool {
    let is_shared = |param: &Param| task.params.iter().any(|own| own.name == param.name);
    needed.declared.is_some()
        && needed
            .params
            .iter()
            .any(|param| is_shared(param) && !values.contains_key(&param.name))
}

fn commands_or_dependencies(tasks: &[Task], index: &CalleeIndex, task: &Task) -> Vec<Call> {
    let commands = index.calls_in_code(tasks, task, task.code());
    if commands.is_empty() {
        index.dependencies(task)
    } else {
        commands
    }
}

/// Whether one of several calls is what `task` exists for, judging by the callee's name.
fn is_main_step(tasks: &[Task], call: &Call, task: &Task) -> bool {
    let name = match &call.callee {
        Callee::Task(position) => tasks[*position].base_name(),
        Callee::File(path) => Path::new(path)
            .file_stem()
            .and_then(|stem| stem.to_str())
            .unwrap_or(path),
        Callee::Program { .. } => return false,
    };
    name == task.name || external_word_in(name).is_some()
}

/// The values for the parameters of `task` that turn `template`, which holds their placeholders, into `call`.
fn bind_params(task: &Task, template: &Call, call: &Call) -> Option<Values> {
    if template.args.len() != call.args.len() {
        return None;
    }
    let mut values = Values::new();
    for (pattern, word) in template.args.iter().zip(&call.args) {
        let Some(param) = task.params.iter().find(|param| pattern.contains(&param.placeholder())) else {
            if pattern != word {
                return None;
            }
            continue;
        };
        let (prefix, suffix) = pattern.split_once(&param.placeholder())?;
        let value = word.strip_prefix(prefix)?.strip_suffix(suffix)?;
        // A variable matches, but what it holds stays unknown.
        let is_variable = value.contains(['$', '{']);
        if !is_variable {
            param.check(value).ok()?;
            values.insert(param.name.clone(), value.to_owned());
        }
    }
    Some(values)
}
