//! The options that the builtin model has the user choose from.

use devhelp_workspace::tasks::Catalog;

use super::invocation::Invocation;
use super::matching::clear_match;
use crate::tools::ask_user::MAX_OPTIONS;

pub fn label(option: &Invocation) -> String {
    label_start(option) + &option.task.about()
}

/// The part of a label that tells the option from all others. The task's description follows it.
fn label_start(option: &Invocation) -> String {
    format!("{}  · ", option.usage())
}

/// Returns one option for each value of the next parameter, or none if that cannot be asked as a menu.
pub fn options_for_next_argument<'a>(invocation: &Invocation<'a>) -> Vec<Invocation<'a>> {
    let Some(missing) = invocation.missing_parameter() else {
        return Vec::new();
    };
    let is_next = invocation.task.params[invocation.args.len()].name == missing.name;
    if !is_next || missing.choices.len() > MAX_OPTIONS {
        return Vec::new();
    }
    missing
        .choices
        .iter()
        .map(|value| invocation.with_argument(value))
        .collect()
}

/// Finds the option that was shown as `chosen_label`, among all that `request` can lead to.
///
/// The options are built again from the request, because the answer may come after a daemon restart, and the
/// transcript holds only their labels.
pub fn find_option<'a>(catalog: &'a Catalog, request: &str, here: &str, chosen_label: &str) -> Option<Invocation<'a>> {
    let mut options: Vec<Invocation> = catalog
        .tasks
        .iter()
        .map(|task| Invocation::suggested(task, request))
        .collect();
    if let Some(invocation) = clear_match(catalog, request, here) {
        options.push(invocation);
    }

    while !options.is_empty() {
        if let Some(chosen) = options
            .iter()
            .find(|option| chosen_label.starts_with(&label_start(option)))
        {
            return Some(chosen.clone());
        }
        options = options.iter().flat_map(options_for_next_argument).collect();
    }
    None
}
