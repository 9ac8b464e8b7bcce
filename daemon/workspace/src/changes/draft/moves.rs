//! Plans and makes the moves that take one step's files into a draft.
//!
//! An opaque directory becomes a whiteout for each entry that it removed. Otherwise the draft would also remove
//! whatever the user adds there later.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::slot::Slot;
use crate::changes::apply::sanitize;
use crate::changes::detect::overlay::is_marked_opaque;
use crate::changes::disk::compare::are_identical;
use crate::changes::disk::files::{self, children, exists, is_special_file, remove_tree};
use crate::changes::{Change, NewState, inside_git};
use crate::git::{GitDirs, index_digest};
use crate::layer::{OverlayLayer, is_whiteout};

pub enum Action {
    /// The directory stays, with this mode and owner. Its entries have moves of their own.
    KeepDir(Metadata),
    /// The file or the whole tree at this path takes the slot.
    Put(PathBuf),
    Delete,
}

pub struct Move {
    pub slot: Slot,
    pub action: Action,
}

pub struct Planner<'a> {
    pub root: &'a Path,
    pub git: Option<&'a GitDirs>,
    pub hidden: BTreeSet<&'a Path>,
    /// A directory comes before its entries.
    pub moves: Vec<Move>,
    pub skipped_hidden: Vec<PathBuf>,
}

impl Move {
    /// The move as a change to the real tree.
    pub fn change(&self) -> Option<Change> {
        let new = match &self.action {
            Action::KeepDir(_) => return None,
            Action::Put(source) => NewState::Content(source.clone()),
            Action::Delete => NewState::Nothing,
        };
        Some(Change {
            path: self.slot.path.clone(),
            existed: self.slot.real.is_some(),
            new,
        })
    }

    pub fn changes_nothing(&self) -> bool {
        let Action::KeepDir(new) = &self.action else {
            return false;
        };
        self.slot.shown().is_some_and(|(_, old)| {
            old.is_dir() && files::mode(old) == files::mode(new) && files::owner(old) == files::owner(new)
        })
    }

    /// When the step last wrote the entry that it puts in place.
    pub fn modified(&self) -> Option<SystemTime> {
        let Action::Put(source) = &self.action else {
            return None;
        };
        source.symlink_metadata().ok()?.modified().ok()
    }

    /// Whether the move only gives a file a new time.
    pub fn keeps_content(&self) -> bool {
        let (Action::Put(source), Some((shown, old))) = (&self.action, self.slot.shown()) else {
            return false;
        };
        source
            .symlink_metadata()
            .is_ok_and(|new| are_identical(source, &new, shown, old))
    }
}

impl Planner<'_> {
    pub fn plan_edit(&mut self, layers: &[OverlayLayer], edit: &Change) -> io::Result<()> {
        let mut way = Slot::way_to(layers, &edit.path)?;
        let (Some(slot), Some(staged)) = (way.pop(), edit.staged()) else {
            return Ok(());
        };
        for dir in way.into_iter().skip(1) {
            let Some((_, metadata)) = dir.shown().filter(|(_, metadata)| metadata.is_dir()) else {
                return Err(io::ErrorKind::NotADirectory.into());
            };
            let action = Action::KeepDir(metadata.clone());
            self.moves.push(Move { slot: dir, action });
        }
        let action = Action::Put(staged.to_owned());
        self.moves.push(Move { slot, action });
        Ok(())
    }

    /// `source` is the step's version of the directory. An opaque one has replaced all that was there.
    pub fn plan_entries(&mut self, source: &Path, dir: &Slot, is_opaque: bool) -> io::Result<()> {
        for entry in children(source)? {
            let slot = dir.child(entry.file_name().unwrap_or_default())?;
            self.plan_entry(entry, slot, is_opaque)?;
        }
        if is_opaque {
            for name in dir.names()? {
                if !exists(&source.join(&name)) {
                    self.plan_deletion(dir.child(&name)?)?;
                }
            }
        }
        Ok(())
    }

    fn plan_entry(&mut self, source: PathBuf, slot: Slot, is_in_opaque: bool) -> io::Result<()> {
        let metadata = source.symlink_metadata()?;
        if is_special_file(&metadata) {
            // A socket or a pipe holds no data, and is not kept.
            if is_whiteout(&metadata) || is_in_opaque {
                self.plan_deletion(slot)?;
            }
            return Ok(());
        }

        let merges = metadata.is_dir() && (slot.is_real_dir() || slot.is_drafted_dir());
        if self.hidden.contains(&*slot.path) || (!merges && slot.real.is_some() && self.contains_hidden(&slot.path)) {
            self.skipped_hidden.push(slot.path);
            return Ok(());
        }
        if merges {
            files::set_mode(&source, 0o700)?;
            let is_opaque = is_in_opaque || slot.hides_real_entries() || is_marked_opaque(&source);
            self.moves.push(Move {
                slot: slot.clone(),
                action: Action::KeepDir(metadata),
            });
            return self.plan_entries(&source, &slot, is_opaque);
        }

        let refreshes_git_index = self.only_refreshes_git_index(&source, &slot);
        let is_git_data = inside_git(&slot.path, self.root, self.git).is_some();
        let action = Action::Put(source);
        let planned = Move { slot, action };
        // Build tools go by the times of sources, but git's data is left alone so that it cannot conflict.
        if !(refreshes_git_index || (is_git_data && planned.keeps_content())) {
            self.moves.push(planned);
        }
        Ok(())
    }

    fn plan_deletion(&mut self, slot: Slot) -> io::Result<()> {
        if self.hidden.contains(&*slot.path) {
            self.skipped_hidden.push(slot.path);
        } else if let Some(real) = slot.real.clone().filter(Metadata::is_dir)
            && self.contains_hidden(&slot.path)
        {
            self.moves.push(Move {
                slot: slot.clone(),
                action: Action::KeepDir(real),
            });
            for name in slot.names()? {
                self.plan_deletion(slot.child(&name)?)?;
            }
        } else if !slot.is_deleted() && (slot.real.is_some() || slot.drafted.is_some()) {
            let action = Action::Delete;
            self.moves.push(Move { slot, action });
        }
        Ok(())
    }

    fn contains_hidden(&self, path: &Path) -> bool {
        // In sorted order, the paths below `path` come directly after it.
        let next_hidden = self.hidden.range(path..).next();
        next_hidden.is_some_and(|hidden| hidden.starts_with(path))
    }

    /// `git status` rewrites the index with the same entries.
    fn only_refreshes_git_index(&self, source: &Path, slot: &Slot) -> bool {
        let (Some(git), Some((shown, _))) = (self.git, slot.shown()) else {
            return false;
        };
        if !slot.path.ends_with("index") || !slot.path.starts_with(&git.common) {
            return false;
        }
        let digest = index_digest(source, git);
        digest.is_some() && digest == index_digest(shown, git)
    }
}

pub fn carry_out(moves: &[Move]) -> io::Result<()> {
    for Move { slot, action } in moves {
        match action {
            Action::KeepDir(metadata) => slot.open_dir(metadata)?,
            Action::Delete => slot.delete()?,
            Action::Put(source) => {
                sanitize(source)?;
                if slot.drafted.is_some() {
                    remove_tree(&slot.stored)?;
                }
                files::rename(source, &slot.stored)?;
            }
        }
    }
    for Move { slot, action } in moves.iter().rev() {
        if let Action::KeepDir(metadata) = action {
            slot.close_dir(metadata)?;
        }
    }
    Ok(())
}
