//! What a rehearsed command changed: finding it, describing it, applying it and taking it back.

mod apply;
mod build_output;
mod copy;
mod databases;
mod diff;
mod eviction;
mod files;
mod git_effects;
mod git_objects;
mod history;
mod in_place;
mod in_use;
mod journal;
mod keep;
mod lost_work;
mod meanwhile;
mod moved;
mod provenance;
mod reversal;
mod scan;
mod stamp;
mod step;
mod summary;
mod undo;

use std::fs::Metadata;
use std::path::{Path, PathBuf};

pub use apply::{Attempt, Conflicts, Unfinished};
pub use build_output::BuildOutput;
pub use copy::copy_extended_attributes;
pub use diff::diff;
pub use files::remove_tree;
pub use git_objects::loose_objects_for;
pub use history::{Entry, State};
pub use in_place::{Guard, Obstacle};
pub use in_use::holder_of;
pub use keep::{Kept, Output};
pub use reversal::Reversal;
pub use scan::scan;
pub use summary::{Summary, Uncommitted, listed, listed_for_model};
pub use undo::{Approved, UndoStore};

use crate::git::GitDirs;
use crate::layer::OverlayLayer;

/// A change to a file, or to a directory with all that is in it.
#[derive(Debug, Clone)]
pub struct Change {
    pub path: PathBuf,
    /// Whether something is at `path` now.
    pub existed: bool,
    pub new: New,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum New {
    Nothing,
    /// What is at this path takes the place of whatever is there.
    Content(PathBuf),
    /// A directory stays, with these.
    Attributes(Attributes),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attributes {
    pub mode: u32,
    /// A user's id and a group's, if they change.
    pub owner: Option<(u32, u32)>,
}

#[derive(Debug, Default)]
pub struct ChangeSet {
    /// What needs a yes.
    pub changes: Vec<Change>,
    pub build_output: Vec<Change>,
    /// Ignored files with the same content and a newer time, each as the command left it.
    pub touched: Vec<(PathBuf, Metadata)>,
    /// Hidden files that the command would have overwritten or deleted. They stay as they are.
    pub skipped_hidden: Vec<PathBuf>,
    /// Files that it leaves alone but rests on: a change to git's data holds only for the branch that was checked out.
    pub preconditions: Vec<PathBuf>,
    /// For a change to git's data, the file that names that branch.
    pub head: Option<PathBuf>,
    /// The command made them in place, and they were put back.
    pub were_put_back: bool,
    /// The main file of each database that it changes.
    pub databases: Vec<PathBuf>,
    /// The files that `changes` replace, if there is build output too, to which they may have been moved.
    pub replaced_sources: Vec<Metadata>,
}

impl Change {
    /// Where its new content is.
    pub fn staged(&self) -> Option<&Path> {
        if let New::Content(staged) = &self.new {
            Some(staged)
        } else {
            None
        }
    }

    pub fn deletes(&self) -> bool {
        self.new == New::Nothing
    }

    /// Whether what is there now would be gone.
    pub fn replaces(&self) -> bool {
        self.existed && !matches!(self.new, New::Attributes(_))
    }
}

impl ChangeSet {
    /// The room that it takes to keep what this replaces.
    pub fn replaced_bytes(&self) -> u64 {
        Self::replaced_bytes_of(&self.changes)
    }

    fn replaced_bytes_of(changes: &[Change]) -> u64 {
        let mut bytes = 0;
        for change in changes.iter().filter(|change| change.replaces()) {
            files::visit_tree(&change.path, &mut |_, metadata| bytes += files::bytes_on_disk(metadata));
        }
        bytes
    }
}

/// The path within git's own data, for the workspace's repository or one nested in it.
pub fn inside_git<'a>(path: &'a Path, root: &Path, git: Option<&GitDirs>) -> Option<&'a Path> {
    let in_own = git
        .into_iter()
        .flat_map(|git| [&git.own, &git.common])
        .find_map(|dir| path.strip_prefix(dir).ok());
    let dot_git = || {
        path.ancestors()
            .take_while(|part| *part != root)
            .filter(|part| part.ends_with(".git"))
            .last()
    };
    in_own.or_else(|| path.strip_prefix(dot_git()?).ok())
}
