//! Fetches completion candidates from the daemon.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ArgMatches;
use clap_complete::engine::CompletionCandidate;
use devhelp_proto::home::Home;
use devhelp_proto::v1::{
    DescribeTaskReply, DescribeTaskRequest, ListGrantsRequest, ListJobsRequest, ListSessionsRequest, TaskParam,
};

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
    task_arguments: Vec<String>,
    has_begun_word: bool,
}

impl PartialCommand {
    pub fn from_matches(matches: &ArgMatches, current_word: &OsStr) -> Result<Self> {
        let chosen_dir = matches.get_one::<PathBuf>("dir").map(|dir| expand_tilde(dir));
        let mut partial = Self {
            dir: caller::directory(chosen_dir.as_deref())?,
            has_begun_word: !current_word.is_empty(),
            ..Self::default()
        };
        if let Some(run) = matches.subcommand_matches("run") {
            partial.task_id = run.get_one::<String>("task").cloned().unwrap_or_default();
            partial.task_arguments = run.get_many::<String>("args").unwrap_or_default().cloned().collect();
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
            let request = DescribeTaskRequest {
                caller: Some(caller::describe(&partial.dir, None)),
                task: partial.task_id.clone(),
            };
            let task = client.describe_task(request).await?.into_inner();
            for argument in next_arguments(&task, partial) {
                candidates.push(candidate(argument, String::new()));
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

/// Returns the choices of the task's next parameter. Once a word is begun, `NAME=` forms of the open ones count too.
fn next_arguments(task: &DescribeTaskReply, partial: &PartialCommand) -> Vec<String> {
    let given = &partial.task_arguments;
    let is_named = |param: &TaskParam| {
        let prefix = format!("{}=", param.name);
        task.is_declared && given.iter().any(|argument| argument.starts_with(&prefix))
    };
    let (named, unnamed): (Vec<&TaskParam>, Vec<&TaskParam>) = task.params.iter().partition(|param| is_named(param));
    let open = unnamed.get(given.len() - named.len()..).unwrap_or_default();

    let mut arguments = open.first().map(|next| next.choices.clone()).unwrap_or_default();
    if !task.is_declared || !partial.has_begun_word {
        return arguments;
    }
    for param in open {
        if param.choices.is_empty() {
            arguments.push(format!("{}=", param.name));
        }
        arguments.extend(param.choices.iter().map(|choice| format!("{}={choice}", param.name)));
    }
    arguments
}

fn candidate(value: String, description: String) -> CompletionCandidate {
    CompletionCandidate::new(value).help(Some(description.into()))
}
