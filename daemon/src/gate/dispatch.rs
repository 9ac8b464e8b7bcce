//! One command's way through the gate: resolved, cleared, run, and its changes reviewed.

use anyhow::Result;
use devhelp_base::event::{Answer, Event, Suspended};
use devhelp_proto::text::command_line;
use devhelp_sandbox::spec::{RunDir, Tier};
use devhelp_workspace::tasks::FILE;
use serde_json::{Value, json};

use super::consent::{Clearance, Consent};
use super::execute::{Executed, execute};
use super::grants::Grants;
use super::parked::{HeldRun, Offered, Passed, this_boot};
use super::plan::Plan;
use super::record::Record;
use super::review::{Captured, Completion, Review};
use super::verdict::{Fate, Report, lost_writes};
use super::{Escalation, Request, Subject, Verdict, background, question};
use crate::tally::{Attempt, Scope};
use crate::work::{Actor, Work};

const DEEPEST_NEED: usize = 32;

pub struct Dispatch<'a> {
    record: Record<'a>,
    work: &'a Work,
    request: &'a Request,
    /// The tasks that wait for this one.
    needed_by: Vec<String>,
    /// It has run, after a yes, with access whose effects are never reviewed.
    was_lasting: bool,
}

impl<'a> Dispatch<'a> {
    pub fn new(work: &'a Work, request: &'a Request) -> Self {
        Self {
            record: Record::new(work),
            work,
            request,
            needed_by: Vec::new(),
            was_lasting: false,
        }
    }

    /// `passed` holds the needs that have already run, so that a shared one runs once.
    pub async fn carry_out(mut self, passed: &mut Vec<Passed>) -> Result<Verdict> {
        let resolved = self.resolve().await?;
        let plan = resolved.as_ref().ok();
        let details = json!({
            "script": plan.and_then(|plan| Some(&plan.script.as_ref()?.content)),
            "stdin": plan.and_then(|plan| plan.stdin.as_ref()),
            "env": plan.filter(|plan| !plan.env.is_empty()).map(|plan| Vec::from_iter(plan.env.keys())),
            "escalate": self.request.escalate,
            "background": self.request.background.then_some(true),
            "reason": self.request.reason,
            "needed_by": self.needed_by.last(),
        });
        self.record
            .open(self.label_for(plan), details, self.request.call.as_deref())?;
        let attempt = plan.map(|plan| self.attempt(plan));
        let verdict = match resolved {
            // Needs recurse from here, since the frames of `pass` are too large to stack that deep.
            Ok(plan) => match self.meet_needs(&plan, passed).await {
                Ok(None) => self.pass(plan, passed).await,
                Ok(Some(unmet)) => Ok(unmet),
                Err(error) => Err(error),
            },
            Err(reason) => Ok(Verdict::Refused(reason)),
        };
        if let (Some(attempt), Ok(verdict)) = (attempt, &verdict) {
            self.work.tally.score.lock().record_run(
                Attempt {
                    was_lasting: self.was_lasting,
                    ..attempt
                },
                verdict,
            );
        }
        self.record.close(verdict)
    }

    fn attempt(&self, plan: &Plan) -> Attempt {
        const LONGEST_NAME: usize = 120;
        if let Some(task) = &plan.task {
            let name = command_line(&[std::slice::from_ref(&task.id), &plan.args].concat());
            let scope = Scope::of_task(&plan.index, task, &plan.args);
            return Attempt {
                key: name.clone(),
                name,
                is_task: true,
                scope,
                was_lasting: false,
            };
        }
        // Masked first, so that the cut never leaves half a secret.
        let mut name = self.work.mask(&command_line(&plan.argv));
        let end = name
            .find('\n')
            .unwrap_or(name.len())
            .min(name.floor_char_boundary(LONGEST_NAME));
        if end < name.len() {
            name.replace_range(end.., "…");
        }
        let scope = Scope::of_command(&plan.index, &plan.argv, &plan.dir);
        Attempt {
            key: plan.fingerprint.clone(),
            name,
            is_task: false,
            scope,
            was_lasting: false,
        }
    }

    /// Reads the workspace as it is now. The inner error is a reason to refuse.
    async fn resolve(&self) -> Result<Result<Plan, String>> {
        let (work, index) = (self.work, self.work.fresh_index().await?);
        Ok(
            Plan::new(&work.setting, &index, &self.request.subject, &self.record.id).and_then(|plan| {
                if plan.is_models_own(work) && !work.may_compose(&index) {
                    return Err(format!(
                        "{FILE} sets `commands = false`, so only named tasks run, with no added arguments"
                    ));
                }
                match plan.task_id() {
                    Some(id) if self.needed_by.iter().any(|other| other == id) => Err(format!(
                        "the `needs` in {FILE} go round in a circle: {} → {id}",
                        self.needed_by.join(" → ")
                    )),
                    _ if self.needed_by.len() > DEEPEST_NEED => Err(format!(
                        "the `needs` in {FILE} are nested more than {DEEPEST_NEED} deep"
                    )),
                    _ => Ok(plan),
                }
            }),
        )
    }

    async fn pass(&mut self, mut plan: Plan, passed: &mut Vec<Passed>) -> Result<Verdict> {
        let work = self.work;
        let mut is_job = self.request.background
            || plan
                .task
                .iter()
                .flat_map(|task| &task.declared)
                .any(|declared| declared.background);
        // The yes to an offer that followed a failure, and the largest offer so far.
        let (mut accepted, mut offered): (Option<Clearance>, _) = (None, None);
        loop {
            if let Some(unmet) = self.meet_needs(&plan, passed).await? {
                return Ok(unmet);
            }
            (self.record.fingerprint, self.record.passed) = (plan.fingerprint.clone(), passed.clone());
            if work.terms.dry_run {
                work.emit(Event::WouldRun(plan.announcement(&self.record, ""))).await?;
                return Ok(Verdict::Previewed(command_line(&plan.argv)));
            }
            if let Some((report, mut cell, offer)) = self.held_run(&plan).await? {
                if let Some(offer) = offer {
                    offered = Some(offer.0);
                    accepted = self.put_offer(&plan, &report, &mut cell, offer).await?;
                }
                if accepted.is_none() {
                    return self.review(&plan, report, cell).await;
                }
            }
            // A job is never rehearsed: its changes would wait for an end that does not come.
            let sandbox = match is_job {
                true if work.sandbox.scratch.is_some() => {
                    return Ok(Verdict::Refused("a scratch session runs no jobs".to_owned()));
                }
                true => {
                    work.daemon
                        .sandboxes
                        .choose_up_to(&work.inputs(), Tier::ReadOnly)
                        .await?
                }
                false => work.sandbox.clone(),
            };
            let clearance = match accepted.take() {
                Some(clearance) => clearance,
                None => match self
                    .consent(&plan, sandbox.tier)
                    .for_request(self.request.escalate)
                    .await?
                {
                    Ok(clearance) => clearance,
                    Err(verdict) => return Ok(verdict),
                },
            };
            // A question can wait for hours, and a needed task can rewrite files.
            if clearance.waited || !plan.needs.is_empty() {
                let agreed = plan.fingerprint;
                plan = match self.resolve().await? {
                    Ok(plan) => plan,
                    Err(reason) => return Ok(Verdict::Refused(reason)),
                };
                if plan.fingerprint != agreed {
                    self.record.label = self.label_for(Some(&plan));
                    passed.retain(|_| !clearance.waited);
                    work.notice("The task changed meanwhile, so it is checked again.")
                        .await?;
                    continue;
                }
            }
            if work.cancel.is_cancelled() {
                return Ok(Verdict::Cancelled);
            }
            if is_job {
                return background::start(&self.record, &plan, &clearance, &sandbox).await;
            }
            // Commands as data have no terminal to hang on, unless they were let out of the sandbox on purpose.
            let is_meant_for_it =
                plan.task.is_some() || offered.or(self.request.escalate) == Some(Escalation::Unconfined);
            let may_prompt = clearance.power.unconfined && clearance.by != "trust" && is_meant_for_it;
            self.was_lasting = (clearance.power.unconfined || clearance.power.write) && clearance.by != "trust";
            let Executed::Ended(report, mut cell) = execute(&self.record, &plan, &clearance, may_prompt).await? else {
                is_job = true;
                continue;
            };
            // A model that composes commands is told of the offer, and makes up its own mind.
            let offer = report.offer.map(|offer| (offer.escalation, offer.sign.to_owned()));
            let offer = offer.filter(|(escalation, _)| Some(*escalation) > offered && !work.actor.composes());
            if let Some((offer, cell)) = offer.zip(cell.as_mut()) {
                offered = Some(offer.0);
                accepted = self
                    .put_offer(&plan, &report, cell, offer)
                    .await?
                    .filter(|next| next.power != clearance.power);
                if accepted.is_some() {
                    continue;
                }
            }
            return match cell.filter(|_| work.sandbox.scratch.is_none()) {
                Some(cell) => self.review(&plan, report, cell).await,
                None => Ok(Verdict::Ran(report)),
            };
        }
    }

    async fn put_offer(
        &mut self,
        plan: &Plan,
        report: &Report,
        cell: &mut RunDir,
        offer: Offered,
    ) -> Result<Option<Clearance>> {
        self.record.held = Some(HeldRun::new(report, cell, Some(offer.clone())));
        let accepted = self
            .consent(plan, self.work.sandbox.tier)
            .for_offer(offer.0, &offer.1)
            .await;
        self.record.held = None;
        keeping_if_suspended(cell, accepted)
    }

    async fn meet_needs(&self, plan: &Plan, passed: &mut Vec<Passed>) -> Result<Option<Verdict>> {
        let task = plan.task_id().unwrap_or_default().to_owned();
        for need in &plan.needs {
            if passed.contains(need) {
                continue;
            }
            let subject = Subject::Task {
                task: need.0.clone(),
                args: need.1.clone(),
            };
            let request = Request {
                subject,
                escalate: None,
                background: false,
                reason: None,
                call: self.request.call.clone(),
            };
            let needed_by = [&self.needed_by[..], std::slice::from_ref(&task)].concat();
            let verdict = Box::pin(
                Dispatch {
                    needed_by,
                    ..Dispatch::new(self.work, &request)
                }
                .carry_out(passed),
            )
            .await?;
            if !verdict.went_well() {
                return Ok(Some(Verdict::NeedUnmet {
                    task,
                    need: need.0.clone(),
                    because: Box::new(verdict),
                }));
            }
            passed.push(need.clone());
        }
        Ok(None)
    }

    /// The run whose question waited through a restart, if this is its request.
    async fn held_run(&self, plan: &Plan) -> Result<Option<(Box<Report>, RunDir, Option<Offered>)>> {
        let command = || command_line(&plan.announcement(&self.record, "").argv);
        let is_this = |held: &mut HeldRun| held.report.command == command() || plan.task.is_none();
        let held = self
            .work
            .resumed
            .lock()
            .as_mut()
            .and_then(|resumed| resumed.parked.held.take_if(is_this));
        let Some(HeldRun {
            report,
            offer,
            cell,
            layers,
            hidden,
            since,
            boot,
        }) = held
        else {
            return Ok(None);
        };
        let cell = RunDir::reopen(cell, layers, hidden, since);
        if boot == this_boot() && cell.dir.exists() {
            return Ok(Some((Box::new(report), cell, offer)));
        }
        // The answer was to changes that are gone.
        let was_no = self
            .work
            .resumed
            .lock()
            .take()
            .is_some_and(|resumed| resumed.reply.answer == Answer::No);
        anyhow::ensure!(
            !was_no,
            "the machine has restarted, so those changes are gone anyway. Nothing was applied"
        );
        self.work
            .notice("The machine has restarted, so the rehearsed changes are gone, and the request starts again.")
            .await?;
        Ok(None)
    }

    fn consent<'b>(&'b self, plan: &'b Plan, tier: Tier) -> Consent<'b> {
        Consent {
            record: &self.record,
            plan,
            tier,
            reason: self.request.reason.as_deref(),
            is_typed: self.is_typed(),
        }
    }

    fn is_typed(&self) -> bool {
        self.work.actor == Actor::User && self.needed_by.is_empty()
    }

    async fn review(&mut self, plan: &Plan, mut report: Box<Report>, mut cell: RunDir) -> Result<Verdict> {
        let work = self.work;
        let (layers, hidden, since) = (cell.layers.clone(), cell.hidden.clone(), cell.started);
        let captured = Captured {
            index: plan.index.clone(),
            layers,
            hidden,
            since,
        };
        let held_back = std::mem::take(&mut report.held_back);
        if captured.is_empty() && held_back.is_empty() {
            return Ok(Verdict::Ran(report));
        }
        // What was held back is known only here, so after a restart the command has to run again.
        if held_back.is_empty() {
            self.record.held = Some(HeldRun::new(&report, &cell, None));
        }
        let unseen_changes = work.daemon.store.has_unseen_changes(&work.workspace().key())?;
        let mut origin = question::describe(plan, self.request.reason.as_deref());
        origin.extend(
            (!report.outcome.passed()).then(|| question::field("note", &format!("the command {}", report.outcome))),
        );
        let review = Review {
            record: &self.record,
            shows_diff: false,
            title: report.command.clone(),
            origin,
            yes_in_advance: plan.yes_in_advance(&Grants::of(work)?, work, unseen_changes),
            flag: self.is_typed().then(|| "add `--yes`".to_owned()),
            is_models_own: plan.is_models_own(work),
            lost_writes: lost_writes(&report.outcome, true),
            completion: Completion::of(&report.outcome),
        };
        let fate = if held_back.is_empty() {
            keeping_if_suspended(&mut cell, review.carry_out(&captured).await)?
        } else {
            review.delete(held_back, &plan.index).await?
        };
        report.fate = match (std::mem::take(&mut report.fate), fate) {
            (Fate::Failed(dropped), Fate::Nothing) => Fate::Failed(dropped),
            (Fate::Failed(dropped), Fate::Applied(summary)) => Fate::Failed(format!("Applied: {summary}. {dropped}")),
            (_, fate) => fate,
        };
        for notice in self.record.told.lock().drain(..) {
            report.output += &format!("\n[devhelp: {notice}]\n");
        }
        Ok(Verdict::Ran(report))
    }

    fn label_for(&self, plan: Option<&Plan>) -> Value {
        match (plan, &self.request.subject) {
            (Some(plan), _) => json!({"task": plan.task_id(), "argv": plan.argv, "dir": plan.dir.to_string_lossy()}),
            (None, Subject::Task { task, args }) => json!({"task": task, "args": args}),
            (None, Subject::Command(command)) => json!({"command": command.mode}),
        }
    }
}

fn keeping_if_suspended<T>(cell: &mut RunDir, result: Result<T>) -> Result<T> {
    if result.as_ref().is_err_and(anyhow::Error::is::<Suspended>) {
        cell.leave_on_disk();
    }
    result
}
