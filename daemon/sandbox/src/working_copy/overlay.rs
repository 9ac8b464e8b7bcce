//! A working copy that is an overlay mount over the real workspace. It costs nothing until a file is written.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use async_trait::async_trait;
use devhelp_base::outcome::Outcome;
use devhelp_workspace::changes::{self, ChangeSet, DraftStep, UndoStore};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::OverlayLayer;
use devhelp_workspace::view::View;
use tokio::task::{block_in_place, spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::session::LockedSession;
use super::{
    FileOp, FileOpResult, Invocation, Lifetime, PendingChanges, PreparedCommand, Runner, SavedCopy, StandInReport,
    WorkingCopy, file_op,
};
use crate::process::{Launch, OutputSink};
use crate::spec::placeholder_leaks::find_placeholder_leaks;
use crate::spec::{CommandProfile, SandboxInputs, withheld};
use crate::tier::Tier;

pub struct Overlay {
    pub(super) runner: Runner,
    /// Holds the upper layers if they outlive a command. Otherwise they are in the command's own directory.
    pub(super) session: Option<LockedSession>,
}

/// Where an overlay's changes are, and what it takes to judge them.
pub(super) struct UpperLayers {
    pub layers: Vec<OverlayLayer>,
    /// Real files that no command saw, and that the changes must never replace.
    pub hidden: Vec<PathBuf>,
    pub since: SystemTime,
}

impl UpperLayers {
    pub async fn scan<'copy>(
        self,
        index: &Arc<WorkspaceIndex>,
        undo: &Arc<UndoStore>,
    ) -> Result<PendingChanges<'copy>> {
        let Self { layers, hidden, since } = self;
        let scanning = spawn_blocking({
            let index = index.clone();
            let undo = undo.clone();
            move || changes::scan(&layers, &hidden, &index, &undo)
        });
        let set = scanning.await?.context("cannot read what the command changed")?;
        Ok(PendingChanges::new(set, index.clone(), since))
    }
}

impl Overlay {
    pub fn for_one_command(runner: Runner) -> Self {
        Self { runner, session: None }
    }

    pub fn for_session(runner: Runner, session: LockedSession) -> Self {
        Self {
            runner,
            session: Some(session),
        }
    }

    pub(super) fn lifetime(&self) -> Lifetime {
        match self.session {
            Some(_) => Lifetime::Session,
            None => Lifetime::Command,
        }
    }

    /// The session's upper layers, which are made on first use.
    pub(super) fn create_session_layers(&self, index: &WorkspaceIndex) -> Result<Option<Vec<OverlayLayer>>> {
        let Some(session) = &self.session else { return Ok(None) };
        session.copy.create()?;
        Ok(Some(session.copy.layers(&index.root)))
    }

    /// Whether a command would see anything but the real files.
    pub(super) fn has_changes_beneath(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.copy.exists())
            || self.runner.draft.as_ref().is_some_and(|draft| draft.files.exists())
    }

    fn upper_layers(&self, index: &WorkspaceIndex) -> Option<UpperLayers> {
        if let Some(session) = &self.session {
            return session.copy.upper_layers(index);
        }
        let run_dir = self.runner.run_dir.as_ref()?;
        Some(UpperLayers {
            layers: run_dir.layers.clone(),
            hidden: run_dir.hidden.clone(),
            since: run_dir.started,
        })
    }
}

#[async_trait]
impl WorkingCopy for Overlay {
    async fn prepare(
        &mut self,
        inputs: &SandboxInputs<'_>,
        profile: &CommandProfile<'_>,
        command: Invocation,
    ) -> Result<PreparedCommand> {
        block_in_place(|| {
            let (lifetime, session_layers) = (self.lifetime(), self.create_session_layers(inputs.index)?);
            self.runner
                .prepare(Tier::Rehearsal, lifetime, session_layers, inputs, profile, command)
        })
    }

    async fn run(
        &mut self,
        launch: &Launch,
        timeout: Option<Duration>,
        cancel: &CancellationToken,
        output: &mut dyn OutputSink,
    ) -> Result<Outcome> {
        self.runner.run(launch, timeout, cancel, output).await
    }

    fn check_stand_ins(&mut self, launch: &Launch, index: &WorkspaceIndex) -> StandInReport {
        let (Some(run_dir), Some(spec)) = (&mut self.runner.run_dir, &launch.spec) else {
            return StandInReport::default();
        };
        let mut report = StandInReport {
            placeholder_leaks: find_placeholder_leaks(launch, run_dir, index),
            ..StandInReport::default()
        };
        // One command's share of a session's changes cannot be told from the rest.
        if self.session.is_some() {
            return report;
        }
        if report.placeholder_leaks.is_in_git {
            // Discard everything: applying the rest of a `git stash` would lose the edits that it stashed.
            run_dir.layers.clear();
            report.discarded_changes = true;
        }
        report.dropped_edits = withheld::edited_stand_ins(run_dir, spec);
        report
    }

    async fn file_op(&mut self, inputs: &SandboxInputs<'_>, view: View, op: FileOp) -> Result<FileOpResult> {
        if !self.has_changes_beneath() && !op.writes() {
            return spawn_blocking(move || op.run(&view, None)).await?;
        }
        // Only a process inside the mount sees the copy, so devhelp runs itself there.
        let argv = file_op::helper_argv()?;
        let request = file_op::encode_request(op, view)?;
        let layers = self.create_session_layers(inputs.index)?;
        let reply = self
            .runner
            .capture(Tier::Rehearsal, layers, inputs, argv, Some(request))
            .await?;
        file_op::decode_reply(&reply)
    }

    fn is_unchanged(&self) -> bool {
        if let Some(session) = &self.session {
            return !session.copy.exists();
        }
        let is_empty =
            |layer: &OverlayLayer| fs::read_dir(&layer.upper).is_ok_and(|mut entries| entries.next().is_none());
        self.runner
            .run_dir
            .iter()
            .flat_map(|run_dir| &run_dir.layers)
            .all(is_empty)
    }

    async fn changes(&mut self, index: &Arc<WorkspaceIndex>, undo: &Arc<UndoStore>) -> Result<PendingChanges<'_>> {
        match self.upper_layers(index) {
            Some(upper) => upper.scan(index, undo).await,
            None => Ok(PendingChanges::new(
                ChangeSet::default(),
                index.clone(),
                SystemTime::now(),
            )),
        }
    }

    fn as_draft_step(&self) -> Option<DraftStep> {
        let run_dir = self.runner.run_dir.as_ref()?;
        Some(DraftStep {
            layers: run_dir.layers.clone(),
            edit: None,
            hidden: run_dir.hidden.clone(),
            since: run_dir.started,
        })
    }

    fn clear(&mut self) -> Result<()> {
        self.runner.run_dir = None;
        if let Some(session) = &self.session {
            session.copy.remove()?;
        }
        Ok(())
    }

    fn save(&self) -> Option<SavedCopy> {
        self.runner.run_dir.as_ref().map(SavedCopy::of)
    }

    fn leave_on_disk(&mut self) {
        self.runner.leave_on_disk();
    }
}
