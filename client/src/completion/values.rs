//! Fetches completion candidates from the daemon.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ArgMatches;
use clap_complete::engine::CompletionCandidate;
use devhelp_proto::home::Home;
use devhelp_proto::v1::{ListGrantsRequest, ListJobsRequest, ListSessionsRequest, Task};

use crate::{caller, connect, queries};

const MAX_SESSIONS: u32 = 200;

#[derive(Clone, Copy)]
pub enum ValueKind {
    Task,
    TaskArgument,
    Session,
    Question,
    Job,
    Grant,
}

/// The parts of the unfinished command line that decide which values fit.
#[derive(Clone, Default)]
pub struct PartialCommand {
    dir: PathBuf,
    task_id: String,
    task_argument_count: usize,
}

impl PartialCommand {
    pub fn from_matches(matches: &ArgMatches) -> Result<Self> {
        let chosen_dir = matches.get_one::<PathBuf>("dir").map(|dir| expand_tilde(dir));
        let mut partial = Self {
            dir: caller::directory(chosen_dir.as_deref())?,
            ..Self::default()
        };
        if let Some(run) = matches.subcommand_matches("run") {
            partial.task_id = run.get_one::<String>("task").cloned().unwrap_or_default();
            partial.task_argument_count = run.get_many::<String>("args").map_or(0, Iterator::count);
        }
        Ok(partial)
    }
}

/// Shells pass the words of an unfinished command line without expanding them.
fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(relative), Some(home)) => home.join(relative),
        _ => path.to_owned(),
    }
}

pub async fn fetch(kind: ValueKind, partial: &PartialCommand) -> Result<Vec<CompletionCandidate>> {
    let mut client = connect::connect(&Home::locate()?).await?.client;
    let mut candidates = Vec::new();
    match kind {
        ValueKind::Task => {
            for task in queries::tasks(&mut client, &partial.dir).await? {
                candidates.push(candidate(task.id, task.description.unwrap_or_default()));
            }
        }
        ValueKind::TaskArgument => {
            let tasks = queries::tasks(&mut client, &partial.dir).await?;
            for choice in next_argument_choices(&tasks, partial).unwrap_or_default() {
                candidates.push(candidate(choice.to_owned(), String::new()));
            }
        }
        ValueKind::Session => {
            let request = ListSessionsRequest {
                limit: MAX_SESSIONS,
                query: String::new(),
            };
            for session in client.list_sessions(request).await?.into_inner().sessions {
                candidates.push(candidate(session.id, session.title));
            }
        }
        ValueKind::Question => {
            for approval in queries::pending_approvals(&mut client).await? {
                let question = approval.question.unwrap_or_default();
                let first_line = question.lines.into_iter().next().unwrap_or_default();
                candidates.push(candidate(approval.id, first_line));
            }
        }
        ValueKind::Job => {
            for job in client.list_jobs(ListJobsRequest {}).await?.into_inner().jobs {
                candidates.push(candidate(job.id, job.command));
            }
        }
        ValueKind::Grant => {
            for grant in client.list_grants(ListGrantsRequest {}).await?.into_inner().grants {
                candidates.push(candidate(grant.id, grant.allows));
            }
        }
    }
    Ok(candidates)
}

/// Returns the choices of the task's next parameter, if its usage lists some, as `<staging|production>` does.
fn next_argument_choices<'a>(tasks: &'a [Task], partial: &PartialCommand) -> Option<Vec<&'a str>> {
    let task = tasks.iter().find(|task| task.id == partial.task_id)?;
    let usage = task.params.get(partial.task_argument_count)?;
    if !usage.contains('|') {
        return None;
    }
    let inside_brackets = &usage[1..usage.len() - 1];
    Some(inside_brackets.split('|').collect())
}

fn candidate(value: String, description: String) -> CompletionCandidate {
    CompletionCandidate::new(value).help(Some(description.into()))
}
