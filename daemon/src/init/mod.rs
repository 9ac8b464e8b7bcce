//! `devhelp init`: drafts a `devhelp.toml` from the tasks that were discovered.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use devhelp_base::audit::{AuditEvent, AuditLog, Origin};
use devhelp_base::masked::{Exemption, Masked};
use devhelp_proto::bad_input;
use devhelp_proto::decision::Approver;
use devhelp_proto::text::visible;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::{Catalog, TASK_FILE, Task};
use serde_json::json;
use tokio::task::block_in_place;

use crate::state::Daemon;
use crate::task_entry::TaskEntry;

const HEADER: &str = include_str!("header.toml");
const MAX_DRAFTED_TASKS: usize = 15;
/// A task with one of these names usually runs until it is stopped.
const BACKGROUND_TASK_NAMES: [&str; 4] = ["dev", "serve", "server", "watch"];

/// Writes the draft, and returns how many tasks it has. An existing file is never overwritten.
pub fn init(daemon: &Daemon, index: &WorkspaceIndex) -> Result<usize> {
    block_in_place(|| {
        let tasks = tasks_to_draft(&index.catalog);
        let mut draft = HEADER.to_owned();
        for task in &tasks {
            draft += &draft_entry(&index.catalog, task);
        }
        create_file(&daemon.audit, &index.root, &draft)?;
        Ok(tasks.len())
    })
}

/// The most useful tasks of the workspace's root that can be declared as they are.
fn tasks_to_draft(catalog: &Catalog) -> Vec<&Task> {
    let mut names_at_root = HashSet::new();
    for task in catalog.tasks.iter().filter(|task| task.dir == ".") {
        names_at_root.insert(task.name.as_str());
        names_at_root.extend(task.aliases.iter().map(String::as_str));
    }

    let mut tasks: Vec<&Task> = catalog.listed().filter(|task| task.dir == ".").collect();
    let mut tasks_by_name = HashMap::<&str, Vec<&Task>>::new();
    for &task in &tasks {
        tasks_by_name.entry(task.base_name()).or_default().push(task);
    }

    tasks.retain(|task| {
        owns_its_name(task, &tasks_by_name[task.base_name()])
            && !is_hook(task, &names_at_root)
            && !task.is_documented()
            && task.params.is_empty()
            && !task.name.contains(char::is_whitespace)
    });
    tasks.sort_by_key(|task| {
        let is_generic = task.is_standard && !task.installs;
        // A task that the docs mention is one that the team uses.
        let is_unmentioned = catalog.mentions_of(task).is_empty();
        (is_generic, is_unmentioned, task.description.is_none())
    });
    tasks.truncate(MAX_DRAFTED_TASKS);
    tasks
}

/// A declared task wins over a discovered one, so the draft must not take a name that already means another task.
fn owns_its_name(task: &Task, same_name: &[&Task]) -> bool {
    if task.id == task.base_name() && !task.is_standard {
        return true;
    }
    let has_rival = same_name
        .iter()
        .any(|other| other.id != task.id && (task.is_standard || !other.is_standard));
    !has_rival
}

/// Whether a package manager runs the task by itself, before or after another one, as npm runs `pretest`.
fn is_hook(task: &Task, names_at_root: &HashSet<&str>) -> bool {
    ["pre", "post"]
        .iter()
        .filter_map(|prefix| task.name.strip_prefix(prefix))
        .any(|hooked| hooked == "install" || names_at_root.contains(hooked))
}

/// The task as TOML, under a comment that says where it was found.
fn draft_entry(catalog: &Catalog, task: &Task) -> String {
    let write_reason = catalog.external_effects_reason(task);
    let mut comment = format!("From {}.", task.source());
    if let Some(reason) = &write_reason {
        comment += &format!(" A write task, since {reason}.");
    }

    let entry = TaskEntry {
        name: task.base_name().trim_start_matches('-').to_owned(),
        description: task.about(),
        argv: task.argv.clone(),
        is_write: write_reason.is_some(),
        network: task.installs,
        background: BACKGROUND_TASK_NAMES.contains(&task.base_name()),
        ..TaskEntry::default()
    };
    format!("\n# {}\n{}", visible(&comment), entry.to_toml())
}

fn create_file(audit: &AuditLog, root: &Path, draft: &str) -> Result<()> {
    let path = root.join(TASK_FILE);
    if path.symlink_metadata().is_err() {
        let origin = Origin::user(Some(root.to_string_lossy().into_owned()));
        let details = json!({"tool": "init", "changes": format!("creates {TASK_FILE}"), "by": Approver::User});
        audit.record(
            AuditEvent::Applied,
            &origin,
            Masked::exempt(details, Exemption::OwnWords),
        )?;
    }

    match File::create_new(&path).and_then(|mut file| file.write_all(draft.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bad_input!("{} is there already, and stays as it is", path.display())
        }
        written => written.with_context(|| format!("cannot write {}", path.display())),
    }
}
