//! One request's way through the gate: requested, perhaps waiting, running, finished.

use std::sync::Arc;

use anyhow::Result;
use devhelp_proto::text::{command_line, quote};
use serde_json::{Value, json};

use super::grants::{Scope, covers};
use super::output::Output;
use super::plan::Plan;
use super::verdict::{Denial, Report};
use super::{OUTCOME_UNKNOWN, Request, Subject, TIER, Verdict, question, trust};
use crate::event::{Announcement, Answer, Event, Question};
use crate::process;
use crate::store::DispatchState;
use crate::tasks::{Catalog, FILE};
use crate::work::{Actor, Work};

const DEEPEST_NEED: usize = 32;

pub struct Dispatch<'a> {
    work: &'a Work,
    request: &'a Request,
    id: String,
    /// The tasks that wait for this one.
    needed_by: Vec<String>,
    /// What every audit entry of this dispatch repeats, so that one grep finds them all.
    label: Value,
}

enum Decision {
    /// With who or what said yes.
    Run(&'static str),
    Stop(Verdict),
}

impl<'a> Dispatch<'a> {
    pub fn new(work: &'a Work, request: &'a Request) -> Self {
        Self { work, request, id: crate::new_id(), needed_by: Vec::new(), label: Value::Null }
    }

    /// `passed` holds the needs that have already run, so that a shared one runs once.
    pub async fn carry_out(mut self, passed: &mut Vec<Subject>) -> Result<Verdict> {
        let (store, resolved) = (&self.work.daemon.store, self.resolve().await?);
        self.label = self.label_for(resolved.as_ref().ok().map(|(_, plan)| plan));
        let details = resolved.as_ref().map_or(Value::Null, |(_, plan)| {
            let (script, env) =
                (plan.script.as_ref().map(|script| &script.content), (!plan.env.is_empty()).then(|| plan.env.keys()));
            json!({"script": script, "stdin": plan.stdin, "env": env.map(Vec::from_iter)})
        });
        self.audit("requested", [details, json!({"reason": self.request.reason, "needed_by": self.needed_by.last()})])?;
        let mut stored = self.work.setting.masker().mask_json(self.label.clone());
        stored["workspace"] = self.work.workspace().key().into();
        store.create_dispatch(&self.id, self.work.session(), self.request.call.as_deref(), &stored)?;

        let verdict = match resolved {
            Ok((catalog, plan)) => self.pass(catalog, plan, passed).await,
            Err(reason) => Ok(Verdict::Refused(reason)),
        };
        let verdict = verdict.and_then(|verdict| self.audit_ending(&verdict).map(|()| verdict));
        let outcome =
            verdict.as_ref().map_or_else(|error| format!("{OUTCOME_UNKNOWN} ({error:#})"), Verdict::to_string);
        store.finish_dispatch(&self.id, &self.work.mask(&outcome))?;
        verdict
    }

    /// Reads the task's definition as it is now. The inner error is a reason to refuse.
    async fn resolve(&self) -> Result<Result<(Arc<Catalog>, Plan), String>> {
        let setting = &self.work.setting;
        let catalog = match &self.request.subject {
            Subject::Task { .. } => Catalog::load(setting.workspace()).await?,
            Subject::Command(_) => setting.catalog.clone(),
        };
        let plan = Plan::new(setting, &catalog, &self.request.subject, &self.id).and_then(|plan| {
            if self.is_models_own(&plan) && setting.catalog.rules().is_ok_and(|rules| !rules.commands) {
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
        });
        Ok(plan.map(|plan| (catalog, plan)))
    }

    /// A command that the model composed. A discovered task with the model's arguments is one too.
    fn is_models_own(&self, plan: &Plan) -> bool {
        self.work.actor != Actor::User
            && plan.task.as_ref().is_none_or(|task| task.declared.is_none() && !plan.args.is_empty())
    }

    async fn pass(&mut self, mut catalog: Arc<Catalog>, mut plan: Plan, passed: &mut Vec<Subject>) -> Result<Verdict> {
        loop {
            if let Some(unmet) = self.meet_needs(&plan, passed).await? {
                return Ok(unmet);
            }
            if self.work.dry_run {
                self.work.emit(Event::WouldRun(self.announcement(&plan))).await?;
                return Ok(Verdict::Previewed(command_line(&plan.argv)));
            }
            let by = match self.decide(&catalog, &plan).await? {
                Decision::Run(by) => by,
                Decision::Stop(verdict) => return Ok(verdict),
            };
            // A question can wait for hours, and a needed task can rewrite files.
            if by == "user" || !plan.needs.is_empty() {
                let agreed = std::mem::take(&mut plan.fingerprint);
                (catalog, plan) = match self.resolve().await? {
                    Ok(resolved) => resolved,
                    Err(reason) => return Ok(Verdict::Refused(reason)),
                };
                if plan.fingerprint != agreed {
                    self.label = self.label_for(Some(&plan));
                    self.work.notice("The task changed meanwhile, so it is checked again.").await?;
                    continue;
                }
            }
            return self.run(&plan, by).await;
        }
    }

    async fn meet_needs(&self, plan: &Plan, passed: &mut Vec<Subject>) -> Result<Option<Verdict>> {
        let task = plan.task_id().unwrap_or_default().to_owned();
        for subject in &plan.needs {
            let Subject::Task { task: need, .. } = subject else { continue };
            if passed.contains(subject) {
                continue;
            }
            let request = Request { subject: subject.clone(), reason: None, call: self.request.call.clone() };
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

    async fn decide(&self, catalog: &Catalog, plan: &Plan) -> Result<Decision> {
        let (work, workspace) = (self.work, self.work.workspace());
        let is_read_task = plan.task.as_ref().is_some_and(trust::is_read_task);
        let stored = if is_read_task { work.daemon.store.grants(&workspace.key())? } else { Vec::new() };
        let is_allowed = |task: &str| covers(&work.grants, &Scope::Task { task: task.to_owned() }, &plan.fingerprint);
        if is_read_task && trust::is_trusted(&stored, catalog, plan) {
            return Ok(Decision::Run("trust"));
        } else if covers(&work.grants, &Scope::Typed, &plan.fingerprint) {
            return Ok(Decision::Run("--yes"));
        } else if !self.is_models_own(plan) && plan.task_id().is_some_and(is_allowed) {
            return Ok(Decision::Run("--allow"));
        }
        if is_read_task && work.setting.caller.interactive {
            let offered = trust::grants_for(&workspace.root, catalog)?;
            let was_trusted = stored.iter().any(|grant| grant.scope == Scope::Trust);
            if self.ask(question::to_trust(catalog, plan, was_trusted)).await? == Answer::Yes {
                trust::save(&work.daemon, workspace, &offered, "user")?;
                return Ok(Decision::Run("user"));
            }
        }
        Ok(match self.ask(question::to_run(plan, self.request.reason.as_deref())).await? {
            Answer::Yes => Decision::Run("user"),
            Answer::No if work.cancel.is_cancelled() => Decision::Stop(Verdict::Cancelled),
            Answer::No if work.setting.caller.interactive => Decision::Stop(Verdict::NotApproved(Denial::User)),
            Answer::No => Decision::Stop(Verdict::NotApproved(Denial::NoTerminal { remedy: self.remedy(plan) })),
        })
    }

    /// How to say yes without a terminal.
    fn remedy(&self, plan: &Plan) -> String {
        let is_typed = self.work.actor == Actor::User && self.needed_by.is_empty();
        let flag = match plan.task_id() {
            _ if is_typed => "--yes".to_owned(),
            Some(task) if !self.is_models_own(plan) => format!("--allow {}", quote(task)),
            _ => return "Ask again on a terminal.".to_owned(),
        };
        let or_trust =
            if plan.task.as_ref().is_some_and(trust::is_read_task) { ", or run `devhelp trust`" } else { "" };
        format!("To say yes in advance, add `{flag}`{or_trust}.")
    }

    async fn ask(&self, question: Question) -> Result<Answer> {
        let (work, id) = (self.work, crate::new_id());
        if work.cancel.is_cancelled() {
            return Ok(Answer::No);
        }
        let question = Question { lines: question.lines.iter().map(|line| work.mask(line)).collect(), ..question };
        self.audit("asked", [json!({"question": question.prompt, "shown": question.lines})])?;
        work.daemon.store.set_dispatch_state(&self.id, DispatchState::Waiting)?;
        let waiting = work.setting.caller.interactive.then(|| work.daemon.questions.open(&id));
        work.emit(Event::Question { id: id.clone(), question }).await?;
        let (answer, by) = match waiting {
            None => (Answer::No, "no terminal"),
            Some(mut waiting) => match work.cancel.run_until_cancelled(&mut waiting.answer).await {
                Some(Ok(answer)) => (answer, "user"),
                _ => (Answer::No, "cancel"),
            },
        };
        self.audit("answered", [json!({"answer": answer, "by": by})])?;
        work.daemon.store.set_dispatch_state(&self.id, DispatchState::Requested)?;
        work.emit(Event::Answered { id, answer, by: by.to_owned() }).await?;
        Ok(answer)
    }

    async fn run(&self, plan: &Plan, by: &str) -> Result<Verdict> {
        let work = self.work;
        if work.cancel.is_cancelled() {
            return Ok(Verdict::Cancelled);
        }
        self.audit("started", [json!({"by": by, "sandbox": TIER})])?;
        let (daemon, id) = (work.daemon.clone(), self.id.clone());
        tokio::task::spawn_blocking(move || daemon.audit.sync().and_then(|()| daemon.store.mark_running_synced(&id)))
            .await??;
        let announcement = self.announcement(plan);
        let command = command_line(&announcement.argv);
        work.emit(Event::Running(announcement)).await?;

        let mut output = Output::new(work);
        let mut outcome =
            process::run(&plan.launch(&work.setting.caller), plan.timeout, &work.cancel, &mut output).await?;
        outcome.fault = outcome.fault.map(|fault| work.mask(&fault));
        let output = output.finish().await?;
        work.emit(Event::Exited { dispatch: self.id.clone(), outcome: outcome.clone() }).await?;
        if outcome.left_processes {
            work.notice("The command left processes in the background, which devhelp stopped.").await?;
        }
        if let Some(script) = plan.script.as_ref().filter(|script| script.keep) {
            work.notice(format!("The script is kept as {}.", script.path.display())).await?;
        }
        Ok(Verdict::Ran(Report { command, outcome, output }))
    }

    fn announcement(&self, plan: &Plan) -> Announcement {
        Announcement {
            dispatch: self.id.clone(),
            task: plan.task_id().map(str::to_owned),
            argv: plan.argv.iter().map(|word| self.work.mask(word)).collect(),
            dir: self.work.workspace().relative(&plan.dir),
        }
    }

    fn label_for(&self, plan: Option<&Plan>) -> Value {
        match (plan, &self.request.subject) {
            (Some(plan), _) => {
                json!({"dispatch": self.id, "task": plan.task_id(), "argv": plan.argv, "dir": plan.dir.to_string_lossy()})
            }
            (None, Subject::Task { task, args }) => json!({"dispatch": self.id, "task": task, "args": args}),
            (None, Subject::Command(command)) => json!({"dispatch": self.id, "command": command.mode}),
        }
    }

    fn audit<const N: usize>(&self, event: &str, parts: [Value; N]) -> Result<()> {
        self.work.audit(event, std::iter::once(self.label.clone()).chain(parts))
    }

    fn audit_ending(&self, verdict: &Verdict) -> Result<()> {
        let refused = |by: &str, reason: &str| self.audit("refused", [json!({"by": by, "reason": reason})]);
        match verdict {
            Verdict::Ran(Report { outcome, .. }) => {
                let ending = json!({
                    "outcome": outcome.to_string(),
                    "exit_code": outcome.exit_code,
                    "signal": outcome.signal_name(),
                    "duration_ms": outcome.duration_ms,
                });
                self.audit("finished", [ending])
            }
            Verdict::Previewed(_) => self.audit("finished", [json!({"outcome": "dry run"})]),
            Verdict::Refused(reason) => refused("gate", reason),
            Verdict::NotApproved(Denial::User) => refused("user", "not approved"),
            Verdict::NotApproved(Denial::NoTerminal { .. }) => refused("no terminal", "not approved"),
            Verdict::NeedUnmet { need, .. } => refused("gate", &format!("it needs {need}, which did not pass")),
            Verdict::Cancelled => refused("cancel", "interrupted before it ran"),
        }
    }
}
