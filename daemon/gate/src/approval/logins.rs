//! Which registry logins go with the yes to an install.

use anyhow::Result;
use devhelp_proto::question::{Label, Part};
use devhelp_sandbox::Permissions;
use devhelp_sandbox::spec::Logins;

use crate::context::TurnContext;
use crate::plan::Plan;

/// Only the repository's own install task gets any, and only while no model has changed what it would run.
pub fn logins_for(ctx: &TurnContext, plan: &Plan, permissions: Permissions) -> Result<Logins> {
    let is_confined_install = plan.is_install_task() && permissions.network && !permissions.unconfined;
    if !is_confined_install
        || ctx.sandbox.engine().is_some()
        || plan.is_model_authored(&ctx.actor)
        || ctx.has_unseen_changes()?
        || ctx.has_unseen_draft()?
    {
        return Ok(Logins::default());
    }
    let command = plan.command.argv.join(" ");
    let words: Vec<&str> = command.split(|c: char| !c.is_alphanumeric()).collect();
    Ok(Logins::for_install(&ctx.env.sandbox_inputs(), &words))
}

pub fn describe_logins(logins: &Logins) -> Option<String> {
    let names = Vec::from_iter(logins.names.iter().map(String::as_str));
    (!names.is_empty()).then(|| format!("the install gets your login for {}", names.join(", ")))
}

pub fn warn_of_logins(logins: &Logins) -> Option<Part> {
    describe_logins(logins).map(|warning| Part::field(Label::Warning, warning))
}
