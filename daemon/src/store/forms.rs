//! The JSON in which grants and waiting questions are stored.
//!
//! These types exist so that the gate's own can change freely. What a release wrote must stay readable: never change
//! or remove a serialised name here, and give each new field a default.

use std::path::PathBuf;

use devhelp_base::event::Question;
use devhelp_base::outcome::Outcome;
use devhelp_gate::{
    CapturedRun, ChangeOutcome, Escalation, Expiry, Grant, Offer, PendingApproval, RunReport, Scope, TaskCall, Topic,
    TurnOptions,
};
use devhelp_proto::confinement::Confinement;
use devhelp_sandbox::working_copy::SavedCopy;
use serde::{Deserialize, Serialize};

use super::released;

#[derive(Serialize, Deserialize)]
struct GrantForm {
    scope: ScopeForm,
    fingerprint: String,
    expiry: ExpiryForm,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScopeForm {
    Trust,
    TrustScripts {
        task: String,
    },
    TrustPrompts,
    TrustDevcontainer,
    Task {
        task: String,
    },
    Typed,
    Escalation {
        task: String,
        argv: Vec<String>,
        escalation: EscalationForm,
    },
    Changes,
    Host {
        address: String,
        task: Option<String>,
    },
    Writes {
        task: String,
        paths: Vec<String>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExpiryForm {
    Never,
    Session(String),
    Request,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EscalationForm {
    Network,
    Write,
    Unconfined,
}

/// `Question` and `Outcome` need no form of their own, since they are already stored as parts of events.
#[derive(Serialize, Deserialize)]
pub struct PendingForm {
    id: String,
    session: String,
    #[serde(rename = "asked")]
    asked_at: String,
    question: Question,
    fingerprint: String,
    #[serde(rename = "turn")]
    options: TurnOptionsForm,
    /// Each is a task's name and its arguments.
    #[serde(rename = "passed")]
    passed_needs: Vec<(String, Vec<String>)>,
    #[serde(rename = "held")]
    captured_run: Option<CapturedRunForm>,
    #[serde(rename = "lapses")]
    expires_on_restart: bool,
    #[serde(default)]
    topic: Option<Topic>,
    #[serde(default)]
    diff: Option<String>,
    #[serde(default, rename = "tally")]
    progress: Option<serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
struct TurnOptionsForm {
    dir: PathBuf,
    max_steps: u32,
    #[serde(default)]
    counts_subagents: bool,
    max_cost: Option<f64>,
    dry_run: bool,
    #[serde(default)]
    wants_draft: bool,
    #[serde(default)]
    plan: bool,
    #[serde(default)]
    effort: Option<String>,
    grants: Vec<GrantForm>,
}

#[derive(Serialize, Deserialize)]
struct CapturedRunForm {
    report: ReportForm,
    /// The access that was offered, and the evidence that the command needs it.
    offer: Option<(EscalationForm, String)>,
    #[serde(flatten)]
    copy: SavedCopy,
}

#[derive(Serialize, Deserialize)]
struct ReportForm {
    command: String,
    task: Option<String>,
    outcome: Outcome,
    #[serde(deserialize_with = "devhelp_base::event::released::confinement")]
    confinement: Confinement,
    output: String,
}

impl From<Grant> for GrantForm {
    fn from(grant: Grant) -> Self {
        Self {
            scope: grant.scope.into(),
            fingerprint: grant.fingerprint,
            expiry: grant.expiry.into(),
        }
    }
}

impl From<GrantForm> for Grant {
    fn from(form: GrantForm) -> Self {
        Self {
            scope: form.scope.into(),
            fingerprint: form.fingerprint,
            expiry: form.expiry.into(),
        }
    }
}

impl From<Scope> for ScopeForm {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::Trust => Self::Trust,
            Scope::TrustScripts { task } => Self::TrustScripts { task },
            Scope::TrustPrompts => Self::TrustPrompts,
            Scope::TrustDevcontainer => Self::TrustDevcontainer,
            Scope::Task { task } => Self::Task { task },
            Scope::Typed => Self::Typed,
            Scope::Escalation { task, argv, escalation } => Self::Escalation {
                task,
                argv,
                escalation: escalation.into(),
            },
            Scope::Changes => Self::Changes,
            Scope::Writes { task, paths } => Self::Writes { task, paths },
            Scope::Host { address, task } => Self::Host { address, task },
        }
    }
}

impl From<ScopeForm> for Scope {
    fn from(form: ScopeForm) -> Self {
        match form {
            ScopeForm::Trust => Self::Trust,
            ScopeForm::TrustScripts { task } => Self::TrustScripts { task },
            ScopeForm::TrustPrompts => Self::TrustPrompts,
            ScopeForm::TrustDevcontainer => Self::TrustDevcontainer,
            ScopeForm::Task { task } => Self::Task { task },
            ScopeForm::Typed => Self::Typed,
            ScopeForm::Escalation { task, argv, escalation } => Self::Escalation {
                task,
                argv,
                escalation: escalation.into(),
            },
            ScopeForm::Changes => Self::Changes,
            ScopeForm::Writes { task, paths } => Self::Writes { task, paths },
            ScopeForm::Host { address, task } => Self::Host { address, task },
        }
    }
}

impl From<Expiry> for ExpiryForm {
    fn from(expiry: Expiry) -> Self {
        match expiry {
            Expiry::Never => Self::Never,
            Expiry::Session(session) => Self::Session(session),
            Expiry::Request => Self::Request,
        }
    }
}

impl From<ExpiryForm> for Expiry {
    fn from(form: ExpiryForm) -> Self {
        match form {
            ExpiryForm::Never => Self::Never,
            ExpiryForm::Session(session) => Self::Session(session),
            ExpiryForm::Request => Self::Request,
        }
    }
}

impl From<Escalation> for EscalationForm {
    fn from(escalation: Escalation) -> Self {
        match escalation {
            Escalation::Network => Self::Network,
            Escalation::Write => Self::Write,
            Escalation::Unconfined => Self::Unconfined,
        }
    }
}

impl From<EscalationForm> for Escalation {
    fn from(form: EscalationForm) -> Self {
        match form {
            EscalationForm::Network => Self::Network,
            EscalationForm::Write => Self::Write,
            EscalationForm::Unconfined => Self::Unconfined,
        }
    }
}

impl From<TurnOptions> for TurnOptionsForm {
    fn from(options: TurnOptions) -> Self {
        Self {
            dir: options.dir,
            max_steps: options.max_steps,
            counts_subagents: options.counts_subagents,
            max_cost: options.max_cost,
            dry_run: options.dry_run,
            wants_draft: options.wants_draft,
            plan: options.plan,
            effort: options.effort,
            grants: options.grants.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<TurnOptionsForm> for TurnOptions {
    fn from(form: TurnOptionsForm) -> Self {
        Self {
            dir: form.dir,
            max_steps: form.max_steps,
            counts_subagents: form.counts_subagents,
            max_cost: form.max_cost,
            dry_run: form.dry_run,
            wants_draft: form.wants_draft,
            plan: form.plan,
            effort: form.effort,
            grants: form.grants.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<PendingApproval> for PendingForm {
    fn from(pending: PendingApproval) -> Self {
        Self {
            id: pending.id,
            session: pending.session,
            asked_at: pending.asked_at,
            question: pending.question,
            topic: Some(pending.topic),
            fingerprint: pending.fingerprint,
            options: pending.options.into(),
            passed_needs: pending
                .passed_needs
                .into_iter()
                .map(|need| (need.task, need.args))
                .collect(),
            captured_run: pending.captured_run.map(Into::into),
            expires_on_restart: pending.expires_on_restart,
            diff: pending.diff,
            progress: pending.progress,
        }
    }
}

impl From<PendingForm> for PendingApproval {
    fn from(form: PendingForm) -> Self {
        Self {
            id: form.id,
            session: form.session,
            asked_at: form.asked_at,
            topic: form.topic.unwrap_or_else(|| released::topic_of(&form.question)),
            question: form.question,
            fingerprint: form.fingerprint,
            options: form.options.into(),
            passed_needs: form
                .passed_needs
                .into_iter()
                .map(|(task, args)| TaskCall { task, args })
                .collect(),
            captured_run: form.captured_run.map(Into::into),
            expires_on_restart: form.expires_on_restart,
            diff: form.diff,
            progress: form.progress,
        }
    }
}

impl From<CapturedRun> for CapturedRunForm {
    fn from(run: CapturedRun) -> Self {
        let RunReport {
            command,
            task,
            outcome,
            confinement,
            output,
            ..
        } = run.report;
        Self {
            report: ReportForm {
                command,
                task,
                outcome,
                confinement,
                output,
            },
            offer: run.offer.map(|offer| (offer.escalation.into(), offer.evidence)),
            copy: run.copy,
        }
    }
}

impl From<CapturedRunForm> for CapturedRun {
    fn from(form: CapturedRunForm) -> Self {
        let ReportForm {
            command,
            task,
            outcome,
            confinement,
            output,
        } = form.report;
        Self {
            report: RunReport {
                command,
                task,
                outcome,
                confinement,
                output,
                changes: ChangeOutcome::Nothing,
                offer: None,
            },
            offer: form.offer.map(|(escalation, evidence)| Offer {
                free_remedy: None,
                escalation: escalation.into(),
                evidence,
            }),
            copy: form.copy,
        }
    }
}
