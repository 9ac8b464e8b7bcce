//! What a confined command may see and change, as data for the supervisor to enforce.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The whole system is readable and nothing is writable, but for these lists. The deepest path decides.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Walls {
    /// Directories whose content is out of sight.
    pub covered: Vec<PathBuf>,
    /// In sight again, though inside something covered.
    pub readable: Vec<PathBuf>,
    /// Files and directories that are out of sight inside something readable or layered.
    pub hidden: Vec<PathBuf>,
    /// Written for real. Only without namespaces.
    pub writable: Vec<PathBuf>,
    /// Where the command's own Unix sockets can be.
    pub own_sockets: Vec<PathBuf>,
    pub network: bool,
    /// Treats the kernel's Landlock as no newer than this, for tests.
    pub landlock_abi: Option<i32>,
    pub namespaces: Option<Namespaces>,
}

/// The parts of a rehearsal.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Namespaces {
    /// An empty directory on which to assemble the mounts.
    pub stage: PathBuf,
    /// For the scratch directories that overlayfs needs, on the file system of the upper layers.
    pub work: PathBuf,
    /// With none, the command only looks.
    pub layers: Vec<Layer>,
    /// Files that stand in for real ones, with this content.
    pub stand_ins: Vec<(PathBuf, String)>,
    /// Symbolic links to make again where they were covered, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// A copy-on-write view of a directory.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Layer {
    pub real: PathBuf,
    /// Takes the writes.
    pub upper: PathBuf,
    /// Another layer's writes, seen through this one.
    pub under: Option<PathBuf>,
    /// The parts of `real` that the command sees, relative to it. Missing ones are created in the view.
    pub shown: Vec<PathBuf>,
    /// A cache may be read-only where it cannot be layered. A workspace may not.
    pub is_cache: bool,
}

impl Walls {
    /// For the supervisor, which is outside the walls when it acts for the command. `path` has no links in it.
    pub fn may_write(&self, path: &Path) -> bool {
        let is_below =
            |dirs: &[PathBuf]| dirs.iter().filter(|dir| path.starts_with(dir)).map(|dir| dir.as_os_str().len()).max();
        self.namespaces.is_some() || is_below(&self.writable) > is_below(&self.hidden)
    }
}
