//! What a rehearsed command changed: finding it, describing it, applying it and taking it back.

mod apply;
mod build_output;
mod diff;
mod files;
mod git_effects;
mod keep;
mod scan;
mod stamp;
mod step;
mod summary;
mod undo;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use build_output::BuildOutput;
pub use diff::diff;
pub use files::remove_tree;
pub use keep::keep_build_output;
pub use scan::scan;
pub use summary::{Summary, Uncommitted, listed};
pub use undo::UndoStore;

use crate::survey::GitDirs;

/// A real directory, and the upper layer that holds the changes to it.
#[derive(Debug, Clone)]
pub struct Layered {
    pub real: PathBuf,
    pub upper: PathBuf,
}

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
    /// Only a directory's mode changes.
    Mode(u32),
}

#[derive(Debug, Default)]
pub struct ChangeSet {
    /// What needs a yes.
    pub changes: Vec<Change>,
    pub build_output: Vec<Change>,
    /// Ignored files with the same content and a newer time, each as the command left it.
    pub touched: Vec<(PathBuf, std::fs::Metadata)>,
    /// Hidden files that the command would have overwritten or deleted. They stay as they are.
    pub spared: Vec<PathBuf>,
    /// Files that it leaves alone but rests on: a change to git's data holds only for the branch that was checked out.
    pub premises: Vec<PathBuf>,
}

impl Change {
    /// Where its new content is.
    pub fn staged(&self) -> Option<&Path> {
        if let New::Content(staged) = &self.new { Some(staged) } else { None }
    }

    pub fn deletes(&self) -> bool {
        self.new == New::Nothing
    }

    /// Whether what is there now would be gone.
    pub fn replaces(&self) -> bool {
        self.existed && !matches!(self.new, New::Mode(_))
    }
}

impl ChangeSet {
    /// The paths that someone changed after `time`, which the command therefore never saw.
    pub fn changed_since(&self, time: SystemTime) -> Vec<PathBuf> {
        let replaced = self.changes.iter().filter(|change| change.replaces()).map(|change| &change.path);
        let mut changed: Vec<PathBuf> =
            replaced.chain(&self.premises).flat_map(|path| stamp::changed_since(path, time)).collect();
        changed.dedup();
        changed
    }

    /// Differs as soon as anything that this would overwrite does.
    pub fn real_state(&self) -> blake3::Hash {
        stamp::of_metadata(
            self.changes
                .iter()
                .filter(|change| !matches!(change.new, New::Mode(_)))
                .map(|change| &*change.path)
                .chain(self.premises.iter().map(PathBuf::as_path)),
        )
    }
}

/// The path within git's own data, for the workspace's repository or one nested in it.
pub fn inside_git<'a>(path: &'a Path, root: &Path, git: Option<&GitDirs>) -> Option<&'a Path> {
    let in_own = git.into_iter().flat_map(|git| [&git.own, &git.common]).find_map(|dir| path.strip_prefix(dir).ok());
    let dot_git = || path.ancestors().take_while(|part| *part != root).filter(|part| part.ends_with(".git")).last();
    in_own.or_else(|| path.strip_prefix(dot_git()?).ok())
}
