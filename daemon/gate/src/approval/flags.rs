//! The yeses that come with a request as flags.

use devhelp_proto::exit::BadInput;

use crate::env::RequestEnv;
use crate::grants::{Expiry, Grant, Scope};
use crate::plan::Plan;
use crate::request::Subject;

#[derive(Default)]
pub struct PreApprovals {
    /// The tasks that `--allow` names.
    pub tasks: Vec<String>,
    /// `--allow-changes`
    pub changes: bool,
    /// The request that the user typed with `--yes`.
    pub typed: Option<Subject>,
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
        for name in &self.tasks {
            let task = env
                .catalog()
                .find(name, &workspace.relative_dir())
                .map_err(|why| BadInput(format!("--allow: {why}")))?;
            let fingerprint = env.catalog().fingerprint(&workspace.root, task);
            grants.push(grant(Scope::Task { task: task.id.clone() }, fingerprint));
        }
        // A request that has no plan needs no grant, since the gate will refuse it.
        if let Some(subject) = &self.typed
            && let Ok(plan) = Plan::new(env, &env.index, subject, "")
        {
            grants.push(grant(Scope::Typed, plan.fingerprint));
        }
        Ok(grants)
    }
}
