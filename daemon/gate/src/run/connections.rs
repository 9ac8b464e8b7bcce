//! Decides each host and local port that a rehearsed command connects to, while the connection waits.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Question;
use devhelp_proto::decision::Approver;
use devhelp_proto::question::{Always, Label, Part, QuestionKind};
use devhelp_sandbox::Tier;
use devhelp_sandbox::gateway::{Gateway, Target};
use devhelp_sandbox::process::{Launch, is_listening};
use devhelp_sandbox::working_copy::Lifetime;
use devhelp_workspace::changes::listed;
use parking_lot::Mutex;
use serde_json::json;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::approval::{ALLOW_HOST_FINGERPRINT, Approval, describe_unseen_changes};
use crate::grants::{Expiry, Grant, Scope};
use crate::jobs::Job;
use crate::plan::Plan;
use crate::record::{Ask, Record};
use crate::{trust, turn_jobs};

/// A command that is refused this many targets is not asked about again, so that it cannot ask without end.
const MAX_REFUSALS: usize = 3;

/// Each public registry with the second host that an install from it needs. One question covers both.
const REGISTRIES: [(&str, &str); 3] = [
    ("index.crates.io", "static.crates.io"),
    ("proxy.golang.org", "sum.golang.org"),
    ("pypi.org", "files.pythonhosted.org"),
];

pub struct Connections<'a> {
    record: &'a Record<'a>,
    plan: &'a Plan,
    holds_secrets: bool,
    has_own_yes: AtomicBool,
    /// The command failed after a long wait for an answer.
    may_have_timed_out: AtomicBool,
    decisions: Mutex<HashMap<Target, Decision>>,
    /// A session has one question at a time. Whoever asks about the running command holds this.
    pub asking: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Decision {
    Allowed,
    RefusedByUser,
    /// There was nobody to ask.
    Unasked,
}

impl<'a> Connections<'a> {
    pub fn new(record: &'a Record<'a>, plan: &'a Plan, approval: &Approval) -> Self {
        Self {
            record,
            plan,
            holds_secrets: approval.holds_secrets(plan),
            has_own_yes: AtomicBool::new(false),
            may_have_timed_out: AtomicBool::new(false),
            decisions: Mutex::default(),
            asking: Default::default(),
        }
    }

    /// Gives the command a gateway, unless no connection of its could get a yes.
    pub fn open_gateway(&self, launch: &mut Launch) -> Result<Option<Gateway>> {
        let ctx = self.record.ctx;
        let is_ordinary =
            ctx.sandbox.lifetime() == Lifetime::Command && ctx.replay.is_none() && ctx.setup_step.is_none();
        if !is_ordinary || self.plan.is_read_only || !matches!(ctx.sandbox.tier, Tier::Rehearsal | Tier::Copy) {
            return Ok(None);
        }
        let declares_hosts = self.plan.declared().is_some_and(|declared| !declared.hosts.is_empty());
        if !self.can_ask() && !declares_hosts && ctx.grants()?.hosts().is_empty() && turn_jobs::running(ctx).is_empty()
        {
            return Ok(None);
        }
        Ok(Gateway::attach(launch, &ctx.env.caller)?)
    }

    /// Decides connections until the command has `ended`.
    pub async fn decide_all(&self, gateway: &mut Gateway, ended: &CancellationToken) -> Result<()> {
        while let Some(Ok(attempt)) = ended.run_until_cancelled(gateway.next()).await {
            // An error here only means that the command has ended.
            let _ = if self.decide(&attempt.target, ended).await? {
                gateway.allow(attempt).await
            } else {
                gateway.refuse(attempt).await
            };
        }
        Ok(())
    }

    /// Whether the command has connected to a local `port` that is not its own, or has tried to.
    pub fn is_outside(&self, port: u16) -> bool {
        let decisions = self.decisions.lock();
        decisions.keys().any(|target| target.is_local() && target.port == port)
    }

    /// Whoever has just refused one host is not offered the whole network.
    pub fn was_refused_by_user(&self) -> bool {
        !self.targets(Decision::RefusedByUser).is_empty()
    }

    /// The user, if they have let this run connect to another machine.
    pub fn approver(&self) -> Option<Approver> {
        self.has_own_yes.load(Ordering::Relaxed).then_some(Approver::User)
    }

    /// Call this if the command failed. devhelp can stop its own clock during a question, but not the command's.
    pub fn note_wait(&self, waited: Duration) {
        let is_long = waited > Duration::from_secs(1) && !self.was_refused_by_user();
        self.may_have_timed_out.store(is_long, Ordering::Relaxed);
    }

    pub fn has_connected(&self) -> bool {
        !self.targets(Decision::Allowed).is_empty()
    }

    pub fn was_left_unasked(&self) -> bool {
        !self.targets(Decision::Unasked).is_empty()
    }

    /// What the user and the model are told afterwards.
    pub fn notes(&self) -> Result<Vec<String>> {
        let wording = [
            (Decision::Allowed, "It connected to"),
            (Decision::RefusedByUser, "After a no, it could not connect to"),
            (
                Decision::Unasked,
                "With no yes, such as `--allow-host`, it could not connect to",
            ),
        ];
        let mut notes = Vec::new();
        for (decision, words) in wording {
            let targets = self.targets(decision);
            if !targets.is_empty() {
                notes.push(format!("{words} {}.", listed(&targets)));
            }
        }
        if self.may_have_timed_out.load(Ordering::Relaxed) {
            notes.push("It had to wait for that yes, which may have set off a timeout of its own. If so, run it again: after `a`, or with `--allow-host`, nothing waits.".to_owned());
        }
        for job in self.decisions.lock().keys().filter_map(|target| self.job_at(target)) {
            notes.extend(turn_jobs::warn_if_draft_is_unseen(self.record.ctx, &job)?);
        }
        Ok(notes)
    }

    fn targets(&self, wanted: Decision) -> Vec<String> {
        let decisions = self.decisions.lock();
        let matching = decisions.iter().filter(|(_, decision)| **decision == wanted);
        let mut targets: Vec<String> = matching.map(|(target, _)| target.to_string()).collect();
        targets.sort();
        targets
    }

    /// Another agent's call ends at its first question, so it is offered the network afterwards instead.
    fn can_ask(&self) -> bool {
        self.record.ctx.can_ask() && self.record.ctx.actor.mcp_client().is_none()
    }

    /// Asks nobody.
    pub fn allow_if_granted(&self, target: &Target) -> Result<bool> {
        let by = self.standing_yes(target)?;
        by.map(|by| self.log_yes(target, by)).transpose()?;
        Ok(by.is_some())
    }

    fn log_yes(&self, target: &Target, by: Approver) -> Result<()> {
        self.record
            .audit(AuditEvent::Connected, json!({"host": target.to_string(), "by": by}))?;
        self.record.sync_as_running()
    }

    pub async fn decide(&self, target: &Target, ended: &CancellationToken) -> Result<bool> {
        if let Some(decision) = self.decisions.lock().get(target) {
            return Ok(*decision == Decision::Allowed);
        }
        // Outside the sandbox it would be refused too. The command may be waiting for its own server.
        if target.is_local() && block_in_place(|| is_listening(target.port)) != Some(true) {
            return Ok(false);
        }

        let may_ask = self.can_ask() && self.targets(Decision::RefusedByUser).len() < MAX_REFUSALS;
        let by = match self.standing_yes(target)? {
            None if may_ask => self.ask(target, ended).await?.then_some(Approver::User),
            standing => standing,
        };
        let decision = match by {
            Some(by) => {
                self.log_yes(target, by)?;
                Decision::Allowed
            }
            None if may_ask && !ended.is_cancelled() => Decision::RefusedByUser,
            None => Decision::Unasked,
        };
        self.decisions.lock().insert(target.clone(), decision);
        Ok(by.is_some())
    }

    fn job_at(&self, target: &Target) -> Option<Arc<Job>> {
        let mut jobs = turn_jobs::running(self.record.ctx).into_iter();
        jobs.find(|job| target.is_local() && job.listens_on(target.port))
    }

    fn standing_yes(&self, target: &Target) -> Result<Option<Approver>> {
        let ctx = self.record.ctx;
        let may_reach = |job: Arc<Job>| job.may_be_reached_by(ctx.actor.is_llm(), ctx.session(), self.holds_secrets);
        if self.job_at(target).is_some_and(may_reach) {
            return Ok(Some(Approver::Sandbox));
        }
        let grants = ctx.grants()?;
        let has_unseen_changes = ctx.has_unseen_changes()?;
        for address in [target.to_string(), target.host.clone()] {
            let is_declared = self
                .plan
                .declared()
                .is_some_and(|declared| declared.hosts.contains(&address));
            if is_declared && !has_unseen_changes && trust::is_trusted(&grants, self.plan) {
                return Ok(Some(Approver::Trust));
            }
            if let Some(by) = grants.approver(&Scope::Host { address, task: None }, ALLOW_HOST_FINGERPRINT) {
                return Ok(Some(by));
            }
        }
        if self.plan.approved_by_flag(&grants, &ctx.actor, has_unseen_changes) == Some(Approver::AllowFlag) {
            return Ok(Some(Approver::AllowFlag));
        }

        let Some(grant) = self.grant_for(target) else {
            return Ok(None);
        };
        if ctx.progress.turn_grants.lock().contains(&grant) {
            return Ok(Some(Approver::User));
        }
        // A yes for one task was given to the repository's code, and a model may have changed that since.
        let is_suspended = has_unseen_changes && !grant.fingerprint.is_empty();
        Ok(grants
            .approver(&grant.scope, &grant.fingerprint)
            .filter(|_| !is_suspended))
    }

    /// What a yes covers for the rest of the turn, and "always" for good.
    ///
    /// A local port often leads to data, and a secret could be sent out. So there a yes is for one task, and none lasts
    /// for a command that is no task.
    fn grant_for(&self, target: &Target) -> Option<Grant> {
        let address = target.to_string();
        let (task, fingerprint) = if target.is_local() || self.holds_secrets {
            (
                Some(self.plan.task_id().filter(|_| self.runs_own_code())?.to_owned()),
                self.plan.fingerprint.clone(),
            )
        } else {
            (None, String::new())
        };
        Some(Grant {
            scope: Scope::Host { address, task },
            fingerprint,
            expiry: Expiry::Never,
        })
    }

    /// Whether the task runs the repository's code, although a model may have chosen its arguments.
    fn runs_own_code(&self) -> bool {
        let ctx = self.record.ctx;
        let may_run_temp_file = ctx
            .sandbox
            .draft()
            .is_some_and(|draft| draft.store.has_unseen_temp_files());
        !self.plan.is_model_authored(&ctx.actor) || (self.plan.args_only_select() && !may_run_temp_file)
    }

    async fn ask(&self, target: &Target, ended: &CancellationToken) -> Result<bool> {
        let ctx = self.record.ctx;
        let _turn_to_ask = self.asking.lock().await;
        let grant = self.grant_for(target);
        let unseen = ctx.unseen_changes()?;
        let ask = Ask {
            withdrawn_by: Some(ended.clone()),
            ..Ask::new(self.question(target, grant.as_ref(), &unseen))
        };
        let reply = self.record.ask(ask).await?;
        if reply.is_no() {
            return Ok(false);
        }
        // A draft stays unseen, since this question has no diff.
        ctx.gate.ledger.mark_seen(&ctx.workspace().key(), &unseen)?;
        self.has_own_yes.fetch_or(!target.is_local(), Ordering::Relaxed);
        if let Some(grant) = grant {
            ctx.keep_yes(grant, reply.answer)?;
            if let Some(downloads) = download_host_of(target).and_then(|host| self.grant_for(&host)) {
                ctx.keep_yes(downloads, reply.answer)?;
            }
        }
        Ok(true)
    }

    fn question(&self, target: &Target, grant: Option<&Grant>, unseen: &[String]) -> Question {
        let mut parts = self.plan.describe(None);
        parts.push(Part::field(Label::Why, format!("it wants to connect to {target}")));
        if !unseen.is_empty() {
            parts.push(Part::field(Label::Warning, describe_unseen_changes(unseen)));
        }
        if self.holds_secrets && !target.is_local() {
            parts.push(Part::field(
                Label::Warning,
                "it can read secrets, such as your .env files",
            ));
        }
        let access = if target.is_local() {
            "that port only. What it does there cannot be undone"
        } else {
            "that host and port only. What it sends cannot be undone, and dependencies that it installs are kept"
        };
        parts.push(Part::field(Label::Access, access));
        if let Some(downloads) = download_host_of(target).filter(|_| grant.is_some()) {
            parts.push(Part::field(
                Label::Access,
                format!("and {downloads}, which that registry's installs need too"),
            ));
        }

        let always = grant.map(|grant| match grant.scope {
            Scope::Host { task: None, .. } => Always::HostInWorkspace,
            _ => Always::UntilTaskChanges,
        });
        Question {
            always,
            ..Question::new(QuestionKind::Connect, parts)
        }
    }
}

fn download_host_of(registry: &Target) -> Option<Target> {
    let (_, host) = REGISTRIES.iter().find(|(known, _)| *known == registry.host)?;
    Some(Target {
        host: (*host).to_owned(),
        port: registry.port,
    })
}
