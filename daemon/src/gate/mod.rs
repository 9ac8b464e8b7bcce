//! The one gate. Every command and file change passes it, whoever asks, and is in the audit log before it happens.

mod consent;
mod dispatch;
mod execute;
mod grants;
mod output;
mod plan;
mod policy;
mod question;
mod record;
mod restore;
mod review;
mod trust;
mod uncommitted;
mod verdict;

use anyhow::Result;
use devhelp_proto::command::Command;

pub use grants::{Advance, Grant, StoredGrant, revoke};
pub use policy::Escalation;
pub use restore::{apply_scratch, diff_scratch, undo};
pub use trust::trust;
pub use verdict::{Fate, NOT_RUN, OUTCOME_UNKNOWN, Verdict};

use crate::work::Work;
use dispatch::Dispatch;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Task { task: String, args: Vec<String> },
    Command(Command),
}

pub struct Request {
    pub subject: Subject,
    pub escalate: Option<Escalation>,
    /// The model's own words, shown in a question.
    pub reason: Option<String>,
    /// The tool call that this serves.
    pub call: Option<String>,
}

/// An error here means that devhelp itself cannot go on, as when the audit log cannot be written.
pub async fn dispatch(work: &Work, request: &Request) -> Result<Verdict> {
    Dispatch::new(work, request).carry_out(&mut Vec::new()).await
}
