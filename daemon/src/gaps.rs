//! `devhelp audit gaps`: what people asked for and did not get, or had to approve again and again.

use std::path::Path;

use anyhow::Result;
use devhelp_base::audit::AuditLog;
use devhelp_proto::text::{command_line, visible};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::Access;
use devhelp_workspace::words::{terms, words};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::task_entry::Entry;

const MOST_SHOWN: usize = 50;

pub struct Gap {
    /// "unmatched", "refused" or "approved"
    pub kind: &'static str,
    pub request: String,
    pub count: u32,
    /// Ready to paste into `devhelp.toml`.
    pub entry: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Logged {
    event: String,
    workspace: String,
    request: Option<String>,
    task: Option<String>,
    args: Vec<String>,
    argv: Option<Vec<String>>,
    dir: String,
    by: String,
    ran: String,
}

/// The workspace's gaps, most frequent first. Those that a declared task has since closed are left out.
pub fn gaps(audit: &AuditLog, index: &WorkspaceIndex) -> Result<Vec<Gap>> {
    let (workspace, catalog) = (index.root.to_string_lossy(), &index.catalog);
    let mut found = IndexMap::<(&'static str, Vec<String>), (String, Entry, u32)>::new();
    audit.for_each_line(|line| {
        // Most lines are of other kinds, and looking is far quicker than parsing.
        let may_count = ["\"unmatched\"", "\"refused\"", "\"by\":\"user\""]
            .iter()
            .any(|mark| line.contains(mark));
        let logged = may_count
            .then(|| serde_json::from_str::<Logged>(line).ok())
            .flatten()
            .filter(|logged| logged.workspace == workspace);
        if let Some((kind, key, request, entry)) = logged.and_then(|logged| gap_in(logged, &index.root)) {
            found.entry((kind, key)).or_insert((request, entry, 0)).2 += 1;
        }
    })?;
    let declared: Vec<_> = catalog.tasks.iter().filter(|task| task.declared.is_some()).collect();
    let mut names: std::collections::HashSet<String> = declared.iter().map(|task| task.name.clone()).collect();
    found.sort_by(|_, a, _, b| b.2.cmp(&a.2));
    let open = found.into_iter().filter(|((kind, _), (request, entry, count))| {
        let is_closed = declared
            .iter()
            .any(|task| task.name == entry.name || task.argv == entry.argv);
        let is_typo = || {
            catalog
                .listed()
                .any(|task| task.id != *request && task.is_within_typos(request, 1))
        };
        (*kind != "approved" || *count > 1) && !is_closed && !is_typo()
    });
    let gaps = open.take(MOST_SHOWN).map(|((kind, _), (request, mut entry, count))| {
        let namesake = catalog
            .rank(&request, ".")
            .into_iter()
            .find(|ranked| ranked.name_share == 1.0);
        let namesake = namesake
            .map(|ranked| ranked.task)
            .filter(|task| kind != "approved" && task.declared.is_some());
        entry.is_write |= namesake.is_some_and(|task| {
            catalog.looks_outward(task).is_some()
                || task
                    .declared
                    .as_ref()
                    .is_some_and(|declared| declared.access == Access::Write)
        });
        let advice = namesake
            .filter(|task| task.params.iter().any(|param| !param.choices.is_empty()))
            .map(|task| {
                visible(&format!(
                    "# Or add a choice to `{}`, at {}.",
                    task.usage(),
                    task.source()
                ))
                .into_owned()
                    + "\n"
            });
        let numbered = (2..).map(|number| format!("{}-{number}", entry.name));
        entry.name = std::iter::once(entry.name.clone())
            .chain(numbered)
            .find(|name| names.insert(name.clone()))
            .unwrap_or_default();
        Gap {
            kind,
            request,
            count,
            entry: advice.unwrap_or_default() + &entry.to_toml(),
        }
    });
    Ok(gaps.collect())
}

/// The gap's kind, what groups it with others, how to show it, and the task that would close it.
fn gap_in(logged: Logged, root: &Path) -> Option<(&'static str, Vec<String>, String, Entry)> {
    let to_fill_in = |name: String, description: &str| {
        let argv = ["sh", "-c", "echo 'Put the command in devhelp.toml' >&2; exit 1"]
            .map(str::to_owned)
            .to_vec();
        Entry {
            name,
            description: description.to_owned(),
            argv,
            ..Entry::default()
        }
    };
    match (logged.event.as_str(), logged.request, logged.argv) {
        ("unmatched", Some(request), _) => {
            let mut key = terms(&request);
            key.sort();
            Some((
                "unmatched",
                key,
                request.clone(),
                to_fill_in(name_for(&request), &request),
            ))
        }
        ("refused", _, None) => {
            let request = [vec![logged.task?], logged.args].concat().join(" ");
            Some((
                "refused",
                terms(&request),
                request.clone(),
                to_fill_in(name_for(&request), ""),
            ))
        }
        (event @ ("started" | "refused"), _, Some(argv))
            if logged.by == "user" || (event == "refused" && logged.task.is_none()) =>
        {
            let dir = Path::new(&logged.dir)
                .strip_prefix(root)
                .ok()?
                .to_string_lossy()
                .into_owned();
            let is_through_shell = argv.get(1).is_some_and(|flag| flag == "-c");
            let name = name_for(
                &logged
                    .task
                    .unwrap_or_else(|| argv[if is_through_shell { 2 } else { 0 }..].join(" ")),
            );
            let (is_write, network) = (
                event == "refused" || logged.ran == "unconfined",
                logged.ran.contains("with the network"),
            );
            let (key, shown) = ([argv.clone(), vec![dir.clone()]].concat(), command_line(&argv));
            Some((
                if event == "started" { "approved" } else { "refused" },
                key,
                shown,
                Entry {
                    name,
                    argv,
                    dir,
                    is_write,
                    network,
                    ..Entry::default()
                },
            ))
        }
        _ => None,
    }
}

fn name_for(text: &str) -> String {
    let telling: Vec<String> = words(text)
        .into_iter()
        .filter(|word| word != "run" && !terms(word).is_empty())
        .take(3)
        .collect();
    if telling.is_empty() {
        "task".to_owned()
    } else {
        telling.join("-")
    }
}
