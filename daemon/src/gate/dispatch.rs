//! One command's way through the gate: resolved, cleared, run, and its changes reviewed.

use anyhow::Result;
use devhelp_proto::text::command_line;
use serde_json::{Value, json};

use super::consent::{Clearance, Consent};
use super::execute::execute;
use super::grants::Grants;
use super::plan::Plan;
use super::record::Record;
use super::review::{Captured, Review};
use super::verdict::{Fate, Offer, Report, lost_writes};
use super::{Request, Subject, Verdict, question};
use crate::event::Event;
use crate::sandbox::Cell;
use crate::tasks::FILE;
use crate::work::{Actor, Work};

const DEEPEST_NEED: usize = 32;

pub struct Dispatch<'a> {
    record: Record<'a>,
    work: &'a Work,
    request: &'a Request,
    /// The tasks that wait for this one.
    needed_by: Vec<String>,
}

impl<'a> Dispatch<'a> {
    pub fn new(work: &'a Work, request: &'a Request) -> Self {
        Self { record: Record::new(work), work, request, needed_by: Vec::new() }
    }

    /// `passed` holds the needs that have already run, so that a shared one runs once.
    pub async fn carry_out(mut self, passed: &mut Vec<Subject>) -> Result<Verdict> {
        let resolved = self.resolve().await?;
        let plan = resolved.as_ref().ok();
        let details = json!({
            "script": plan.and_then(|plan| Some(&plan.script.as_ref()?.content)),
            "stdin": plan.and_then(|plan| plan.stdin.as_ref()),
            "env": plan.filter(|plan| !plan.env.is_empty()).map(|plan| Vec::from_iter(plan.env.keys())),
            "escalate": self.request.escalate,
            "reason": self.request.reason,
            "needed_by": self.needed_by.last(),
        });
        self.record.open(self.label_for(plan), details, self.request.call.as_deref())?;
        let verdict = match resolved {
            Ok(plan) => self.pass(plan, passed).await,
            Err(reason) => Ok(Verdict::Refused(reason)),
        };
        self.record.close(verdict)
    }

    /// Reads the workspace as it is now. The inner error is a reason to refuse.
    async fn resolve(&self) -> Result<Result<Plan, String>> {
        let (work, survey) = (self.work, self.work.fresh_survey().await?);
        Ok(Plan::new(&work.setting, &survey, &self.request.subject, &self.record.id).and_then(|plan| {
            if plan.is_models_own(work)
                && [work.setting.catalog(), &survey.catalog]
                    .iter()
                    .any(|catalog| catalog.rules().is_ok_and(|rules| !rules.commands))
            {
                return Err(format!(
                    "{FILE} sets `commands = false`, so only named tasks run, with no added arguments"
                ));
            }
            match plan.task_id() {
                Some(id) if self.needed_by.iter().any(|other| other == id) || self.needed_by.len() > DEEPEST_NEED => {
                    Err(format!("the `needs` in {FILE} go round in a circle: {} → {id}", self.needed_by.join(" → ")))
                }
                _ => Ok(plan),
            }
        }))
    }

    async fn pass(&mut self, mut plan: Plan, passed: &mut Vec<Subject>) -> Result<Verdict> {
        let work = self.work;
        // The yes to an offer that followed a failure.
        let mut accepted: Option<Clearance> = None;
        loop {
            if let Some(unmet) = self.meet_needs(&plan, passed).await? {
                return Ok(unmet);
            }
            if work.dry_run {
                work.emit(Event::WouldRun(plan.announcement(&self.record, ""))).await?;
                return Ok(Verdict::Previewed(command_line(&plan.argv)));
            }
            let clearance = match accepted.take() {
                Some(clearance) => clearance,
                None => match self.consent(&plan).for_request(self.request.escalate).await? {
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
                    work.notice("The task changed meanwhile, so it is checked again.").await?;
                    continue;
                }
            }
            if work.cancel.is_cancelled() {
                return Ok(Verdict::Cancelled);
            }
            let (mut report, cell) = execute(&self.record, &plan, &clearance).await?;
            // A model that composes commands is told of the offer, and makes up its own mind.
            if let Some(offer @ Offer { sign: Some(_), .. }) = report.offer.filter(|_| !work.actor.composes()) {
                accepted = self.consent(&plan).for_offer(offer).await?.filter(|next| next.power != clearance.power);
                if accepted.is_some() {
                    continue;
                }
            }
            if let Some(cell) = cell.filter(|_| work.sandbox.scratch.is_none()) {
                report.fate = self.review(&plan, &report, &cell).await?;
            }
            return Ok(Verdict::Ran(Box::new(report)));
        }
    }

    async fn meet_needs(&self, plan: &Plan, passed: &mut Vec<Subject>) -> Result<Option<Verdict>> {
        let task = plan.task_id().unwrap_or_default().to_owned();
        for subject in &plan.needs {
            let Subject::Task { task: need, .. } = subject else { continue };
            if passed.contains(subject) {
                continue;
            }
            let request =
                Request { subject: subject.clone(), escalate: None, reason: None, call: self.request.call.clone() };
            let needed_by = [&self.needed_by[..], std::slice::from_ref(&task)].concat();
            let verdict =
                Box::pin(Dispatch { needed_by, ..Dispatch::new(self.work, &request) }.carry_out(passed)).await?;
            if !verdict.went_well() {
                return Ok(Some(Verdict::NeedUnmet { task, need: need.clone(), because: Box::new(verdict) }));
            }
            passed.push(subject.clone());
        }
        Ok(None)
    }

    fn consent<'b>(&'b self, plan: &'b Plan) -> Consent<'b> {
        Consent { record: &self.record, plan, reason: self.request.reason.as_deref(), is_typed: self.is_typed() }
    }

    fn is_typed(&self) -> bool {
        self.work.actor == Actor::User && self.needed_by.is_empty()
    }

    async fn review(&self, plan: &Plan, report: &Report, cell: &Cell) -> Result<Fate> {
        let work = self.work;
        let unseen_changes = work.daemon.store.has_unseen_changes(&work.workspace().key())?;
        let mut origin = question::describe(plan, self.request.reason.as_deref());
        origin.extend(
            (!report.outcome.passed()).then(|| question::field("note", &format!("the command {}", report.outcome))),
        );
        let review = Review {
            record: &self.record,
            captured: Captured {
                survey: plan.survey.clone(),
                layers: cell.layers.clone(),
                hidden: cell.hidden.clone(),
                since: cell.started,
            },
            title: report.command.clone(),
            origin,
            yes_in_advance: plan.yes_in_advance(&Grants::of(work)?, work, unseen_changes),
            flag: self.is_typed().then(|| "add `--yes`".to_owned()),
            is_models_own: plan.is_models_own(work),
            lost_writes: lost_writes(&report.outcome, true),
            is_complete: !report.outcome.cancelled && !report.outcome.timed_out,
        };
        review.carry_out().await
    }

    fn label_for(&self, plan: Option<&Plan>) -> Value {
        match (plan, &self.request.subject) {
            (Some(plan), _) => json!({"task": plan.task_id(), "argv": plan.argv, "dir": plan.dir.to_string_lossy()}),
            (None, Subject::Task { task, args }) => json!({"task": task, "args": args}),
            (None, Subject::Command(command)) => json!({"command": command.mode}),
        }
    }
}
