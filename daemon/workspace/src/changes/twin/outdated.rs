//! The programs in the user's build folders of which a twin has built a newer version.
//!
//! That build stays in its twin, and can be dropped there at any time. Whoever then runs the program must get an error,
//! and not the old code. So this list is on disk, and all twins of a workspace share it.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::manifest::{OwnNode, Version};
use crate::changes::disk::files;

/// A folder with a link to each program. The link's name stands for the version that is outdated.
pub struct OutdatedPrograms {
    dir: PathBuf,
}

impl OutdatedPrograms {
    /// `folder` holds a workspace's twins.
    pub fn in_folder(folder: &Path) -> Self {
        Self {
            dir: folder.join("outdated"),
        }
    }

    /// The real paths. A program drops out once the user's own build has made it again.
    pub fn list(&self) -> BTreeSet<PathBuf> {
        let mut programs = BTreeSet::new();
        for link in files::children(&self.dir).unwrap_or_default() {
            match fs::read_link(&link) {
                Ok(program) if self.link_for(&program).as_ref() == Some(&link) => drop(programs.insert(program)),
                _ => drop(fs::remove_file(link)),
            }
        }
        programs
    }

    /// Call this after a whole build in the user's `folder`, which leaves up to date even what it does not make again.
    pub fn clear(&self, folder: &Path) {
        for link in files::children(&self.dir).unwrap_or_default() {
            if fs::read_link(&link).is_ok_and(|program| program.starts_with(folder)) {
                let _ = fs::remove_file(link);
            }
        }
    }

    /// Does nothing if the user has no such program.
    pub(super) fn add(&self, program: &Path) -> io::Result<()> {
        let Some(link) = self.link_for(program) else {
            return Ok(());
        };
        fs::create_dir_all(&self.dir)?;
        match symlink(program, link) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            result => result,
        }
    }

    fn link_for(&self, program: &Path) -> Option<PathBuf> {
        let metadata = program.symlink_metadata().ok()?;
        Some(
            self.dir
                .join(Version::of_value((program, build_of(&metadata))).to_string()),
        )
    }
}

/// The programs in the twin's folder `dir` that were not copied from the user's, relative to it.
pub(super) fn built_since_seeding(dir: &Path, own: &OwnNode) -> Vec<PathBuf> {
    let mut programs = Vec::new();
    files::visit_tree(dir, &mut |path, metadata| {
        let is_program = metadata.is_file() && files::mode(metadata) & 0o100 != 0;
        if is_program
            && let Ok(relative) = path.strip_prefix(dir)
            && own.seeded_time(relative) != metadata.modified().ok()
        {
            programs.push(relative.to_owned());
        }
    });
    programs
}

pub(super) fn is_same_build(one: &Path, other: &Path) -> bool {
    let build = |path: &Path| path.symlink_metadata().ok().as_ref().map(build_of);
    build(one) == build(other)
}

/// What a copy of a program has in common with it, and another build does not.
fn build_of(metadata: &Metadata) -> (u64, i64, i64) {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}
