//! Trust in `devhelp.toml`: what it loosens counts only for the exact content that the user accepted.

use anyhow::Result;
use devhelp_proto::bad_input;
use devhelp_proto::text::command_line;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::root::Workspace;
use devhelp_workspace::tasks::{Access, Catalog, FILE, Task};
use serde_json::json;

use super::grants::{Expiry, Grant, Grants, Scope};
use super::plan::Plan;
use crate::prompts::{self, PROJECT_FOLDER};
use crate::state::Daemon;
use crate::work::Setting;

/// `devhelp trust`. Returns what is now trusted, and what that allows, a line for each task.
pub fn trust(daemon: &Daemon, setting: &Setting) -> Result<(Vec<&'static str>, Vec<String>)> {
    let (workspace, prompts) = (setting.workspace(), prompts::project_fingerprint(&setting.view)?);
    let mut trusted = Vec::new();
    if prompts.is_none() || setting.catalog().rules()?.fingerprint.is_some() {
        save(daemon, workspace, FILE, &grants_for(&setting.index)?, "devhelp trust")?;
        trusted.push(FILE);
    }
    if let Some(fingerprint) = prompts {
        let grant = Grant {
            scope: Scope::TrustPrompts,
            fingerprint,
            expiry: Expiry::Never,
        };
        save(daemon, workspace, PROJECT_FOLDER, &[grant], "devhelp trust")?;
        trusted.push(PROJECT_FOLDER);
    }
    Ok((trusted, allowances(setting.catalog())))
}

pub fn trusts_prompts(daemon: &Daemon, workspace: &Workspace, fingerprint: &str) -> Result<bool> {
    Ok(Grants::stored(daemon, workspace)?
        .cover(&Scope::TrustPrompts, fingerprint)
        .is_some())
}

/// The grants that trusting the file, as it is now, would make.
pub fn grants_for(index: &WorkspaceIndex) -> Result<Vec<Grant>> {
    let WorkspaceIndex { root, catalog, .. } = index;
    let Some(fingerprint) = catalog.rules()?.fingerprint.clone() else {
        bad_input!("there is no {FILE} in {} to trust", root.display());
    };
    let for_scripts = catalog.tasks.iter().filter(|task| reaches_out(task)).map(|task| Grant {
        scope: Scope::TrustScripts { task: task.id.clone() },
        fingerprint: catalog.fingerprint(root, task),
        expiry: Expiry::Never,
    });
    Ok(for_scripts
        .chain([Grant {
            scope: Scope::Trust,
            fingerprint,
            expiry: Expiry::Never,
        }])
        .collect())
}

/// The last of `grants` is for `file` itself.
pub fn save(daemon: &Daemon, workspace: &Workspace, file: &str, grants: &[Grant], by: &str) -> Result<()> {
    let fingerprint = grants.last().map(|grant| &grant.fingerprint);
    let entry =
        json!({"file": file, "fingerprint": fingerprint, "by": by, "workspace": workspace.key(), "actor": "user"});
    daemon.audit.record("trusted", [entry])?;
    grants
        .iter()
        .try_for_each(|grant| daemon.store.save_grant(&workspace.key(), grant))
}

pub fn is_trusted(grants: &Grants, plan: &Plan) -> bool {
    let file = plan
        .index
        .catalog
        .rules()
        .ok()
        .and_then(|rules| rules.fingerprint.as_ref());
    let scripts_are = |task: &Task| {
        grants
            .cover(&Scope::TrustScripts { task: task.id.clone() }, &plan.fingerprint)
            .is_some()
    };
    file.is_some_and(|fingerprint| grants.cover(&Scope::Trust, fingerprint).is_some())
        && plan
            .task
            .as_ref()
            .is_some_and(|task| !reaches_out(task) || scripts_are(task))
}

fn is_read_task(task: &Task) -> bool {
    task.declared
        .as_ref()
        .is_some_and(|declared| declared.access == Access::Read)
}

fn reaches_out(task: &Task) -> bool {
    is_read_task(task)
        && task
            .declared
            .as_ref()
            .is_some_and(|declared| declared.network || !declared.secrets.is_empty())
}

pub fn allowances(catalog: &Catalog) -> Vec<String> {
    let describe = |task: &Task| {
        let declared = task.declared.as_ref()?;
        let env = declared.env.iter().map(|(name, value)| format!("{name}={value}"));
        let mut line = format!(
            "{}: {}",
            task.id,
            command_line(&env.chain(task.argv.iter().cloned()).collect::<Vec<_>>())
        );
        line.extend(declared.network.then_some(", with the network"));
        line.extend((!declared.secrets.is_empty()).then(|| format!(", with {}", declared.secrets.join(" and "))));
        Some(line)
    };
    catalog
        .tasks
        .iter()
        .filter(|task| is_read_task(task))
        .filter_map(describe)
        .collect()
}
