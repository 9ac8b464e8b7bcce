//! Orders about one service of a Compose file, such as "tail the api logs".

use devhelp_workspace::tasks::{Catalog, Task};

use super::invocation::Invocation;
use super::matching;
use super::order::{Clause, Word, is_listed};

/// Each of these is a concept, and a command of Compose that takes a service's name.
const COMMANDS: &str = "logs restart stop";

/// The command for the whole stack, with the service that the order names as its argument.
pub fn command_for_one<'a>(catalog: &'a Catalog, clause: &Clause, here: &str) -> Option<Invocation<'a>> {
    let action = clause.actions().find(|word| is_listed(&word.concept, COMMANDS))?;

    let service = named_service(catalog, clause, action, here)?;
    let is_command = |task: &&Task| task.runner == "compose" && task.dir == service.dir && task.name == action.concept;
    Some(Invocation {
        task: catalog.tasks.iter().find(is_command)?,
        args: vec![service.name.clone()],
    })
}

/// The service that would start if the order said "start" for `action`.
fn named_service<'a>(catalog: &'a Catalog, clause: &Clause, action: &Word, here: &str) -> Option<&'a Task> {
    let mut starting = clause.clone();
    starting
        .words
        .retain(|word| word != action && !is_listed(&word.concept, "show docker"));
    starting.imply("serve");

    let mut services = matching::candidates(catalog, &starting, here);
    services.retain(|candidate| {
        let is_spelled = clause.tokens.iter().any(|token| token.text == candidate.task.name);
        let is_named = is_spelled || (starting.things().next().is_some() && !candidate.fit.is_narrower);
        candidate.is_one_service() && is_named
    });
    Some(matching::leader(catalog, &Vec::from_iter(&services))?.task)
}
