//! Simplifies the steps of an order with several parts, so that nothing runs twice.

use std::collections::BTreeSet;
use std::path::Path;

use devhelp_workspace::tasks::{Catalog, Task};

use super::invocation::Invocation;
use super::matching::{is_service, runs};
use super::order::is_listed;
use super::step::Step;

pub fn repeats(earlier: &[Step], next: &[Step], root: &Path) -> bool {
    match (earlier.last(), next) {
        (Some(last), [only]) => last.call(root) == only.call(root),
        _ => false,
    }
}

/// The team's task that runs exactly these tasks side by side, as a `dev` does the client and the server.
pub fn task_that_starts_all<'a>(catalog: &'a Catalog, steps: &[Step<'a>]) -> Option<Step<'a>> {
    let mut wanted = BTreeSet::new();
    for step in steps {
        match step {
            Step::Task(Invocation { task, args }) if args.is_empty() => wanted.insert((&task.dir, &task.name)),
            _ => return None,
        };
    }
    let starts_all = |task: &&Task| {
        let program = task.body.split_whitespace().next().unwrap_or_default();
        is_listed(program, "concurrently run-p")
            && BTreeSet::from_iter(task.calls.iter().map(|name| (&task.dir, name))) == wanted
    };
    let task = catalog.tasks.iter().find(starts_all).filter(|_| wanted.len() > 1)?;
    Some(Step::Task(Invocation { task, args: Vec::new() }))
}

pub fn simplify<'a>(steps: Vec<Step<'a>>, root: &Path) -> Vec<Step<'a>> {
    let mut kept: Vec<Step> = Vec::new();
    for step in steps {
        if kept.last().is_some_and(|last| last.call(root) == step.call(root)) {
            continue;
        }
        let (Some(Step::Task(last)), Step::Task(next)) = (kept.last_mut(), &step) else {
            kept.push(step);
            continue;
        };
        if are_services_of_one_file(last, next) {
            // One command starts them together, where the first of two would never end.
            last.args.push(next.task.name.clone());
        } else if last.args.is_empty() && last.task.dir == next.task.dir && next.task.needs.contains(&last.task.name) {
            *last = next.clone();
        } else if !(next.args.is_empty() && next.task.installs && runs(last.task, next.task)) {
            kept.push(step);
        }
    }
    kept
}

fn are_services_of_one_file(a: &Invocation, b: &Invocation) -> bool {
    is_service(a.task) && is_service(b.task) && a.task.file == b.task.file && b.args.is_empty()
}
