//! Shell completion. Each shell's script hands the words so far to `devhelp --complete`, which prints what fits.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgMatches, Command, CommandFactory};
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};
use devhelp_proto::exit;
use devhelp_proto::home::Home;
use devhelp_proto::text::visible;
use devhelp_proto::v1::*;

use crate::cli::{Cli, Shell};
use crate::connect::{self, Client};
use crate::{caller, screen};

const MOST_SESSIONS: u32 = 200;

/// What the daemon is asked for.
#[derive(Clone, Copy)]
enum Kind {
    Task,
    TaskArgument,
    Session,
    Question,
    Job,
    Grant,
}

/// What has been typed so far.
#[derive(Clone, Default)]
struct Typed {
    dir: PathBuf,
    task: String,
    arguments: usize,
}

pub fn print_script(shell: Shell) -> Result<u8> {
    screen::out(match shell {
        Shell::Bash => include_str!("devhelp.bash"),
        Shell::Zsh => include_str!("devhelp.zsh"),
        Shell::Fish => include_str!("devhelp.fish"),
    })?;
    Ok(exit::DONE)
}

pub fn is_asked() -> bool {
    std::env::args_os().nth(1).is_some_and(|first| first == "--complete")
}

/// One a line, with a tab before its description. The last word is the one to complete.
pub fn print_candidates() -> Result<u8> {
    let words: Vec<OsString> = std::env::args_os().skip(2).collect();
    let Some((current, before)) = words.split_last() else {
        return Ok(exit::DONE);
    };
    let typed = Typed::of(&Cli::command().ignore_errors(true).try_get_matches_from(before)?)?;
    let mut command = with_candidates(Cli::command(), "", &typed);
    let found = clap_complete::engine::complete(&mut command, words.clone(), before.len(), Some(Path::new(".")))?;
    let lines = found.iter().filter_map(|candidate| {
        let value = candidate
            .get_value()
            .to_str()
            .filter(|value| visible(value) == *value)?;
        let help = candidate.get_help().map(ToString::to_string).unwrap_or_default();
        let is_wanted = !value.starts_with('-') || current.as_encoded_bytes().starts_with(b"-");
        is_wanted.then(|| format!("{value}\t{}\n", visible(help.lines().next().unwrap_or_default())))
    });
    screen::out(lines.collect::<String>())?;
    Ok(exit::DONE)
}

pub async fn tasks(client: &mut Client, dir: &Path) -> Result<Vec<Task>> {
    let request = ListTasksRequest {
        caller: Some(caller::describe(dir, None)),
        ..Default::default()
    };
    let (mut replies, mut tasks) = (client.list_tasks(request).await?.into_inner(), Vec::new());
    while let Some(reply) = replies.message().await? {
        tasks.extend(reply.tasks);
    }
    Ok(tasks)
}

/// `group` is the subcommand that `command` belongs to.
fn with_candidates(command: Command, group: &str, typed: &Typed) -> Command {
    let command = command.mut_args(|argument| {
        let kind = match (group, argument.get_id().as_str()) {
            (_, "task" | "tasks") => Kind::Task,
            ("run", "args") => Kind::TaskArgument,
            ("approve" | "deny", "id") => Kind::Question,
            ("jobs", "id") => Kind::Job,
            ("grants", "ids") => Kind::Grant,
            (_, "session" | "id" | "ids") => Kind::Session,
            _ => return argument,
        };
        let typed = typed.clone();
        argument.add(ArgValueCandidates::new(move || {
            let found = crate::block_on(typed.candidates(kind)).unwrap_or_default().into_iter();
            found
                .map(|(value, help)| CompletionCandidate::new(value).help(Some(help.into())))
                .collect()
        }))
    });
    command.mut_subcommands(|inner| {
        let group = if group.is_empty() { inner.get_name() } else { group }.to_owned();
        with_candidates(inner, &group, typed)
    })
}

impl Typed {
    fn of(matches: &ArgMatches) -> Result<Self> {
        let dir = matches
            .get_one::<PathBuf>("dir")
            .map(|dir| match (dir.strip_prefix("~"), std::env::home_dir()) {
                (Ok(inside), Some(home)) => home.join(inside),
                _ => dir.clone(),
            });
        let run = matches.subcommand_matches("run");
        Ok(Self {
            dir: caller::directory(dir.as_deref())?,
            task: run
                .and_then(|run| run.get_one::<String>("task"))
                .cloned()
                .unwrap_or_default(),
            arguments: run
                .and_then(|run| run.get_many::<String>("args"))
                .map_or(0, Iterator::count),
        })
    }

    /// Each with its description.
    async fn candidates(&self, kind: Kind) -> Result<Vec<(String, String)>> {
        let client = &mut connect::connect(&Home::locate()?).await?.client;
        Ok(match kind {
            Kind::Task => {
                let tasks = tasks(client, &self.dir).await?.into_iter();
                tasks
                    .map(|task| (task.id, task.description.unwrap_or_default()))
                    .collect()
            }
            Kind::TaskArgument => {
                let task = tasks(client, &self.dir)
                    .await?
                    .into_iter()
                    .find(|task| task.id == self.task);
                let usage = task
                    .and_then(|task| task.params.into_iter().nth(self.arguments))
                    .filter(|usage| usage.contains('|'));
                let choices = usage.iter().flat_map(|usage| usage[1..usage.len() - 1].split('|'));
                choices.map(|choice| (choice.to_owned(), String::new())).collect()
            }
            Kind::Session => {
                let request = ListSessionsRequest {
                    limit: MOST_SESSIONS,
                    query: String::new(),
                };
                let sessions = client.list_sessions(request).await?.into_inner().sessions.into_iter();
                sessions.map(|session| (session.id, session.title)).collect()
            }
            Kind::Question => {
                let waiting = client
                    .list_approvals(ListApprovalsRequest {})
                    .await?
                    .into_inner()
                    .approvals
                    .into_iter();
                waiting
                    .map(|asked| {
                        (
                            asked.id,
                            asked
                                .question
                                .unwrap_or_default()
                                .lines
                                .into_iter()
                                .next()
                                .unwrap_or_default(),
                        )
                    })
                    .collect()
            }
            Kind::Job => {
                let jobs = client
                    .list_jobs(ListJobsRequest {})
                    .await?
                    .into_inner()
                    .jobs
                    .into_iter();
                jobs.map(|job| (job.id, job.command)).collect()
            }
            Kind::Grant => {
                let grants = client
                    .list_grants(ListGrantsRequest {})
                    .await?
                    .into_inner()
                    .grants
                    .into_iter();
                grants.map(|grant| (grant.id, grant.allows)).collect()
            }
        })
    }
}
