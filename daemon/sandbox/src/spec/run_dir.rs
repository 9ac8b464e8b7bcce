//! The private directory of one confined run.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use devhelp_base::caller::Environment;
use devhelp_base::ids::new_id;
use devhelp_workspace::changes::remove_tree;
use devhelp_workspace::layer::OverlayLayer;

/// The directory is removed when this is dropped, and with it any changes that were not applied.
pub struct RunDir {
    pub dir: PathBuf,
    /// Where to find what the command changed. Empty if it ran with no overlay.
    pub layers: Vec<OverlayLayer>,
    /// The draft that lies between the real files and `layers`. Empty if there is none.
    pub(crate) draft_layers: Vec<OverlayLayer>,
    /// What the command sees as `/tmp`, if that outlasts it.
    pub(crate) shared_temp: Option<PathBuf>,
    /// Real files that the command did not see, and that its changes must never replace.
    pub hidden: Vec<PathBuf>,
    /// When the directory was made, by the file system's clock.
    pub started: SystemTime,
    /// Variables that point the command at its private folders.
    pub(super) env: Environment,
    /// Folders that were made in the workspace for the command to fill.
    pub(super) created_build_dirs: Vec<PathBuf>,
    #[cfg(target_os = "macos")]
    pub(super) short_temp: Option<tempfile::TempDir>,
    stays_on_disk: bool,
}

impl RunDir {
    pub(crate) fn create_in(parent: &Path) -> Result<Self> {
        let dir = parent.join(new_id());
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let started = dir.metadata()?.modified()?;
        Ok(Self::adopt(dir, started))
    }

    /// Takes charge of a directory that exists already.
    pub(crate) fn adopt(dir: PathBuf, started: SystemTime) -> Self {
        Self {
            dir,
            layers: Vec::new(),
            draft_layers: Vec::new(),
            shared_temp: None,
            hidden: Vec::new(),
            started,
            env: Environment::new(),
            created_build_dirs: Vec::new(),
            #[cfg(target_os = "macos")]
            short_temp: None,
            stays_on_disk: false,
        }
    }

    /// Where the command's temporary files go, as the command sees it.
    pub(crate) fn temp_dir(&self) -> PathBuf {
        self.env.get("TMPDIR").map_or("/tmp".into(), PathBuf::from)
    }

    /// Where the overlay stores the command's version of the real `path`. `None` if no overlay holds that path.
    pub(super) fn upper_path(&self, path: &Path) -> Option<PathBuf> {
        self.layers
            .iter()
            .find_map(|layer| Some(layer.upper.join(path.strip_prefix(&layer.real).ok()?)))
    }

    pub(crate) fn leave_on_disk(&mut self) {
        self.stays_on_disk = true;
    }

    /// Removes the build folders that were created for the command, if it left them empty.
    pub(crate) fn tidy_workspace(&mut self) {
        for dir in self.created_build_dirs.drain(..) {
            let _ = fs::remove_dir(dir);
        }
    }
}

impl Drop for RunDir {
    fn drop(&mut self) {
        self.tidy_workspace();
        if !self.stays_on_disk {
            // A build can leave thousands of files here, and nobody should wait for them to go.
            let dir = self.dir.clone();
            tokio::task::spawn_blocking(move || remove_tree(&dir));
        }
    }
}
