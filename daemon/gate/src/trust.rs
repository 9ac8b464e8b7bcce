//! Trust in a repository's `devhelp.toml` and prompts. It counts only for the exact content that the user accepted.

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, Origin};
use devhelp_base::masked::{Exemption, Masked};
use devhelp_proto::bad_input;
use devhelp_proto::decision::Approver;
use devhelp_proto::text::command_line;
use devhelp_sandbox::engine::devcontainer::Devcontainer;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::LayeredTree;
use devhelp_workspace::root::Workspace;
use devhelp_workspace::tasks::{Access, Catalog, TASK_FILE, Task};
use serde_json::json;

use crate::engine;
use crate::env::RequestEnv;
use crate::gate::Gate;
use crate::grants::{Expiry, Grant, Grants, PROMPTS_FOLDER, Scope, StoredGrant};
use crate::plan::Plan;

/// What `devhelp trust` has trusted.
pub struct Trusted {
    pub task_file: bool,
    pub prompts: bool,
    pub devcontainer: Option<Devcontainer>,
    /// The tasks that now run without a question, a line each.
    pub tasks: Vec<String>,
}

/// `devhelp trust`. `prompts_fingerprint` is that of the repository's own prompts, if it has any.
pub fn trust(gate: &Gate, env: &RequestEnv, prompts_fingerprint: Option<String>) -> Result<Trusted> {
    let prompts = prompts_fingerprint.is_some();
    // One that devhelp cannot use needs no trust.
    let devcontainer = Devcontainer::read(&env.index).ok();
    // With none of them, the task file is tried all the same, for the error that says so.
    let task_file = (!prompts && devcontainer.is_none()) || env.catalog().rules()?.fingerprint.is_some();
    if task_file {
        save(
            gate,
            env,
            TASK_FILE,
            grants_for(&env.index, &env.view.tree)?,
            Approver::TrustCommand,
        )?;
    }
    if let Some(fingerprint) = prompts_fingerprint {
        let grant = Grant {
            scope: Scope::TrustPrompts,
            fingerprint,
            expiry: Expiry::Never,
        };
        save(gate, env, PROMPTS_FOLDER, vec![grant], Approver::TrustCommand)?;
    }
    if let Some(devcontainer) = &devcontainer {
        engine::trust_devcontainer(gate, env, devcontainer, Approver::TrustCommand)?;
    }
    Ok(Trusted {
        devcontainer,
        task_file,
        prompts,
        tasks: describe_read_tasks(env.catalog()),
    })
}

pub fn trusts_prompts(gate: &Gate, workspace: &Workspace, fingerprint: &str) -> Result<bool> {
    let grants = Grants::new(gate.stored_grants(workspace)?, None);
    Ok(grants.covers(&Scope::TrustPrompts, fingerprint))
}

/// Revokes the grants with these ids, or with no ids all those of `workspace`. Returns what was revoked.
pub fn revoke(gate: &Gate, ids: &[String], workspace: Option<&str>) -> Result<Vec<StoredGrant>> {
    let mut grants = gate.ledger.grants(workspace)?;
    for id in ids {
        if !grants.iter().any(|stored| stored.id == *id) {
            bad_input!("there is no grant `{id}`. `devhelp grants` lists them");
        }
    }
    if !ids.is_empty() {
        grants.retain(|stored| ids.contains(&stored.id));
    }
    for stored in &grants {
        gate.ledger.delete_grant(&stored.id)?;
        let details = Masked::exempt(json!({"grant": stored.grant.describe()}), Exemption::Stored);
        gate.audit.record(
            AuditEvent::Revoked,
            &Origin::user(Some(stored.workspace.clone())),
            details,
        )?;
    }
    Ok(grants)
}

/// The grants that trusting `devhelp.toml` would make now. The last one is for the file itself.
pub fn grants_for(index: &WorkspaceIndex, tree: &LayeredTree) -> Result<Vec<Grant>> {
    let catalog = &index.catalog;
    let Some(fingerprint) = catalog.rules()?.fingerprint.clone() else {
        bad_input!("there is no {TASK_FILE} in {} to trust", index.root.display());
    };
    let mut grants = Vec::new();
    for task in catalog.tasks.iter().filter(|task| gets_more_than_sandbox(task)) {
        grants.push(Grant {
            scope: Scope::TrustScripts { task: task.id.clone() },
            fingerprint: catalog.fingerprint_in(tree, &index.root, task),
            expiry: Expiry::Never,
        });
    }
    grants.push(Grant {
        scope: Scope::Trust,
        fingerprint,
        expiry: Expiry::Never,
    });
    Ok(grants)
}

/// The last of `grants` is the one for `file` itself.
pub fn save(gate: &Gate, env: &RequestEnv, file: &str, grants: Vec<Grant>, by: Approver) -> Result<()> {
    let workspace = env.workspace().key();
    let fingerprint = grants.last().map(|grant| &grant.fingerprint);
    let details = Masked::exempt(
        json!({"file": file, "fingerprint": fingerprint, "by": by}),
        Exemption::OwnWords,
    );
    gate.audit
        .record(AuditEvent::Trusted, &Origin::user(Some(workspace.clone())), details)?;
    for grant in grants {
        gate.ledger.save_grant(&workspace, &env.masked(grant))?;
    }
    Ok(())
}

/// Whether the user trusts `devhelp.toml` as it is now, and the task's scripts too if they get more than the sandbox.
pub fn is_trusted(grants: &Grants, plan: &Plan) -> bool {
    let (Some(task), Ok(rules)) = (&plan.task, plan.index.catalog.rules()) else {
        return false;
    };
    let Some(file_fingerprint) = &rules.fingerprint else {
        return false;
    };
    if !grants.covers(&Scope::Trust, file_fingerprint) {
        return false;
    }
    !gets_more_than_sandbox(task) || grants.covers(&Scope::TrustScripts { task: task.id.clone() }, &plan.fingerprint)
}

fn gets_more_than_sandbox(task: &Task) -> bool {
    let Some(declared) = &task.declared else { return false };
    let lists = [&declared.secrets, &declared.hosts, &declared.writes];
    declared.access == Access::Read && (declared.network || lists.iter().any(|list| !list.is_empty()))
}

/// What trust lets run without a question, a line for each task.
pub fn describe_read_tasks(catalog: &Catalog) -> Vec<String> {
    let mut lines = Vec::new();
    for task in &catalog.tasks {
        let Some(declared) = &task.declared else { continue };
        if declared.access != Access::Read {
            lines.extend(
                declared
                    .engine
                    .iter()
                    .map(|engine| format!("{}: on {engine}, but only after a yes", task.id)),
            );
            continue;
        }
        let mut words: Vec<String> = declared
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        words.extend(task.argv.iter().cloned());
        let mut line = format!("{}: {}", task.id, command_line(&words));
        if let Some(engine) = &declared.engine {
            line += &format!(", on {engine}");
        }
        if declared.network {
            line += ", with the network";
        }
        if !declared.secrets.is_empty() {
            line += &format!(", with {}", declared.secrets.join(" and "));
        }
        if !declared.hosts.is_empty() {
            line += &format!(", connecting to {}", declared.hosts.join(" and "));
        }
        if !declared.writes.is_empty() {
            line += &format!(", writing {}", declared.writes.join(" and "));
        }
        lines.push(line);
    }
    lines
}
