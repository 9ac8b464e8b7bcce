//! A declared task's command can often be reached as a discovered task too: its script, its Make target, or a task that
//! calls either. That way in gets the declared task's `needs`, and asks if the declared task would.

use std::collections::{HashMap, HashSet};

use super::calls::{Call, Callee, Callees};
use super::outward::outward_word;
use super::params::Values;
use super::{Access, Catalog, Task};

/// What a discovered task takes over from the tasks whose commands it runs.
#[derive(Default)]
pub struct Inherited {
    /// Each task's id and arguments.
    pub needs: Vec<(String, Vec<String>)>,
    /// The id of a task that asks before it runs the same command.
    pub asks_like: Option<String>,
}

pub struct Guards {
    /// By the first of their calls.
    guards: HashMap<Callee, Vec<Guard>>,
    /// The one call of each declared task that has only one. What such a task runs is the team's own decision.
    declared: HashMap<Callee, Vec<(usize, Call)>>,
}

/// To make all of these calls is to do what the task does.
struct Guard {
    task: usize,
    calls: Vec<Call>,
}

impl Guards {
    pub fn of(tasks: &[Task], callees: &Callees) -> Self {
        let mut found = Self {
            guards: HashMap::new(),
            declared: HashMap::new(),
        };
        for (position, task) in tasks.iter().enumerate() {
            let mut calls = Vec::new();
            if task.declared.is_some() {
                calls = callees.in_argv(tasks, task, &task.argv);
            } else if task.confirms {
                calls.push(Call {
                    callee: Callee::Task(position),
                    args: Vec::new(),
                });
            }
            if let (Some(_), [only]) = (&task.declared, &calls[..]) {
                found
                    .declared
                    .entry(only.callee.clone())
                    .or_default()
                    .push((position, only.clone()));
            }
            if is_guarded(task) {
                found.add(tasks, callees, position, calls);
            }
        }
        found
    }

    /// Follows the task down through whatever only passes it on. Steps on the way, such as a build, stay free.
    fn add(&mut self, tasks: &[Task], callees: &Callees, task: usize, calls: Vec<Call>) {
        let mut seen = HashSet::new();
        let mut pending = vec![calls];
        while let Some(calls) = pending.pop() {
            match &calls[..] {
                [] => continue,
                [
                    Call {
                        callee: Callee::Task(inner),
                        ..
                    },
                ] if seen.insert(*inner) => {
                    let inner = &tasks[*inner];
                    let commands = callees.in_code(tasks, inner, inner.code());
                    pending.push(if commands.is_empty() {
                        callees.dependencies(inner)
                    } else {
                        commands
                    });
                }
                [_] => {}
                several => {
                    let telling = several.iter().filter(|call| is_the_point(tasks, call, &tasks[task]));
                    pending.extend(telling.map(|call| vec![call.clone()]));
                }
            }
            self.guards
                .entry(calls[0].callee.clone())
                .or_default()
                .push(Guard { task, calls });
        }
    }

    fn is_declared(&self, tasks: &[Task], call: &Call) -> bool {
        let mut declared = self.declared.get(&call.callee).into_iter().flatten();
        declared.any(|(task, own)| bind(&tasks[*task], own, call).is_some())
    }

    /// The values that `call` gives to the parameters of `task`, if it does what `guarded` does.
    fn matches(&self, tasks: &[Task], task: &Task, guarded: &Call, call: &Call) -> Option<Values> {
        if let Some(values) = bind(task, guarded, call) {
            return Some(values);
        }
        let is_same = match call.callee {
            // Two words say what a program does, as in `kubectl apply`. One is too often a mere subcommand.
            Callee::Program { .. } => guarded.args.len() > 1 && call.args.starts_with(&guarded.args),
            // Nobody knows what other arguments make a script do, unless the team declared those too.
            _ => !self.is_declared(tasks, call),
        };
        is_same.then(Values::new)
    }
}

impl Catalog {
    /// For a task that would run as `argv`. The error is a reason to refuse.
    pub fn inherited(&self, task: &Task, argv: &[String]) -> Result<Inherited, String> {
        let mut inherited = Inherited::default();
        if task.declared.is_some() || !self.tasks.iter().any(is_guarded) {
            return Ok(inherited);
        }
        for (owner, values) in self.guards_met(task, argv) {
            // A deploy may need its own script's dry run.
            if owner.id == task.id || self.is_needed_by(owner, task) {
                continue;
            }
            if owner
                .declared
                .as_ref()
                .is_none_or(|declared| declared.access == Access::Write)
            {
                inherited.asks_like.get_or_insert_with(|| owner.id.clone());
            }
            for need in owner.declared.iter().flat_map(|declared| &declared.needs) {
                let needed = self
                    .find(need, ".")
                    .map_err(|why| format!("{}: in `needs`, {why}", owner.source()))?;
                let is_unknown =
                    |name: &String| !values.contains_key(name) && owner.params.iter().any(|param| param.name == *name);
                if needed.declared.is_some() && needed.params.iter().any(|param| is_unknown(&param.name)) {
                    return Err(format!(
                        "{} runs the command of {}, which first needs {} with the same values. Run `{}` instead",
                        task.id,
                        owner.id,
                        needed.id,
                        owner.usage()
                    ));
                }
                inherited.needs.push((needed.id.clone(), needed.args_from(&values)));
            }
        }
        Ok(inherited)
    }

    /// Each task whose command `argv` runs, with the values that it gives to the task's parameters.
    fn guards_met(&self, task: &Task, argv: &[String]) -> Vec<(&Task, Values)> {
        let tasks = &self.tasks;
        let guards = self.guards();
        let reached = self.reached(task, argv, |call| !guards.is_declared(tasks, call));
        let mut by_callee = HashMap::<&Callee, Vec<&Call>>::new();
        for call in &reached {
            by_callee.entry(&call.callee).or_default().push(call);
        }
        let mut met: Vec<(&Task, Values)> = Vec::new();
        for call in &reached {
            for guard in guards.guards.get(&call.callee).into_iter().flatten() {
                let owner = &tasks[guard.task];
                let is_made = |guarded: &Call| {
                    let mut made = by_callee.get(&guarded.callee).into_iter().flatten();
                    made.any(|call| guards.matches(tasks, owner, guarded, call).is_some())
                };
                let Some(values) = guards.matches(tasks, owner, &guard.calls[0], call) else {
                    continue;
                };
                // The outermost call comes first, and is the one that has the values.
                let adds_nothing = values.is_empty() && met.iter().any(|(earlier, _)| earlier.id == owner.id);
                if !adds_nothing && guard.calls[1..].iter().all(is_made) {
                    met.push((owner, values));
                }
            }
        }
        met
    }

    /// The calls that `argv` leads to, nearest first. It looks inside those for which `enters` holds.
    pub(super) fn reached(&self, task: &Task, argv: &[String], enters: impl Fn(&Call) -> bool) -> Vec<Call> {
        let callees = self.callees();
        let mut reached = callees.in_argv(&self.tasks, task, argv);
        if let Some(position) = self.tasks.element_offset(task)
            && task.declared.is_none()
            && !task.is_standard
            && reached.iter().all(|call| call.callee != Callee::Task(position))
        {
            reached.push(Call {
                callee: Callee::Task(position),
                args: Vec::new(),
            });
        }
        let mut entered = HashSet::new();
        let mut next = 0;
        while let Some(call) = reached.get(next) {
            if let Callee::Task(position) = call.callee
                && enters(call)
                && entered.insert(position)
            {
                reached.extend(callees.all_of(&self.tasks, &self.tasks[position]));
            }
            next += 1;
        }
        reached
    }

    fn is_needed_by(&self, owner: &Task, task: &Task) -> bool {
        let mut seen = HashSet::new();
        let mut pending = vec![owner];
        while let Some(waiting) = pending.pop() {
            let needs = waiting.declared.iter().flat_map(|declared| &declared.needs);
            pending.extend(
                needs
                    .filter_map(|need| self.find(need, ".").ok())
                    .filter(|need| seen.insert(&need.id)),
            );
        }
        seen.contains(&task.id)
    }
}

fn is_guarded(task: &Task) -> bool {
    match &task.declared {
        Some(declared) => declared.access == Access::Write || !declared.needs.is_empty(),
        None => task.confirms,
    }
}

/// Whether one of several commands is what `task` is for, by its name.
fn is_the_point(tasks: &[Task], call: &Call, task: &Task) -> bool {
    let name = match &call.callee {
        Callee::Task(position) => tasks[*position].telling_name(),
        Callee::File(path) => std::path::Path::new(path)
            .file_stem()
            .and_then(|stem| stem.to_str())
            .unwrap_or(path),
        Callee::Program { .. } => return false,
    };
    name == task.name || outward_word(name).is_some()
}

/// The values for which `own`, which holds the placeholders of `task`, has just the arguments of `call`.
fn bind(task: &Task, own: &Call, call: &Call) -> Option<Values> {
    if own.args.len() != call.args.len() {
        return None;
    }
    let mut values = Values::new();
    for (pattern, word) in own.args.iter().zip(&call.args) {
        let around = |param: &super::Param| pattern.split_once(&format!("{{{}}}", param.name));
        match task.params.iter().find_map(|param| Some((param, around(param)?))) {
            Some((param, (before, after))) => {
                let value = word.strip_prefix(before)?.strip_suffix(after)?;
                // What a variable holds stays unknown.
                if !value.contains(['$', '{']) {
                    param.check(value).ok()?;
                    values.insert(param.name.clone(), value.to_owned());
                }
            }
            None if pattern == word => {}
            None => return None,
        }
    }
    Some(values)
}
