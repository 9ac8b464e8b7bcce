//! A session's question outlives the daemon. Its answer then starts a turn that makes the unanswered call again.

use std::path::PathBuf;

use devhelp_base::event::{Question, Reply};
use devhelp_base::masked::{Mask, Maskable};
use devhelp_sandbox::working_copy::SavedCopy;

use crate::grants::Grant;
use crate::request::TaskCall;
use crate::result::{Offer, RunReport};
use crate::topic::{Asked, Topic};

/// A question that waits, with all that it takes to go on from it after a restart.
#[derive(Clone)]
pub struct PendingApproval {
    pub id: String,
    pub session: String,
    pub asked_at: String,
    pub question: Question,
    pub topic: Topic,
    /// A digest of what a yes would run. The answer counts only for the same question about the same thing.
    pub fingerprint: String,
    pub options: TurnOptions,
    /// The needed tasks that have passed, which are not run again.
    pub passed_needs: Vec<TaskCall>,
    /// The run that the question follows, which is not repeated either.
    pub captured_run: Option<CapturedRun>,
    /// The question is about a command that is still running, or is a subagent's. Neither survives a restart.
    pub expires_on_restart: bool,
    /// The diff behind the question, if no captured run can give it.
    pub diff: Option<String>,
    /// What the turn has spent and achieved so far.
    pub progress: Option<serde_json::Value>,
}

/// What a turn was started with, except for the caller's environment, which is never stored.
#[derive(Clone, Default)]
pub struct TurnOptions {
    pub dir: PathBuf,
    pub max_steps: u32,
    /// Whether subagents' steps count toward `max_steps`. They do only for a limit that the user set.
    pub counts_subagents: bool,
    /// In US dollars.
    pub max_cost: Option<f64>,
    pub dry_run: bool,
    /// The turn works in a draft, if its sandbox can have one.
    pub wants_draft: bool,
    /// The turn begins with a plan, and keeps nothing until the user has accepted that.
    pub plan: bool,
    /// The effort that came with the request.
    pub effort: Option<String>,
    /// The yeses that came with the request as flags.
    pub grants: Vec<Grant>,
}

/// A command that has ended, and whose working copy waits for an answer.
#[derive(Clone)]
pub struct CapturedRun {
    pub report: RunReport,
    /// The offer that the question makes. Without one, the question is about the run's changes.
    pub offer: Option<Offer>,
    pub copy: SavedCopy,
}

/// A question that waited through a restart, with its answer. The gate uses it when it asks the same again.
pub struct AnsweredApproval {
    pub pending: PendingApproval,
    pub reply: Reply,
}

impl PendingApproval {
    pub(crate) fn asked(&self) -> Asked<'_> {
        Asked {
            question: &self.question,
            topic: &self.topic,
        }
    }
}

/// Every field is named, so that a new one cannot be stored unmasked by oversight.
impl Maskable for PendingApproval {
    fn mask_with(&mut self, masker: &dyn Mask) {
        let Self {
            progress,
            captured_run,
            // These are masked when they are made, and must compare equal after a restart.
            question: _,
            diff: _,
            // These hold ids, digests, paths and the arguments of declared tasks.
            id: _,
            session: _,
            asked_at: _,
            topic: _,
            fingerprint: _,
            options: _,
            passed_needs: _,
            expires_on_restart: _,
        } = self;
        progress.mask_with(masker);
        if let Some(run) = captured_run {
            run.report.mask_with(masker);
        }
    }
}
