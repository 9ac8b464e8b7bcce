//! The lasting view of a scratch session.

use std::path::{Path, PathBuf};

use devhelp_workspace::changes::remove_tree;
use devhelp_workspace::layer::OverlayLayer;

use super::workspace_layers;

/// Holds the view's upper layers.
#[derive(Debug, Clone)]
pub struct Scratch(pub(super) PathBuf);

impl Scratch {
    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    pub fn layers(&self, root: &Path) -> Vec<OverlayLayer> {
        workspace_layers(root, &self.0)
    }

    /// Anything that changed in the workspace after this, the view's changes may not know of.
    pub fn started(&self) -> std::io::Result<std::time::SystemTime> {
        self.0.join("started").metadata()?.modified()
    }

    pub(super) fn create(&self) -> std::io::Result<()> {
        if self.started().is_err() {
            std::fs::create_dir_all(&self.0)?;
            std::fs::write(self.0.join("started"), "")?;
        }
        Ok(())
    }

    pub fn clear(&self) -> std::io::Result<()> {
        remove_tree(&self.0)
    }
}
