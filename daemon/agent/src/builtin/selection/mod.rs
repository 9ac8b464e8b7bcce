//! Runs the one test, file, folder or package that an order names, in its runner's own syntax.
//!
//! Nothing is guessed: each meaningful word must be part of a real name or path, or of the vocabulary.

mod checks;
mod declarations;
mod how_to;
mod language;
mod launch;
mod lookup;
mod order;
mod paths;
mod runner;
mod syntax;
mod testing;
mod tokens;

use devhelp_gate::RequestEnv;
use devhelp_workspace::tasks::{Task, vocabulary};
use devhelp_workspace::words::is_listed;
pub use how_to::how_to_select;
pub(super) use launch::{join, nearest, strings};
use order::{Job, Order};
use tokio::task::block_in_place;

use super::answer::repository::{Repository, Standing, folder_of, name_of, standing};
use super::invocation::Invocation;
use super::step::Step;
use crate::tools::ask_user::MAX_OPTIONS;

pub enum Selected<'a> {
    /// To run in this order.
    Steps(Vec<Step<'a>>),
    /// The order fits each of these, in different projects.
    Tie(Vec<Step<'a>>),
    /// The order plainly names something that cannot be run. This is the sentence to show.
    NotFound(String),
}

enum Miss {
    NoSelection,
    NotFound(String),
}

/// Returns `None` if `clause`, which is one order as it was typed in the folder `here`, is no selection.
pub fn select<'a>(env: &'a RequestEnv, here: &str, clause: &str) -> Option<Selected<'a>> {
    let order = Order::read(clause)?;
    let names_only_words = order.paths.is_empty() && order.names.is_empty();
    if (order.job.is_none() && names_only_words) || names_a_task(env, &order) {
        return None;
    }
    let repository = repository_at(env, here);
    let selected = block_in_place(|| match order.job {
        None | Some(Job::Test | Job::Bench) => testing::select(&repository, &order),
        Some(job) => checks::select(&repository, &order, job),
    });
    match selected {
        Ok(selected) => Some(selected),
        Err(Miss::NoSelection) => None,
        Err(Miss::NotFound(sentence)) => Some(Selected::NotFound(sentence + "\n")),
    }
}

pub(super) fn repository_at<'a>(env: &'a RequestEnv, here: &str) -> Repository<'a> {
    let mut repository = Repository::new(env);
    here.clone_into(&mut repository.here);
    repository
}

/// `test_unit` may be a make target, `scripts/test.js` a script, and "GraphQL" part of `test:graphql`.
fn names_a_task(env: &RequestEnv, order: &Order) -> bool {
    let is_named = |task: &Task| {
        let has_name = order.names.iter().any(|name| {
            let mut parts = task.name.split([':', '-', '/']);
            task.name == name.typed || (!name.is_marked && parts.any(|part| part.eq_ignore_ascii_case(&name.typed)))
        });
        let is_script = task.runner == "script" && matches!(order.job, None | Some(Job::Test));
        has_name
            || (is_script
                && order
                    .paths
                    .iter()
                    .any(|path| task.file.ends_with(path.text.trim_start_matches("./"))))
    };
    env.catalog().tasks.iter().any(is_named)
}

/// The one task of the project in `dir` that is named after the job.
fn own_task<'a>(repository: &Repository<'a>, dir: &str, job: Job) -> Option<Step<'a>> {
    let concepts: &[&str] = match job {
        Job::Test => &["test"],
        Job::Bench => &["bench"],
        Job::Lint => &["lint"],
        Job::FixLint => &["lint", "fix"],
        Job::Format => &["format"],
        Job::CheckFormat => &["format", "check"],
        Job::Typecheck => &["typecheck"],
    };
    let tasks = repository.catalog().listed().filter(|task| task.dir == dir);
    let named = tasks.filter(|task| vocabulary::concepts(task.base_name()) == concepts);
    let task = named.min_by_key(|task| {
        (
            task.declared.is_none(),
            task.is_documented(),
            task.is_wrapped,
            task.is_standard,
        )
    })?;
    Some(Step::Task(Invocation { task, args: Vec::new() }))
}

/// Offers the last step of each way to read the order.
fn tie<'a>(ways: impl Iterator<Item = Vec<Step<'a>>>) -> Result<Selected<'a>, Miss> {
    let mut ways: Vec<Vec<Step>> = ways.take(MAX_OPTIONS).collect();
    match ways.len() {
        0 => Err(Miss::NoSelection),
        1 => Ok(Selected::Steps(ways.remove(0))),
        _ => Ok(Selected::Tie(ways.iter_mut().filter_map(Vec::pop).collect())),
    }
}

/// Whether `path` is `dir` or lies in it.
pub(super) fn is_below(path: &str, dir: &str) -> bool {
    dir == "."
        || path
            .strip_prefix(dir)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
