//! Mounts copy-on-write views on the stage, which is the current directory while this runs.

use std::collections::HashSet;
use std::ffi::CString;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::mount::MountFlags;

use crate::process::{Layer, Namespaces, SandboxSpec};

/// A directory on the stage, and where the command is to see it.
pub struct View {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
}

pub struct Stage<'a> {
    pub spec: &'a SandboxSpec,
    pub namespaces: &'a Namespaces,
    pub mounted: usize,
}

impl Stage<'_> {
    pub fn views(&mut self, layer: &Layer) -> Result<Vec<View>> {
        let view = |source: PathBuf, part: &Path, writable| View {
            source,
            target: layer.real.join(part).components().collect(),
            writable,
        };
        match self.mount(layer, Path::new("")) {
            Ok(merged) => {
                // A link would lead out of the view, and make the real directory writable.
                let has_link = |part: &Path| part.ancestors().any(|above| merged.join(above).is_symlink());
                let is_there = |part: &&PathBuf| !has_link(part) && fs::create_dir_all(merged.join(part)).is_ok();
                Ok(layer
                    .shown
                    .iter()
                    .filter(is_there)
                    .map(|part| view(merged.join(part), part, true))
                    .collect())
            }
            // A mount point anywhere inside makes a directory unfit, and a home often has one.
            Err(_) if layer.is_cache => {
                let parts = layer.shown.iter().filter(|part| layer.real.join(part).is_dir());
                Ok(parts
                    .map(|part| match self.mount(layer, part) {
                        Ok(merged) => view(merged, part, true),
                        Err(_) => view(layer.real.join(part), part, false),
                    })
                    .collect())
            }
            Err(error) => Err(error).with_context(|| format!("cannot put an overlay on {}", layer.real.display())),
        }
    }

    fn mount(&mut self, layer: &Layer, part: &Path) -> io::Result<PathBuf> {
        self.mounted += 1;
        let (merged, mask) = (
            PathBuf::from(format!("merged{}", self.mounted)),
            PathBuf::from(format!("mask{}", self.mounted)),
        );
        let (real, upper) = (layer.real.join(part), layer.upper.join(part));
        let work = self.namespaces.work.join(self.mounted.to_string());
        for dir in [&merged, &upper, &work] {
            DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        }
        let mask = self.write_mask(&mask, &real)?.then_some(mask);
        let under = layer
            .under
            .as_ref()
            .map(|under| under.join(part))
            .filter(|under| under.is_dir());
        // Named by descriptor, since the options have no safe way to spell every path.
        let open =
            |dir: PathBuf| rustix::fs::open(dir, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        let lower: Vec<_> = mask
            .into_iter()
            .chain(under)
            .chain([real])
            .map(open)
            .collect::<Result<_, _>>()?;
        let (upper, work) = (open(upper)?, open(work)?);
        let name = |dir: &rustix::fd::OwnedFd| format!("/proc/self/fd/{}", dir.as_raw_fd());
        let lower = lower.iter().map(name).collect::<Vec<_>>().join(":");
        // Without `volatile`, unmounting syncs the whole file system.
        let options = format!(
            "userxattr,volatile,index=off,lowerdir={lower},upperdir={},workdir={}",
            name(&upper),
            name(&work)
        );
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOATIME;
        rustix::mount::mount("overlay", &merged, "overlay", flags, &*CString::new(options)?)?;
        Ok(merged)
    }

    /// A layer of whiteouts and stand-ins. Unlike a file mounted over, a hidden one is simply absent, as git needs.
    fn write_mask(&self, mask: &Path, real: &Path) -> io::Result<bool> {
        let hidden = self.spec.hidden.iter().map(|path| (path, None));
        let stand_ins = self
            .namespaces
            .stand_ins
            .iter()
            .map(|(path, content)| (path, Some(content)));
        let all_hidden: HashSet<&Path> = self.spec.hidden.iter().map(PathBuf::as_path).collect();
        let mut is_needed = false;
        for (path, content) in hidden.chain(stand_ins) {
            let Some(inside) = path
                .strip_prefix(real)
                .ok()
                .filter(|inside| !inside.as_os_str().is_empty())
            else {
                continue;
            };
            if path
                .ancestors()
                .skip(1)
                .any(|dir| dir.starts_with(real) && all_hidden.contains(dir))
            {
                continue;
            }
            let parents: Vec<&Path> = inside.ancestors().skip(1).collect();
            // A directory of the mask would take the place of a link.
            if parents
                .iter()
                .any(|parent| real.join(parent).is_symlink() && !parent.as_os_str().is_empty())
            {
                continue;
            }
            for parent in parents.into_iter().rev().filter(|parent| !mask.join(parent).exists()) {
                fs::create_dir(mask.join(parent))?;
                // The topmost layer gives a directory its mode and owner.
                if let Ok(metadata) = real.join(parent).metadata() {
                    use std::os::unix::fs::MetadataExt;
                    let _ = std::os::unix::fs::chown(mask.join(parent), Some(metadata.uid()), Some(metadata.gid()));
                    fs::set_permissions(mask.join(parent), metadata.permissions())?;
                }
            }
            match content {
                _ if mask.join(inside).symlink_metadata().is_ok() => {}
                Some(content) => fs::write(mask.join(inside), content)?,
                None => rustix::fs::mknodat(CWD, mask.join(inside), FileType::CharacterDevice, Mode::empty(), 0)?,
            }
            is_needed = true;
        }
        Ok(is_needed)
    }
}
