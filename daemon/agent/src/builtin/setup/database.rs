//! Migrates a project's database, but only where every setting in sight says that it is on this machine.

use devhelp_gate::Escalation;
use devhelp_workspace::tasks::Task;
use devhelp_workspace::words::is_listed;

use super::projects::{Ecosystem, Project, Repository, is_named};
use super::step::{Kind, Step};
use super::{pip, plan, python, remote, team};
use crate::builtin::selection::is_below;

/// The names of the task that migrates. One that also creates the database comes first.
const TASK_NAMES: [&str; 5] = ["db:prepare", "ecto.setup", "migrate", "db:migrate", "db-migrate"];

pub fn steps(repo: &Repository, projects: &[Project], notes: &mut Vec<String>) -> Vec<Step> {
    let mut steps = Vec::new();
    for project in projects {
        steps.extend(application_key(repo, project));
        let Some(task) = migration_task(repo, project, projects) else {
            continue;
        };
        let argv = pip::argv_in_environment(repo, project, task);
        // As a task it would run unconfined. A local database needs only the network.
        let mut step = Step::command(repo, Kind::Migrate, &task.dir, &argv, task.source());
        step.ecosystem = Some(project.ecosystem);
        step.request.task = Some(task.id.clone());
        step.migrates = true;
        match remote::database_for(repo, &task.dir, &repo.code_of(task)) {
            Some(setting) => notes.push(format!("{} is left out, since {setting}.", step.label())),
            None => steps.push(step),
        }
    }
    steps
}

pub fn is_migration_word(word: &str) -> bool {
    word.contains("migrat") || word.starts_with("db:") || is_listed(word, "alembic ecto.setup prisma drizzle-kit db")
}

fn migration_task<'a>(repo: &Repository<'a>, project: &Project, projects: &[Project]) -> Option<&'a Task> {
    let has_own_project = |dir: &str| {
        let mut others = projects.iter().filter(|other| other.dir != project.dir);
        others.any(|other| {
            other.ecosystem == project.ecosystem && is_below(dir, other.dir) && is_below(other.dir, project.dir)
        })
    };
    let is_candidate = |task: &Task| {
        // A member of a workspace, such as its `backend`, is installed from the root.
        let is_member =
            task.is_standard && project.dir == "." && !task.dir.contains(['/', '.']) && !task.dir.starts_with("test");
        let is_in_project =
            task.dir == project.dir || (is_member && !python::uses_pip(project) && !has_own_project(&task.dir));
        is_in_project && Ecosystem::of_runner(task.runner) == Some(project.ecosystem) && is_plain_migration(repo, task)
    };
    TASK_NAMES.iter().find_map(|name| {
        let mut tasks = repo.catalog.tasks.iter();
        tasks.find(|task| is_named(task, name) && is_candidate(task))
    })
}

/// Whether `devhelp.toml` guards the task's command with a question or with `needs`. It is then for the user to run.
pub fn is_guarded(repo: &Repository, task: &Task) -> bool {
    let inherited = repo.catalog.inherited(task, &task.argv);
    !inherited.is_ok_and(|inherited| inherited.asks_like.is_none() && inherited.needs.is_empty())
}

fn is_plain_migration(repo: &Repository, task: &Task) -> bool {
    if is_guarded(repo, task) {
        return false;
    }
    let code = repo.code_of(task);
    let names_elsewhere = remote::names_other_stage(&code) || code.contains("remote");
    task.is_standard || (!names_elsewhere && !team::is_unfit(&code))
}

/// Laravel does not start until its `.env` has a key.
fn application_key(repo: &Repository, project: &Project) -> Option<Step> {
    let tasks = repo.tasks_in(project.dir);
    let task = tasks
        .iter()
        .find(|task| task.runner == "artisan" && task.name == "key:generate")?;
    let file = if repo.has(project.dir, ".env") {
        ".env"
    } else {
        plan::env_example(repo, project.dir)?
    };
    let text = repo.text(project.dir, file);
    let keys: Vec<&str> = text.lines().filter(|line| line.starts_with("APP_KEY=")).collect();
    if project.ecosystem != Ecosystem::Php || !matches!(keys[..], [key] if key.trim() == "APP_KEY=") {
        return None;
    }
    let mut step = Step::task(Kind::Prepare, task, Vec::new());
    // No confined command can change `.env`.
    step.request.escalate = Some(Escalation::Unconfined);
    Some(step)
}
