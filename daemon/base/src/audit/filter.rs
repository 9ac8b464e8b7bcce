//! Chooses the audit entries that a reader asks for.

use devhelp_proto::decision::Approver;
use serde::Deserialize;
use serde_json::{Value, json};

use super::AuditEvent;

#[derive(Default)]
pub struct Filter {
    /// Both times are in the log's own format, so that they compare as text.
    pub since: Option<String>,
    pub until: Option<String>,
    pub session: Option<String>,
    pub task: Option<String>,
    pub decision: Option<Decision>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approved,
    Refused,
}

/// The fields of an entry that a filter looks at.
///
/// `event` and `by` stay JSON until they are needed, because another release may have logged names that this one lacks.
#[derive(Deserialize)]
pub(super) struct Entry {
    time: String,
    event: Value,
    #[serde(default)]
    by: Value,
    session: Option<String>,
    task: Option<String>,
}

impl Filter {
    /// Texts that every matching line contains. Searching for them is far quicker than parsing each line.
    pub(super) fn required_texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        if let Some(session) = &self.session {
            texts.push(json!(session).to_string());
        }
        if let Some(task) = &self.task {
            texts.push(json!(task).to_string());
        }
        if let Some(Decision::Refused) = self.decision {
            texts.push(json!(AuditEvent::Refused).to_string());
        }
        texts
    }

    /// Whether the line is from before `since`. The time is the first field, so the line need not be parsed.
    pub(super) fn is_too_old(&self, line: &str) -> bool {
        let Some(since) = &self.since else {
            return false;
        };
        let time = line
            .strip_prefix(r#"{"time":""#)
            .and_then(|rest| rest.split('"').next());
        time.is_some_and(|time| time < since.as_str())
    }

    /// Checks everything but `since`.
    pub(super) fn matches(&self, entry: &Entry) -> bool {
        self.decision.is_none_or(|decision| entry.records(decision))
            && self.until.as_ref().is_none_or(|until| entry.time <= *until)
            && (self.session.is_none() || self.session == entry.session)
            && (self.task.is_none() || self.task == entry.task)
    }
}

impl Entry {
    fn records(&self, decision: Decision) -> bool {
        // Nobody had to decide on what the sandbox allows to every command.
        if let Ok(Approver::Sandbox) = Approver::deserialize(&self.by) {
            return false;
        }
        let Ok(event) = AuditEvent::deserialize(&self.event) else {
            return false;
        };
        match decision {
            Decision::Approved => matches!(
                event,
                AuditEvent::Started | AuditEvent::Applied | AuditEvent::Granted | AuditEvent::Trusted
            ),
            Decision::Refused => event == AuditEvent::Refused,
        }
    }
}
