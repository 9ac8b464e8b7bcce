//! The yeses that come with a request as flags.

use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_sandbox::gateway::LOCALHOST;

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
            let address = parse_address(host)?;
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

/// Returns `HOST` or `HOST:PORT` as a connection's target is spelled.
fn parse_address(text: &str) -> Result<String, BadInput> {
    let text = text
        .to_lowercase()
        .replace("127.0.0.1", LOCALHOST)
        .replace("[::1]", LOCALHOST);
    let (host, port) = text
        .split_once(':')
        .map_or((&*text, None), |(host, port)| (host, Some(port)));
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        && host
            .rsplit_once('.')
            .is_some_and(|(_, last)| last.starts_with(char::is_alphabetic));
    match port.map(str::parse::<u16>) {
        Some(Ok(port)) if is_name || host == LOCALHOST => Ok(format!("{host}:{port}")),
        None if is_name => Ok(text.clone()),
        _ => bad_input!(
            "--allow-host takes a name such as pypi.org or pypi.org:443, or a local port such as localhost:5432"
        ),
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
