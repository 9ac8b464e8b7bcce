//! Works out the changes that take a step back, and which later edits they would overwrite.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::journal::{Action, Swap};
use super::step::Step;
use super::store::UndoStore;
use crate::changes::disk::files::{children, exists, is_real_dir, same_name_in, visit_tree, was_modified_after};
use crate::changes::disk::stamp;
use crate::changes::git_data::is_in_object_store;
use crate::changes::provenance::Provenance;
use crate::changes::{Attributes, Change, ChangeSet, NewState, databases};
use crate::git::GitDirs;
use crate::index::WorkspaceIndex;

/// The changes that take one step back.
pub struct Reversal {
    pub set: ChangeSet,
    /// The set's [`real_state`](ChangeSet::real_state) just before `edited` was worked out.
    pub(super) real_state: blake3::Hash,
    /// The paths that have changed since the step, and that the reversal would overwrite.
    pub edited: Vec<PathBuf>,
    /// A database that the reversal would corrupt: the step changed one of its side files, and its main file has been
    /// written since.
    pub endangered_database: Option<PathBuf>,
}

impl UndoStore {
    /// Works out how to take `step` back, without changing anything.
    pub fn reversal(&self, step: &Step, index: &WorkspaceIndex) -> Reversal {
        step.reversal(&mut self.provenance(index))
    }
}

impl Step {
    fn reversal(&self, provenance: &mut Provenance) -> Reversal {
        let git = GitDirs::of(&self.journal.workspace);
        let (mut changes, overwriting_swaps) = self.reversed_swaps();

        // A log that was written after the step would be replayed into the restored database, so it is deleted.
        let mut edited = Vec::new();
        for side_file in self.newer_side_files(&changes) {
            if side_file.metadata().is_ok_and(|metadata| metadata.len() > 0) {
                edited.push(side_file.clone());
            }
            changes.push(Change::deletion(side_file));
        }

        // Take the state before looking for edits, so that an edit during the search makes the reversal outdated.
        let set = ChangeSet {
            changes,
            ..ChangeSet::default()
        };
        let real_state = set.real_state();
        for index in overwriting_swaps {
            if !self.is_safe_to_overwrite(index, git.as_ref(), provenance) {
                edited.push(self.journal.swaps[index].path.clone());
            }
        }
        if let Some(git) = &git
            && self.has_head_changed(git)
        {
            edited.push(git.own.join("HEAD"));
        }

        Reversal {
            set,
            real_state,
            edited,
            endangered_database: self.database_with_newer_main_file(),
        }
    }

    /// Returns the changes that reverse the swaps, and the indexes of the swaps whose reversal may overwrite content.
    fn reversed_swaps(&self) -> (Vec<Change>, Vec<usize>) {
        // If anything was rebuilt since, no disposable output is restored. Half of an older build, mixed with a newer
        // one, could pass for up to date.
        let was_rebuilt = self
            .swaps()
            .any(|(index, swap)| swap.is_disposable && !self.is_unedited(index, None));

        let mut changes = Vec::new();
        let mut overwriting_swaps = Vec::new();
        for (index, swap) in self.swaps() {
            if swap.is_disposable && was_rebuilt {
                continue;
            }
            let saved = self.saved_path(index);
            if is_in_object_store(&swap.path) && (!exists(&saved) || is_real_dir(&saved)) {
                restore_missing_objects(&saved, &swap.path, &mut changes);
            } else if let Some(change) = reverse_swap(swap, saved) {
                changes.push(change);
                if !swap.only_sets_attributes() {
                    overwriting_swaps.push(index);
                }
            }
        }
        (changes, overwriting_swaps)
    }

    /// Whether a swap's path holds nothing that someone has put there since, apart from disposable build output.
    fn is_safe_to_overwrite(&self, index: usize, git: Option<&GitDirs>, provenance: &mut Provenance) -> bool {
        let swap = &self.journal.swaps[index];
        let has_no_new_work = self.is_unedited(index, git)
            || (self.is_quiet() && provenance.unproven_files(&swap.path).is_empty())
            || self.has_only_gained_output(swap, provenance);
        has_no_new_work && !has_symlink_ancestor(&swap.path)
    }

    /// Whether a directory is as the swap left it, except for what later builds added, such as `__pycache__/`.
    fn has_only_gained_output(&self, swap: &Swap, provenance: &mut Provenance) -> bool {
        // Each set holds files, and the directories between them and the swap's path.
        let mut later_output = HashSet::new();
        let mut other_paths = HashSet::new();
        visit_tree(&swap.path, &mut |path, metadata| {
            if metadata.is_dir() {
                return;
            }
            let with_parents = path
                .ancestors()
                .take_while(|ancestor| *ancestor != swap.path)
                .map(Path::to_owned);
            let is_later = metadata.modified().is_ok_and(|modified| modified >= self.time);
            if is_later && provenance.is_disposable(path, metadata) {
                later_output.extend(with_parents);
            } else {
                other_paths.extend(with_parents);
            }
        });

        later_output.retain(|path| !other_paths.contains(path));
        !later_output.is_empty() && swap.new_digest == Some(stamp::of_content_without(&swap.path, &later_output))
    }

    /// Whether the step changed git's data, and something else has been checked out since.
    fn has_head_changed(&self, git: &GitDirs) -> bool {
        let Some(recorded_head) = &self.journal.head else {
            return false;
        };
        let head_file = git.own.join("HEAD");
        if self.swap_covering(&head_file).is_some() {
            return false;
        }
        fs::read_to_string(&head_file).ok().as_ref() != Some(recorded_head)
    }

    /// The side files that were written after the step, for each database that `changes` replace.
    fn newer_side_files(&self, changes: &[Change]) -> Vec<PathBuf> {
        changes
            .iter()
            .filter(|change| change.replaces() && databases::is_database(&change.path))
            .flat_map(|change| databases::side_files_of(&change.path))
            .filter(|side_file| self.is_newer_and_outside_step(side_file))
            .collect()
    }

    /// See [`Reversal::moved_on`].
    fn database_with_newer_main_file(&self) -> Option<PathBuf> {
        self.swaps()
            .filter(|(_, swap)| !swap.is_disposable && !databases::is_log_index(&swap.path))
            .filter_map(|(_, swap)| databases::main_file_of(&swap.path))
            .find(|main| self.is_newer_and_outside_step(main))
    }

    fn is_newer_and_outside_step(&self, file: &Path) -> bool {
        self.swap_covering(file).is_none() && was_modified_after(file, self.time)
    }
}

/// The change that reverses one swap, or `None` if there is nothing to do. `saved` is where the old content would be.
fn reverse_swap(swap: &Swap, saved: PathBuf) -> Option<Change> {
    let existed = exists(&swap.path);
    let new = match swap.action {
        Action::Mode { from, from_owner, .. } if is_real_dir(&swap.path) => NewState::Attributes(Attributes {
            mode: from,
            owner: from_owner,
        }),
        Action::Mode { .. } => return None,
        Action::Put | Action::Delete if exists(&saved) => NewState::Content(saved),
        // The deletion found nothing to delete, so whatever is there now came later.
        Action::Delete => return None,
        Action::Put if existed && !swap.replaced_something() => NewState::Nothing,
        // A file that the swap only replaced is never deleted, even if its saved version has gone missing.
        Action::Put => return None,
    };
    Some(Change {
        path: swap.path.clone(),
        existed,
        new,
    })
}

/// Adds a change for each saved git object that is missing from `path`.
///
/// A reversal never removes an object, because a later commit may refer to it, and an unused one does no harm.
fn restore_missing_objects(saved: &Path, path: &Path, changes: &mut Vec<Change>) {
    if !exists(saved) {
        return;
    }
    if !exists(path) {
        changes.push(Change {
            path: path.to_owned(),
            existed: false,
            new: NewState::Content(saved.to_owned()),
        });
        return;
    }
    for child in children(saved).unwrap_or_default() {
        restore_missing_objects(&child, &same_name_in(path, &child), changes);
    }
}

/// Whether a directory above `path` is a symlink, so that writing to `path` would change a file somewhere else.
fn has_symlink_ancestor(path: &Path) -> bool {
    for ancestor in path.ancestors().skip(1) {
        if let Ok(canonical) = ancestor.canonicalize() {
            return canonical != ancestor;
        }
    }
    false
}
