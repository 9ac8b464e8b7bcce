//! Answers "who deployed?" and "when did the tests last run?" from the audit log.

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, AuditLog, Filter};
use devhelp_proto::text::{command_line, visible};
use devhelp_workspace::tasks::Task;
use devhelp_workspace::words::is_listed;
use serde::Deserialize;

use super::question::Question;
use super::repository::Repository;
use super::term::stems;
use crate::builtin::Action;

const MAX_RUNS: usize = 3;
const MAX_TASKS: usize = 4;
/// How many of a task's newest entries are searched for runs in this workspace.
const MAX_ENTRIES: usize = 2000;
const HISTORY_WORDS: &str = "last ran latest recently time today yesterday pass passed fail failed succeed";

#[derive(Deserialize)]
struct Entry {
    time: String,
    event: AuditEvent,
    workspace: String,
    task: Option<String>,
    argv: Vec<String>,
    outcome: String,
    actor: String,
}

impl Entry {
    /// Edits and dry runs are logged as finished too.
    fn is_run(&self) -> bool {
        self.event == AuditEvent::Finished && !self.argv.is_empty() && self.outcome != "dry run"
    }
}

pub fn is_asked(question: &Question) -> bool {
    let asks_who = question.has("who") && question.has("deployed ran released published triggered started rolled");
    let asks_when = question.has("when what did") && question.has("last") && question.has("did was were ran");
    let asks_outcome = question.opens_with("did") && question.has("pass fail succeed");
    (asks_who || asks_when || asks_outcome) && !question.has("how where why commit changed modified")
}

/// Whether the question is "what changed?", with nothing that says in what.
pub fn asks_what_changed(question: &Question) -> bool {
    let general = "what whats s has have had i we did was got been just here recently lately today the are my";
    let is_change = |word: &String| is_listed(word, "changed change changes modified");
    question.opens_with("what whats")
        && question.words.iter().any(is_change)
        && question
            .words
            .iter()
            .all(|word| is_change(word) || is_listed(word, general))
}

pub fn where_changes_show(repository: &Repository) -> String {
    let mut text =
        "`git status` and `git diff` show what is not committed, and `git log` the latest commits.\n".to_owned();
    if let Some(file) = repository
        .files(&[], r"(?i)^(?:changelog|changes|history|news)(?:\.(?:md|rst|txt))?$")
        .first()
    {
        text += &format!("{} lists the changes of each release.\n", visible(file));
    }
    text
}

pub fn answer(log: &AuditLog, repository: &Repository, question: &Question) -> Result<Action> {
    let subject = question.subject_without(HISTORY_WORDS);
    let tasks = tasks_meant(repository, question);
    let mut task_ids: Vec<Option<String>> = tasks.iter().map(|task| Some(task.id.clone())).collect();
    if subject.is_empty() {
        task_ids = vec![None];
    }

    let workspace = repository.env.workspace().key();
    let mut runs = Vec::new();
    for task in task_ids {
        let filter = Filter {
            task,
            ..Filter::default()
        };
        let lines = log.newest(MAX_ENTRIES, &filter)?.entries;
        let entries = lines.iter().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
        runs.extend(entries.filter(|entry| entry.is_run() && entry.workspace == workspace));
    }
    // "Who deployed payments?" is not about the other services.
    let choices = tasks
        .iter()
        .flat_map(|task| &task.params)
        .flat_map(|param| &param.choices);
    for choice in choices.filter(|choice| question.has(choice)) {
        runs.retain(|run| run.argv.iter().any(|word| word.contains(choice.as_str())));
    }
    runs.sort_by(|a, b| b.time.cmp(&a.time));

    let limits = "The audit log holds only what you ran through devhelp on this machine";
    if runs.is_empty() {
        return Ok(Action::GiveUp(format!("No such run is recorded. {limits}.\n")));
    }
    let lines: String = runs.iter().take(MAX_RUNS).map(describe).collect();
    Ok(Action::Answer(format!("{lines}\n{limits}: see `devhelp audit`.\n")))
}

/// The tasks whose whole name is in the question, or else those whose name has the question's subject.
fn tasks_meant<'a>(repository: &Repository<'a>, question: &Question) -> Vec<&'a Task> {
    let ranked = repository.catalog().rank(question.for_ranking(), &repository.here);
    let is_any_named = ranked.iter().any(|candidate| candidate.name_share == 1.0);
    let subject = question.subject_without(HISTORY_WORDS);
    let mut tasks = Vec::new();
    for candidate in ranked {
        let has_subject = || subject.iter().any(|term| term.is_in(&stems(&candidate.task.name)));
        if tasks.len() < MAX_TASKS && (candidate.name_share == 1.0 || !is_any_named && has_subject()) {
            tasks.push(candidate.task);
        }
    }
    tasks
}

fn describe(run: &Entry) -> String {
    let minute = run
        .time
        .get(.."2000-01-01T00:00".len())
        .unwrap_or(&run.time)
        .replace('T', " ");
    let who = match run.actor.as_str() {
        "user" | "builtin" => "you".to_owned(),
        model => format!("{model}, for you,"),
    };
    let what = run.task.as_deref().unwrap_or("a command");
    let line = format!(
        "{minute} UTC: {who} ran {what} (`{}`), which {}",
        command_line(&run.argv),
        run.outcome
    );
    format!("{}\n", visible(&line))
}
