//! The one gate. Every command passes it, whoever asks, and is in the audit log before it runs.

mod dispatch;
mod grants;
mod output;
mod plan;
mod question;
mod trust;
mod verdict;

use anyhow::Result;
use devhelp_proto::command::Command;

pub use grants::Grant;
pub use trust::trust;
pub use verdict::{NOT_RUN, OUTCOME_UNKNOWN, Verdict};

use crate::work::Work;
use dispatch::Dispatch;

pub const TIER: &str = "ask first (commands run unconfined, after a yes)";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Task { task: String, args: Vec<String> },
    Command(Command),
}

pub struct Request {
    pub subject: Subject,
    /// The model's own words, shown in a question.
    pub reason: Option<String>,
    /// The tool call that this serves.
    pub call: Option<String>,
}

/// An error here means that devhelp itself cannot go on, as when the audit log cannot be written.
pub async fn dispatch(work: &Work, request: &Request) -> Result<Verdict> {
    Dispatch::new(work, request).carry_out(&mut Vec::new()).await
}
