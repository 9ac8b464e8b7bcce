//! The yeses that come with a request as flags.

use devhelp_base::host;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;

use crate::env::RequestEnv;
use crate::grants::{Expiry, Grant, Scope};
use crate::plan::Plan;
use crate::request::Subject;
use crate::setup;

/// Marks a grant from `--allow-host`, which unlike "always" also covers a command that holds secrets.
pub const ALLOW_HOST_FINGERPRINT: &str = "flag";

#[derive(Default)]
pub struct PreApprovals {
    /// The tasks that `--allow` names.
    pub tasks: Vec<String>,
    /// `--allow-changes`
    pub changes: bool,
    /// What `--allow-host` names.
    pub hosts: Vec<String>,
    /// The request that the user typed with `--yes`.
    pub typed: Option<Subject>,
    /// The user typed `devhelp setup --yes`.
    pub setup: bool,
}

impl PreApprovals {
    /// Each grant is tied to its task as that is defined now, so a later edit of the task voids it.
    pub fn grants(&self, env: &RequestEnv) -> Result<Vec<Grant>, BadInput> {
        let workspace = env.workspace();
        let grant = |scope, fingerprint| Grant {
            scope,
            fingerprint,
            expiry: Expiry::Request,
        };
        let mut grants = Vec::new();
        if self.changes {
            grants.push(grant(Scope::Changes, String::new()));
        }
        if self.setup {
            grants.push(grant(Scope::Typed, setup::YES_FINGERPRINT.to_owned()));
        }
        for host in &self.hosts {
            let Some(address) = host::parse(host) else {
                bad_input!("--allow-host takes {}", host::EXAMPLES);
            };
            grants.push(grant(
                Scope::Host { address, task: None },
                ALLOW_HOST_FINGERPRINT.to_owned(),
            ));
        }
        for name in &self.tasks {
            let task = env
                .catalog()
                .find(name, &workspace.relative_dir())
                .map_err(|why| BadInput(format!("--allow: {why}")))?;
            let fingerprint = env.catalog().fingerprint(&workspace.root, task);
            grants.push(grant(Scope::Task { task: task.id.clone() }, fingerprint));
        }
        if let Some(subject) = &self.typed
            && let Some(fingerprint) = fingerprint_of(env, subject)
        {
            grants.push(grant(Scope::Typed, fingerprint));
        }
        Ok(grants)
    }
}

/// Returns `None` for a request that the gate will refuse anyway.
fn fingerprint_of(env: &RequestEnv, subject: &Subject) -> Option<String> {
    // A task may have no plan yet, because the user is still to be asked for a parameter.
    if let Subject::Task(call) = subject {
        let task = env.catalog().find(&call.task, &env.workspace().relative_dir()).ok()?;
        return Some(env.catalog().fingerprint(&env.workspace().root, task));
    }
    Some(Plan::new(env, &env.index, subject, "").ok()?.fingerprint)
}
