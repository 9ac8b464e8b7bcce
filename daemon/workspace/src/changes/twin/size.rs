//! Whether a tree is small enough to copy.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use rayon::prelude::*;

use super::manifest::list;
use super::own_dirs::OwnDir;
use super::{Progress, in_parallel};
use crate::changes::disk::files::bytes_on_disk;

#[derive(Debug, Clone, Copy)]
pub struct Size {
    pub files: u64,
    pub bytes: u64,
}

impl Size {
    pub const MAX_FILES: u64 = 1_000_000;

    /// A copy in `dir` never takes more than half of that disk's free space.
    pub fn within(dir: &Path, max_mib: u64) -> Self {
        let free = rustix::fs::statvfs(dir).map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        Self {
            files: Self::MAX_FILES,
            bytes: max_mib.saturating_mul(1 << 20).min(free / 2),
        }
    }

    pub(super) fn without(self, copied: &Progress) -> Self {
        Self {
            files: self.files.saturating_sub(copied.files.load(Ordering::Relaxed)),
            bytes: self.bytes.saturating_sub(copied.bytes.load(Ordering::Relaxed)),
        }
    }

    pub(super) fn halved(self) -> Self {
        Self {
            files: self.files / 2,
            bytes: self.bytes / 2,
        }
    }
}

/// Stops as soon as `budget` is passed. The build folders below `trees` that a twin can do without do not count.
pub fn fits(trees: &[PathBuf], budget: Size) -> bool {
    let counted = Progress::default();
    in_parallel(|| trees.iter().try_for_each(|tree| count(tree, true, budget, &counted))).is_ok()
}

fn count(dir: &Path, is_top: bool, budget: Size, counted: &Progress) -> io::Result<()> {
    let entries = list(dir).unwrap_or_default();
    if !is_top && OwnDir::recognize(dir, |name| entries.contains_key(name)).is_some() {
        return Ok(());
    }
    let (file_count, size) = (entries.len() as u64, entries.values().map(bytes_on_disk).sum());
    let files = counted.files.fetch_add(file_count, Ordering::Relaxed) + file_count;
    let bytes = counted.bytes.fetch_add(size, Ordering::Relaxed) + size;
    if files > budget.files || bytes > budget.bytes {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let subdirs = entries.par_iter().filter(|(_, metadata)| metadata.is_dir());
    subdirs.try_for_each(|(name, _)| count(&dir.join(name), false, budget, counted))
}
