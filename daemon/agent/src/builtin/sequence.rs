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
