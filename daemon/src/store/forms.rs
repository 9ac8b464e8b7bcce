//! The JSON in which grants and waiting questions are stored.
//!
//! These types exist so that the gate's own can change freely. What a release wrote must stay readable: never rename
//! or remove anything here, and give each new field a default.

use std::path::PathBuf;
use std::time::SystemTime;

use devhelp_base::event::Question;
use devhelp_base::event::topic::Topic;
use devhelp_base::outcome::Outcome;
use devhelp_workspace::layer::OverlayLayer;
use serde::{Deserialize, Serialize};

use crate::gate::{Escalation, Expiry, Grant, HeldRun, Parked, Report, Scope, TurnTerms};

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

/// `Question` and `Outcome` are stored forms already, as parts of events.
#[derive(Serialize, Deserialize)]
pub struct ParkedForm {
    id: String,
    session: String,
    asked: String,
    question: Question,
    fingerprint: String,
    turn: TurnForm,
    passed: Vec<(String, Vec<String>)>,
    held: Option<HeldRunForm>,
    lapses: bool,
    #[serde(default)]
    topic: Option<Topic>,
    #[serde(default)]
    diff: Option<String>,
    #[serde(default)]
    tally: Option<serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
struct TurnForm {
    dir: PathBuf,
    max_steps: u32,
    #[serde(default)]
    counts_subagents: bool,
    max_cost: Option<f64>,
    dry_run: bool,
    grants: Vec<GrantForm>,
}

#[derive(Serialize, Deserialize)]
struct HeldRunForm {
    report: ReportForm,
    offer: Option<(EscalationForm, String)>,
    cell: PathBuf,
    layers: Vec<LayerForm>,
    hidden: Vec<PathBuf>,
    since: SystemTime,
    boot: String,
}

#[derive(Serialize, Deserialize)]
struct ReportForm {
    command: String,
    task: Option<String>,
    outcome: Outcome,
    confinement: String,
    output: String,
}

#[derive(Serialize, Deserialize)]
struct LayerForm {
    real: PathBuf,
    upper: PathBuf,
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
            Scope::Task { task } => Self::Task { task },
            Scope::Typed => Self::Typed,
            Scope::Escalation { task, argv, escalation } => Self::Escalation {
                task,
                argv,
                escalation: escalation.into(),
            },
            Scope::Changes => Self::Changes,
        }
    }
}

impl From<ScopeForm> for Scope {
    fn from(form: ScopeForm) -> Self {
        match form {
            ScopeForm::Trust => Self::Trust,
            ScopeForm::TrustScripts { task } => Self::TrustScripts { task },
            ScopeForm::TrustPrompts => Self::TrustPrompts,
            ScopeForm::Task { task } => Self::Task { task },
            ScopeForm::Typed => Self::Typed,
            ScopeForm::Escalation { task, argv, escalation } => Self::Escalation {
                task,
                argv,
                escalation: escalation.into(),
            },
            ScopeForm::Changes => Self::Changes,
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

impl From<Parked> for ParkedForm {
    fn from(parked: Parked) -> Self {
        Self {
            id: parked.id,
            session: parked.session,
            asked: parked.asked,
            topic: Some(parked.question.topic.clone()),
            question: parked.question,
            fingerprint: parked.fingerprint,
            turn: parked.turn.into(),
            passed: parked.passed,
            held: parked.held.map(Into::into),
            lapses: parked.lapses,
            diff: parked.diff,
            tally: parked.tally,
        }
    }
}

impl From<ParkedForm> for Parked {
    fn from(form: ParkedForm) -> Self {
        let topic = form.topic.unwrap_or_else(|| Topic::of_released(&form.question));
        Self {
            id: form.id,
            session: form.session,
            asked: form.asked,
            question: Question { topic, ..form.question },
            fingerprint: form.fingerprint,
            turn: form.turn.into(),
            passed: form.passed,
            held: form.held.map(Into::into),
            lapses: form.lapses,
            diff: form.diff,
            tally: form.tally,
        }
    }
}

impl From<TurnTerms> for TurnForm {
    fn from(terms: TurnTerms) -> Self {
        Self {
            dir: terms.dir,
            max_steps: terms.max_steps,
            counts_subagents: terms.counts_subagents,
            max_cost: terms.max_cost,
            dry_run: terms.dry_run,
            grants: terms.grants.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<TurnForm> for TurnTerms {
    fn from(form: TurnForm) -> Self {
        Self {
            dir: form.dir,
            max_steps: form.max_steps,
            counts_subagents: form.counts_subagents,
            max_cost: form.max_cost,
            dry_run: form.dry_run,
            grants: form.grants.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<HeldRun> for HeldRunForm {
    fn from(held: HeldRun) -> Self {
        let Report {
            command,
            task,
            outcome,
            confinement,
            output,
            ..
        } = held.report;
        Self {
            report: ReportForm {
                command,
                task,
                outcome,
                confinement,
                output,
            },
            offer: held.offer.map(|(escalation, sign)| (escalation.into(), sign)),
            cell: held.cell,
            layers: held
                .layers
                .into_iter()
                .map(|OverlayLayer { real, upper }| LayerForm { real, upper })
                .collect(),
            hidden: held.hidden,
            since: held.since,
            boot: held.boot,
        }
    }
}

impl From<HeldRunForm> for HeldRun {
    fn from(form: HeldRunForm) -> Self {
        let ReportForm {
            command,
            task,
            outcome,
            confinement,
            output,
        } = form.report;
        Self {
            report: Report {
                command,
                task,
                outcome,
                confinement,
                output,
                ..Report::default()
            },
            offer: form.offer.map(|(escalation, sign)| (escalation.into(), sign)),
            cell: form.cell,
            layers: form
                .layers
                .into_iter()
                .map(|LayerForm { real, upper }| OverlayLayer { real, upper })
                .collect(),
            hidden: form.hidden,
            since: form.since,
            boot: form.boot,
        }
    }
}
