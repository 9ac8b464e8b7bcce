//! The steps of a dispatch that only a job has.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use devhelp_proto::exit::BadInput;
use devhelp_sandbox::Tier;

use super::{Approved, Dispatch, Step, resolve};
use crate::jobs::Job;
use crate::result::DispatchResult;
use crate::run::{self, JobFiles, JobPorts, JobStart};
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
            let is_outdated = misses_draft || !twin.runs_definition_of(&self.plan);
            // Starting it again is how a user gets asked about a port that it wanted later.
            let wants_more =
                !twin.refused_ports.lock().is_empty() || self.request.escalate > twin.origin.request.escalate;
            let is_own = turn_jobs::is_own(ctx, &twin);
            if !((is_outdated && is_own) || (wants_more && (is_own || !ctx.actor.is_llm()))) {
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

    pub(super) async fn start_job(&mut self, Approved { approval, mut sandbox }: Approved) -> Result<Step> {
        let ctx = self.ctx;
        let replaces = self.replaces.take();
        let last_address = self.server_address.take().or_else(|| replaces.as_ref()?.address(None));
        let is_server = last_address.is_some() || self.plan.seems_to_serve();
        let files = if sandbox.draft().is_some() {
            JobFiles::Draft
        } else if sandbox.engine().is_some() {
            JobFiles::Copy
        } else if approval.permissions.writes_in_place() {
            JobFiles::Real { writes: Vec::new() }
        } else {
            let writes = run::approve_writes(&self.record, &self.plan, is_server).await?;
            JobFiles::Real { writes }
        };
        // What a job was allowed to write is meant to be kept, and a copy would lose it.
        let can_use_copy = ctx.sandbox.tier.rehearses()
            && !approval.permissions.writes_in_place()
            && files == JobFiles::Real { writes: Vec::new() };
        let mut start = JobStart {
            files,
            ports: JobPorts::default(),
            request: self.request.clone(),
            last_address,
            replaces,
        };

        // Only a start shows what a server needs. Each further one has a new port or the copy, so this ends.
        let mut last_result = None;
        loop {
            let earlier = turn_jobs::earlier_runs(&self.record, &self.plan);
            let needs_copy = |job: &Arc<Job>| {
                let was_refused_write = is_server && job.was_refused_write.load(Ordering::Relaxed);
                was_refused_write || job.lacked_stand_in.load(Ordering::Relaxed) || job.origin.files == JobFiles::Copy
            };
            let moves_to_copy = can_use_copy && start.files != JobFiles::Copy && earlier.iter().any(needs_copy);
            let mut wanted = BTreeSet::new();
            for job in &earlier {
                wanted.extend(job.refused_ports.lock().union(&job.origin.ports.allowed));
            }
            let port_count = start.ports.allowed.len();
            // Any other job may have done a part of its work, and must not run twice.
            if (last_result.is_none() || is_server) && sandbox.engine().is_none() {
                start.ports.decide(&self.record, &self.plan, &approval, wanted).await?;
            }

            if let Some(result) = last_result {
                if !moves_to_copy && start.ports.allowed.len() == port_count {
                    return Ok(Step::Done(result));
                }
                let why = if moves_to_copy {
                    "on a copy, where it can write among your files and finds a stand-in for .env"
                } else {
                    "with that port"
                };
                ctx.notice(format!("It starts again {why}.")).await?;
                start.replaces = earlier.into_iter().find(|job| job.id == self.record.id);
            }
            // A question can wait for hours. What runs must be what was approved.
            if let Some(step) = self.step_if_task_changed().await? {
                self.replaces = start.replaces;
                return Ok(step);
            }
            if moves_to_copy {
                start.files = JobFiles::Copy;
                sandbox = ctx
                    .gate
                    .sandboxes
                    .choose_up_to(&ctx.env.sandbox_inputs(), Tier::Rehearsal)
                    .await?;
            }
            last_result = Some(run::start_job(&self.record, &self.plan, &approval, &sandbox, start.clone()).await?);
        }
    }

    async fn step_if_task_changed(&mut self) -> Result<Option<Step>> {
        let fresh = match resolve(self.ctx, &self.record.id, self.request, self.needed_by).await? {
            Ok(plan) => plan,
            Err(BadInput(reason)) => return Ok(Some(Step::Done(DispatchResult::Refused(reason)))),
        };
        if fresh.fingerprint == self.plan.fingerprint {
            return Ok(None);
        }
        self.start_over_with(fresh, true).await.map(Some)
    }
}
