//! A database that lags behind the project's migrations.

use devhelp_workspace::tasks::Task;

use super::{Cause, Context};
use crate::builtin::setup::is_named;

const TASK_NAMES: [&str; 4] = ["migrate", "db:migrate", "db-migrate", "migrate-up"];

pub fn pending(context: &Context) -> Cause {
    let cause = Cause::new("A migration is pending.".to_owned());
    match migration_task(context) {
        Some(task) => cause.then_run(task),
        None => cause,
    }
}

/// In a project with no migrations, a missing table is an ordinary error.
pub fn missing_table(context: &Context, table: &str) -> Option<Cause> {
    let task = migration_task(context)?;
    let finding = format!("The database has no table {table}, so a migration may be pending.");
    Some(Cause::new(finding).then_run(task))
}

fn migration_task<'a>(context: &Context<'a>) -> Option<&'a Task> {
    let tasks = context.nearest_tasks(|task| TASK_NAMES.iter().any(|name| is_named(task, name)));
    let nearest = *tasks.first()?;
    // Among several other projects, it would be a guess whose database this is.
    let is_only_project = tasks.iter().all(|task| task.dir == nearest.dir);
    (context.is_below(nearest) || is_only_project).then_some(nearest)
}
