//! Knows which files are disposable: those that can be generated again, so that undo needs no copy of them.
//!
//! A folder's name proves nothing. There are only two proofs: a tool has marked the folder as a cache, or devhelp saw
//! a command generate that version of the file. A file with neither is "unproven", and may be hand-made.

mod caches;
mod record;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use self::caches::Caches;
use self::record::{Origin, Record, short_hash, version_of};
use super::databases;
use super::disk::files::{self, any_in_tree, visit_tree};
use crate::folders::Folder;
use crate::index::WorkspaceIndex;

/// How a command does away with a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Deleted,
    /// A new version takes the file's place.
    Overwritten,
}

pub struct Provenance<'a> {
    pub caches: Caches<'a>,
    root: &'a Path,
    record: Record,
    /// A hash of the command whose output is being applied.
    command: u64,
    /// The versions of the unproven files that this run removed. A new file with such a version was moved, and not
    /// generated.
    removed_versions: HashSet<u64>,
}

impl<'a> Provenance<'a> {
    pub(crate) fn new(index: &'a WorkspaceIndex, record_file: PathBuf) -> Self {
        Self {
            caches: Caches::new(index),
            root: &index.root,
            record: Record::new(record_file),
            command: 0,
            removed_versions: HashSet::new(),
        }
    }

    pub fn for_command(mut self, command: &str) -> Self {
        self.command = short_hash(command.as_bytes());
        self
    }

    /// Whether a file can be generated again. A database or a repository never can, whichever command created its
    /// files, because its data may come from people.
    pub fn is_disposable(&mut self, file: &Path, metadata: &Metadata) -> bool {
        let has_proof = self.caches.contains(file, metadata) || self.was_generated(file, metadata);
        has_proof && !self.is_data_file(file, file, metadata)
    }

    /// Whether undo needs a copy of a file before the current command removes it.
    ///
    /// A build can generate its own output again. The output of another command, such as a database dump, may not be
    /// reproducible, so it goes without a copy only when a new version takes its place.
    pub fn needs_copy(&mut self, file: &Path, metadata: &Metadata, removal: Removal) -> bool {
        if !self.is_disposable(file, metadata) {
            return true;
        }
        if self.caches.contains(file, metadata) {
            return false;
        }
        if is_snapshot(file) {
            return true;
        }
        let Some(origin) = self.record.origin_of(file, metadata) else {
            return true;
        };
        if origin.command == self.command {
            return false;
        }
        removal == Removal::Deleted || origin.may_be_hand_made
    }

    /// Whether devhelp saw a command generate this version of the file.
    pub fn was_generated(&mut self, file: &Path, metadata: &Metadata) -> bool {
        self.record.origin_of(file, metadata).is_some()
    }

    /// Whether `file` is part of a git repository, or of a database other than a build tool's own.
    ///
    /// `content` is where the file's bytes are at the moment, which may be a staged copy or a backup.
    pub fn is_data_file(&self, file: &Path, content: &Path, metadata: &Metadata) -> bool {
        let relative = file.strip_prefix(self.root).unwrap_or(file);
        if relative.iter().any(|part| part == ".git") {
            return true;
        }
        // Tools keep databases too: as `.coverage`, or in a hidden build folder such as `.nx`.
        let belongs_to_tool = file.ends_with(".coverage") || relative.iter().any(is_hidden_build_folder);
        metadata.is_file() && !belongs_to_tool && databases::is_main_or_side_file(content, metadata)
    }

    /// Whether there is a data file at or below `path` that no command was seen to generate.
    pub fn contains_user_data(&mut self, path: &Path) -> bool {
        any_in_tree(path, |file, metadata| {
            !metadata.is_dir() && self.is_data_file(file, file, metadata) && !self.was_generated(file, metadata)
        })
    }

    /// The files at or below `path` that are not disposable, and the directories that cannot be listed.
    pub fn unproven_files(&mut self, path: &Path) -> Vec<PathBuf> {
        matching_files_and_unlistable_dirs(path, |file, metadata| !self.is_disposable(file, metadata))
    }

    /// Whether anything at or below `path` [needs a copy](Self::needs_copy), or is a directory that cannot be listed.
    pub fn tree_needs_copy(&mut self, path: &Path, removal: Removal) -> bool {
        let files = matching_files_and_unlistable_dirs(path, |file, metadata| self.needs_copy(file, metadata, removal));
        !files.is_empty()
    }

    /// Call this for each unproven file that the run removes or replaces, before any [`Self::record_generated`].
    pub fn record_removed(&mut self, metadata: &Metadata) {
        self.removed_versions.insert(version_of(metadata));
    }

    /// Records that the run generated `file`. Call this while the new bytes are still at `content`, and any earlier
    /// version is still at `file`.
    pub fn record_generated(&mut self, file: &Path, content: &Path, metadata: &Metadata) {
        let version = version_of(metadata);
        if self.removed_versions.contains(&version) {
            return;
        }
        if self.caches.contains(file, metadata) && !self.is_data_file(file, content, metadata) {
            return;
        }

        let may_be_hand_made = file != content && self.current_version_may_be_hand_made(file);
        let origin = Origin {
            version,
            command: self.command,
            may_be_hand_made,
        };
        self.record.insert(file, origin);
    }

    fn current_version_may_be_hand_made(&mut self, file: &Path) -> bool {
        let Ok(metadata) = file.symlink_metadata() else {
            return false;
        };
        let origin = self.record.origin_of(file, &metadata);
        origin.is_none_or(|origin| origin.may_be_hand_made)
    }

    /// Records that a file keeps its content and gets a new modification time.
    pub fn record_touched(&mut self, file: &Path, before: &Metadata, after: &Metadata) {
        if let Some(mut origin) = self.record.origin_of(file, before) {
            origin.version = version_of(after);
            self.record.insert(file, origin);
        }
    }

    pub fn save(&self) -> io::Result<()> {
        self.record.save()
    }
}

fn is_hidden_build_folder(name: &OsStr) -> bool {
    files::is_dotfile(name.as_ref()) && Folder::named(name) == Some(Folder::Build)
}

/// Whether a file is named like a snapshot of some state, which the same command would not reproduce later.
///
/// Going by the name is safe here, because a match can only add a copy.
fn is_snapshot(file: &Path) -> bool {
    const EXTENSIONS: [&str; 6] = ["bak", "csv", "diff", "dump", "patch", "sql"];

    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').skip(1).any(|extension| EXTENSIONS.contains(&extension))
}

fn matching_files_and_unlistable_dirs(tree: &Path, mut matches: impl FnMut(&Path, &Metadata) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    visit_tree(tree, &mut |path, metadata| {
        let is_included = if metadata.is_dir() {
            !files::can_list(path)
        } else {
            files::is_file_or_symlink(metadata) && matches(path, metadata)
        };
        if is_included {
            found.push(path.to_owned());
        }
    });
    found
}
