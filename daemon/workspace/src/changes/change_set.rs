//! The types that represent file changes, whichever kind of working copy they came from.

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::disk::files::{bytes_on_disk, visit_tree};

/// A change to a file, or to a directory and everything in it.
#[derive(Debug, Clone)]
pub struct Change {
    pub path: PathBuf,
    /// Whether something was at `path` when the change was found.
    pub existed: bool,
    pub new: NewState,
}

/// What a change leaves at its path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NewState {
    /// The path is deleted.
    Nothing,
    /// The file or directory that is staged at this other path replaces whatever is there.
    Content(PathBuf),
    /// The directory keeps its content and gets a new mode or owner.
    Attributes(Attributes),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attributes {
    pub mode: u32,
    /// The new user id and group id, if the owner changes.
    pub owner: Option<(u32, u32)>,
}

/// Everything that one run changed.
#[derive(Debug, Clone, Default)]
pub struct ChangeSet {
    /// The changes that need approval.
    pub changes: Vec<Change>,
    /// The changes that are applied without approval.
    pub build_output: Vec<Change>,
    /// Ignored files that only got a newer modification time, with their new metadata.
    pub touched: Vec<(PathBuf, Metadata)>,
    /// The same for the other sources. The command may have changed one, built it and put it back, so its time goes
    /// with the build output, which would otherwise seem up to date.
    pub rewritten: Vec<(PathBuf, Metadata)>,
    /// Hidden files that the command would have overwritten or deleted. They stay as they are.
    pub skipped_hidden: Vec<PathBuf>,
    /// Files that the changes depend on but do not modify. For example, a change to git's data is valid only for the
    /// branch that was checked out.
    pub preconditions: Vec<PathBuf>,
    /// The path of git's `HEAD`, if git's data changes.
    pub head: Option<PathBuf>,
    /// Whether the command made the changes in the real tree, and devhelp reverted them in order to ask first.
    pub were_reverted: bool,
    /// The main file of each database that changes.
    pub databases: Vec<PathBuf>,
    /// The metadata of the files that `changes` replace, to recognise any that were moved into the build output.
    /// Empty if there is no build output.
    pub replaced_sources: Vec<Metadata>,
    /// Set for a draft, which knows more about its real files than when it began.
    pub checked: Option<Checked>,
}

/// Real paths that, at some time, were found to be as the changes expect them.
#[derive(Debug, Clone)]
pub struct Checked {
    pub at: SystemTime,
    /// Each stands for everything below it too.
    pub paths: HashSet<PathBuf>,
}

impl Change {
    /// The deletion of a path that exists.
    pub(crate) fn deletion(path: PathBuf) -> Self {
        Self {
            path,
            existed: true,
            new: NewState::Nothing,
        }
    }

    /// The path at which the new content is staged.
    pub fn staged(&self) -> Option<&Path> {
        match &self.new {
            NewState::Content(staged) => Some(staged),
            NewState::Nothing | NewState::Attributes(_) => None,
        }
    }

    pub fn deletes(&self) -> bool {
        self.new == NewState::Nothing
    }

    /// Whether the change overwrites or deletes existing content.
    pub fn replaces(&self) -> bool {
        self.existed && !self.only_sets_attributes()
    }

    pub(crate) fn only_sets_attributes(&self) -> bool {
        matches!(self.new, NewState::Attributes(_))
    }
}

impl ChangeSet {
    /// The disk space that undo needs to save what `self.changes` replace.
    pub fn replaced_bytes(&self) -> u64 {
        replaced_bytes(&self.changes)
    }
}

/// The disk space that undo needs to save what the changes replace.
pub fn replaced_bytes(changes: &[Change]) -> u64 {
    let mut bytes = 0;
    for change in changes.iter().filter(|change| change.replaces()) {
        visit_tree(&change.path, &mut |_, metadata| bytes += bytes_on_disk(metadata));
    }
    bytes
}
