//! Works out the changes that take a step back.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::files::{children, exists, is_real_dir, visit_tree};
use super::git_objects::is_in_object_store;
use super::journal::{Action, Swap};
use super::provenance::Provenance;
use super::step::Step;
use super::{Attributes, Change, ChangeSet, New, databases, stamp};
use crate::git::GitDirs;

pub struct Reversal {
    pub set: ChangeSet,
    /// Of what it replaces, as that was when `edited` was worked out.
    pub(super) state: blake3::Hash,
    /// What has changed since the step, and would be overwritten.
    pub edited: Vec<PathBuf>,
    /// A database that it would damage: the step has one of its side files, and its own file has changed since.
    pub moved_on: Option<PathBuf>,
}

impl Step {
    pub(super) fn reversal(&self, provenance: &mut Provenance) -> Reversal {
        let git = GitDirs::of(&self.journal.workspace);
        // Half of an older build among a newer one could pass for up to date.
        let was_rebuilt = self
            .swaps()
            .any(|(index, swap)| swap.is_disposable && !self.is_as_left(index, None));
        let mut set = ChangeSet::default();
        let mut to_check = Vec::new();
        for (index, swap) in self.swaps() {
            if swap.is_disposable && was_rebuilt {
                continue;
            }
            let kept = self.kept(index);
            if is_in_object_store(&swap.path) && (!exists(&kept) || is_real_dir(&kept)) {
                add_missing(&kept, &swap.path, &mut set.changes);
            } else if let Some(change) = reverse(swap, kept) {
                set.changes.push(change);
                to_check.push(index);
            }
        }
        let mut edited = self.remove_newer_side_files(&mut set.changes);
        let state = set.real_state();

        for index in to_check {
            let swap = &self.journal.swaps[index];
            if matches!(swap.action, Action::Mode { .. }) {
                continue;
            }
            let is_safe = self.is_as_left(index, git.as_ref())
                || (self.is_quiet() && provenance.unproven(&swap.path).is_empty())
                || self.has_only_gained_output(swap, provenance);
            if !is_safe || leads_through_link(&swap.path) {
                edited.push(swap.path.clone());
            }
        }
        if let (Some(git), Some(then)) = (&git, &self.journal.head) {
            let head = git.own.join("HEAD");
            if self.swap_over(&head).is_none() && fs::read_to_string(&head).ok().as_ref() != Some(then) {
                edited.push(head);
            }
        }
        Reversal {
            moved_on: self.database_that_moved_on(),
            set,
            state,
            edited,
        }
    }

    fn database_that_moved_on(&self) -> Option<PathBuf> {
        let side_files = self
            .swaps()
            .filter(|(_, swap)| !swap.is_disposable && !databases::is_log_index(&swap.path));
        let mut mains = side_files.filter_map(|(_, swap)| databases::main_file_of(&swap.path));
        mains.find(|main| {
            self.swap_over(main).is_none()
                && main
                    .metadata()
                    .and_then(|now| now.modified())
                    .is_ok_and(|at| at > self.time)
        })
    }

    /// Whether a new directory is as it was left, but for what later builds have put in it, such as `__pycache__/`.
    fn has_only_gained_output(&self, swap: &Swap, provenance: &mut Provenance) -> bool {
        let mut output = HashSet::new();
        let mut others = HashSet::new();
        visit_tree(&swap.path, &mut |path, metadata| {
            if metadata.is_dir() {
                return;
            }
            let is_later = metadata.modified().is_ok_and(|time| time >= self.time);
            let set = if is_later && provenance.is_disposable(path, metadata) {
                &mut output
            } else {
                &mut others
            };
            set.extend(
                path.ancestors()
                    .take_while(|above| *above != swap.path)
                    .map(Path::to_owned),
            );
        });
        output.retain(|path| !others.contains(path));
        !output.is_empty() && swap.left.as_ref() == Some(&stamp::of_content_without(&swap.path, &output))
    }

    /// A log that was written since would be played into the older database. Returns those that hold anything.
    fn remove_newer_side_files(&self, changes: &mut Vec<Change>) -> Vec<PathBuf> {
        let is_database = |change: &&Change| change.replaces() && databases::is_database(&change.path);
        let side_files = changes
            .iter()
            .filter(is_database)
            .flat_map(|change| databases::side_files_of(&change.path));
        let is_newer = |side: &PathBuf| {
            self.swap_over(side).is_none()
                && side
                    .metadata()
                    .and_then(|now| now.modified())
                    .is_ok_and(|at| at > self.time)
        };
        let mut newer: Vec<PathBuf> = side_files.filter(is_newer).collect();
        changes.extend(newer.iter().map(|side| Change {
            path: side.clone(),
            existed: true,
            new: New::Nothing,
        }));
        newer.retain(|side| side.metadata().is_ok_and(|now| now.len() > 0));
        newer
    }
}

/// `None` if there is nothing to do.
fn reverse(swap: &Swap, kept: PathBuf) -> Option<Change> {
    let existed = exists(&swap.path);
    let new = match swap.action {
        Action::Mode { from, from_owner, .. } if is_real_dir(&swap.path) => New::Attributes(Attributes {
            mode: from,
            owner: from_owner,
        }),
        Action::Mode { .. } => return None,
        _ if exists(&kept) => New::Content(kept),
        // Whatever is there now came after a deletion that found nothing.
        Action::Delete => return None,
        // A file that was only replaced is never deleted, even if its earlier version has gone missing.
        Action::Put if existed && !swap.replaced_something() => New::Nothing,
        Action::Put => return None,
    };
    Some(Change {
        path: swap.path.clone(),
        existed,
        new,
    })
}

/// Objects come back, and none goes: later commits may rest on one, and one that nothing uses does no harm.
fn add_missing(kept: &Path, path: &Path, changes: &mut Vec<Change>) {
    if !exists(kept) {
        return;
    }
    if !exists(path) {
        changes.push(Change {
            path: path.to_owned(),
            existed: false,
            new: New::Content(kept.to_owned()),
        });
        return;
    }
    for child in children(kept).unwrap_or_default() {
        add_missing(&child, &path.join(child.file_name().unwrap_or_default()), changes);
    }
}

fn leads_through_link(path: &Path) -> bool {
    let nearest = path
        .ancestors()
        .skip(1)
        .find_map(|above| Some((above, above.canonicalize().ok()?)));
    nearest.is_some_and(|(above, real)| above != real)
}
