//! The directories that make up a copy-on-write overlay, and a way to read through them without mounting anything.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use crate::changes::make_fifo;
use crate::git::GitDirs;

/// Linux's limit on the links that one path may pass through.
const MAX_LINKS: usize = 40;

/// A real directory, and the upper layer that holds the changes to it.
#[derive(Debug, Clone)]
pub struct OverlayLayer {
    pub real: PathBuf,
    pub upper: PathBuf,
}

/// Layers in `dir` for the workspace, and for the git directory of a linked worktree or a submodule, which lies outside.
pub fn workspace_layers(root: &Path, dir: &Path) -> Vec<OverlayLayer> {
    let mut layers = vec![OverlayLayer {
        real: root.to_owned(),
        upper: dir.join("workspace"),
    }];
    if let Some(git) = GitDirs::of(root)
        && !git.common.starts_with(root)
    {
        layers.push(OverlayLayer {
            real: git.common,
            upper: dir.join("git"),
        });
    }
    layers
}

/// The real directories of [`workspace_layers`].
pub fn workspace_roots(root: &Path) -> Vec<PathBuf> {
    let layers = workspace_layers(root, Path::new(""));
    layers.into_iter().map(|layer| layer.real).collect()
}

/// Whether an entry of an upper layer marks a deletion.
pub fn is_whiteout(metadata: &Metadata) -> bool {
    let kind = metadata.file_type();
    (kind.is_char_device() && metadata.rdev() == 0) || (kind.is_fifo() && metadata.mode() & 0o7777 == 0)
}

/// Overlayfs's own mark is a device. Where none can be made, as on macOS or in a container's root, no overlay can be
/// mounted either, so a FIFO with no permissions takes its place.
pub fn make_whiteout(path: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, FileType, Mode, mknodat};
        if mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0).is_ok() {
            return Ok(());
        }
    }
    make_fifo(path, 0)
}

/// The file system as it looks with a draft's layers on top. The default has no layers, and is the real one.
///
/// Paths are those that a command would use. The layers must hold no opaque directory, and a draft's never do.
#[derive(Debug, Clone, Default)]
pub struct LayeredTree {
    layers: Vec<OverlayLayer>,
}

/// Where the parts of one path are stored. Only a directory can have both.
struct Sides {
    upper: Option<PathBuf>,
    real: Option<PathBuf>,
}

impl LayeredTree {
    pub fn new(layers: Vec<OverlayLayer>) -> Self {
        Self { layers }
    }

    /// Where the entry at `path` is stored, if there is one. The parent of `path` must be canonical.
    pub fn locate(&self, path: &Path) -> Option<PathBuf> {
        let Sides { upper, real } = self.sides(path);
        upper.or(real.filter(|real| real.symlink_metadata().is_ok()))
    }

    /// Where the content of `path` is stored, after following links.
    pub fn resolve(&self, path: &Path) -> Option<PathBuf> {
        self.locate(&self.canonicalize(path).ok()?)
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.metadata(path).is_some()
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.metadata(path).is_some_and(|metadata| metadata.is_file())
    }

    pub fn is_dir(&self, path: &Path) -> bool {
        self.metadata(path).is_some_and(|metadata| metadata.is_dir())
    }

    pub fn is_symlink(&self, path: &Path) -> bool {
        self.locate(path).is_some_and(|stored| stored.is_symlink())
    }

    /// Like [`Path::canonicalize`], for an absolute path.
    pub fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        if self.is_real() {
            return path.canonicalize();
        }
        let mut links_left = MAX_LINKS;
        // A layer's real directory is canonical already.
        let in_layer = self
            .layers
            .iter()
            .find_map(|layer| Some((layer.real.clone(), path.strip_prefix(&layer.real).ok()?)));
        let (start, rest) = in_layer.unwrap_or((PathBuf::from("/"), path));
        self.follow(start, rest, &mut links_left)
    }

    /// The entries of a directory, sorted by name.
    pub fn list(&self, dir: &Path) -> io::Result<BTreeMap<OsString, FileType>> {
        let Sides { upper, real } = self.sides(&self.canonicalize(dir)?);
        let mut entries = BTreeMap::new();
        for side in [real, upper].into_iter().flatten() {
            for entry in fs::read_dir(side)? {
                let entry = entry?;
                let kind = entry.file_type()?;
                if (kind.is_char_device() || kind.is_fifo()) && is_whiteout(&entry.metadata()?) {
                    entries.remove(&entry.file_name());
                } else {
                    entries.insert(entry.file_name(), kind);
                }
            }
        }
        Ok(entries)
    }

    fn is_real(&self) -> bool {
        !self.layers.iter().any(|layer| layer.upper.exists())
    }

    fn metadata(&self, path: &Path) -> Option<Metadata> {
        if self.is_real() {
            return path.metadata().ok();
        }
        self.resolve(path)?.symlink_metadata().ok()
    }

    /// Walks `path` from the canonical directory `start`.
    fn follow(&self, start: PathBuf, path: &Path, links_left: &mut usize) -> io::Result<PathBuf> {
        let mut current = start;
        for component in path.components() {
            match component {
                Component::RootDir => current = PathBuf::from("/"),
                Component::ParentDir => {
                    current.pop();
                }
                Component::Normal(name) => {
                    let next = current.join(name);
                    let stored = self.locate(&next).ok_or(io::Error::from(ErrorKind::NotFound))?;
                    if !stored.is_symlink() {
                        current = next;
                        continue;
                    }
                    *links_left = links_left.checked_sub(1).ok_or(rustix::io::Errno::LOOP)?;
                    current = self.follow(current, &fs::read_link(stored)?, links_left)?;
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(current)
    }

    fn sides(&self, path: &Path) -> Sides {
        let in_layer = self
            .layers
            .iter()
            .find_map(|layer| Some((layer, path.strip_prefix(&layer.real).ok()?)))
            .filter(|(layer, _)| layer.upper.exists());
        let Some((layer, relative)) = in_layer else {
            return Sides {
                upper: None,
                real: Some(path.to_owned()),
            };
        };

        let mut upper = layer.upper.clone();
        let mut real = layer.real.clone();
        let mut is_real_visible = true;
        for name in relative {
            upper.push(name);
            real.push(name);
            let Ok(metadata) = upper.symlink_metadata() else {
                return Sides {
                    upper: None,
                    real: is_real_visible.then(|| path.to_owned()),
                };
            };
            if !metadata.is_dir() {
                let is_present = real == path && !is_whiteout(&metadata);
                return Sides {
                    upper: is_present.then_some(upper),
                    real: None,
                };
            }
            is_real_visible &= real.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
        }
        Sides {
            upper: Some(upper),
            real: is_real_visible.then_some(real),
        }
    }
}
