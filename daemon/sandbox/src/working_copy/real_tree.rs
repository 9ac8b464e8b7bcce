//! The working copy that is no copy: commands see the real files, confined as far as their tier can.
//!
//! An edit is still staged beside them, so that it is reviewed like any other change.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use async_trait::async_trait;
use devhelp_base::outcome::Outcome;
use devhelp_proto::bad_input;
use devhelp_workspace::changes::{Change, ChangeSet, DraftStep, UndoStore};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::view::View;
use tokio::task::{block_in_place, spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::{
    FileOp, FileOpResult, Invocation, Lifetime, PendingChanges, PreparedCommand, Runner, SavedCopy, StandInReport,
    WorkingCopy,
};
use crate::process::{Launch, OutputSink};
use crate::spec::placeholder_leaks::find_placeholder_leaks;
use crate::spec::{CommandProfile, SandboxInputs};
use crate::tier::Tier;

pub struct RealTree {
    runner: Runner,
    tier: Tier,
    lifetime: Lifetime,
    staged_edit: Option<Change>,
}

impl RealTree {
    pub fn new(runner: Runner, tier: Tier, lifetime: Lifetime) -> Self {
        Self {
            runner,
            tier,
            lifetime,
            staged_edit: None,
        }
    }
}

#[async_trait]
impl WorkingCopy for RealTree {
    async fn prepare(
        &mut self,
        inputs: &SandboxInputs<'_>,
        profile: &CommandProfile<'_>,
        command: Invocation,
    ) -> Result<PreparedCommand> {
        block_in_place(|| {
            self.runner
                .prepare(self.tier, self.lifetime, None, inputs, profile, command)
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
        match &mut self.runner.run_dir {
            Some(run_dir) => StandInReport {
                placeholder_leaks: find_placeholder_leaks(launch, run_dir, index),
                ..StandInReport::default()
            },
            None => StandInReport::default(),
        }
    }

    async fn file_op(&mut self, _: &SandboxInputs<'_>, view: View, op: FileOp) -> Result<FileOpResult> {
        if !op.writes() {
            return spawn_blocking(move || op.run(&view, None)).await?;
        }
        if self.lifetime == Lifetime::Session {
            bad_input!("a scratch session has no copy here, so nothing can change");
        }
        let run_dir = block_in_place(|| self.runner.new_run_dir())?;
        let staged = run_dir.dir.join("new");
        self.runner.run_dir = Some(run_dir);

        let mut result = spawn_blocking(move || op.run(&view, Some(staged))).await??;
        if let FileOpResult::Edited { staged, .. } = &mut result {
            self.staged_edit = staged.take();
        }
        Ok(result)
    }

    fn is_unchanged(&self) -> bool {
        self.staged_edit.is_none()
    }

    async fn changes(&mut self, index: &Arc<WorkspaceIndex>, _: &Arc<UndoStore>) -> Result<PendingChanges<'_>> {
        let set = ChangeSet {
            changes: Vec::from_iter(self.staged_edit.clone()),
            ..ChangeSet::default()
        };
        let since = self
            .runner
            .run_dir
            .as_ref()
            .map_or_else(SystemTime::now, |run_dir| run_dir.started);
        Ok(PendingChanges::new(set, index.clone(), since))
    }

    fn as_draft_step(&self) -> Option<DraftStep> {
        Some(DraftStep {
            layers: Vec::new(),
            edit: Some(self.staged_edit.clone()?),
            hidden: Vec::new(),
            since: self.runner.run_dir.as_ref()?.started,
        })
    }

    fn clear(&mut self) -> Result<()> {
        self.staged_edit = None;
        self.runner.run_dir = None;
        Ok(())
    }

    fn save(&self) -> Option<SavedCopy> {
        self.runner.run_dir.as_ref().map(SavedCopy::of)
    }

    fn leave_on_disk(&mut self) {
        self.runner.leave_on_disk();
    }
}
