//! Simplifies the steps of an order with several parts, so that nothing runs twice.

use std::path::Path;

use super::invocation::Invocation;
use super::matching::{is_service, runs};
use super::step::Step;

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
        if are_started_alike(last, next) {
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

/// Whether both are services of one Compose file, started by the same command.
fn are_started_alike(a: &Invocation, b: &Invocation) -> bool {
    let command = |invocation: &Invocation| invocation.task.argv.split_last().map(|(_, command)| command.to_vec());
    is_service(a.task)
        && is_service(b.task)
        && a.task.dir == b.task.dir
        && command(a) == command(b)
        && b.args.is_empty()
}
