//! Standing yeses. Trust, `--allow` and `--yes` are all this one record, checked by one function.

use devhelp_proto::exit::BadInput;
use serde::{Deserialize, Serialize};

use super::Subject;
use super::plan::Plan;
use crate::work::Setting;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub scope: Scope,
    /// Of what the user agreed to. The grant stops counting when that changes.
    pub fingerprint: String,
    pub expiry: Expiry,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// What `devhelp.toml` loosens.
    Trust,
    /// The scripts of a trusted task that has network or secrets.
    TrustScripts { task: String },
    /// `--allow`: a task's questions.
    Task { task: String },
    /// `--yes`: the questions of the one command that the user typed.
    Typed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expiry {
    Never,
    /// Ends with the turn or run, and is not stored.
    Request,
}

impl Grant {
    pub fn for_allowed_tasks(setting: &Setting, tasks: &[String]) -> Result<Vec<Self>, BadInput> {
        let (catalog, workspace) = (&setting.catalog, setting.workspace());
        let grant = |wanted: &String| {
            let task = catalog.find(wanted, &workspace.here()).map_err(|why| BadInput(format!("--allow: {why}")))?;
            let fingerprint = catalog.fingerprint(&workspace.root, task);
            Ok(Self { scope: Scope::Task { task: task.id.clone() }, fingerprint, expiry: Expiry::Request })
        };
        tasks.iter().map(grant).collect()
    }

    /// `None` for a request that the gate will refuse.
    pub fn for_typed(setting: &Setting, subject: &Subject) -> Option<Self> {
        let plan = Plan::new(setting, &setting.catalog, subject, "").ok()?;
        Some(Self { scope: Scope::Typed, fingerprint: plan.fingerprint, expiry: Expiry::Request })
    }
}

pub fn covers(grants: &[Grant], scope: &Scope, fingerprint: &str) -> bool {
    grants.iter().any(|grant| grant.scope == *scope && grant.fingerprint == fingerprint)
}
