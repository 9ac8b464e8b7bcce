//! The options that the builtin model has the user choose from.

use devhelp_gate::RequestEnv;
use devhelp_proto::text::command_line;

use super::decide::{Decision, decide};
use super::invocation::Invocation;
use super::order::Order;
use super::step::Step;

pub fn label(option: &Step) -> String {
    match option {
        Step::Task(invocation) => label_start(option) + &invocation.task.about(),
        Step::Program(_) => label_start(option),
    }
}

/// The part of a label that tells the option from all others. A task's description follows it.
fn label_start(option: &Step) -> String {
    match option {
        Step::Task(invocation) => format!("{}  · ", invocation.usage()),
        Step::Program(program) => format!("{}  · in {}/", command_line(&program.argv), program.dir),
    }
}

/// Finds the option that was shown as `chosen_label`, among all that `request` can lead to.
///
/// The options are built again from the request, because the answer may come after a daemon restart, and the
/// transcript holds only their labels.
pub fn find_option<'a>(env: &'a RequestEnv, request: &str, here: &str, chosen_label: &str) -> Option<Step<'a>> {
    let is_chosen = |option: &Step| match option {
        Step::Task(_) => chosen_label.starts_with(&label_start(option)),
        Step::Program(_) => chosen_label == label_start(option),
    };
    if let Some(order) = Order::read(request)
        && let Decision::Choose(tied) = decide(env, here, &order)
        && let Some(chosen) = tied.into_iter().find(is_chosen)
    {
        return Some(chosen);
    }

    let named_tasks = env
        .catalog()
        .tasks
        .iter()
        .filter(|task| chosen_label.contains(&task.id));
    let mut options: Vec<Invocation> = named_tasks.map(|task| Invocation::suggested(task, request)).collect();
    while !options.is_empty() {
        if let Some(chosen) = options.iter().cloned().map(Step::Task).find(is_chosen) {
            return Some(chosen);
        }
        options = options.iter().flat_map(Invocation::with_each_choice).collect();
    }
    None
}
