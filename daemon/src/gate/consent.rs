//! Gets a plan its leave to run: from the rules, from a standing yes, or from the user.

use anyhow::Result;
use devhelp_base::event::Answer;
use devhelp_proto::text::quote;
use devhelp_sandbox::spec::Tier;
use devhelp_workspace::secrets::is_dotenv;
use devhelp_workspace::tasks::{Access, FILE};

use super::grants::{Expiry, Grant, Grants, Scope};
use super::plan::Plan;
use super::policy::{Escalation, Facts, Kind, Power, Ruling, Why, rule};
use super::record::Record;
use super::{Topic, Verdict, question, trust};
use crate::work::Actor;

pub struct Clearance {
    pub power: Power,
    /// The command may read the workspace's `.env` files.
    pub dotenv: bool,
    /// Who or what said yes.
    pub by: &'static str,
    /// A question was put, so time has passed.
    pub waited: bool,
}

pub struct Consent<'a> {
    pub record: &'a Record<'a>,
    pub plan: &'a Plan,
    pub tier: Tier,
    pub reason: Option<&'a str>,
    /// The user typed this very request.
    pub is_typed: bool,
}

impl Consent<'_> {
    pub async fn for_request(&self, escalation: Option<Escalation>) -> Result<Result<Clearance, Verdict>> {
        let (work, grants) = (self.record.work, Grants::of(self.record.work)?);
        let remembered = [Escalation::Network, Escalation::Write]
            .into_iter()
            .filter(|_| work.sandbox.scratch.is_none());
        let mut remembered = remembered.filter(|escalation| self.remembered(&grants, *escalation).is_some());
        let mut facts = self.facts(&grants, escalation.or(remembered.next()))?;
        let mut waited = false;
        if let Kind::Read {
            trusted: false,
            network,
            secrets,
        } = facts.kind
            && !facts.scratch
            && (network || secrets || facts.tier == Tier::Ask)
        {
            let with_trust = Facts {
                kind: Kind::Read {
                    trusted: true,
                    network,
                    secrets,
                },
                ..facts
            };
            // A yes in advance does for this run what trust would, and stores nothing.
            if let (Some(by), Ruling::Run(power) | Ruling::Ask(power, _)) =
                (self.in_advance(&grants, facts), rule(with_trust))
            {
                return Ok(Ok(Clearance {
                    power,
                    dotenv: self.may_read_dotenv(),
                    by,
                    waited,
                }));
            }
            waited = work.can_ask();
            if waited && self.offer_trust(&grants).await? {
                facts = with_trust;
            } else if facts.tier != Tier::Ask {
                work.notice(format!(
                    "{FILE} is not trusted, so this task gets no network and no secrets. `devhelp trust` trusts it."
                ))
                .await?;
            }
        }
        let cleared = self.clear(facts, &grants, None).await?;
        Ok(cleared.map(|clearance| Clearance {
            waited: waited || clearance.waited,
            ..clearance
        }))
    }

    /// After a failure. `None` if the offer cannot be put, or is declined.
    pub async fn for_offer(&self, escalation: Escalation, sign: &str) -> Result<Option<Clearance>> {
        let grants = Grants::of(self.record.work)?;
        let facts = self.facts(&grants, Some(escalation))?;
        let can_settle = self.record.work.can_ask()
            || self
                .standing_yes(&grants, facts, Why::Escalation(escalation), true)
                .is_some();
        Ok(if can_settle {
            self.clear(facts, &grants, Some(sign)).await?.ok()
        } else {
            None
        })
    }

    async fn clear(
        &self,
        facts: Facts,
        grants: &Grants<'_>,
        after_failure: Option<&str>,
    ) -> Result<Result<Clearance, Verdict>> {
        let work = self.record.work;
        let unseen = if facts.unseen_changes {
            work.daemon.store.unseen_changes(&work.workspace().key())?
        } else {
            Vec::new()
        };
        let dotenv = self.may_read_dotenv();
        let (power, why) = match rule(facts) {
            Ruling::Refuse(reason) => return Ok(Err(Verdict::Refused(reason.to_owned()))),
            Ruling::Ask(power, why) => (power, why),
            // A model's unseen code could carry `.env` out in a form that no mask recognises.
            Ruling::Run(power) if dotenv && facts.unseen_changes && !facts.scratch && self.has_dotenv() => {
                (power, Why::UnseenChanges)
            }
            Ruling::Run(power) => {
                let by = if power == Power::default() { "sandbox" } else { "trust" };
                return Ok(Ok(Clearance {
                    power,
                    dotenv: dotenv && !facts.scratch,
                    by,
                    waited: false,
                }));
            }
        };
        if let Some(by) = self.standing_yes(grants, facts, why, after_failure.is_some()) {
            if facts.unseen_changes {
                work.notice(question::unseen_line(&unseen)).await?;
            }
            return Ok(Ok(Clearance {
                power,
                dotenv,
                by,
                waited: false,
            }));
        }
        let only_dotenv = power == Power::default();
        let grant = why.escalation().and_then(|escalation| self.grant_for(escalation));
        let mut question = question::to_run(self.plan, self.reason, power, why, facts.tier, &unseen, after_failure);
        question.always = grant
            .as_ref()
            .map(|_| "yes, and every time until the task changes".to_owned());
        let answer = if only_dotenv && !work.can_ask() {
            Answer::No
        } else {
            self.record.ask(question, None).await?
        };
        if answer == Answer::No {
            return Ok(match () {
                () if work.cancel.is_cancelled() => Err(Verdict::Cancelled),
                () if only_dotenv => {
                    work.notice(format!(
                        "This task runs without .env. {}",
                        question::unseen_line(&unseen)
                    ))
                    .await?;
                    Ok(Clearance {
                        power,
                        dotenv: false,
                        by: "sandbox",
                        waited: work.can_ask(),
                    })
                }
                () => Err(Verdict::NotApproved(self.record.denial(self.flag_for_yes(facts)))),
            });
        }
        grant
            .filter(|_| answer == Answer::Always)
            .map(|grant| grant.remember(work))
            .transpose()?;
        work.daemon.store.mark_seen(&work.workspace().key(), &unseen)?;
        Ok(Ok(Clearance {
            power,
            dotenv,
            by: "user",
            waited: true,
        }))
    }

    fn facts(&self, grants: &Grants, escalation: Option<Escalation>) -> Result<Facts> {
        let (work, plan) = (self.record.work, self.plan);
        let kind = match plan.task.as_ref().map(|task| &task.declared) {
            None => Kind::Command,
            Some(None) if plan.task.as_ref().is_some_and(|task| task.installs) => Kind::Install,
            Some(None) => Kind::Discovered {
                outward: plan.outward.is_some(),
            },
            Some(Some(declared)) if declared.access == Access::Write => Kind::Write,
            Some(Some(declared)) => Kind::Read {
                network: declared.network,
                secrets: !declared.secrets.is_empty(),
                trusted: trust::is_trusted(grants, plan),
            },
        };
        let unseen_changes = work.daemon.store.has_unseen_changes(&work.workspace().key())?;
        Ok(Facts {
            tier: self.tier,
            scratch: work.sandbox.scratch.is_some(),
            kind,
            escalation,
            unseen_changes,
        })
    }

    fn standing_yes(&self, grants: &Grants, facts: Facts, why: Why, is_offer: bool) -> Option<&'static str> {
        let remembered = why
            .escalation()
            .and_then(|escalation| self.remembered(grants, escalation));
        // `--yes` was said to a command, not to more access than it asked for, and a guess never lifts the sandbox.
        let in_advance = self
            .in_advance(grants, facts)
            .filter(|by| !is_offer || (*by == "--allow" && facts.escalation != Some(Escalation::Unconfined)));
        in_advance.or(remembered.filter(|_| !facts.unseen_changes))
    }

    fn in_advance(&self, grants: &Grants, facts: Facts) -> Option<&'static str> {
        self.plan.yes_in_advance(grants, self.record.work, facts.unseen_changes)
    }

    fn remembered(&self, grants: &Grants, escalation: Escalation) -> Option<&'static str> {
        self.grant_for(escalation)
            .and_then(|grant| grants.cover(&grant.scope, &grant.fingerprint))
    }

    fn grant_for(&self, escalation: Escalation) -> Option<Grant> {
        let task = self
            .plan
            .task_id()
            .filter(|_| escalation != Escalation::Unconfined && !self.plan.is_models_own(self.record.work))?;
        let scope = Scope::Escalation {
            task: task.to_owned(),
            argv: self.plan.argv.iter().map(|word| self.record.work.mask(word)).collect(),
            escalation,
        };
        Some(Grant {
            scope,
            fingerprint: self.plan.fingerprint.clone(),
            expiry: Expiry::Never,
        })
    }

    async fn offer_trust(&self, grants: &Grants<'_>) -> Result<bool> {
        let work = self.record.work;
        let offered = trust::grants_for(&self.plan.index)?;
        let mut question = question::to_trust(self.plan, grants.has_any(&Scope::Trust));
        let fingerprints = offered.iter().map(|grant| grant.fingerprint.clone()).collect();
        question.topic = Topic::Trust {
            fingerprints: Some(fingerprints),
        };
        let is_yes = self.record.ask(question, None).await? != Answer::No;
        if is_yes {
            trust::save(&work.daemon, work.workspace(), FILE, &offered, "user")?;
        }
        Ok(is_yes)
    }

    /// A repository's own task does, unless a model chose its arguments freely.
    fn may_read_dotenv(&self) -> bool {
        let is_choice = |position: usize| {
            self.plan
                .task
                .iter()
                .any(|task| task.params.get(position).is_some_and(|param| !param.choices.is_empty()))
        };
        self.plan.task.is_some()
            && (!matches!(self.record.work.actor, Actor::Model(_)) || (0..self.plan.args.len()).all(is_choice))
    }

    fn has_dotenv(&self) -> bool {
        self.plan.index.untracked_secrets().any(|path| is_dotenv(path))
    }

    /// How to say yes without a terminal.
    fn flag_for_yes(&self, facts: Facts) -> Option<String> {
        let flag = match self.plan.task_id() {
            _ if self.is_typed => "--yes".to_owned(),
            Some(task) if !self.plan.is_models_own(self.record.work) && !facts.unseen_changes => {
                format!("--allow {}", quote(task))
            }
            _ => return None,
        };
        let would_trust_help = facts.tier == Tier::Ask && matches!(facts.kind, Kind::Read { trusted: false, .. });
        Some(format!(
            "add `{flag}`{}",
            if would_trust_help {
                ", or run `devhelp trust`"
            } else {
                ""
            }
        ))
    }
}
