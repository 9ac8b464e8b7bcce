//! Standing yeses. Trust, "always", `--allow`, `--allow-changes` and `--yes` are all one kind of record.

use devhelp_base::masked::{Mask, Maskable};
use devhelp_proto::decision::Approver;
use devhelp_proto::text::command_line;
use devhelp_workspace::tasks::TASK_FILE;

use crate::request::Escalation;

/// Where a repository keeps its own prompts.
pub const PROMPTS_FOLDER: &str = ".devhelp/prompts";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub scope: Scope,
    /// A digest of what the user agreed to. The grant stops counting when that changes.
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
    /// The access that `devhelp.toml` declares for its read tasks.
    Trust,
    /// The scripts of a trusted task that has the network or secrets.
    TrustScripts { task: String },
    /// The repository's own prompts.
    TrustPrompts,
    /// The repository's devcontainer, with its Dockerfile.
    TrustDevcontainer,
    /// `--allow`: the questions of one task.
    Task { task: String },
    /// `--yes`: the questions of the one command that the user typed.
    Typed,
    /// "Always": the network or write access for a task, with exactly this argv.
    Escalation {
        task: String,
        argv: Vec<String>,
        escalation: Escalation,
    },
    /// "Always" or `--allow-changes`: changes of workspace files.
    Changes,
    /// "Always" or `--allow-host`: connections to `HOST` or `HOST:PORT`, from one task or from any command.
    Host { address: String, task: Option<String> },
    /// "Always": files that the task may write as a job.
    Writes { task: String, paths: Vec<String> },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expiry {
    Never,
    Session(String),
    /// The grant ends with the turn or the direct run.
    Request,
}

/// The grants that are in force for one request.
pub struct Grants(Vec<Grant>);

impl Grants {
    /// Leaves out the grants that belong to another session than `session`.
    pub fn new(mut grants: Vec<Grant>, session: Option<&str>) -> Self {
        grants.retain(|grant| match &grant.expiry {
            Expiry::Session(owner) => Some(owner.as_str()) == session,
            Expiry::Never | Expiry::Request => true,
        });
        Self(grants)
    }

    /// Who or what has said yes to `scope` with this fingerprint, if anything has.
    pub fn approver(&self, scope: &Scope, fingerprint: &str) -> Option<Approver> {
        let grant = self
            .0
            .iter()
            .find(|grant| grant.scope == *scope && grant.fingerprint == fingerprint)?;
        Some(match (scope, &grant.expiry) {
            (Scope::Trust | Scope::TrustScripts { .. } | Scope::TrustPrompts | Scope::TrustDevcontainer, _) => {
                Approver::Trust
            }
            (Scope::Task { .. }, _) => Approver::AllowFlag,
            (Scope::Typed, _) => Approver::YesFlag,
            (Scope::Changes, Expiry::Request) => Approver::AllowChangesFlag,
            (Scope::Host { .. }, Expiry::Request) => Approver::AllowFlag,
            (Scope::Changes | Scope::Escalation { .. } | Scope::Host { .. } | Scope::Writes { .. }, _) => {
                Approver::RememberedYes
            }
        })
    }

    pub fn covers(&self, scope: &Scope, fingerprint: &str) -> bool {
        self.approver(scope, fingerprint).is_some()
    }

    /// Each `HOST` or `HOST:PORT` that a grant names, for whichever command.
    pub fn hosts(&self) -> Vec<String> {
        let address_of = |grant: &Grant| match &grant.scope {
            Scope::Host { address, .. } => Some(address.clone()),
            _ => None,
        };
        self.0.iter().filter_map(address_of).collect()
    }

    /// Whether `scope` was ever granted, even for content that has changed since.
    pub fn was_granted(&self, scope: &Scope) -> bool {
        self.0.iter().any(|grant| grant.scope == *scope)
    }
}

impl Grant {
    pub fn describe(&self) -> String {
        let what = match &self.scope {
            Scope::Trust => format!("trust in {TASK_FILE}, until it changes"),
            Scope::TrustScripts { task } => format!("trust in the scripts of {task}, until they change"),
            Scope::TrustPrompts => format!("trust in {PROMPTS_FOLDER}, until it changes"),
            Scope::TrustDevcontainer => "trust in the devcontainer, until it changes".to_owned(),
            Scope::Task { task } => format!("the questions of {task}"),
            Scope::Typed => "the typed command".to_owned(),
            Scope::Escalation { task, argv, escalation } => {
                let access = match escalation {
                    Escalation::Network => "the network",
                    Escalation::Write | Escalation::Unconfined => "write access",
                };
                format!(
                    "{access} for {task} (`{}`), until its definition changes",
                    command_line(argv)
                )
            }
            Scope::Host { address, task: None } => {
                format!("connections to {address}, from commands that hold no secret")
            }
            Scope::Host {
                address,
                task: Some(task),
            } => format!("connections to {address} for {task}, until its definition changes"),
            Scope::Writes { task, paths } => {
                format!("writing {} for {task}, until its definition changes", paths.join(", "))
            }
            Scope::Changes => "changes of workspace files".to_owned(),
        };
        match &self.expiry {
            Expiry::Session(session) => format!("{what}, in session {session}"),
            Expiry::Never | Expiry::Request => what,
        }
    }
}

impl Maskable for Grant {
    fn mask_with(&mut self, masker: &dyn Mask) {
        if let Scope::Escalation { argv, .. } = &mut self.scope {
            argv.mask_with(masker);
        }
    }
}
