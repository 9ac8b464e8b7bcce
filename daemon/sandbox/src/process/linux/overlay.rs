//! Mounts copy-on-write overlays in the staging directory, which is the current directory while this code runs.

use std::collections::HashSet;
use std::ffi::CString;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::mount::MountFlags;

use crate::process::{Layer, Namespaces, SandboxSpec};
use crate::tier::OverlayFailed;

/// A file or directory, and where the command is to see it.
pub struct BindMount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
}

pub struct OverlayMounter<'a> {
    spec: &'a SandboxSpec,
    namespaces: &'a Namespaces,
    /// Numbers the directories of each attempt to mount.
    attempts: usize,
}

impl<'a> OverlayMounter<'a> {
    pub fn new(spec: &'a SandboxSpec, namespaces: &'a Namespaces) -> Self {
        Self {
            spec,
            namespaces,
            attempts: 0,
        }
    }

    /// Mounts the overlay of `layer`, and returns the bind mounts that show its parts to the command.
    pub fn mount_layer(&mut self, layer: &Layer) -> Result<Vec<BindMount>> {
        if layer.is_copy {
            return Ok(vec![BindMount {
                source: layer.upper.clone(),
                target: layer.real.clone(),
                writable: true,
            }]);
        }
        let merged = match self.mount_overlay(layer, Path::new("")) {
            Ok(merged) => merged,
            // A directory with a mount point anywhere inside cannot be a lower layer, and a home often has one.
            Err(_) if layer.is_cache => return Ok(self.mount_parts_separately(layer)),
            Err(error) => {
                return Err(error).context(OverlayFailed(format!(
                    "cannot put an overlay on {}",
                    layer.real.display()
                )));
            }
        };

        let mut binds = Vec::new();
        for part in &layer.shown {
            // A link would lead out of the overlay, and make the real directory writable.
            if part.ancestors().any(|ancestor| merged.join(ancestor).is_symlink()) {
                continue;
            }
            let source = merged.join(part);
            if fs::create_dir_all(&source).is_ok() {
                binds.push(BindMount {
                    source,
                    target: real_path(layer, part),
                    writable: true,
                });
            }
        }
        Ok(binds)
    }

    /// A part that cannot have an overlay either is shown read-only.
    fn mount_parts_separately(&mut self, layer: &Layer) -> Vec<BindMount> {
        let mut binds = Vec::new();
        for part in &layer.shown {
            let real = layer.real.join(part);
            if !real.is_dir() {
                continue;
            }
            let merged = self.mount_overlay(layer, part);
            binds.push(BindMount {
                writable: merged.is_ok(),
                source: merged.unwrap_or(real),
                target: real_path(layer, part),
            });
        }
        binds
    }

    /// Returns the mount point of an overlay on `part` of the layer.
    fn mount_overlay(&mut self, layer: &Layer, part: &Path) -> io::Result<PathBuf> {
        self.attempts += 1;
        let merged = PathBuf::from(format!("merged{}", self.attempts));
        let mask = PathBuf::from(format!("mask{}", self.attempts));
        let real = layer.real.join(part);
        let upper = layer.upper.join(part);
        let work = self.namespaces.work.join(self.attempts.to_string());
        for dir in [&merged, &upper, &work] {
            DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        }

        // The lower layers are listed from the top down.
        let mut lower_dirs = Vec::new();
        let is_mask_needed = self.write_mask(&mask, &real)?;
        if is_mask_needed {
            lower_dirs.push(mask);
        }
        if let Some(middle) = &layer.middle
            && middle.join(part).is_dir()
        {
            lower_dirs.push(middle.join(part));
        }
        // A draft's folder may have no real one, or take the place of a link, which could lead anywhere.
        let is_drafted = layer.middle.is_some() && !layer.is_cache;
        if !is_drafted || (real.is_dir() && real.canonicalize()? == real) {
            lower_dirs.push(real);
        }

        mount_overlayfs(&lower_dirs, &upper, &work, &merged)?;
        Ok(merged)
    }

    /// Writes a layer of whiteouts and stand-ins for `real`, and returns whether it has any.
    ///
    /// A whiteout makes a hidden file simply absent, as git needs. Mounting something over the file would not.
    fn write_mask(&self, mask: &Path, real: &Path) -> io::Result<bool> {
        let whiteouts = self.spec.hidden.iter().map(|path| (path, None));
        let stand_ins = self
            .namespaces
            .stand_ins
            .iter()
            .map(|(path, content)| (path, Some(content)));
        let hidden: HashSet<&Path> = self.spec.hidden.iter().map(PathBuf::as_path).collect();

        let mut has_entries = false;
        for (path, content) in whiteouts.chain(stand_ins) {
            let Ok(relative) = path.strip_prefix(real) else {
                continue;
            };
            let mut dirs_above = path.ancestors().skip(1);
            let is_in_hidden_dir = dirs_above.any(|dir| dir.starts_with(real) && hidden.contains(dir));
            // A directory of the mask would take the place of a link.
            if relative.as_os_str().is_empty() || is_in_hidden_dir || has_link_above(real, relative) {
                continue;
            }
            create_mask_parents(mask, real, relative)?;
            write_mask_entry(&mask.join(relative), content)?;
            has_entries = true;
        }
        Ok(has_entries)
    }
}

/// The path of `part` in the real tree, without a trailing slash.
fn real_path(layer: &Layer, part: &Path) -> PathBuf {
    layer.real.join(part).components().collect()
}

fn mount_overlayfs(lower_dirs: &[PathBuf], upper: &Path, work: &Path, mount_point: &Path) -> io::Result<()> {
    // The directories are named by descriptor, since mount options have no safe way to spell every path.
    let open = |dir: &Path| rustix::fs::open(dir, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    let name = |dir: &OwnedFd| format!("/proc/self/fd/{}", dir.as_raw_fd());
    let mut lower_fds = Vec::new();
    for dir in lower_dirs {
        lower_fds.push(open(dir)?);
    }
    let upper_fd = open(upper)?;
    let work_fd = open(work)?;

    let lower_names: Vec<String> = lower_fds.iter().map(name).collect();
    // Without `volatile`, unmounting syncs the whole file system.
    let options = format!(
        "userxattr,volatile,index=off,lowerdir={},upperdir={},workdir={}",
        lower_names.join(":"),
        name(&upper_fd),
        name(&work_fd)
    );
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOATIME;
    rustix::mount::mount("overlay", mount_point, "overlay", flags, &*CString::new(options)?)?;
    Ok(())
}

/// Whether a directory between `real` and its entry `relative` is a symbolic link.
fn has_link_above(real: &Path, relative: &Path) -> bool {
    let mut parents = relative.ancestors().skip(1);
    parents.any(|parent| !parent.as_os_str().is_empty() && real.join(parent).is_symlink())
}

fn create_mask_parents(mask: &Path, real: &Path, relative: &Path) -> io::Result<()> {
    let parents: Vec<&Path> = relative.ancestors().skip(1).collect();
    for parent in parents.into_iter().rev() {
        let dir = mask.join(parent);
        if dir.exists() {
            continue;
        }
        fs::create_dir(&dir)?;
        // The topmost layer gives a directory its mode and owner, so the mask must copy the real ones.
        if let Ok(metadata) = real.join(parent).metadata() {
            let _ = chown(&dir, Some(metadata.uid()), Some(metadata.gid()));
            fs::set_permissions(&dir, metadata.permissions())?;
        }
    }
    Ok(())
}

/// Writes a stand-in with `content`, or a whiteout if there is none. An earlier entry for the same path wins.
fn write_mask_entry(path: &Path, content: Option<&String>) -> io::Result<()> {
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    match content {
        Some(content) => fs::write(path, content)?,
        None => rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?,
    }
    Ok(())
}
