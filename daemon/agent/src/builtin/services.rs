//! Orders about one service of a Compose file, such as "tail the api logs".

use devhelp_workspace::tasks::{Catalog, Task};

use super::invocation::Invocation;
use super::matching;
use super::order::{Clause, is_listed};

/// Each of these is a concept, and a command of Compose that takes a service's name.
const COMMANDS: &str = "logs restart stop";

/// The command for the whole stack, with the service that the order names as its argument.
pub fn command_for_one<'a>(catalog: &'a Catalog, clause: &Clause, here: &str) -> Option<Invocation<'a>> {
    let action = clause.actions().find(|word| is_listed(&word.concept, COMMANDS))?;

    let mut starting = clause.clone();
    starting
        .words
        .retain(|word| word != action && !is_listed(&word.concept, "show docker"));
    starting.imply("serve");
    let mut services = matching::candidates(catalog, &starting, here);
    services.retain(|candidate| candidate.is_one_service() && !candidate.fit.is_narrower);
    let service = matching::leader(catalog, &Vec::from_iter(&services))?.task;

    let is_command = |task: &&Task| task.runner == "compose" && task.dir == service.dir && task.name == action.concept;
    let task = catalog.tasks.iter().find(is_command)?;
    starting.things().next().is_some().then(|| Invocation {
        task,
        args: vec![service.name.clone()],
    })
}
