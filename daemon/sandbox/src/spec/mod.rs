//! Works out a confined command's sandbox: what it sees, what it can write, and its environment.

#[cfg(target_os = "macos")]
mod apple_temp;
mod build_dirs;
mod caches;
mod environment;
mod git_config;
mod git_setup;
pub(crate) mod mount_points;
mod out_of_sight;
mod pnpm;
mod private_home;
mod read_only;
mod rehearsal;
mod remembered;
mod settings;
mod sight;
mod software;
pub mod spread;
mod system;
mod tool_files;
mod toolchains;
pub mod withheld;
mod worktrees;

mod inputs;
mod run_dir;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::layer::OverlayLayer;

use self::caches::Caches;
pub use self::environment::{environment, restore_prompts};
pub use self::git_setup::git_settings;
pub use self::inputs::{CommandProfile, SandboxInputs};
pub use self::out_of_sight::out_of_sight;
pub use self::rehearsal::cleaned_git_configs;
pub use self::run_dir::RunDir;
use self::sight::Sight;
use crate::process::SandboxSpec;
use crate::tier::Tier;

/// Builds sandboxes, with the folders that they share in the daemon's state directory.
pub struct SpecBuilder {
    dir: PathBuf,
    caches: Caches,
}

impl SpecBuilder {
    pub fn new(dir: PathBuf) -> Self {
        Self {
            caches: Caches::new(dir.join("caches")),
            dir,
        }
    }

    pub fn runs_dir(&self) -> PathBuf {
        self.dir.join("runs")
    }

    pub fn new_run_dir(&self) -> Result<RunDir> {
        RunDir::create_in(&self.runs_dir())
    }

    /// On the rehearsal tier, the overlay's upper layers are `run_dir.layers`, which the caller has chosen.
    pub fn build(
        &self,
        run_dir: &mut RunDir,
        tier: Tier,
        inputs: &SandboxInputs,
        profile: &CommandProfile,
    ) -> Result<SandboxSpec> {
        let sight = Sight::new(inputs, profile);
        run_dir.hidden = sight.hidden.clone();
        let caches = self.caches.of(&inputs.index.root);
        let stage = self.dir.join("stage");

        let mut spec = match tier {
            Tier::Rehearsal if profile.is_read_only => rehearsal::for_looking(run_dir, inputs, sight, &stage)?,
            Tier::Rehearsal => rehearsal::walls(run_dir, inputs, profile, sight, &caches, &stage)?,
            Tier::ReadOnly => read_only::walls(run_dir, inputs, profile, sight, &caches)?,
            Tier::Ask => bail!("this machine has no sandbox"),
        };
        spec.network = profile.permissions.network;
        spec.landlock_abi = inputs
            .caller
            .var("DEVHELP_LANDLOCK_ABI")
            .and_then(|version| version.parse().ok());
        Ok(spec)
    }
}

/// The workspace, and the git directory of a linked worktree or a submodule, which lies outside it.
pub(crate) fn workspace_layers(root: &Path, dir: &Path) -> Vec<OverlayLayer> {
    let outside_git = GitDirs::of(root)
        .map(|git| git.common)
        .filter(|git| !git.starts_with(root));
    let layers = [(Some(root.to_owned()), "workspace"), (outside_git, "git")];
    layers
        .into_iter()
        .filter_map(|(real, name)| {
            Some(OverlayLayer {
                real: real?,
                upper: dir.join(name),
            })
        })
        .collect()
}

/// A file name that stands for a path.
pub(crate) fn tag(path: &Path) -> String {
    blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..12].to_owned()
}
