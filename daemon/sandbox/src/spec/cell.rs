//! The place of one confined run: its directories on disk, and what it was allowed.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use devhelp_base::caller::{Caller, Environment};
use devhelp_base::config::Config;
use devhelp_proto::home::Home;
use devhelp_workspace::changes::remove_tree;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::OverlayLayer;
use devhelp_workspace::secrets::Masker;
use devhelp_workspace::tasks::Task;

use super::sight::Sight;
use super::{Sandbox, Sandboxes, Tier, read_only, rehearsal};
use crate::process::SandboxSpec;

/// Where a command is to run, and for whom.
#[derive(Clone, Copy)]
pub struct SandboxInputs<'a> {
    pub home: &'a Home,
    pub caller: &'a Caller,
    pub config: &'a Config,
    pub index: &'a WorkspaceIndex,
    pub masker: &'a Masker,
}

/// What a command gets beyond the default, which is nothing.
#[derive(Default)]
pub struct Permit<'a> {
    pub network: bool,
    /// On the read-only tier: installed dependencies and package caches are writable.
    pub installs: bool,
    /// On the read-only tier: the workspace is writable.
    pub write: bool,
    /// The variables and paths that its task declares.
    pub secrets: &'a [String],
    /// The workspace's `.env` files.
    pub dotenv: bool,
    /// The named task that it is, whose build directories are writable on the read-only tier.
    pub task: Option<&'a Task>,
    /// Its code is the repository's, or the user has seen it. Other commands write caches that these never read.
    pub is_vetted: bool,
    /// It needs nothing to write to.
    pub only_looks: bool,
}

/// Its directory is removed when it is dropped, and with it any changes that were not applied.
pub struct RunDir {
    pub dir: PathBuf,
    /// Where to find what the command changed. Empty on the read-only tier.
    pub layers: Vec<OverlayLayer>,
    pub hidden: Vec<PathBuf>,
    /// By the file system's clock.
    pub started: SystemTime,
    pub(super) env: Environment,
    /// Made in the workspace for the command to fill, and removed again if it did not.
    pub(super) prepared: Vec<PathBuf>,
    #[cfg(target_os = "macos")]
    pub(super) short_temp: Option<tempfile::TempDir>,
}

impl Sandboxes {
    /// A private folder, which is gone when the cell is.
    pub fn empty_cell(&self) -> Result<RunDir> {
        let dir = self.dir.join("runs").join(devhelp_base::ids::new_id());
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let started = dir.metadata()?.modified()?;
        Ok(RunDir::reopen(dir, Vec::new(), Vec::new(), started))
    }

    pub fn cell(&self, inputs: &SandboxInputs, sandbox: &Sandbox, permit: &Permit) -> Result<(RunDir, SandboxSpec)> {
        let (mut cell, sight) = (self.empty_cell()?, Sight::new(inputs, permit));
        cell.hidden = sight.hidden.clone();
        let (caches, stage) = (self.caches.of(&inputs.index.root), self.dir.join("stage"));
        let mut walls = match sandbox.tier {
            Tier::Rehearsal if permit.only_looks => rehearsal::for_looking(&mut cell, inputs, sight, &stage)?,
            Tier::Rehearsal => rehearsal::walls(
                &mut cell,
                inputs,
                permit,
                sight,
                &caches,
                &stage,
                sandbox.scratch.as_ref(),
            )?,
            Tier::ReadOnly => read_only::walls(&mut cell, inputs, permit, sight, &caches)?,
            Tier::Ask => bail!("this machine has no sandbox"),
        };
        walls.network = permit.network;
        walls.landlock_abi = inputs
            .caller
            .var("DEVHELP_LANDLOCK_ABI")
            .and_then(|version| version.parse().ok());
        Ok((cell, walls))
    }
}

impl RunDir {
    /// Takes charge again of a run whose changes waited through a restart.
    pub fn reopen(dir: PathBuf, layers: Vec<OverlayLayer>, hidden: Vec<PathBuf>, started: SystemTime) -> Self {
        Self {
            dir,
            layers,
            hidden,
            started,
            env: Environment::new(),
            prepared: Vec::new(),
            #[cfg(target_os = "macos")]
            short_temp: None,
        }
    }

    /// Where the command's temporary files go, as the command sees it.
    pub fn temp_dir(&self) -> PathBuf {
        self.env.get("TMPDIR").map_or("/tmp".into(), PathBuf::from)
    }

    /// For changes that wait for an answer while the daemon stops.
    pub fn leave_on_disk(&mut self) {
        self.dir.clear();
    }

    /// Call as soon as the command has ended.
    pub fn tidy_workspace(&mut self) {
        self.prepared.drain(..).for_each(|dir| drop(fs::remove_dir(dir)));
    }
}

impl Drop for RunDir {
    fn drop(&mut self) {
        self.tidy_workspace();
        let dir = std::mem::take(&mut self.dir);
        tokio::task::spawn_blocking(move || remove_tree(&dir));
    }
}
