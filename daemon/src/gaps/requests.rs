//! Finds in the audit log the requests that a declared task would have served, and counts the repeats.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, AuditLog};
use devhelp_base::event::released::confinement_of;
use devhelp_proto::confinement::{Confinement, FileAccess};
use devhelp_proto::decision::{Approver, Decider};
use devhelp_proto::text::command_line;
use devhelp_workspace::words::{terms, words};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::task_entry::TaskEntry;

const MAX_NAME_WORDS: usize = 3;
/// The command of a suggested task whose real command only the team knows.
const PLACEHOLDER_ARGV: [&str; 3] = ["sh", "-c", "echo 'Put the command in devhelp.toml' >&2; exit 1"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum GapKind {
    /// The builtin model found no task for a prompt.
    Unmatched,
    Refused,
    /// The user had to answer a question before the command ran.
    Approved,
}

pub struct LoggedRequest {
    pub kind: GapKind,
    /// Requests of one kind with the same key count as repeats of each other.
    key: Vec<String>,
    /// The request as the user is shown it.
    pub text: String,
    /// The task that would serve the request.
    pub task: TaskEntry,
    pub count: u32,
}

/// The fields of an audit entry that matter here.
///
/// The typed ones stay JSON until they are needed, because another release may have logged names that this one lacks.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AuditEntry {
    event: Value,
    by: Value,
    workspace: String,
    request: Option<String>,
    task: Option<String>,
    args: Vec<String>,
    argv: Option<Vec<String>>,
    dir: String,
    confinement: Value,
    /// The confinement in words, which is all that release 0.1.0 logged.
    ran: String,
}

/// The requests made in the workspace at `root`, most frequent first.
pub fn count_requests(audit: &AuditLog, root: &Path) -> Result<Vec<LoggedRequest>> {
    let workspace = root.to_string_lossy();
    // Most lines are of no interest, and a text search is far quicker than parsing.
    let needles = [
        json!(AuditEvent::Unmatched).to_string(),
        json!(AuditEvent::Refused).to_string(),
        format!("\"by\":{}", json!(Approver::User)),
    ];

    let mut groups = IndexMap::new();
    audit.for_each_line(|line| {
        if needles.iter().any(|needle| line.contains(needle))
            && let Ok(entry) = serde_json::from_str::<AuditEntry>(line)
            && entry.workspace == workspace
            && let Some(request) = entry.to_request(root)
        {
            groups
                .entry((request.kind, request.key.clone()))
                .and_modify(|first: &mut LoggedRequest| first.count += 1)
                .or_insert(request);
        }
    })?;

    let mut requests: Vec<LoggedRequest> = groups.into_values().collect();
    requests.sort_by_key(|request| Reverse(request.count));
    Ok(requests)
}

impl AuditEntry {
    fn to_request(&self, root: &Path) -> Option<LoggedRequest> {
        match AuditEvent::deserialize(&self.event).ok()? {
            AuditEvent::Unmatched => self.unmatched_prompt(),
            AuditEvent::Refused if self.argv.is_none() => self.refused_task_call(),
            AuditEvent::Refused if self.task.is_none() || self.is_refused_by_user() => {
                self.command(GapKind::Refused, root)
            }
            AuditEvent::Started if self.is_approved_by_user() => self.command(GapKind::Approved, root),
            _ => None,
        }
    }

    fn is_refused_by_user(&self) -> bool {
        matches!(Decider::deserialize(&self.by), Ok(Decider::User))
    }

    fn is_approved_by_user(&self) -> bool {
        matches!(Approver::deserialize(&self.by), Ok(Approver::User))
    }

    fn confinement(&self) -> Confinement {
        Confinement::deserialize(&self.confinement).unwrap_or_else(|_| confinement_of(&self.ran))
    }

    fn unmatched_prompt(&self) -> Option<LoggedRequest> {
        let prompt = self.request.clone()?;
        let mut key = terms(&prompt);
        key.sort();
        Some(LoggedRequest {
            kind: GapKind::Unmatched,
            key,
            task: TaskEntry {
                description: prompt.clone(),
                ..placeholder_task(&prompt)
            },
            text: prompt,
            count: 1,
        })
    }

    /// A call that was refused before it had a command, for example because no task has that name.
    fn refused_task_call(&self) -> Option<LoggedRequest> {
        let mut call = vec![self.task.clone()?];
        call.extend_from_slice(&self.args);
        let text = call.join(" ");
        Some(LoggedRequest {
            kind: GapKind::Refused,
            key: terms(&text),
            task: placeholder_task(&text),
            text,
            count: 1,
        })
    }

    fn command(&self, kind: GapKind, root: &Path) -> Option<LoggedRequest> {
        let argv = self.argv.as_ref()?;
        let relative_dir = Path::new(&self.dir).strip_prefix(root).ok()?;
        let name = match &self.task {
            Some(task) => suggest_name(task),
            None => suggest_name(&without_shell(argv).join(" ")),
        };
        let confinement = self.confinement();
        let task = TaskEntry {
            name,
            argv: argv.clone(),
            dir: relative_dir.to_string_lossy().into_owned(),
            is_write: kind == GapKind::Refused || confinement.files == FileAccess::Unconfined,
            network: confinement.network,
            ..TaskEntry::default()
        };

        let mut key = argv.clone();
        key.push(task.dir.clone());
        Some(LoggedRequest {
            kind,
            key,
            text: command_line(argv),
            task,
            count: 1,
        })
    }
}

/// Skips a leading `sh -c`, which says nothing about what the command does.
fn without_shell(argv: &[String]) -> &[String] {
    match argv {
        [_shell, flag, script @ ..] if flag == "-c" => script,
        _ => argv,
    }
}

fn placeholder_task(request: &str) -> TaskEntry {
    TaskEntry {
        name: suggest_name(request),
        argv: PLACEHOLDER_ARGV.map(str::to_owned).to_vec(),
        ..TaskEntry::default()
    }
}

/// A task name made of the first meaningful words of `text`.
fn suggest_name(text: &str) -> String {
    let meaningful: Vec<String> = words(text)
        .into_iter()
        .filter(|word| word != "run" && !terms(word).is_empty())
        .take(MAX_NAME_WORDS)
        .collect();
    if meaningful.is_empty() {
        return "task".to_owned();
    }
    meaningful.join("-")
}
