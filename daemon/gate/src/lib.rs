//! The gate. Every command and file change passes it, whoever asks, and is in the audit log before it happens.
//!
//! A command goes through [`dispatch`]: `plan` resolves it, `approval` gets its permissions from `policy` or the
//! user, `run` runs it in a working copy, and `review` gets a yes for its changes. An edit goes through [`edit_file`],
//! and meets the same review. In a model's turn, both go into a `draft` first, which is reviewed once.
//!
//! The gate reaches the rest of the daemon only through [`Ledger`] and [`EventSink`]. Nothing that it exports gives
//! access to the sandbox.

#![forbid(unsafe_code)]

mod applying;
mod approval;
mod choice;
mod context;
mod dispatch;
mod draft;
mod engine;
mod env;
pub mod failure;
mod fetch;
mod files;
mod gate;
mod grants;
mod jobs;
mod ledger;
mod missing_params;
mod more_steps;
mod open_questions;
mod pending;
mod plan;
mod policy;
mod progress;
mod record;
mod refresh;
mod request;
mod result;
mod review;
mod run;
mod scratch;
pub mod setup;

#[cfg(test)]
mod testing;
mod topic;
mod trust;
mod turn_jobs;
mod undo;
mod waiting;

pub use applying::describe_conflicts;
pub use approval::PreApprovals;
pub use choice::choose;
pub use context::{Actor, EventSink, Subagent, TurnContext};
pub use dispatch::dispatch;
pub use draft::{AfterReply, apply_draft, begin_turn, diff_draft, end_turn, review_turn};
pub use engine::leave as leave_engines;
pub use env::RequestEnv;
pub use fetch::{FetchApproval, approve_fetch};
pub use files::{Edited, edit_file, glob_files, grep_files, read_file};
pub use gate::{Gate, GateParts};
pub use grants::{Expiry, Grant, PROMPTS_FOLDER, Scope, StoredGrant};
pub use jobs::{Job, Jobs};
pub use ledger::{DispatchState, Ledger, NewDispatch};
pub use missing_params::ask_for_missing_params;
pub use more_steps::offer_more_steps;
pub use open_questions::OpenQuestions;
pub use pending::{AnsweredApproval, CapturedRun, PendingApproval, TurnOptions};
pub use progress::{TurnProgress, change_dir};
pub use refresh::refresh_masker;
pub use request::{Escalation, Request, Subject, TaskCall};
pub use result::{ChangeOutcome, Denial, DispatchResult, NOT_RUN, OUTCOME_UNKNOWN, Offer, RunReport};
pub use run::OUTPUT_PREFIX;
pub use scratch::{apply_scratch, diff_scratch};
pub use topic::{FileList, Topic};
pub use trust::{Trusted, revoke, trust, trusts_prompts};
pub use turn_jobs::{follow_draft, tell_of_failed_jobs};
pub use undo::{Direction, UndoRequest, describe_undos_since, undo};
pub use waiting::{diff_behind, withdraw};
