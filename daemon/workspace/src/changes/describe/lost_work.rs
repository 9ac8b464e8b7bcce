//! Finds the files in which a change set would destroy uncommitted work.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use super::effect::Effect;
use super::saved_by_git::SavedByGit;
use super::word_loss::{Loss, loss};
use crate::changes::disk::compare::{are_identical, starts_with_file};
use crate::changes::disk::files::visit_tree;
use crate::changes::{Change, ChangeSet};
use crate::git::GitDirs;
use crate::root::Workspace;

/// Larger files are not compared word by word.
const MAX_COMPARED_FILE_BYTES: u64 = 8 << 20;
/// How many new files of the same size are compared with a removed file, to see whether it was only moved.
const MAX_MOVE_CANDIDATES: usize = 20;

/// The files that hold uncommitted work of the user's, each with its committed content if git has the file.
pub type Uncommitted = BTreeMap<PathBuf, Option<Vec<u8>>>;

/// A summary lists the kinds in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LossKind {
    /// Most of the edits to a committed file are lost.
    Edits,
    /// Most of a file that was never committed is lost.
    UntrackedFile,
    /// A smaller part of the work in a file is lost.
    Partial,
    /// A version that only git's index held is lost.
    Staged,
}

/// `in_tree` holds the changes of `set` that are outside git's own data.
pub fn lost_work_effects(
    set: &ChangeSet,
    in_tree: &[&Change],
    workspace: &Workspace,
    uncommitted: &Uncommitted,
    git: Option<&GitDirs>,
) -> Vec<Effect> {
    if uncommitted.is_empty() {
        return Vec::new();
    }
    let created = CreatedFiles::of(in_tree);
    // It reads every ref, and most change sets lose nothing.
    let saved_by_git = LazyCell::new(|| git.map(|git| SavedByGit::new(&set.changes, git)));
    let survives_elsewhere =
        |path: &Path| created.has_copy_of(path) || saved_by_git.as_ref().is_some_and(|saved| saved.contains(path));

    let mut names_by_kind = BTreeMap::<LossKind, Vec<String>>::new();
    for change in in_tree.iter().filter(|change| change.replaces()) {
        for (path, committed) in uncommitted_under(&change.path, uncommitted) {
            if let Some(kind) = loss_kind(change, path, committed.as_deref(), &set.databases)
                && !survives_elsewhere(path)
            {
                names_by_kind.entry(kind).or_default().push(workspace.relative(path));
            }
        }
    }
    names_by_kind
        .into_iter()
        .map(|(kind, names)| Effect::LostWork { kind, names })
        .collect()
}

/// The entries of `uncommitted` that are at or below `tree`.
pub fn uncommitted_under<'a>(
    tree: &'a Path,
    uncommitted: &'a Uncommitted,
) -> impl Iterator<Item = (&'a PathBuf, &'a Option<Vec<u8>>)> {
    uncommitted
        .range(tree.to_owned()..)
        .take_while(move |(path, _)| path.starts_with(tree))
}

/// What `change` does to the work in `file`, which is at or below the changed path.
fn loss_kind(change: &Change, file: &Path, committed: Option<&[u8]>, databases: &[PathBuf]) -> Option<LossKind> {
    let loss = if file == change.path {
        loss_in_file(change, committed.unwrap_or_default())
    } else {
        Loss::Most
    };
    match loss {
        Loss::Most if committed.is_some() => Some(LossKind::Edits),
        Loss::Most => Some(LossKind::UntrackedFile),
        Loss::Part => Some(LossKind::Partial),
        // A side file can delete rows while the database's main file stays the same.
        Loss::Nothing if databases.iter().any(|main| main == file) => Some(LossKind::Partial),
        Loss::Nothing => None,
    }
}

fn loss_in_file(change: &Change, committed: &[u8]) -> Loss {
    let Some(staged) = change.staged() else {
        return Loss::Most;
    };
    let Ok(current) = change.path.symlink_metadata() else {
        return Loss::Most;
    };
    let Ok(new) = staged.symlink_metadata() else {
        return Loss::Most;
    };
    if !current.is_file() || !new.is_file() {
        return Loss::Most;
    }

    if current.len().max(new.len()) > MAX_COMPARED_FILE_BYTES {
        return if starts_with_file(staged, &change.path) {
            Loss::Nothing
        } else if new.len() < current.len() / 2 {
            Loss::Most
        } else {
            Loss::Part
        };
    }
    match (fs::read(&change.path), fs::read(staged)) {
        (Ok(current_bytes), Ok(new_bytes)) => loss(committed, &current_bytes, &new_bytes),
        _ => Loss::Most,
    }
}

/// The staged content of the files that a change set creates.
struct CreatedFiles {
    by_size: HashMap<u64, Vec<PathBuf>>,
}

impl CreatedFiles {
    fn of(changes: &[&Change]) -> Self {
        let mut by_size = HashMap::<u64, Vec<PathBuf>>::new();
        let creations = changes.iter().filter(|change| !change.existed);
        for staged in creations.filter_map(|change| change.staged()) {
            visit_tree(staged, &mut |path, metadata| {
                by_size.entry(metadata.len()).or_default().push(path.to_owned());
            });
        }
        Self { by_size }
    }

    fn has_copy_of(&self, file: &Path) -> bool {
        let Ok(metadata) = file.symlink_metadata() else {
            return false;
        };
        let Some(candidates) = self.by_size.get(&metadata.len()) else {
            return false;
        };
        candidates.iter().take(MAX_MOVE_CANDIDATES).any(|candidate| {
            candidate
                .symlink_metadata()
                .is_ok_and(|candidate_metadata| are_identical(file, &metadata, candidate, &candidate_metadata))
        })
    }
}
