//! Gets approval to run a plan: from the policy alone, from a standing yes, or from the user.

mod flags;
mod logins;
mod questions;
mod shipped;
#[cfg(test)]
mod tests;

use anyhow::Result;
use devhelp_base::caller::Window;
use devhelp_base::event::{Answer, Reply};
use devhelp_proto::bad_input;
use devhelp_proto::decision::Approver;
use devhelp_proto::question::Always;
use devhelp_proto::text::quote;
use devhelp_sandbox::spec::Logins;
use devhelp_sandbox::working_copy::Lifetime;
use devhelp_sandbox::{Permissions, Tier};
use devhelp_workspace::secrets::is_dotenv;
use devhelp_workspace::tasks::{Access, TASK_FILE};
use tracing::debug;

pub use self::flags::{ALLOW_HOST_FINGERPRINT, PreApprovals};
use self::logins::describe_logins;
pub use self::logins::{logins_for, warn_of_logins};
use self::questions::RunQuestion;
pub use self::questions::{describe_risky_lines, describe_unseen_changes};
use crate::context::TurnContext;
use crate::grants::{Expiry, Grant, Grants, Scope};
use crate::plan::Plan;
use crate::policy::{AskReason, CommandKind, Decision, PolicyInput, decide};
use crate::record::Record;
use crate::request::Escalation;
use crate::result::{DispatchResult, Offer};
use crate::trust;
use crate::{draft, engine, run};

/// What a command may run with, and who said so.
pub struct Approval {
    pub permissions: Permissions,
    /// The command may read the workspace's `.env` files.
    pub dotenv: bool,
    /// Those that the question named.
    pub logins: Logins,
    pub by: Approver,
    /// A question was put, so the workspace may have changed since the plan was made.
    pub has_waited: bool,
    /// The terminal of the client that said yes.
    pub window: Option<Window>,
}

impl Approval {
    pub fn holds_secrets(&self, plan: &Plan) -> bool {
        self.permissions.secrets || (self.dotenv && plan.index.untracked_secrets().any(|path| is_dotenv(path)))
    }

    /// Whether the command was allowed to change real files, with no review afterwards.
    ///
    /// A trusted read task also runs unconfined where there is no sandbox, but is meant to change nothing.
    pub fn allows_lasting_changes(&self) -> bool {
        self.permissions.writes_in_place() && self.by != Approver::Trust
    }
}

pub enum ApprovalResult {
    Approved(Approval),
    /// The command must not run, and the request ends with this result.
    Denied(DispatchResult),
}

pub struct ApprovalRequest<'a> {
    pub record: &'a Record<'a>,
    pub plan: &'a Plan,
    pub tier: Tier,
    /// The model's own words on why.
    pub reason: Option<&'a str>,
    /// The user typed this very request, so `--yes` could approve it.
    pub is_typed: bool,
}

impl ApprovalRequest<'_> {
    /// Gets approval for the plan's first run.
    pub async fn approve(&self, requested: Option<Escalation>) -> Result<ApprovalResult> {
        let ctx = self.ctx();
        if let Some(step) = ctx.setup_step_for(self.plan) {
            return Ok(ApprovalResult::Approved(Approval {
                logins: step.logins.clone(),
                dotenv: step.step.reads_dotenv && self.can_give_dotenv(),
                ..self.approval(step.permissions, step.by)
            }));
        }
        let grants = ctx.grants()?;
        let escalation = requested.or_else(|| self.remembered_escalation(&grants));
        let mut input = self.policy_input(&grants, escalation)?;

        let mut was_asked_to_trust = false;
        if let Some(with_trust) = input_with_trust(input) {
            // A yes in advance does for this run what trust would, and stores nothing.
            if let Some(by) = self.approved_by_flag(&grants, input)
                && let Decision::Run(permissions) | Decision::Ask(permissions, _) = decide(with_trust)
            {
                return Ok(ApprovalResult::Approved(self.approval(permissions, by)));
            }
            was_asked_to_trust = ctx.can_ask();
            if was_asked_to_trust && self.ask_to_trust(&grants).await? {
                input = with_trust;
            } else if input.tier != Tier::Ask {
                ctx.notice(format!(
                    "{TASK_FILE} is not trusted, so this task gets no network and no secrets. `devhelp trust` trusts it."
                ))
                .await?;
            }
        }

        let mut result = self.apply_policy(input, &grants, None).await?;
        if let ApprovalResult::Approved(approval) = &mut result {
            approval.has_waited |= was_asked_to_trust;
        }
        Ok(result)
    }

    /// Approval to run with the sandbox alone, and no `.env`. `None` if the plan is meant to have more.
    pub fn approve_bare(&self, requested: Option<Escalation>) -> Result<Option<Approval>> {
        let grants = self.ctx().grants()?;
        let escalation = requested.or_else(|| self.remembered_escalation(&grants));
        let is_bare = self.permissions_after_yes(escalation)? == Permissions::default();
        Ok(is_bare.then(|| Approval {
            dotenv: false,
            ..self.approval(Permissions::default(), Approver::Sandbox)
        }))
    }

    /// What the plan would run with if each of its questions got a yes. Nothing is asked.
    pub fn permissions_after_yes(&self, escalation: Option<Escalation>) -> Result<Permissions> {
        let input = self.policy_input(&self.ctx().grants()?, escalation)?;
        match decide(input_with_trust(input).unwrap_or(input)) {
            Decision::Run(permissions) | Decision::Ask(permissions, _) => Ok(permissions),
            Decision::Refuse(reason) => bad_input!("{reason}"),
        }
    }

    /// Gets approval to run a failed command again with more access. `None` if nobody can be asked, or says no.
    pub async fn approve_offer(&self, offer: &Offer) -> Result<Option<Approval>> {
        let grants = self.ctx().grants()?;
        let input = self.policy_input(&grants, Some(offer.escalation))?;
        let standing_yes = self.standing_yes(&grants, input, AskReason::Escalation(offer.escalation), Some(offer));
        if standing_yes.is_none() && !self.ctx().can_ask() {
            return Ok(None);
        }
        match self.apply_policy(input, &grants, Some(offer)).await? {
            ApprovalResult::Approved(approval) => Ok(Some(approval)),
            ApprovalResult::Denied(_) => Ok(None),
        }
    }

    async fn apply_policy(&self, input: PolicyInput, grants: &Grants, offer: Option<&Offer>) -> Result<ApprovalResult> {
        let ctx = self.ctx();
        let decision = decide(input);
        debug!(?input, ?decision, "policy");
        let (permissions, why) = match decision {
            Decision::Refuse(reason) => return Ok(ApprovalResult::Denied(DispatchResult::Refused(reason.to_owned()))),
            Decision::Ask(permissions, why) => (permissions, why),
            // In a draft the task gets the stand-in, and nobody is asked until that has proved too little.
            Decision::Run(permissions) if self.gets_stand_in_unasked(permissions)? => {
                return Ok(ApprovalResult::Approved(Approval {
                    dotenv: false,
                    ..self.approval(permissions, Approver::Sandbox)
                }));
            }
            // A model's unseen code could carry `.env` out in a form that no mask recognises.
            Decision::Run(permissions) if input.has_unseen_changes && self.would_read_dotenv() => {
                (permissions, AskReason::UnseenChanges)
            }
            // So could its arguments.
            Decision::Run(permissions) if self.asks_dotenv_for_arguments(permissions) => {
                (permissions, AskReason::UnseenChanges)
            }
            Decision::Run(permissions) => {
                let by = if permissions == Permissions::default() {
                    Approver::Sandbox
                } else {
                    Approver::Trust
                };
                return Ok(ApprovalResult::Approved(self.approval(permissions, by)));
            }
        };

        let mut unseen_changes = Vec::new();
        if input.has_unseen_changes {
            unseen_changes = ctx.unseen_changes()?;
        }
        let logins = logins_for(ctx, self.plan, permissions)?;
        let secrets = self
            .plan
            .declared()
            .map(|declared| &declared.secrets[..])
            .unwrap_or_default();
        let sends_secrets = self.tier == Tier::Engine && permissions.secrets && !secrets.is_empty();
        // The repository chooses the registries, and may have named others since a yes was remembered. Nor did that yes
        // name an engine.
        let needs_fresh_yes = !logins.names.is_empty() || sends_secrets;
        let counts = |by: &Approver| !needs_fresh_yes || matches!(by, Approver::YesFlag | Approver::AllowFlag);
        if let Some(by) = self.standing_yes(grants, input, why, offer).filter(counts) {
            if input.has_unseen_changes {
                ctx.notice(describe_unseen_changes(&unseen_changes)).await?;
            }
            if let Some(sentence) = describe_logins(&logins) {
                ctx.notice(format!("With that yes, {sentence}.")).await?;
            }
            return Ok(ApprovalResult::Approved(Approval {
                logins,
                ..self.approval(permissions, by)
            }));
        }
        // The question will list the draft's files, since a yes applies them.
        if permissions.unconfined && draft::is_open(ctx) {
            let listed = ctx.draft_state()?.unseen;
            unseen_changes.retain(|path| !listed.contains(path));
        }
        let question = RunQuestion {
            plan: self.plan,
            reason: self.reason,
            permissions,
            why,
            tier: input.tier,
            unseen_changes: &unseen_changes,
            logins,
            offer,
            place: engine::exact_place(ctx),
            travelling_secrets: sends_secrets.then(|| run::describe_secrets(ctx, secrets)),
        };
        self.ask_to_run(question, input).await
    }

    async fn ask_to_run(&self, question: RunQuestion<'_>, input: PolicyInput) -> Result<ApprovalResult> {
        let ctx = self.ctx();
        // Then the question is only about `.env`, and the task can run without it.
        let is_only_about_dotenv = question.permissions == Permissions::default();
        let grant = question
            .why
            .escalation()
            .filter(|_| question.logins.names.is_empty() && question.travelling_secrets.is_none())
            .and_then(|escalation| self.grant_for(escalation));
        let mut ask = question.to_ask();
        if grant.is_some() {
            ask.question.always = Some(Always::UntilTaskChanges);
        }
        if matches!(question.why, AskReason::WriteTask | AskReason::ExternalEffects) {
            ask.question.parts.extend(shipped::warn_of_uncommitted(ctx).await);
        }
        let is_dotenv_for_arguments = self.asks_dotenv_for_arguments(question.permissions);
        if is_only_about_dotenv {
            ctx.progress.set_wants_dotenv(false);
        }
        let reply = if is_only_about_dotenv && !ctx.can_ask() {
            Reply::NO
        } else {
            match draft::ask_to_run(self.record, self.plan, ask, question.permissions).await? {
                Ok(reply) => reply,
                Err(refusal) => return Ok(ApprovalResult::Denied(refusal)),
            }
        };

        if !reply.is_no() {
            if reply.answer == Answer::Always
                && let Some(grant) = grant
            {
                ctx.remember(grant)?;
            }
            ctx.mark_seen(question.unseen_changes)?;
            if question.why == AskReason::UnseenChanges {
                engine::mark_seen(ctx);
            }
            let approval = self.approval(question.permissions, Approver::User);
            return Ok(ApprovalResult::Approved(Approval {
                has_waited: true,
                dotenv: approval.dotenv || is_dotenv_for_arguments,
                window: reply.window,
                logins: question.logins,
                ..approval
            }));
        }
        if ctx.cancel.is_cancelled() {
            return Ok(ApprovalResult::Denied(DispatchResult::Cancelled));
        }
        if is_only_about_dotenv {
            ctx.notice(format!(
                "This task runs without .env. {}",
                describe_unseen_changes(question.unseen_changes)
            ))
            .await?;
            let approval = self.approval(question.permissions, Approver::Sandbox);
            return Ok(ApprovalResult::Approved(Approval {
                dotenv: false,
                has_waited: ctx.can_ask(),
                ..approval
            }));
        }
        let denial = self.record.denial(reply, self.how_to_approve(input));
        Ok(ApprovalResult::Denied(DispatchResult::NotApproved(denial)))
    }

    /// An engine gets the whole workspace, so only trust lets a task choose one. Returns how the request ends without.
    pub async fn trust_choice_of_engine(&self) -> Result<Option<DispatchResult>> {
        let grants = self.ctx().grants()?;
        if trust::is_trusted(&grants, self.plan) || self.ask_to_trust(&grants).await? {
            return Ok(None);
        }
        let how = "run `devhelp trust`, or add `--sandbox local` to run it here".to_owned();
        Ok(Some(DispatchResult::NotApproved(
            self.record.denial(Reply::NO, Some(how)),
        )))
    }

    /// Returns whether the user now trusts `devhelp.toml`.
    async fn ask_to_trust(&self, grants: &Grants) -> Result<bool> {
        let ctx = self.ctx();
        let offered = trust::grants_for(&self.plan.index, &ctx.env.view.tree)?;
        let ask = questions::trust_question(self.plan, &offered, grants.was_granted(&Scope::Trust));
        if self.record.ask(ask).await?.is_no() {
            return Ok(false);
        }
        trust::save(&ctx.gate, &ctx.env, TASK_FILE, offered, Approver::User)?;
        Ok(true)
    }

    fn ctx(&self) -> &TurnContext {
        self.record.ctx
    }

    fn approval(&self, permissions: Permissions, by: Approver) -> Approval {
        Approval {
            permissions,
            dotenv: self.may_read_dotenv(),
            logins: Logins::default(),
            by,
            has_waited: false,
            window: None,
        }
    }

    fn policy_input(&self, grants: &Grants, escalation: Option<Escalation>) -> Result<PolicyInput> {
        Ok(PolicyInput {
            tier: self.tier,
            lifetime: self.ctx().sandbox.lifetime(),
            kind: self.command_kind(grants),
            escalation,
            has_unseen_changes: self.ctx().has_unseen_changes()?,
            least_access: engine::least_access(self.ctx()),
            engine_has_unseen_code: engine::has_unseen_code(self.ctx()),
        })
    }

    fn command_kind(&self, grants: &Grants) -> CommandKind {
        let Some(task) = &self.plan.task else {
            return CommandKind::AdHoc;
        };
        match &task.declared {
            None if task.installs || task.downloads => CommandKind::Install,
            None => CommandKind::Discovered {
                has_external_effects: self.plan.external_effects.is_some(),
            },
            Some(declared) if declared.access == Access::Write => CommandKind::DeclaredWrite,
            Some(declared) => CommandKind::DeclaredRead {
                network: declared.network,
                secrets: !declared.secrets.is_empty(),
                is_trusted: trust::is_trusted(grants, self.plan),
            },
        }
    }

    /// A flag or a remembered yes that answers the question, if there is one.
    fn standing_yes(
        &self,
        grants: &Grants,
        input: PolicyInput,
        why: AskReason,
        offer: Option<&Offer>,
    ) -> Option<Approver> {
        match (self.approved_by_flag(grants, input), offer) {
            (Some(by), None) => return Some(by),
            // `--yes` was said to a command, not to more access than it asked for. And a guess never lifts the sandbox.
            (Some(Approver::AllowFlag), Some(offer)) if offer.escalation != Escalation::Unconfined => {
                return Some(Approver::AllowFlag);
            }
            _ => {}
        }
        if input.has_unseen_changes {
            return None;
        }
        self.remembered_yes(grants, why.escalation()?)
    }

    fn approved_by_flag(&self, grants: &Grants, input: PolicyInput) -> Option<Approver> {
        self.plan
            .approved_by_flag(grants, &self.ctx().actor, input.has_unseen_changes)
    }

    /// An escalation that the user always wants for this task, so that it need not fail first.
    fn remembered_escalation(&self, grants: &Grants) -> Option<Escalation> {
        // A scratch session would refuse it.
        if self.ctx().sandbox.lifetime() == Lifetime::Session {
            return None;
        }
        [Escalation::Network, Escalation::Write]
            .into_iter()
            .find(|escalation| self.remembered_yes(grants, *escalation).is_some())
    }

    fn remembered_yes(&self, grants: &Grants, escalation: Escalation) -> Option<Approver> {
        let grant = self.grant_for(escalation)?;
        grants.approver(&grant.scope, &grant.fingerprint)
    }

    /// The grant that "always" would make. Only a repository's own task can have one, and never to leave the sandbox.
    fn grant_for(&self, escalation: Escalation) -> Option<Grant> {
        let task = self.plan.task_id()?.to_owned();
        if escalation == Escalation::Unconfined || self.plan.is_model_authored(&self.ctx().actor) {
            return None;
        }
        // Masked, to compare equal to the stored grant.
        let argv = self.ctx().env.masked(self.plan.command.argv.clone()).into_inner();
        Some(Grant {
            scope: Scope::Escalation { task, argv, escalation },
            fingerprint: self.plan.fingerprint.clone(),
            expiry: Expiry::Never,
        })
    }

    /// A repository's own task may, unless a model chose its arguments freely or can have changed it in a scratch copy.
    fn may_read_dotenv(&self) -> bool {
        let Some(task) = &self.plan.task else { return false };
        if !self.can_give_dotenv() {
            return false;
        }
        let is_from_fixed_choices =
            |position: usize| task.params.get(position).is_some_and(|param| !param.choices.is_empty());
        !self.ctx().actor.is_llm() || (0..self.plan.args.len()).all(is_from_fixed_choices)
    }

    /// No `.env` file goes into a scratch session, or to an engine.
    fn can_give_dotenv(&self) -> bool {
        self.ctx().sandbox.lifetime() == Lifetime::Command && self.tier != Tier::Engine
    }

    /// Whether a task with a model's arguments has failed for want of `.env`, and is now run again.
    fn asks_dotenv_for_arguments(&self, permissions: Permissions) -> bool {
        let ctx = self.ctx();
        let is_second_try = ctx.progress.wants_dotenv() && self.can_give_dotenv();
        is_second_try
            && permissions == Permissions::default()
            && self.plan.task.is_some()
            && self.plan.is_model_authored(&ctx.actor)
    }

    fn gets_stand_in_unasked(&self, permissions: Permissions) -> Result<bool> {
        let ctx = self.ctx();
        let is_only_about_dotenv = permissions == Permissions::default() && self.would_read_dotenv();
        Ok(is_only_about_dotenv && !ctx.progress.wants_dotenv() && ctx.has_unseen_draft()?)
    }

    fn would_read_dotenv(&self) -> bool {
        self.may_read_dotenv() && self.plan.index.untracked_secrets().any(|path| is_dotenv(path))
    }

    /// How to say yes without a terminal, if there is a way.
    fn how_to_approve(&self, input: PolicyInput) -> Option<String> {
        let mut how = if self.is_typed {
            "add `--yes`".to_owned()
        } else if input.has_unseen_changes || self.plan.is_model_authored(&self.ctx().actor) {
            return None;
        } else {
            format!("add `--allow {}`", quote(self.plan.task_id()?))
        };
        if input.tier == Tier::Ask && matches!(input.kind, CommandKind::DeclaredRead { is_trusted: false, .. }) {
            how += ", or run `devhelp trust`";
        }
        Some(how)
    }
}

/// The same input with `devhelp.toml` trusted, if it is not trusted yet and trust would change the decision.
fn input_with_trust(input: PolicyInput) -> Option<PolicyInput> {
    let CommandKind::DeclaredRead {
        network,
        secrets,
        is_trusted: false,
    } = input.kind
    else {
        return None;
    };
    let needs_trust = network || secrets || input.tier == Tier::Ask;
    if !needs_trust || input.lifetime == Lifetime::Session {
        return None;
    }
    Some(PolicyInput {
        kind: CommandKind::DeclaredRead {
            network,
            secrets,
            is_trusted: true,
        },
        ..input
    })
}
