//! The questions that come before a run. Each shows everything that a yes would run.

use devhelp_base::event::Question;
use devhelp_proto::question::{Label, Part, QuestionKind};
use devhelp_proto::text::count;
use devhelp_sandbox::spec::Logins;
use devhelp_sandbox::{Permissions, Tier};
use devhelp_workspace::changes::listed;
use devhelp_workspace::tasks::{TASK_FILE, Task};

use super::warn_of_logins;
use crate::grants::Grant;
use crate::ledger::UNSEEN_BUILD_OUTPUT;
use crate::plan::{Plan, code_part};
use crate::policy::AskReason;
use crate::record::Ask;
use crate::request::Escalation;
use crate::result::Offer;
use crate::topic::{FileList, Topic};
use crate::trust;

const MAX_BODY_LINES: usize = 6;
const MAX_RISKY_LINES: usize = 30;

pub struct RunQuestion<'a> {
    pub plan: &'a Plan,
    /// The model's own words on why.
    pub reason: Option<&'a str>,
    pub permissions: Permissions,
    pub why: AskReason,
    pub tier: Tier,
    pub unseen_changes: &'a [String],
    pub logins: Logins,
    /// Set if the command has failed once, and would run again with more access.
    pub offer: Option<&'a Offer>,
    /// The engine that it would run on.
    pub place: Option<String>,
    /// Says which secrets would go there.
    pub travelling_secrets: Option<String>,
}

impl RunQuestion<'_> {
    pub fn to_ask(&self) -> Ask {
        let mut parts = self.plan.describe(self.reason);
        if let Some(task) = &self.plan.task {
            parts.extend(self.describe_task(task));
        }
        parts.push(Part::field(Label::Why, self.describe_why()));
        if !self.unseen_changes.is_empty() {
            parts.push(Part::field(
                Label::Warning,
                describe_unseen_changes(self.unseen_changes),
            ));
        }
        parts.extend(warn_of_logins(&self.logins));
        parts.extend(
            self.travelling_secrets
                .iter()
                .map(|text| Part::field(Label::Warning, text)),
        );
        let access = match &self.place {
            Some(place) => self.describe_access_on(place),
            None => self.describe_access().to_owned(),
        };
        parts.push(Part::field(Label::Access, access));
        parts.extend(self.warn_of_hidden_files());

        let kind = match self.offer {
            Some(_) => QuestionKind::RunAgain,
            None => QuestionKind::Run,
        };
        let Permissions {
            unconfined,
            network,
            write,
            ..
        } = self.permissions;
        let topic = Topic::Run {
            unconfined,
            network,
            write,
            unseen: FileList::new(self.unseen_changes),
        };
        Ask {
            topic,
            ..Ask::new(Question::new(kind, parts))
        }
    }

    /// What is behind a command such as `make deploy`, which by itself says little.
    fn describe_task(&self, task: &Task) -> Vec<Part> {
        let catalog = &self.plan.index.catalog;
        let mut parts = Vec::new();
        let mut shown_lines = Vec::new();

        let has_own_body = task.declared.is_none() && task.runner != "script" && !task.is_standard;
        if has_own_body {
            shown_lines = task.body.lines().take(MAX_BODY_LINES).collect();
            let more = task.body.lines().count() - shown_lines.len();
            let rest = format!("… and {more} more lines in {}", task.file);
            let mut body = shown_lines.clone();
            if more > 0 {
                body.push(&rest);
            }
            parts.extend(code_part(Label::TaskBody, body.into_iter()));

            let called: Vec<String> = catalog
                .task_and_callees(task)
                .iter()
                .skip(1)
                .map(|called| called.name.clone())
                .collect();
            if !called.is_empty() {
                parts.push(Part::field(Label::CalledTasks, listed(&called)));
            }
        }

        if self.permissions.unconfined {
            parts.extend(describe_risky_lines(self.plan, &shown_lines));
        }
        parts
    }

    fn describe_why(&self) -> String {
        if let (AskReason::Escalation(_), Some(offer)) = (self.why, self.offer) {
            return format!("it failed in the sandbox, and {}", offer.evidence);
        }
        match self.why {
            AskReason::WriteTask => "it is a write task".to_owned(),
            AskReason::ExternalEffects => {
                let effects = self.plan.external_effects.as_deref().unwrap_or_default();
                format!("it seems to reach outside the workspace: {effects}")
            }
            AskReason::Install => "it downloads dependencies".to_owned(),
            AskReason::NoSandbox => "no sandbox confines it here".to_owned(),
            AskReason::Escalation(Escalation::Network) => "it asks for the network".to_owned(),
            AskReason::Escalation(Escalation::Write) => "it asks to write".to_owned(),
            AskReason::Escalation(Escalation::Unconfined) => "it asks to leave the sandbox".to_owned(),
            AskReason::OpenEngine => "its engine cannot withhold that access, or a job there has it".to_owned(),
            AskReason::SecretsTravel => "its secrets would leave this machine".to_owned(),
            AskReason::UnseenChanges => "it could run code that a model wrote".to_owned(),
        }
    }

    fn describe_access_on(&self, place: &str) -> String {
        let Permissions {
            unconfined, network, ..
        } = self.permissions;
        if unconfined {
            format!(
                "all that you have on {place}, which cannot be undone. Changes to the workspace come back for review"
            )
        } else if network && self.plan.is_install_task() {
            format!(
                "the network of {place}. What it installs or sets up is kept; a deletion or a loss of your work still asks"
            )
        } else if network {
            format!("the network of {place}. Changes still wait for your yes; what it sends cannot be undone")
        } else {
            format!("its declared secrets, on {place}")
        }
    }

    fn describe_access(&self) -> &'static str {
        let Permissions {
            unconfined,
            network,
            write,
            secrets,
            ..
        } = self.permissions;
        if unconfined {
            "all of yours. What it does cannot be undone"
        } else if write && network {
            "the network, package caches and the whole workspace. That cannot be undone"
        } else if write {
            "it can change or delete anything in the workspace. That cannot be undone"
        } else if network && self.tier == Tier::ReadOnly {
            "the network, installed dependencies and package caches. That cannot be undone"
        } else if network && self.tier == Tier::Copy && self.plan.is_install_task() {
            "the network and package caches. What it installs or sets up is kept; a deletion or a loss of your work still asks"
        } else if network && self.tier == Tier::Copy {
            "the network and package caches. Changes other than dependencies still wait for your yes; what it sends cannot be undone"
        } else if network && self.plan.is_install_task() {
            "the network. What it installs or sets up is kept; a deletion or a loss of your work still asks"
        } else if network {
            "the network. Changes other than dependencies still wait for your yes; what it sends cannot be undone"
        } else if secrets {
            "its declared secrets"
        } else {
            "your .env files. After a no it runs without them"
        }
    }

    /// A command that can write the workspace can also delete the secret files that it cannot read.
    ///
    /// On an engine even a deploy runs without them.
    fn warn_of_hidden_files(&self) -> Option<Part> {
        let warning = match (&self.place, self.permissions) {
            (Some(_), Permissions { unconfined: true, .. }) => "unless its task declares them, it gets no real",
            (
                None,
                Permissions {
                    write: true,
                    unconfined: false,
                    ..
                },
            ) => "that includes files that it cannot read:",
            _ => return None,
        };
        let index = &self.plan.index;
        let hidden: Vec<String> = index
            .untracked_secrets()
            .filter_map(|path| path.strip_prefix(&index.root).ok())
            .map(|path| path.display().to_string())
            .collect();
        if hidden.is_empty() {
            return None;
        }
        Some(Part::field(Label::Warning, format!("{warning} {}", listed(&hidden))))
    }
}

/// The lines of a task that cannot be taken back, but for those in `shown_lines`.
pub fn describe_risky_lines(plan: &Plan, shown_lines: &[&str]) -> Option<Part> {
    let mut risky = plan.index.catalog.risky_lines(plan.task_id()?, &plan.command.argv);
    risky.retain(|line| !shown_lines.iter().any(|shown| shown.trim() == line));
    if risky.len() > MAX_RISKY_LINES {
        let more = risky.split_off(MAX_RISKY_LINES).len();
        risky.push(format!("… and {} of that kind", count(more as u64, "more line")));
    }
    code_part(Label::RiskyLines, risky.iter().map(String::as_str))
}

/// `offered` are the grants that a yes would store.
pub fn trust_question(plan: &Plan, offered: &[Grant], was_trusted_before: bool) -> Ask {
    let why = if was_trusted_before {
        "it or its scripts changed since you trusted it"
    } else {
        "you have not trusted it yet"
    };
    let claim = match plan.declared().and_then(|declared| declared.engine.as_ref()) {
        Some(engine) => format!("sends this task and your files to {engine}"),
        None => "calls this a read task".to_owned(),
    };
    let mut parts = plan.describe(None);
    parts.push(Part::field(Label::Why, format!("{TASK_FILE} {claim}, but {why}")));
    parts.push(Part::Sentence(
        "Trusting the file lets these tasks run without a question, until it changes:".to_owned(),
    ));
    parts.extend(
        trust::describe_read_tasks(&plan.index.catalog)
            .into_iter()
            .map(Part::TrustedTask),
    );

    let fingerprints = offered.iter().map(|grant| grant.fingerprint.clone()).collect();
    Ask {
        topic: Topic::Trust {
            fingerprints: Some(fingerprints),
        },
        ..Ask::new(Question::new(QuestionKind::Trust, parts))
    }
}

pub fn describe_unseen_changes(paths: &[String]) -> String {
    let files: Vec<String> = paths
        .iter()
        .filter(|path| !path.ends_with(UNSEEN_BUILD_OUTPUT))
        .cloned()
        .collect();
    if paths.is_empty() {
        return "A model chose its arguments.".to_owned();
    }
    if files.is_empty() {
        return "A model's own command wrote build output, which this could run.".to_owned();
    }
    format!("A model changed {}, and you were not asked.", listed(&files))
}
