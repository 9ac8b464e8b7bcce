//! Runs a command once more, unasked, if it failed for want of something that needs no yes.

use anyhow::Result;
use devhelp_sandbox::working_copy::Lifetime;
use devhelp_sandbox::{Sandbox, Tier};

use super::Dispatch;
use crate::approval::Approval;
use crate::request::Escalation;
use crate::result::FreeRemedy;
use crate::run::{self, FinishedRun};

/// What earlier runs of a dispatch have shown that its command needs. Neither gives it more access.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub struct Wants {
    pub copy: bool,
    pub terminal: bool,
}

impl Dispatch<'_> {
    pub(super) fn sandbox_for_run(&self, approval: &Approval) -> Sandbox {
        let sandbox = &self.ctx.sandbox;
        if self.wants.copy {
            return sandbox.lowered_to(Tier::Copy);
        }
        let may_stay_in_place = self.request.escalate != Some(Escalation::Write);
        if may_stay_in_place && run::builds_in_place(self.ctx, &self.plan, approval.permissions) {
            return sandbox.lowered_to(Tier::ReadOnly);
        }
        sandbox.clone()
    }

    /// Only the user's own request for a task gets their terminal while it is confined.
    pub(super) fn may_have_confined_terminal(&self) -> bool {
        let ctx = self.ctx;
        let is_unattended = ctx.replay.is_some() || ctx.setup_step.is_some() || !self.needed_by.is_empty();
        self.plan.task.is_some() && !ctx.actor.is_llm() && !is_unattended && ctx.env.caller.window.is_some()
    }

    /// Returns whether `run` is to be repeated. The user has then been told why.
    pub(super) async fn prepare_second_run(&mut self, run: &FinishedRun) -> Result<bool> {
        let ctx = self.ctx;
        // What it did over a connection must not happen twice. A setup's steps are made to be repeated.
        if run.may_have_connected && ctx.setup_step.is_none() {
            return Ok(false);
        }
        let remedy = run.report.offer.as_ref().and_then(|offer| offer.free_remedy);
        let why = if remedy == Some(FreeRemedy::Terminal) && !self.wants.terminal && self.may_have_confined_terminal() {
            self.wants.terminal = true;
            "It needs a terminal, so it runs again with yours."
        } else if self.wants.copy || !run.held_back.is_empty() || ctx.sandbox.lifetime() == Lifetime::Session {
            return Ok(false);
        } else if run.was_refused_write {
            self.wants.copy = true;
            "It has to write among your files, so it runs again on a copy."
        } else if remedy == Some(FreeRemedy::Copy) && self.can_have_copy().await? {
            self.wants.copy = true;
            "An overlay cannot make that change, so it runs again on a full copy."
        } else {
            return Ok(false);
        };
        ctx.notice(why).await?;
        Ok(true)
    }

    async fn can_have_copy(&self) -> Result<bool> {
        let inputs = self.ctx.env.sandbox_inputs();
        Ok(self.ctx.gate.sandboxes.choose_up_to(&inputs, Tier::Copy).await?.tier == Tier::Copy)
    }
}
