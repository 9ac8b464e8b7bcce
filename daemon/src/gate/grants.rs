//! Standing yeses. Trust, `a`, `--allow`, `--allow-changes` and `--yes` are all this one record, checked by one function.

use anyhow::Result;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_proto::text::command_line;
use devhelp_workspace::root::Workspace;
use devhelp_workspace::tasks::FILE;
use serde_json::json;

use super::plan::Plan;
use super::{Escalation, Subject};
use crate::prompts::PROJECT_FOLDER;
use crate::state::Daemon;
use crate::work::{Setting, Work};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub scope: Scope,
    /// Of what the user agreed to. The grant stops counting when that changes.
    pub fingerprint: String,
    pub expiry: Expiry,
}

pub struct StoredGrant {
    pub id: String,
    pub workspace: String,
    pub created: String,
    pub grant: Grant,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    /// What `devhelp.toml` loosens.
    Trust,
    /// The scripts of a trusted task that has network or secrets.
    TrustScripts { task: String },
    /// The repository's own prompts.
    TrustPrompts,
    /// `--allow`: a task's questions.
    Task { task: String },
    /// `--yes`: the questions of the one command that the user typed.
    Typed,
    /// `a`: a task's network or write escalation, for exactly this argv.
    Escalation {
        task: String,
        argv: Vec<String>,
        escalation: Escalation,
    },
    /// `a` or `--allow-changes`: changes of workspace files.
    Changes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expiry {
    Never,
    Session(String),
    /// Ends with the turn or run.
    Request,
}

/// The yeses that come with a request.
#[derive(Default)]
pub struct Advance {
    pub tasks: Vec<String>,
    pub changes: bool,
    /// The request that the user typed with `--yes`.
    pub typed: Option<Subject>,
}

impl Advance {
    pub fn grants(&self, setting: &Setting) -> Result<Vec<Grant>, BadInput> {
        let (catalog, workspace) = (setting.catalog(), setting.workspace());
        let grant = |scope, fingerprint| Grant {
            scope,
            fingerprint,
            expiry: Expiry::Request,
        };
        let mut grants = Vec::from_iter(self.changes.then(|| grant(Scope::Changes, String::new())));
        for wanted in &self.tasks {
            let task = catalog
                .find(wanted, &workspace.here())
                .map_err(|why| BadInput(format!("--allow: {why}")))?;
            grants.push(grant(
                Scope::Task { task: task.id.clone() },
                catalog.fingerprint(&workspace.root, task),
            ));
        }
        // A request with no plan is one that the gate will refuse.
        let typed = self
            .typed
            .as_ref()
            .and_then(|subject| Plan::new(setting, &setting.index, subject, "").ok());
        grants.extend(typed.map(|plan| grant(Scope::Typed, plan.fingerprint)));
        Ok(grants)
    }
}

/// Every standing yes that could count for one turn or run.
pub struct Grants<'a> {
    session: Option<&'a str>,
    all: Vec<Grant>,
}

impl<'a> Grants<'a> {
    pub fn of(work: &'a Work) -> Result<Self> {
        let stored = Self::stored(&work.daemon, work.workspace())?.all;
        Ok(Self {
            session: work.session(),
            all: [work.terms.grants.clone(), stored].concat(),
        })
    }

    /// Those that count outside any request.
    pub fn stored(daemon: &Daemon, workspace: &Workspace) -> Result<Self> {
        let all = daemon
            .store
            .grants(Some(&workspace.key()))?
            .into_iter()
            .map(|stored| stored.grant)
            .collect();
        Ok(Self { session: None, all })
    }

    /// Who or what said yes to this, if anything did.
    pub fn cover(&self, scope: &Scope, fingerprint: &str) -> Option<&'static str> {
        let is_current = |grant: &&Grant| !matches!(&grant.expiry, Expiry::Session(session) if Some(session.as_str()) != self.session);
        let grant = self
            .all
            .iter()
            .filter(is_current)
            .find(|grant| grant.scope == *scope && grant.fingerprint == fingerprint)?;
        Some(match (scope, &grant.expiry) {
            (Scope::Trust | Scope::TrustScripts { .. } | Scope::TrustPrompts, _) => "trust",
            (Scope::Task { .. }, _) => "--allow",
            (Scope::Typed, _) => "--yes",
            (Scope::Changes, Expiry::Request) => "--allow-changes",
            (Scope::Changes | Scope::Escalation { .. }, _) => "a remembered yes",
        })
    }

    pub fn has_any(&self, scope: &Scope) -> bool {
        self.all.iter().any(|grant| grant.scope == *scope)
    }
}

impl Grant {
    pub fn remember(&self, work: &Work) -> Result<()> {
        work.audit("granted", [json!({"grant": self.describe(), "by": "user"})])?;
        work.daemon.store.save_grant(&work.workspace().key(), self)
    }

    pub fn describe(&self) -> String {
        let what = match &self.scope {
            Scope::Trust => format!("trust in {FILE}, until it changes"),
            Scope::TrustScripts { task } => format!("trust in the scripts of {task}, until they change"),
            Scope::TrustPrompts => format!("trust in {PROJECT_FOLDER}, until it changes"),
            Scope::Task { task } => format!("the questions of {task}"),
            Scope::Typed => "the typed command".to_owned(),
            Scope::Escalation { task, argv, escalation } => {
                let access = if *escalation == Escalation::Network {
                    "the network"
                } else {
                    "write access"
                };
                format!(
                    "{access} for {task} (`{}`), until its definition changes",
                    command_line(argv)
                )
            }
            Scope::Changes => "changes of workspace files".to_owned(),
        };
        if let Expiry::Session(session) = &self.expiry {
            format!("{what}, in session {session}")
        } else {
            what
        }
    }
}

/// Revokes the grants with these ids, or with none given all of `workspace`'s. Returns them.
pub fn revoke(daemon: &Daemon, ids: &[String], workspace: Option<&str>) -> Result<Vec<StoredGrant>> {
    let mut grants = daemon.store.grants(workspace)?;
    if let Some(unknown) = ids.iter().find(|id| grants.iter().all(|stored| stored.id != **id)) {
        bad_input!("there is no grant `{unknown}`. `devhelp grants` lists them");
    }
    grants.retain(|stored| ids.is_empty() || ids.contains(&stored.id));
    for stored in &grants {
        daemon.store.delete_grant(&stored.id)?;
        daemon.audit.record(
            "revoked",
            [json!({"grant": stored.grant.describe(), "workspace": stored.workspace, "actor": "user"})],
        )?;
    }
    Ok(grants)
}
