//! Confines and runs commands on this machine. The local working copies share it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::outcome::Outcome;
use devhelp_workspace::layer::{OverlayLayer, workspace_layers};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::{Invocation, Lifetime, PreparedCommand, TurnDraft};
use crate::process::{Captured, Launch, OutputSink, SandboxSpec};
use crate::spares::Supervisors;
use crate::spec::{CommandProfile, RunDir, SandboxInputs, SpecBuilder, environment, withheld};
use crate::tier::Tier;

pub(super) const CAPTURE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Runner {
    specs: Arc<SpecBuilder>,
    supervisors: Arc<Supervisors>,
    /// The directory of the last confined command, or of a staged edit.
    pub(super) run_dir: Option<RunDir>,
    /// The draft that rehearsed commands see on top of the real files.
    pub(super) draft: Option<TurnDraft>,
}

impl Runner {
    pub fn new(specs: Arc<SpecBuilder>, supervisors: Arc<Supervisors>) -> Self {
        Self {
            specs,
            supervisors,
            run_dir: None,
            draft: None,
        }
    }

    /// A runner with the same folders, and nothing else in common.
    pub(super) fn sibling(&self) -> Self {
        Self::new(self.specs.clone(), Arc::default())
    }

    pub fn over_draft(self, draft: Option<TurnDraft>) -> Self {
        Self { draft, ..self }
    }

    pub(super) fn new_run_dir(&self) -> Result<RunDir> {
        self.specs.new_run_dir()
    }

    /// An overlay writes to `session_layers` if they are given, and else to the command's own directory.
    pub(super) fn prepare(
        &mut self,
        tier: Tier,
        lifetime: Lifetime,
        session_layers: Option<Vec<OverlayLayer>>,
        inputs: &SandboxInputs,
        profile: &CommandProfile,
        mut command: Invocation,
    ) -> Result<PreparedCommand> {
        if profile.permissions.unconfined {
            let launch = command.into_launch(inputs.caller, environment(inputs, None, profile));
            return Ok(PreparedCommand {
                launch,
                layers: Vec::new(),
                live_copy: None,
                confined_since: None,
            });
        }

        let (mut run_dir, mut spec) = self.confine(tier, session_layers, inputs, profile)?;
        withheld::put_stand_ins(inputs, &mut spec);
        if command.git_ignores_stand_ins {
            withheld::make_git_ignore_stand_ins(inputs, &mut run_dir, &mut spec);
        }

        command.move_script_to(run_dir.temp_dir());
        let hides_files_named_in = command.hides_files_named_in.take();
        let mut launch = command.into_launch(inputs.caller, environment(inputs, Some(&run_dir), profile));
        launch.spec = Some(spec);
        // A copy that outlives the command would keep whatever it wrote in a hidden file's place.
        if lifetime == Lifetime::Command
            && let Some(text) = hides_files_named_in
        {
            withheld::hide_named_files(inputs, &text, &mut run_dir, &mut launch);
        }

        let prepared = PreparedCommand {
            launch,
            layers: run_dir.layers.clone(),
            live_copy: None,
            confined_since: Some(run_dir.started),
        };
        self.run_dir = Some(run_dir);
        Ok(prepared)
    }

    pub(super) async fn run(
        &mut self,
        launch: &Launch,
        timeout: Option<Duration>,
        cancel: &CancellationToken,
        output: &mut dyn OutputSink,
    ) -> Result<Outcome> {
        let outcome = self.supervisors.run(launch, timeout, cancel, output).await;
        if let Some(run_dir) = &mut self.run_dir {
            run_dir.tidy_workspace();
        }
        outcome
    }

    /// Runs a command of devhelp's own choosing in the workspace's root, and returns what it printed.
    pub async fn capture(
        &self,
        tier: Tier,
        session_layers: Option<Vec<OverlayLayer>>,
        inputs: &SandboxInputs<'_>,
        argv: Vec<String>,
        stdin: Option<String>,
    ) -> Result<Vec<u8>> {
        let profile = CommandProfile::default();
        let (run_dir, spec) = block_in_place(|| self.confine(tier, session_layers, inputs, &profile))?;
        let launch = Launch {
            argv,
            dir: inputs.index.root.clone(),
            env: environment(inputs, Some(&run_dir), &profile).into_iter().collect(),
            umask: inputs.caller.umask,
            stdin,
            spec: Some(spec),
            ..Launch::default()
        };

        let mut output = Captured::default();
        let outcome = self
            .supervisors
            .run(&launch, Some(CAPTURE_TIMEOUT), &CancellationToken::new(), &mut output)
            .await?;
        output.into_stdout(&launch, &outcome)
    }

    pub(super) fn leave_on_disk(&mut self) {
        if let Some(run_dir) = &mut self.run_dir {
            run_dir.leave_on_disk();
        }
    }

    fn confine(
        &self,
        tier: Tier,
        session_layers: Option<Vec<OverlayLayer>>,
        inputs: &SandboxInputs,
        profile: &CommandProfile,
    ) -> Result<(RunDir, SandboxSpec)> {
        let mut run_dir = self.new_run_dir()?;
        if tier == Tier::Copy || (tier == Tier::Rehearsal && !profile.is_read_only) {
            run_dir.layers = session_layers.unwrap_or_else(|| workspace_layers(&inputs.index.root, &run_dir.dir));
        }
        if let Some(draft) = &self.draft {
            run_dir.draft_layers = draft.files.layers().to_vec();
            if profile.shares_temp {
                run_dir.shared_temp = Some(draft.store.temp_dir()?);
            }
        }
        let spec = self.specs.build(&mut run_dir, tier, inputs, profile)?;
        Ok((run_dir, spec))
    }
}
