//! The one gate. Every command and file change passes it, whoever asks, and is in the audit log before it happens.

mod applying;
mod background;
mod build_output;
mod consent;
mod details;
mod dispatch;
mod execute;
mod file_change;
mod grants;
mod in_place;
mod inspection;
mod offer;
mod output;
mod parked;
mod plan;
mod policy;
mod question;
mod record;
pub mod refresh;
mod restore;
mod review;
mod server;
mod terminal;

mod trust;
mod uncommitted;
mod undo;
mod verdict;
mod withheld;

use anyhow::Result;
pub use applying::describe_conflicts;
pub use details::diff_behind;
use devhelp_base::event::topic::{self, Topic};
use devhelp_base::event::{Answer, Question};
use devhelp_proto::command::Command;
use dispatch::Dispatch;
pub use file_change::change_file;
pub use grants::{Advance, Expiry, Grant, Scope, StoredGrant, revoke};
pub use output::OUTPUT_PREFIX;
pub use parked::{HeldRun, Parked, Resumed, TurnTerms, withdraw};
pub use policy::Escalation;
use record::Record;
pub use restore::{apply_scratch, diff_scratch};
use serde_json::json;
pub use trust::{trust, trusts_prompts};
pub use undo::{TakeBack, news_of_undos, take_back};
pub use verdict::{Denial, Fate, NOT_RUN, OUTCOME_UNKNOWN, Report, Verdict};

use crate::work::Work;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Task { task: String, args: Vec<String> },
    Command(Command),
}

pub struct Request {
    pub subject: Subject,
    pub escalate: Option<Escalation>,
    /// It is to run as a job.
    pub background: bool,
    /// The model's own words, shown in a question.
    pub reason: Option<String>,
    /// The tool call that this serves.
    pub call: Option<String>,
}

/// An error here means that devhelp itself cannot go on, as when the audit log cannot be written.
pub async fn dispatch(work: &Work, request: &Request) -> Result<Verdict> {
    let mut passed = work
        .resumed
        .lock()
        .as_ref()
        .map(|resumed| resumed.parked.passed.clone())
        .unwrap_or_default();
    Dispatch::new(work, request).carry_out(&mut passed).await
}

/// Has the user choose among options. A choice approves nothing.
pub async fn choose(work: &Work, call: &str, question: &str, options: &[String]) -> Result<Verdict> {
    let mut record = Record::new(work);
    record.open(json!({"tool": "ask_user"}), json!({}), Some(call))?;
    let question = Question {
        options: options.iter().map(|option| work.mask(option)).collect(),
        ..Question::new(vec![question.to_owned()], "Which one?")
    };
    let verdict = record.ask(question, None).await.map(|answer| match answer {
        Answer::Option(number) => Verdict::Chosen {
            option: options.get(number - 1).cloned(),
            instead: None,
        },
        _ if work.cancel.is_cancelled() => Verdict::Cancelled,
        _ if work.can_ask() => Verdict::Chosen {
            option: None,
            instead: record.reason(),
        },
        _ => Verdict::NotApproved(record.denial(None)),
    });
    record.close(verdict)
}
