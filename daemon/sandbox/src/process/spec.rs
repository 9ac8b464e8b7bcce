//! What a confined command may see and change, as data for the supervisor to enforce.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Nothing is in sight and nothing is writable, but for these lists. The deepest path decides.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SandboxSpec {
    /// Directories whose content is out of sight. In a rehearsal they are empty and the command's own.
    pub covered: Vec<PathBuf>,
    /// In sight, even inside something covered.
    pub readable: Vec<PathBuf>,
    /// Without namespaces: readable directories that can be listed though something in them is covered.
    pub listable: Vec<PathBuf>,
    /// Files and directories that are out of sight inside something readable or layered.
    pub hidden: Vec<PathBuf>,
    /// Written for real. Only without namespaces.
    pub writable: Vec<PathBuf>,
    /// Those of the writable ones that outlast the command. No hard link leads out of them.
    pub caches: Vec<PathBuf>,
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

fn deepest<'a>(path: &Path, dirs: impl IntoIterator<Item = &'a PathBuf>) -> Option<usize> {
    // Comparing bytes first spares nearly every comparison of components.
    let bytes = path.as_os_str().as_encoded_bytes();
    let holds = |dir: &&PathBuf| bytes.starts_with(dir.as_os_str().as_encoded_bytes()) && path.starts_with(dir);
    dirs.into_iter().filter(holds).map(|dir| dir.as_os_str().len()).max()
}

impl SandboxSpec {
    /// The deepest of the directories that hold `path` decides.
    pub fn is_shown<'a>(path: &Path, shown: impl IntoIterator<Item = &'a PathBuf>, covered: &'a [PathBuf]) -> bool {
        let shown = deepest(path, shown);
        shown.is_some() && shown >= deepest(path, covered)
    }

    /// Whether the real `path`, which has no links in it, lies in something that the command is given.
    pub fn shows(&self, path: &Path) -> bool {
        let mut given = [&self.readable[..], &self.writable].concat();
        if let Some(namespaces) = &self.namespaces {
            for layer in &namespaces.layers {
                given.extend(
                    layer
                        .shown
                        .iter()
                        .map(|part| layer.real.join(part).components().collect::<PathBuf>()),
                );
            }
            given.extend(namespaces.stand_ins.iter().map(|(path, _)| path.clone()));
        }
        Self::is_shown(path, &given, &self.covered)
    }

    /// For the supervisor, which is outside the walls when it acts for the command. `path` has no links in it.
    pub fn may_write(&self, path: &Path) -> bool {
        let is_below = |dirs: &[PathBuf]| {
            dirs.iter()
                .filter(|dir| path.starts_with(dir))
                .map(|dir| dir.as_os_str().len())
                .max()
        };
        self.namespaces.is_some() || is_below(&self.writable) > is_below(&self.hidden)
    }
}
