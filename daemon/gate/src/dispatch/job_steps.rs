//! The steps of a dispatch that only a job has.

use anyhow::Result;
use devhelp_sandbox::Tier;

use super::{Approved, Dispatch, Step};
use crate::run::{self, JobFiles, JobStart};
use crate::{draft, turn_jobs};

impl Dispatch<'_> {
    /// Returns the next step if the job runs already, or is to follow the draft. Neither needs a question.
    pub(super) fn place_job(&mut self) -> Result<Option<Step>> {
        let ctx = self.ctx;
        let has_draft = draft::is_open(ctx) && !ctx.is_planning();
        if self.replaces.is_none()
            && let Some(twin) = turn_jobs::find_twin(&self.record, &self.plan, self.request)
        {
            let misses_draft = !twin.follows_draft() && ctx.draft_state()?.has_changes;
            let is_outdated = misses_draft || twin.origin.fingerprint != self.plan.fingerprint;
            if !is_outdated || !turn_jobs::is_own(ctx, &twin) {
                return Ok(Some(Step::Done(turn_jobs::already_running(ctx, &twin)?)));
            }
            self.replaces = Some(twin);
        }
        if !has_draft {
            return Ok(None);
        }
        // It will run whatever the model writes later, so it can have nothing that would need a yes.
        let approval = self
            .approval_request(ctx.sandbox.tier)
            .approve_bare(self.request.escalate)?;
        Ok(approval.map(|approval| {
            Step::Recheck(Approved {
                approval,
                sandbox: ctx.sandbox.clone(),
            })
        }))
    }

    pub(super) async fn start_job(&mut self, Approved { approval, sandbox }: Approved) -> Result<Step> {
        let ctx = self.ctx;
        let (record, plan) = (&self.record, &self.plan);
        let replaces = self.replaces.take();
        let last_address = self.server_address.take().or_else(|| replaces.as_ref()?.address(None));
        let is_server = last_address.is_some() || plan.seems_to_serve();
        let files = if sandbox.draft().is_some() {
            JobFiles::Draft
        } else if approval.permissions.writes_in_place() {
            JobFiles::Real { writes: Vec::new() }
        } else {
            let writes = run::approve_writes(record, plan, is_server).await?;
            JobFiles::Real { writes }
        };
        // What a job was allowed to write is meant to be kept, and a copy would lose it.
        let can_use_copy = is_server
            && ctx.sandbox.tier == Tier::Rehearsal
            && !approval.permissions.writes_in_place()
            && files == JobFiles::Real { writes: Vec::new() };
        let mut start = JobStart {
            files,
            request: self.request.clone(),
            last_address,
            replaces,
        };

        if !(can_use_copy && turn_jobs::needs_copy(record, plan)) {
            let result = run::start_job(record, plan, &approval, &sandbox, start.clone()).await?;
            if !(can_use_copy && turn_jobs::needs_copy(record, plan)) {
                return Ok(Step::Done(result));
            }
            ctx.notice("It has to write among your files, so it starts again on a copy of them.")
                .await?;
        }
        start.files = JobFiles::Copy;
        let sandbox = ctx
            .gate
            .sandboxes
            .choose_up_to(&ctx.env.sandbox_inputs(), Tier::Rehearsal)
            .await?;
        Ok(Step::Done(
            run::start_job(record, plan, &approval, &sandbox, start).await?,
        ))
    }
}
