//! The checks of a dispatch that only a command on an engine has.

use anyhow::Result;
use devhelp_base::config::engines::Engine;
use devhelp_proto::decision::Approver;

use super::Dispatch;
use crate::engine;
use crate::grants::Scope;
use crate::result::DispatchResult;

impl Dispatch<'_> {
    /// Returns how the request ends if its task has chosen an engine, and may not.
    pub(super) async fn check_choice_of_engine(&self) -> Result<Option<DispatchResult>> {
        let ctx = self.ctx;
        let name_of = |engine: Option<&Engine>| engine.map(|engine| engine.name.clone());
        match engine::of_task(ctx, &self.plan) {
            Ok(None) => Ok(None),
            Ok(Some(own)) if name_of(own.as_ref()) == name_of(ctx.engine()) => {
                if own.is_none() || ctx.options.dry_run {
                    return Ok(None);
                }
                self.approval_request(ctx.sandbox.tier).trust_choice_of_engine().await
            }
            Ok(Some(_)) | Err(_) => {
                let reason = "the task's `engine` changed meanwhile. Run it again";
                Ok(Some(DispatchResult::Refused(reason.to_owned())))
            }
        }
    }

    /// Returns how the request ends if its engine cannot take the command.
    pub(super) async fn reach_engine(&self) -> Result<Option<DispatchResult>> {
        let ctx = self.ctx;
        if ctx.engine().is_none() {
            return Ok(None);
        }
        let is_setup_with_yes = ctx.setup_step.as_ref().is_some_and(|step| step.by == Approver::YesFlag);
        let has_yes = is_setup_with_yes || ctx.grants()?.covers(&Scope::Typed, &self.plan.fingerprint);
        engine::reach(&self.record, has_yes).await
    }

    /// A job shares its user with every other command there, so secrets and jobs never meet.
    pub(super) fn keep_secrets_from_jobs(&self) -> Option<DispatchResult> {
        let link = self.ctx.sandbox.link()?;
        self.plan.declared().filter(|declared| !declared.secrets.is_empty())?;
        let place = &link.place;
        let reason = if self.is_job {
            format!("a job on {place} cannot have secrets. Start it with `--sandbox local`")
        } else {
            link.access_of_jobs()?;
            format!("a job on {place} could read this task's secrets. Stop it first, with `devhelp jobs stop`")
        };
        Some(DispatchResult::Refused(reason))
    }
}
