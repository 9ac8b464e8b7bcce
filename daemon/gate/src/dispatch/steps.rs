//! The steps of a dispatch. Each does one thing, and returns the next.

use anyhow::{Result, bail};
use devhelp_base::event::{Event, Suspended};
use devhelp_proto::decision::Approver;
use devhelp_proto::exit::BadInput;
use devhelp_proto::question::{Label, Part};
use devhelp_proto::text::command_line;
use devhelp_sandbox::working_copy::Lifetime;
use devhelp_sandbox::{Permissions, Tier};
use devhelp_workspace::changes::{BuildOutput, Change};
use devhelp_workspace::folders::Folder;

use super::{Approved, Dispatch, Step, dispatch_one, label_of_plan, resolve};
use crate::approval::{ApprovalRequest, ApprovalResult};
use crate::context::Actor;
use crate::draft;
use crate::pending::CapturedRun;
use crate::plan::Plan;
use crate::request::{Escalation, Request, Subject};
use crate::result::{ChangeOutcome, DispatchResult, Offer, describe_discarded_writes};
use crate::review::{Completion, Review};
use crate::run::{self, FinishedRun, RunResult, Suspicion};

impl Dispatch<'_> {
    /// Each needed task is a dispatch of its own, and so passes the gate like any other.
    pub(super) async fn meet_needs(&mut self) -> Result<Step> {
        // The needed tasks go to this task's engine too, so that choice must be trusted before any of them runs.
        if let Some(result) = self.check_choice_of_engine().await? {
            return Ok(Step::Done(result));
        }
        let task = self.plan.task_id().unwrap_or_default().to_owned();
        let mut needed_by = self.needed_by.to_vec();
        needed_by.push(task.clone());

        for need in &self.plan.needs {
            if self.passed_needs.contains(need) {
                continue;
            }
            let request = Request {
                call: self.request.call.clone(),
                ..Request::new(Subject::Task(need.clone()))
            };
            let result = dispatch_one(self.ctx, &request, &needed_by, self.passed_needs, None).await?;
            if !result.went_well() {
                return Ok(Step::Done(DispatchResult::NeedUnmet {
                    task,
                    need: need.task.clone(),
                    because: Box::new(result),
                }));
            }
            self.passed_needs.push(need.clone());
        }
        Ok(Step::Begin)
    }

    pub(super) async fn begin(&mut self) -> Result<Step> {
        self.record.resume_point.fingerprint = self.plan.fingerprint.clone();
        self.record.resume_point.passed_needs = self.passed_needs.clone();

        if self.ctx.options.dry_run {
            self.ctx
                .emit(Event::WouldRun(self.plan.announcement(&self.record)))
                .await?;
            return Ok(Step::Done(DispatchResult::Previewed(command_line(
                &self.plan.command.argv,
            ))));
        }
        match self.take_run_from_before_restart() {
            Some(captured) => self.resume(captured).await,
            None => Ok(Step::Approve),
        }
    }

    pub(super) async fn approve(&mut self) -> Result<Step> {
        let ctx = self.ctx;
        if let Some(result) = self.reach_engine().await?.or_else(|| self.keep_secrets_from_jobs()) {
            return Ok(Step::Done(result));
        }
        if self.is_job
            && let Some(step) = self.place_job()?
        {
            return Ok(step);
        }
        let sandbox = if !self.is_job {
            ctx.sandbox.clone()
        } else if ctx.sandbox.lifetime() == Lifetime::Session {
            return Ok(Step::Done(DispatchResult::Refused(
                "a scratch session runs no jobs".to_owned(),
            )));
        } else if ctx.sandbox.engine().is_some() {
            ctx.sandbox.without_draft()
        } else {
            // Such a job is not rehearsed: its changes would wait for an end that does not come.
            ctx.gate
                .sandboxes
                .choose_up_to(&ctx.env.sandbox_inputs(), Tier::ReadOnly)
                .await?
        };
        let request = self.approval_request(sandbox.tier);
        if ctx.is_planning() && (self.is_job || request.permissions_after_yes(self.request.escalate)?.writes_in_place())
        {
            return Ok(Step::Done(DispatchResult::Refused(
                draft::NOT_WHILE_PLANNING.to_owned(),
            )));
        }
        let mut approval = match request.approve(self.request.escalate).await? {
            ApprovalResult::Approved(approval) => approval,
            ApprovalResult::Denied(result) => return Ok(Step::Done(result)),
        };

        // Such a command sees only the real files.
        if (self.is_job || approval.permissions.unconfined) && draft::is_open(ctx) {
            if let Some(refusal) = draft::apply_before(&self.record, &self.plan, None).await?.refusal() {
                return Ok(Step::Done(refusal));
            }
            approval.has_waited = true;
        }
        Ok(Step::Recheck(Approved { approval, sandbox }))
    }

    /// A question can wait for hours, and a needed task can rewrite files. What runs must be what was approved.
    pub(super) async fn recheck(&mut self, approved: Approved) -> Result<Step> {
        let has_waited = approved.approval.has_waited;
        if has_waited || !self.plan.needs.is_empty() {
            let fresh = match resolve(self.ctx, &self.record.id, self.request, self.needed_by).await? {
                Ok(plan) => plan,
                Err(BadInput(reason)) => return Ok(Step::Done(DispatchResult::Refused(reason))),
            };
            if fresh.fingerprint != self.plan.fingerprint {
                return self.start_over_with(fresh, has_waited).await;
            }
            self.plan = fresh;
        }

        // An idle link is closed after a while.
        if self.ctx.sandbox.link().is_some_and(|link| !link.is_open())
            && let Some(result) = self.reach_engine().await?
        {
            return Ok(Step::Done(result));
        }

        // A job may have started there while the question waited.
        if let Some(refusal) = self.keep_secrets_from_jobs() {
            return Ok(Step::Done(refusal));
        }

        if self.ctx.cancel.is_cancelled() {
            Ok(Step::Done(DispatchResult::Cancelled))
        } else if self.is_job {
            Ok(Step::StartJob(approved))
        } else {
            Ok(Step::Run(approved))
        }
    }

    pub(super) async fn start_over_with(&mut self, changed: Plan, has_waited: bool) -> Result<Step> {
        self.plan = changed;
        self.record.label = label_of_plan(&self.plan);
        if has_waited {
            self.passed_needs.clear();
        }
        self.ctx
            .notice("The task changed meanwhile, so it is checked again.")
            .await?;
        Ok(Step::MeetNeeds)
    }

    pub(super) async fn run(&mut self, approved: Approved) -> Result<Step> {
        let approval = approved.approval;
        self.had_unreviewed_effects = approval.allows_lasting_changes();

        // A command that is no task gets the user's terminal only if it was let out of the sandbox on purpose.
        let was_let_out = self.largest_offer.or(self.request.escalate) == Some(Escalation::Unconfined);
        let uses_terminal = if approval.permissions.unconfined {
            approval.by != Approver::Trust && (self.plan.task.is_some() || was_let_out)
        } else {
            let is_interactive = Suspicion::of(&self.plan, approval.permissions.network) == Suspicion::Strong;
            self.may_have_confined_terminal() && (is_interactive || self.wants.terminal)
        };
        let can_lend_terminal = self.ctx.sandbox.engine().is_none();
        let window = approval
            .window
            .or(self.ctx.env.caller.window)
            .filter(|_| uses_terminal && can_lend_terminal);

        let sandbox = self.sandbox_for_run(&approval);
        let run = match run::run(&self.record, &self.plan, &approval, &sandbox, window).await? {
            RunResult::Finished(run) => run,
            RunResult::Cancelled => return Ok(Step::Done(DispatchResult::Cancelled)),
            RunResult::RestartAsJob(address) => {
                self.server_address = Some(address);
                self.is_job = true;
                return Ok(Step::Approve);
            }
        };
        // A replay gets no more access, and its changes go with its working copy.
        if self.ctx.replay.is_some() {
            return Ok(Step::Done(DispatchResult::Ran(run.report)));
        }
        if self.prepare_second_run(&run).await? {
            return Ok(Step::Run(Approved { approval, sandbox }));
        }
        match run.report.offer.clone() {
            // A language model is told of the offer in its result, and decides for itself.
            Some(offer) if !self.ctx.actor.is_llm() && Some(offer.escalation) > self.largest_offer => Ok(Step::Offer {
                run,
                offer,
                ran_with: Some(approval.permissions),
            }),
            _ => Ok(Step::Review(run)),
        }
    }

    pub(super) async fn offer(
        &mut self,
        mut run: FinishedRun,
        offer: Offer,
        ran_with: Option<Permissions>,
    ) -> Result<Step> {
        self.largest_offer = Some(offer.escalation);
        self.record.resume_point.captured_run = capture(&run, Some(offer.clone()));
        let accepted = self.approval_request(self.ctx.sandbox.tier).approve_offer(&offer).await;
        self.record.resume_point.captured_run = None;

        match keep_if_suspended(&mut run, accepted)? {
            // With the same permissions, it would only fail again.
            Some(approval) if Some(approval.permissions) != ran_with => Ok(Step::Recheck(Approved {
                approval,
                sandbox: self.ctx.sandbox.clone(),
            })),
            // Whoever has just said no needs no advice on how to say yes.
            None if self.ctx.can_ask() => {
                run.report.offer = None;
                Ok(Step::Review(run))
            }
            _ => Ok(Step::Review(run)),
        }
    }

    pub(super) async fn review(&mut self, mut run: FinishedRun) -> Result<Step> {
        // A session's copy is reviewed as a whole, by `devhelp apply`.
        let is_reviewed_later = self.ctx.sandbox.lifetime() == Lifetime::Session;
        if self.ctx.works_in_draft() {
            draft::note_temp_files(self.ctx, &self.plan)?;
        }
        if is_reviewed_later || (run.held_back.is_empty() && run.copy.is_unchanged()) {
            return Ok(Step::Done(DispatchResult::Ran(run.report)));
        }

        let install_yes = self.yes_to_install(&mut run).await?;
        let reviewed = if self.ctx.works_in_draft() {
            let drafted = draft::add_run(&self.record, &self.plan, run.copy.as_ref(), &run.report).await?;
            match install_yes {
                Some(by) if drafted.went_well() => draft::apply_install(&self.record, by).await?.unwrap_or(drafted),
                _ => drafted,
            }
        } else if run.held_back.is_empty() {
            self.record.resume_point.captured_run = capture(&run, None);
            let mut review = self.review_of(&run)?;
            review.approved_if_lossless = review.approved_if_lossless.or(install_yes);
            let reviewed = review.review_copy(run.copy.as_mut(), &self.plan.index).await;
            keep_if_suspended(&mut run, reviewed)?
        } else {
            // What was held back is known only in memory, so after a restart the command has to run again.
            let deletions = std::mem::take(&mut run.held_back);
            self.review_of(&run)?
                .review_deletions(deletions, &self.plan.index)
                .await?
        };

        let mut report = run.report;
        report.changes = match (report.changes, reviewed) {
            (ChangeOutcome::Failed(dropped), ChangeOutcome::Nothing) => ChangeOutcome::Failed(dropped),
            (ChangeOutcome::Failed(dropped), ChangeOutcome::Applied(summary)) => {
                ChangeOutcome::Failed(format!("Applied: {summary}. {dropped}"))
            }
            (ChangeOutcome::Failed(dropped), drafted @ ChangeOutcome::Drafted(_)) => {
                ChangeOutcome::Failed(format!("{drafted} {dropped}"))
            }
            (_, reviewed) => reviewed,
        };
        for note in self.record.take_notes_for_model() {
            run::append_note(&mut report.output, &note);
        }
        Ok(Step::Done(DispatchResult::Ran(report)))
    }

    /// Who let the run download, if that yes also covers what it wrote: the work of the repository's install task, or
    /// dependencies alone. What was installed for a draft's changes waits with them.
    async fn yes_to_install(&self, run: &mut FinishedRun) -> Result<Option<Approver>> {
        let ctx = self.ctx;
        let Some(by) = run.network_approver.filter(|_| run.report.outcome.passed()) else {
            return Ok(None);
        };
        if ctx.is_planning() || ctx.draft_state()?.has_changes {
            return Ok(None);
        }
        if self.plan.is_install_task() && !self.plan.is_model_authored(&ctx.actor) {
            return Ok(Some(by));
        }
        // Only someone who was asked has seen the command.
        if by != Approver::User {
            return Ok(None);
        }
        let index = &self.plan.index;
        let pending = run.copy.changes(index, &ctx.gate.undo).await?;
        let mut build_output = BuildOutput::new(index, ctx.gate.undo.provenance(index));
        let changes = &pending.set.changes;
        let is_dependency = |change: &Change| {
            let mut names = change.path.strip_prefix(&index.root).into_iter().flatten();
            names.any(|name| Folder::named(name) == Some(Folder::Dependencies)) && build_output.is_generated(change)
        };
        let is_install = !changes.is_empty() && changes.iter().all(is_dependency);
        Ok(is_install.then_some(by))
    }

    /// The run whose question waited through a restart, if this is its request.
    fn take_run_from_before_restart(&self) -> Option<CapturedRun> {
        // The task may have been made a job meanwhile, and a job is never rehearsed.
        if self.is_job {
            return None;
        }
        // Both sides are masked as whole lines, since that finds more than masking each word does.
        let command = self.ctx.mask(&self.plan.masked_command_line(&self.record));
        let is_this_command = |captured: &mut CapturedRun| {
            // A temporary script has a new name each time, so only a task's command can be compared.
            self.plan.task.is_none() || self.ctx.mask(&captured.report.command) == command
        };
        self.ctx
            .answered
            .lock()
            .as_mut()?
            .pending
            .captured_run
            .take_if(is_this_command)
    }

    async fn resume(&mut self, captured: CapturedRun) -> Result<Step> {
        if let Some(copy) = self.ctx.gate.sandboxes.reopen(captured.copy) {
            let run = FinishedRun {
                report: Box::new(captured.report),
                copy,
                held_back: Vec::new(),
                network_approver: None,
                may_have_connected: true,
                was_refused_write: false,
            };
            return Ok(match captured.offer {
                Some(offer) => Step::Offer {
                    run,
                    offer,
                    ran_with: None,
                },
                None => Step::Review(run),
            });
        }

        // The answer was about changes that are gone, so it must not count for new ones.
        let answered = self.ctx.answered.lock().take();
        if answered.is_some_and(|answered| answered.reply.is_no()) {
            bail!("the machine has restarted, so those changes are gone anyway. Nothing was applied");
        }
        self.ctx
            .notice("The machine has restarted, so the rehearsed changes are gone, and the request starts again.")
            .await?;
        Ok(Step::Approve)
    }

    pub(super) fn approval_request(&self, tier: Tier) -> ApprovalRequest<'_> {
        ApprovalRequest {
            record: &self.record,
            plan: &self.plan,
            tier,
            reason: self.request.reason.as_deref(),
            is_typed: self.is_typed(),
        }
    }

    fn review_of(&self, run: &FinishedRun) -> Result<Review<'_>> {
        let ctx = self.ctx;
        let outcome = &run.report.outcome;
        let mut source = self.plan.describe(self.request.reason.as_deref());
        if !outcome.passed() {
            source.push(Part::field(Label::Note, format!("the command {outcome}")));
        }
        Ok(Review {
            approved_in_advance: self
                .plan
                .approved_by_flag(&ctx.grants()?, &ctx.actor, ctx.has_unseen_changes()?),
            approved_if_lossless: ctx.setup_step_for(&self.plan).map(|step| step.by),
            is_typed: self.is_typed(),
            is_model_authored: self.plan.is_model_authored(&ctx.actor),
            discarded_writes: describe_discarded_writes(&outcome.discarded_writes),
            completion: Completion::of(outcome),
            ..Review::new(&self.record, run.report.command.clone(), source)
        })
    }

    /// Whether the user typed this very request. A task that it needs was not typed.
    fn is_typed(&self) -> bool {
        self.ctx.actor == Actor::User && self.needed_by.is_empty()
    }
}

fn capture(run: &FinishedRun, offer: Option<Offer>) -> Option<CapturedRun> {
    Some(CapturedRun {
        copy: run.copy.save()?,
        report: (*run.report).clone(),
        offer,
    })
}

/// When the daemon stops with the question open, the run's files must stay for the next daemon.
fn keep_if_suspended<T>(run: &mut FinishedRun, result: Result<T>) -> Result<T> {
    if result.as_ref().is_err_and(|error| error.is::<Suspended>()) {
        run.copy.leave_on_disk();
    }
    result
}
