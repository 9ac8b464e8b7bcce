//! Works out a confined command's sandbox: what it sees, what it can write, and its environment.
//!
//! `visible` decides what the command may see.
//! `rehearsal`, `copy` and `read_only` turn that into a [`SandboxSpec`] for their tier.

#![deny(unsafe_code)]

pub(crate) mod copy;
pub(crate) mod engine;
mod environment;
mod file_cache;
mod hidden_path_hint;
mod inputs;
mod logins;
pub(crate) mod mount_points;
pub mod placeholder_leaks;
mod read_only;
mod rehearsal;
mod run_dir;
mod visible;
pub mod withheld;
mod workspace_caches;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

pub use self::engine::granted_files;
pub use self::environment::{environment, restore_prompts};
pub use self::hidden_path_hint::hidden_path_hint;
pub use self::inputs::{CommandProfile, SandboxInputs};
pub use self::logins::Logins;
pub use self::rehearsal::{always_hidden, show_mirror};
pub use self::run_dir::RunDir;
use self::visible::VisiblePaths;
pub use self::visible::git_settings;
pub(crate) use self::workspace_caches::WorkspaceCaches;
use crate::process::SandboxSpec;
use crate::tier::Tier;

const MAX_UNUSED_CACHE_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// Builds sandboxes, with the folders that they share in the daemon's state directory.
pub struct SpecBuilder {
    dir: PathBuf,
    caches: WorkspaceCaches,
}

impl SpecBuilder {
    pub fn new(dir: PathBuf) -> Self {
        Self {
            caches: WorkspaceCaches::new(dir.join("caches"), MAX_UNUSED_CACHE_AGE),
            dir,
        }
    }

    pub fn runs_dir(&self) -> PathBuf {
        self.dir.join("runs")
    }

    pub fn new_run_dir(&self) -> Result<RunDir> {
        RunDir::create_in(&self.runs_dir())
    }

    /// For the remote supervisor, whose copy of the workspace is at `roots`.
    pub(crate) fn build_on_host(
        &self,
        run_dir: &mut RunDir,
        inputs: &SandboxInputs,
        profile: &CommandProfile,
        roots: &[PathBuf],
    ) -> Result<SandboxSpec> {
        // A job's copy shares the private home, in which packages may have been installed.
        engine::on_host(run_dir, inputs, profile, (roots, &self.caches.dir_for(&self.dir)))
    }

    /// On a tier that rehearses, the changes go to `run_dir.layers`, which the caller has chosen.
    pub fn build(
        &self,
        run_dir: &mut RunDir,
        tier: Tier,
        inputs: &SandboxInputs,
        profile: &CommandProfile,
    ) -> Result<SandboxSpec> {
        let visible = VisiblePaths::new(inputs, profile);
        run_dir.hidden = visible.hidden.clone();
        let caches = self.caches.dir_for(&inputs.index.root);
        let stage = self.dir.join("stage");

        let mut spec = match tier {
            Tier::Rehearsal if profile.is_read_only => {
                rehearsal::spec_without_overlay(run_dir, inputs, visible, &stage)?
            }
            Tier::Rehearsal => rehearsal::spec(run_dir, inputs, profile, visible, &caches, &stage)?,
            Tier::Copy => copy::spec(run_dir, inputs, profile, visible, &caches)?,
            Tier::ReadOnly => read_only::spec(run_dir, inputs, profile, visible, &caches)?,
            Tier::Engine => bail!("a command on an engine is confined there"),
            Tier::Ask => bail!("this machine has no sandbox"),
        };
        if let Some(logins) = profile.logins {
            logins.give_npm_config(run_dir, &mut spec)?;
        }
        spec.network = profile.permissions.network;
        spec.landlock_abi = inputs.landlock_abi();
        Ok(spec)
    }
}

/// A short hash of a path, for use as a file name.
pub(crate) fn path_hash(path: &Path) -> String {
    blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..12].to_owned()
}
