//! The working copy: the files that a command or an edit works on, and where its changes wait for review.
//!
//! A new back end implements [`WorkingCopy`] in a file of this folder, and is picked in `sandbox.rs`.

mod command;
mod copied;
mod file_op;
mod on_engine;
mod overlay;
mod real_paths;
mod real_tree;
mod runner;
mod saved;
mod session;

use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use async_trait::async_trait;
use devhelp_base::outcome::Outcome;
use devhelp_workspace::changes::twin::{Exported, Progress};
use devhelp_workspace::changes::{ChangeSet, Draft, DraftStep, SessionDrafts, UndoStore};
use devhelp_workspace::index::{DraftIndex, WorkspaceIndex};
use devhelp_workspace::view::View;
use tokio_util::sync::CancellationToken;

pub use self::command::{Invocation, PreparedCommand};
pub(crate) use self::copied::Copied;
pub use self::copied::LiveCopy;
pub use self::file_op::{FILE_OP_MODE, FileOp, FileOpResult, serve_file_op};
pub use self::on_engine::LeftOut;
pub(crate) use self::on_engine::OnEngine;
pub(crate) use self::overlay::Overlay;
pub(crate) use self::real_tree::RealTree;
pub(crate) use self::runner::Runner;
pub use self::saved::SavedCopy;
pub(crate) use self::session::SessionCopies;
pub use self::session::SessionCopy;
use crate::engine::JobCopy;
use crate::process::{Launch, OutputSink};
use crate::spec::placeholder_leaks::PlaceholderLeaks;
use crate::spec::{CommandProfile, SandboxInputs};

/// How long a working copy's changes stay in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// As soon as the command or the edit has ended, they are reviewed or moved into the turn's draft.
    Command,
    /// They add up until `devhelp apply`. This is a scratch session.
    Session,
}

/// The draft that a turn works in. Each command and edit still gets a working copy of its own, on top of the draft.
#[derive(Clone)]
pub struct TurnDraft {
    pub files: Draft,
    pub store: SessionDrafts,
    pub index: Arc<DraftIndex>,
}

impl TurnDraft {
    pub fn new(files: Draft, store: SessionDrafts) -> Self {
        Self {
            files,
            store,
            index: Arc::default(),
        }
    }
}

/// Owning a working copy is the lock on it: whoever else wants the same copy waits until this one is dropped.
///
/// Dropping a copy that lasts for one command discards whatever was not applied.
#[async_trait]
pub trait WorkingCopy: Send + Sync {
    /// Works out how a command is confined here. Nothing runs yet.
    async fn prepare(
        &mut self,
        inputs: &SandboxInputs<'_>,
        profile: &CommandProfile<'_>,
        command: Invocation,
    ) -> Result<PreparedCommand>;

    /// Brings a twin or an engine's copy up to date for the prepared command. This blocks, and `run` tells of a failure.
    fn fill(&mut self, _index: &WorkspaceIndex, _launch: &mut Launch, _progress: &Progress) {}

    /// Runs the prepared command, and returns once its whole process tree is gone.
    async fn run(
        &mut self,
        launch: &Launch,
        timeout: Option<Duration>,
        cancel: &CancellationToken,
        output: &mut dyn OutputSink,
    ) -> Result<Outcome>;

    /// What the command made in a twin that cannot be carried over as it is.
    fn left_behind(&self) -> Option<&Exported> {
        None
    }

    /// For a job on an engine, the copy there that has to be kept up to date.
    fn job_copy(&self) -> Option<Arc<JobCopy>> {
        None
    }

    /// What did not travel to an engine, or back from it.
    fn left_out(&self) -> Option<&LeftOut> {
        None
    }

    /// Finds what the command did with the stand-ins for secret files, and keeps that out of the copy's changes.
    fn check_stand_ins(&mut self, launch: &Launch, index: &WorkspaceIndex) -> StandInReport;

    /// Reads, searches or edits a file of the copy. An edit never reaches the real file before a review.
    async fn file_op(&mut self, inputs: &SandboxInputs<'_>, view: View, op: FileOp) -> Result<FileOpResult>;

    /// A quick test, since most commands change nothing.
    fn is_unchanged(&self) -> bool;

    /// Compares the copy with the real workspace as it is now.
    async fn changes(&mut self, index: &Arc<WorkspaceIndex>, undo: &Arc<UndoStore>) -> Result<PendingChanges<'_>>;

    /// The copy's changes as they are stored, to be moved into a draft. `None` if nothing has run or was staged.
    fn as_draft_step(&self) -> Option<DraftStep>;

    /// Drops the copy's changes.
    fn clear(&mut self) -> Result<()>;

    /// What it takes to find the copy again after a restart. `None` if nothing has run confined in it.
    fn save(&self) -> Option<SavedCopy>;

    /// Keeps the copy's files when it is dropped, for a question that waits while the daemon stops.
    fn leave_on_disk(&mut self);
}

/// Changes that wait for review. They borrow their working copy, so nothing can run in it meanwhile.
pub struct PendingChanges<'copy> {
    pub set: Arc<ChangeSet>,
    /// The workspace that the changes were made from.
    pub index: Arc<WorkspaceIndex>,
    /// When the copy was taken. A real file that is newer was changed by someone else.
    pub since: SystemTime,
    copy: PhantomData<&'copy mut ()>,
}

impl PendingChanges<'_> {
    pub fn new(set: ChangeSet, index: Arc<WorkspaceIndex>, since: SystemTime) -> Self {
        Self {
            set: Arc::new(set),
            index,
            since,
            copy: PhantomData,
        }
    }
}

/// What a command did with the stand-ins for secret files.
#[derive(Default)]
pub struct StandInReport {
    pub placeholder_leaks: PlaceholderLeaks,
    /// All of the command's changes were discarded, since it put a stand-in into git.
    pub discarded_changes: bool,
    /// The secret files whose stand-in it edited. Those edits cannot be applied.
    pub dropped_edits: Vec<PathBuf>,
}
