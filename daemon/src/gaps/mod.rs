//! `devhelp audit gaps`: what people asked for and did not get, or had to approve again and again.

mod requests;

use std::collections::HashSet;

use anyhow::Result;
use devhelp_base::audit::AuditLog;
use devhelp_proto::text::visible;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::{Access, Catalog, Task};

pub use self::requests::GapKind;
use self::requests::{LoggedRequest, count_requests};

const MAX_GAPS: usize = 50;

pub struct Gap {
    pub kind: GapKind,
    pub request: String,
    pub count: u32,
    /// A task that would close the gap, ready to paste into `devhelp.toml`.
    pub entry: String,
}

/// The workspace's open gaps, most frequent first. This reads the whole audit log, so call it from a blocking thread.
pub fn gaps(audit: &AuditLog, index: &WorkspaceIndex) -> Result<Vec<Gap>> {
    let catalog = &index.catalog;
    let declared: Vec<&Task> = catalog.tasks.iter().filter(|task| task.declared.is_some()).collect();
    let mut used_names: HashSet<String> = declared.iter().map(|task| task.name.clone()).collect();

    let open_requests = count_requests(audit, &index.root)?
        .into_iter()
        .filter(|request| is_open(request, &declared, catalog));
    let mut gaps = Vec::new();
    for mut request in open_requests.take(MAX_GAPS) {
        request.task.name = unused_name(&request.task.name, &used_names);
        used_names.insert(request.task.name.clone());
        gaps.push(describe(request, catalog));
    }
    Ok(gaps)
}

fn is_open(request: &LoggedRequest, declared: &[&Task], catalog: &Catalog) -> bool {
    if request.kind == GapKind::Approved && request.count == 1 {
        return false;
    }
    let is_declared_by_now = declared
        .iter()
        .any(|task| task.name == request.task.name || task.argv == request.task.argv);
    !is_declared_by_now && !is_misspelt_task(&request.text, catalog)
}

fn is_misspelt_task(text: &str, catalog: &Catalog) -> bool {
    catalog
        .listed()
        .any(|task| task.id != text && task.is_within_typos(text, 1))
}

/// `wanted`, or else the first of `wanted-2`, `wanted-3` and so on that is free.
fn unused_name(wanted: &str, used_names: &HashSet<String>) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while used_names.contains(&name) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}

fn describe(mut request: LoggedRequest, catalog: &Catalog) -> Gap {
    let mut entry = String::new();
    if let Some(related) = declared_task_named_in(&request, catalog) {
        // A variant of a task that has lasting effects probably has them too.
        request.task.is_write |= has_lasting_effects(related, catalog);
        if related.params.iter().any(|param| !param.choices.is_empty()) {
            let advice = format!("# Or add a choice to `{}`, at {}.", related.usage(), related.source());
            entry = format!("{}\n", visible(&advice));
        }
    }
    entry += &request.task.to_toml();

    Gap {
        kind: request.kind,
        request: request.text,
        count: request.count,
        entry,
    }
}

/// The declared task whose whole name occurs in a request that failed, such as `deploy` in "deploy to staging".
fn declared_task_named_in<'a>(request: &LoggedRequest, catalog: &'a Catalog) -> Option<&'a Task> {
    if request.kind == GapKind::Approved {
        return None;
    }
    let ranking = catalog.rank(&request.text, ".");
    let named = ranking.into_iter().find(|ranked| ranked.name_share == 1.0)?.task;
    named.declared.is_some().then_some(named)
}

fn has_lasting_effects(task: &Task, catalog: &Catalog) -> bool {
    let is_declared_write = task
        .declared
        .as_ref()
        .is_some_and(|declared| declared.access == Access::Write);
    is_declared_write || catalog.external_effects_reason(task).is_some()
}
