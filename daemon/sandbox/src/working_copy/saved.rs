//! A working copy whose changes wait for an answer through a restart of the daemon.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use devhelp_workspace::changes::{ChangeSet, UndoStore};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::OverlayLayer;
use serde::{Deserialize, Serialize};

use super::overlay::UpperLayers;
use super::{Overlay, Runner, WorkingCopy};
use crate::spec::{RunDir, SpecBuilder};

/// This is stored with a waiting question. Never rename or remove a field, and give a new one a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedCopy {
    #[serde(rename = "cell")]
    dir: PathBuf,
    layers: Vec<SavedLayer>,
    hidden: Vec<PathBuf>,
    since: SystemTime,
    /// A rehearsal's files are never synced, so they cannot be trusted after a reboot.
    #[serde(rename = "boot")]
    boot_id: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct SavedLayer {
    real: PathBuf,
    upper: PathBuf,
}

impl SavedCopy {
    pub(super) fn of(run_dir: &RunDir) -> Self {
        let save = |layer: &OverlayLayer| SavedLayer {
            real: layer.real.clone(),
            upper: layer.upper.clone(),
        };
        Self {
            dir: run_dir.dir.clone(),
            layers: run_dir.layers.iter().map(save).collect(),
            hidden: run_dir.hidden.clone(),
            since: run_dir.started,
            boot_id: current_boot_id(),
        }
    }

    /// Whether the copy's files are still there, and can be trusted.
    pub fn is_intact(&self) -> bool {
        self.boot_id == current_boot_id() && self.dir.exists()
    }

    /// The copy's changes, to be shown. The copy stays on disk.
    pub async fn peek(&self, index: &Arc<WorkspaceIndex>, undo: &Arc<UndoStore>) -> Result<Arc<ChangeSet>> {
        let upper = UpperLayers {
            layers: self.layers(),
            hidden: self.hidden.clone(),
            since: self.since,
        };
        Ok(upper.scan(index, undo).await?.set)
    }

    /// Removes the copy's files in the background.
    pub fn discard(self) {
        drop(RunDir::adopt(self.dir, self.since));
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn reopen(self, specs: Arc<SpecBuilder>) -> Option<Box<dyn WorkingCopy>> {
        if !self.is_intact() {
            self.discard();
            return None;
        }
        let mut run_dir = RunDir::adopt(self.dir.clone(), self.since);
        run_dir.layers = self.layers();
        run_dir.hidden = self.hidden;
        let mut runner = Runner::new(specs, Arc::default());
        runner.run_dir = Some(run_dir);
        Some(Box::new(Overlay::for_one_command(runner)))
    }

    fn layers(&self) -> Vec<OverlayLayer> {
        let restore = |layer: &SavedLayer| OverlayLayer {
            real: layer.real.clone(),
            upper: layer.upper.clone(),
        };
        self.layers.iter().map(restore).collect()
    }
}

fn current_boot_id() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}
