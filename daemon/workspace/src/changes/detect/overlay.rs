//! Reads the upper layer of an overlayfs mount.
//!
//! The upper layer holds a copy of each file that was opened for writing. A deleted file is a whiteout: a character
//! device with the number 0. A directory that was removed and created again is marked opaque, and hides everything in
//! the real directory.

use std::io;
use std::path::{Path, PathBuf};

use super::ChangeSource;
use super::collector::Collector;
use crate::changes::disk::files::{children, exists, is_special_file, metadata_if_exists, same_name_in, with_access};
use crate::layer::{OverlayLayer, is_whiteout};

const OPAQUE_ATTRIBUTE: &str = "user.overlay.opaque";
const ORIGIN_ATTRIBUTE: &str = "user.overlay.origin";

/// The extended attributes that overlayfs may set on a file in the upper layer.
pub const FILE_ATTRIBUTES: &[&str] = &[ORIGIN_ATTRIBUTE];
/// The extended attributes that overlayfs may set on a directory in the upper layer.
pub const DIR_ATTRIBUTES: &[&str] = &[
    OPAQUE_ATTRIBUTE,
    ORIGIN_ATTRIBUTE,
    "user.overlay.impure",
    "user.overlay.redirect",
];

pub(super) struct UpperLayers<'a>(pub &'a [OverlayLayer]);

/// Whether the entries of a real directory show through the upper one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DirKind {
    Merged,
    /// The upper directory, or one above it, is marked opaque.
    Opaque,
}

impl ChangeSource for UpperLayers<'_> {
    fn report_changes(&self, collector: &mut Collector) -> io::Result<()> {
        for layer in self.0 {
            with_access(&layer.upper, || {
                read_dir(&layer.upper, &layer.real, DirKind::Merged, collector)
            })?;
        }
        Ok(())
    }

    fn staging_path(&self, real_path: &Path) -> Option<PathBuf> {
        self.0.iter().find_map(|layer| {
            let relative = real_path.strip_prefix(&layer.real).ok()?;
            Some(layer.upper.join(relative))
        })
    }

    fn temp_dir(&self) -> Option<&Path> {
        self.0.first()?.upper.parent()
    }
}

fn read_dir(upper: &Path, real: &Path, kind: DirKind, collector: &mut Collector) -> io::Result<()> {
    for upper_child in children(upper)? {
        read_entry(&upper_child, same_name_in(real, &upper_child), kind, collector)?;
    }
    if kind == DirKind::Opaque {
        for real_child in children(real)? {
            if !exists(&same_name_in(upper, &real_child)) {
                collector.add_deletion(real_child)?;
            }
        }
    }
    Ok(())
}

fn read_entry(upper: &Path, real: PathBuf, parent_kind: DirKind, collector: &mut Collector) -> io::Result<()> {
    let new = upper.symlink_metadata()?;
    let old = metadata_if_exists(&real)?;

    if is_special_file(&new) {
        if old.is_some() && is_whiteout(&new) {
            collector.add_deletion(real)?;
        }
        return Ok(());
    }
    if collector.is_hidden(&real) {
        collector.skip_hidden(real);
        return Ok(());
    }

    match old {
        Some(old) if old.is_dir() && new.is_dir() => {
            with_access(upper, || {
                read_dir(upper, &real, dir_kind(upper, parent_kind), collector)
            })?;
            collector.add_dir_attributes(real, &old, &new);
            Ok(())
        }
        _ => collector.add_content(real, old, upper, new),
    }
}

fn dir_kind(upper: &Path, parent_kind: DirKind) -> DirKind {
    if parent_kind == DirKind::Opaque || is_marked_opaque(upper) {
        DirKind::Opaque
    } else {
        DirKind::Merged
    }
}

pub fn is_marked_opaque(dir: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(dir, OPAQUE_ATTRIBUTE, &mut value).is_ok() && value == *b"y"
}

/// Whether overlayfs copied a staged file from the real tree. This is also true of a file that the command renamed.
pub fn was_copied_up(staged: &Path) -> bool {
    rustix::fs::lgetxattr(staged, ORIGIN_ATTRIBUTE, &mut [0u8; 0]).is_ok()
}

/// Makes [`was_copied_up`] true, where the file system has extended attributes.
pub fn mark_as_copied_up(staged: &Path) {
    let _ = rustix::fs::lsetxattr(staged, ORIGIN_ATTRIBUTE, &[], rustix::fs::XattrFlags::empty());
}
