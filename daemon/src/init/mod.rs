//! `devhelp init`: drafts a `devhelp.toml` from the tasks that were discovered.

use std::collections::{HashMap, HashSet};
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use devhelp_base::audit::{AuditEvent, Origin};
use devhelp_base::masked::{Exemption, Masked};
use devhelp_proto::bad_input;
use devhelp_proto::text::visible;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::{FILE, Task};
use serde_json::json;

use crate::state::Daemon;
use crate::task_entry::Entry;

const MOST_DRAFTED: usize = 15;

/// Returns how many tasks it drafted. It never overwrites a file.
pub fn init(daemon: &Daemon, index: &WorkspaceIndex) -> Result<usize> {
    let catalog = &index.catalog;
    let mut at_root = HashSet::new();
    for task in catalog.tasks.iter().filter(|task| task.dir == ".") {
        at_root.extend(task.aliases.iter().chain([&task.name]).map(String::as_str));
    }
    let mut namesakes = HashMap::<&str, Vec<&Task>>::new();
    for task in catalog.listed().filter(|task| task.dir == ".") {
        namesakes.entry(task.telling_name()).or_default().push(task);
    }
    // A declared task wins over a discovered one, so the draft takes no name that means another task today.
    let is_simple = |task: &&Task| {
        let is_hook = ["pre", "post"]
            .iter()
            .filter_map(|when| task.name.strip_prefix(when))
            .any(|hooked| hooked == "install" || at_root.contains(hooked));
        let is_rival = |other: &&Task| other.id != task.id && (task.is_standard || !other.is_standard);
        let has_rival = namesakes[task.telling_name()].iter().any(is_rival);
        let owns_name = (task.id == task.telling_name() && !task.is_standard) || !has_rival;
        owns_name && !is_hook && task.params.is_empty() && !task.name.contains(char::is_whitespace)
    };
    let mut tasks: Vec<&Task> = catalog
        .listed()
        .filter(|task| task.dir == ".")
        .filter(is_simple)
        .collect();
    // What the docs mention is what the team uses.
    tasks.sort_by_key(|task| {
        (
            task.is_standard && !task.installs,
            catalog.mentions_of(task).is_empty(),
            task.description.is_none(),
        )
    });
    tasks.truncate(MOST_DRAFTED);

    let mut draft = include_str!("header.toml").to_owned();
    for task in &tasks {
        let outward = catalog.looks_outward(task);
        let why = outward
            .as_ref()
            .map(|why| format!(" A write task, since {why}."))
            .unwrap_or_default();
        let (name, description) = (task.telling_name().trim_start_matches('-').to_owned(), task.about());
        let entry = Entry {
            name,
            description,
            argv: task.argv.clone(),
            is_write: outward.is_some(),
            network: task.installs,
            background: ["dev", "serve", "server", "watch"].contains(&task.telling_name()),
            ..Entry::default()
        };
        draft += &format!(
            "\n# {}\n{}",
            visible(&format!("From {}.{why}", task.source())),
            entry.to_toml()
        );
    }
    let path = index.root.join(FILE);
    if path.symlink_metadata().is_err() {
        let details = Masked::exempt(
            json!({"tool": "init", "changes": format!("creates {FILE}"), "by": "user"}),
            Exemption::OwnWords,
        );
        daemon.audit.record(
            AuditEvent::Applied,
            &Origin::user(Some(index.root.to_string_lossy().into_owned())),
            details,
        )?;
    }
    match std::fs::File::create_new(&path).and_then(|mut file| file.write_all(draft.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bad_input!("{} is there already, and stays as it is", path.display())
        }
        written => written
            .map(|()| tasks.len())
            .with_context(|| format!("cannot write {}", path.display())),
    }
}
