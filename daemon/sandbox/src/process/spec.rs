//! What a confined command may see and change, as data for the supervisor to enforce.

use std::path::{Path, PathBuf};

use devhelp_workspace::changes::twin::Relocation;
use serde::{Deserialize, Serialize};

/// Nothing is visible or writable unless one of these lists says so. Where entries overlap, the deepest path decides.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SandboxSpec {
    /// Directories whose content the command cannot see. In a rehearsal it gets empty, private ones in their place.
    pub denied: Vec<PathBuf>,
    /// Paths that the command can read, even inside a denied directory.
    pub readable: Vec<PathBuf>,
    /// Readable directories that can be listed although they contain a denied one. Used only without namespaces.
    pub listable: Vec<PathBuf>,
    /// Files and directories that the command cannot see, although they lie in something readable or in an overlay.
    pub hidden: Vec<PathBuf>,
    /// The real files and directories that the command can change. Used only without namespaces.
    pub writable: Vec<PathBuf>,
    /// Writable files that the command may also create and remove, although it cannot write their directory.
    pub creatable: Vec<PathBuf>,
    /// The writable directories that outlast the command. No hard link may lead out of them.
    pub caches: Vec<PathBuf>,
    /// The directories in which a Unix socket counts as the command's own.
    pub own_sockets: Vec<PathBuf>,
    /// The private directory whose files the command gets for those in `/dev/shm`. Used only without namespaces.
    pub shared_memory: Option<PathBuf>,
    /// The pseudo-terminal that the command is given.
    pub terminal: Option<PathBuf>,
    pub network: bool,
    /// The daemon's proxy on loopback, which a command with no network namespace may reach.
    pub proxy_port: Option<u16>,
    /// The place itself is the wall around files, as a container is, so a kernel with no Landlock will do.
    pub has_open_files: bool,
    /// Tests set this to treat the kernel's Landlock as an older version.
    pub landlock_abi: Option<i32>,
    pub namespaces: Option<Namespaces>,
    pub copy: Option<CopySpec>,
}

/// The twin that a command of the copy tier gets in the workspace's place.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CopySpec {
    pub relocation: Relocation,
    /// Files that stand in for real ones, each with its content.
    pub stand_ins: Vec<(PathBuf, String)>,
}

/// What a rehearsal mounts in its own namespaces.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Namespaces {
    /// An empty directory on which to assemble the mounts.
    pub stage: PathBuf,
    /// Holds the work directories that overlayfs needs. It must be on the file system of the upper layers.
    pub work: PathBuf,
    /// Empty for a command that only reads.
    pub layers: Vec<Layer>,
    /// Files that stand in for real ones, each with its content.
    pub stand_ins: Vec<(PathBuf, String)>,
    /// Symbolic links to recreate in denied directories, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// A directory to show as `/tmp`, in place of an empty one.
    pub shared_temp: Option<PathBuf>,
    /// The command gets no network of its own, so that local programs can reach its servers.
    pub shares_network: bool,
}

/// A copy-on-write overlay on a directory.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Layer {
    pub real: PathBuf,
    /// Receives the writes.
    pub upper: PathBuf,
    /// Another overlay's upper directory, which lies read-only between `real` and `upper`.
    pub middle: Option<PathBuf>,
    /// The parts of `real` that the command sees, relative to it. Missing ones are created in the overlay.
    pub shown: Vec<PathBuf>,
    /// A cache is shown read-only if its overlay cannot be mounted. For a workspace that is an error.
    pub is_cache: bool,
    /// There is no overlay: `upper` is a whole copy, and is shown in the place of `real`.
    pub is_copy: bool,
}

impl Layer {
    /// The absolute paths of the parts that the command sees.
    pub fn shown_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.shown.iter().map(|part| self.real.join(part))
    }
}

impl SandboxSpec {
    /// Whether the machine's network is within reach, and the command may not use it.
    pub fn guards_network(&self) -> bool {
        !self.network
            && self
                .namespaces
                .as_ref()
                .is_none_or(|namespaces| namespaces.shares_network)
    }

    /// Whether the deepest listed directory that contains `path` is an allowed one. An allowed one wins a tie.
    pub fn is_allowed<'a>(path: &Path, allowed: impl IntoIterator<Item = &'a PathBuf>, denied: &'a [PathBuf]) -> bool {
        let allowed_match = longest_match(path, allowed);
        allowed_match.is_some() && allowed_match >= longest_match(path, denied)
    }

    /// Whether `path` lies in something that the command is given. `path` must have no symbolic links in it.
    pub fn shows(&self, path: &Path) -> bool {
        let mut allowed = self.readable.clone();
        allowed.extend_from_slice(&self.writable);
        if let Some(namespaces) = &self.namespaces {
            for shown in namespaces.layers.iter().flat_map(Layer::shown_paths) {
                // This drops a trailing slash, which would make the comparison of bytes fail.
                allowed.push(shown.components().collect());
            }
        }
        allowed.extend(self.stand_ins().iter().map(|(path, _)| path.clone()));
        Self::is_allowed(path, &allowed, &self.denied)
    }

    /// The supervisor checks this before it writes for the command, because Landlock does not confine the supervisor.
    ///
    /// `path` must have no symbolic links in it. With namespaces, the mounts confine the supervisor too.
    pub fn may_write(&self, path: &Path) -> bool {
        let longest_containing = |dirs: &[PathBuf]| {
            dirs.iter()
                .filter(|dir| path.starts_with(dir))
                .map(|dir| dir.as_os_str().len())
                .max()
        };
        if self.namespaces.is_some() {
            return true;
        }
        // The deeper entry decides, and a list with no matching entry (`None`) loses.
        longest_containing(&self.writable) > longest_containing(&self.hidden)
    }

    /// Each stand-in's path and content. On the real files there are none.
    pub fn stand_ins(&self) -> &[(PathBuf, String)] {
        match (&self.namespaces, &self.copy) {
            (Some(namespaces), _) => &namespaces.stand_ins,
            (None, Some(copy)) => &copy.stand_ins,
            (None, None) => &[],
        }
    }

    pub fn stand_ins_mut(&mut self) -> Option<&mut Vec<(PathBuf, String)>> {
        let mounted = self.namespaces.as_mut().map(|namespaces| &mut namespaces.stand_ins);
        mounted.or(self.copy.as_mut().map(|copy| &mut copy.stand_ins))
    }

    /// Whether the command is given the workspace itself, and no overlay or twin.
    pub fn is_on_real_files(&self) -> bool {
        self.namespaces.is_none() && self.copy.is_none()
    }
}

/// The length of the longest of `dirs` that contains `path`.
fn longest_match<'a>(path: &Path, dirs: impl IntoIterator<Item = &'a PathBuf>) -> Option<usize> {
    // Comparing bytes first avoids nearly every comparison of components, which is slower.
    let bytes = path.as_os_str().as_encoded_bytes();
    dirs.into_iter()
        .filter(|dir| bytes.starts_with(dir.as_os_str().as_encoded_bytes()) && path.starts_with(dir))
        .map(|dir| dir.as_os_str().len())
        .max()
}
