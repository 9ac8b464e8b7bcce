//! Brings a draft up to date with what the user has done to the real files since. Nothing real is written.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::base::{Base, mergeable_text};
use super::slot::Slot;
use super::{Draft, DraftState};
use crate::changes::describe::head_after_rewriting_files;
use crate::changes::disk::compare::are_identical;
use crate::changes::disk::files::{self, children, remove_tree};
use crate::changes::git_data::is_in_object_store;
use crate::changes::{Change, ChangeSet, UndoStore, databases, inside_git};
use crate::git::{GitDirs, IgnoreRules};
use crate::index::WorkspaceIndex;

/// A tool must write these. A merge of their lines can be valid text and still be wrong.
const LOCKFILE_ENDINGS: [&str; 8] = [
    ".sum",
    ".resolved",
    "-shrinkwrap.json",
    ".lock",
    "-lock.json",
    "-lock.yaml",
    ".lock.json",
    ".lockfile",
];

#[derive(Clone, Copy)]
pub enum OnConflict<'a> {
    /// The user's version wins. The draft's moves below this directory, which must not exist yet.
    MoveTo(&'a Path),
    /// The draft keeps its version, and so must not be applied.
    Keep,
}

#[derive(Default)]
pub struct CaughtUp {
    /// The real paths at which the user's changes and the draft's cannot be joined.
    pub conflicts: Vec<PathBuf>,
    /// Whether the draft changed git's data, and the user has since committed, staged or switched branch.
    pub has_git_conflict: bool,
    /// Set if the draft's files went with its git data, since git had rewritten them. It is the commit that the draft was at.
    pub abandoned_head: Option<String>,
}

struct CatchUp<'a> {
    draft: &'a Draft,
    state: DraftState,
    /// The draft's changes before anything was merged or dropped.
    before: ChangeSet,
    index: &'a WorkspaceIndex,
    git: Option<GitDirs>,
    hidden: &'a [PathBuf],
    on_conflict: OnConflict<'a>,
    result: CaughtUp,
}

impl Draft {
    /// `hidden` lists the real files that no command may see. Their content never enters the draft.
    pub fn catch_up(
        &self,
        on_conflict: OnConflict,
        hidden: &[PathBuf],
        index: &WorkspaceIndex,
        undo: &UndoStore,
    ) -> io::Result<CaughtUp> {
        let state = self.state()?;
        let git = GitDirs::of(&index.root);
        let mut stale = state.bases.clone();
        stale.retain(|path, base| !base.is_current(path, git.as_ref()));
        if stale.is_empty() && !state.has_outdated_output {
            return Ok(CaughtUp::default());
        }

        let mut catch_up = CatchUp {
            draft: self,
            state,
            before: self.changes(hidden, index, undo)?,
            index,
            git,
            hidden,
            on_conflict,
            result: CaughtUp::default(),
        };
        let mut stale_git_dirs = BTreeSet::new();
        let mut stale_databases = BTreeSet::new();
        for (path, base) in stale {
            if let Some(git_dir) = catch_up.git_dir_of(&path) {
                stale_git_dirs.insert(git_dir);
            } else if let Some(main) = databases::database_of(&path) {
                stale_databases.insert(main);
            } else if let Some(slot) = Slot::way_to(&self.layers, &path)?.pop() {
                catch_up.join(&slot, &base)?;
            }
        }
        for git_dir in stale_git_dirs {
            catch_up.give_up_git_data(&git_dir)?;
        }
        for main in stale_databases {
            catch_up.give_up_database(&main)?;
        }
        catch_up.finish()
    }
}

impl CatchUp<'_> {
    fn finish(mut self) -> io::Result<CaughtUp> {
        if self.state.has_outdated_output {
            for change in std::mem::take(&mut self.before.build_output) {
                self.drop_entry(&change.path)?;
            }
            self.state.has_outdated_output = false;
        }
        self.state.save(&self.draft.dir)?;
        self.draft.clear_if_empty()?;
        Ok(self.result)
    }

    /// Joins the two versions of a path whose real one is no longer `base`.
    fn join(&mut self, slot: &Slot, base: &Base) -> io::Result<()> {
        let Some(drafted) = &slot.drafted else {
            self.state.bases.remove(&slot.path);
            return Ok(());
        };
        if *base == Base::Missing && slot.is_drafted_dir() && slot.is_real_dir() {
            return self.join_new_dirs(slot);
        }
        let is_same = match &slot.real {
            Some(real) => are_identical(&slot.stored, drafted, &slot.path, real),
            None => slot.is_deleted(),
        };
        if is_same {
            return self.drop_entry(&slot.path);
        }

        let is_unchanged_in_draft = drafted.is_file() && Base::of(&slot.stored, None) == *base;
        if is_unchanged_in_draft {
            self.drop_source(&slot.path)
        } else if let Some(text) = self.merged_text(slot, base) {
            self.write_merged(slot, base, &text)
        } else {
            self.result.conflicts.push(slot.path.clone());
            self.give_up(slot)
        }
    }

    /// Both sides have made a directory of the same name, so each entry is new by itself.
    fn join_new_dirs(&mut self, dir: &Slot) -> io::Result<()> {
        self.state.bases.remove(&dir.path);
        let mut slots = Vec::new();
        for entry in children(&dir.stored)? {
            slots.push(dir.child(entry.file_name().unwrap_or_default())?);
        }
        for slot in slots {
            // An entry that the draft made after the user's directory has a base of its own.
            if self.state.bases.contains_key(&slot.path) {
                continue;
            }
            self.state.bases.insert(slot.path.clone(), Base::Missing);
            if slot.real.is_some() {
                self.join(&slot, &Base::Missing)?;
            }
        }
        Ok(())
    }

    fn merged_text(&self, slot: &Slot, base: &Base) -> Option<String> {
        let name = slot.path.file_name()?.to_str()?;
        let is_lockfile = LOCKFILE_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let is_hidden = self.hidden.iter().any(|hidden| slot.path.starts_with(hidden));
        if is_lockfile || is_hidden || slot.real.is_none() {
            return None;
        }
        let original = base.text(&self.draft.dir)?;
        diffy::merge(&original, &mergeable_text(&slot.path)?, &mergeable_text(&slot.stored)?).ok()
    }

    fn write_merged(&mut self, slot: &Slot, base: &Base, text: &str) -> io::Result<()> {
        let (Some(real), Some(drafted)) = (&slot.real, &slot.drafted) else {
            return Ok(());
        };
        let mut new_base = Base::of(&slot.path, None);
        new_base.keep_text(&slot.path, &self.draft.dir)?;
        // The user may have saved again since the text was merged.
        let now = slot.path.symlink_metadata()?;
        if (now.ctime(), now.ctime_nsec()) != (real.ctime(), real.ctime_nsec()) {
            new_base = base.clone();
        }
        let has_own_mode = !matches!(base, Base::File { mode, .. } if *mode == files::mode(drafted));

        let merged = self.draft.dir.join("merged");
        remove_tree(&merged)?;
        fs::write(&merged, text)?;
        let _ = std::os::unix::fs::chown(&merged, Some(real.uid()), Some(real.gid()));
        files::set_mode(&merged, files::mode(if has_own_mode { drafted } else { real }))?;
        files::rename(&merged, &slot.stored)?;

        self.state.bases.insert(slot.path.clone(), new_base);
        let name = self.index.relative(&slot.path).to_string_lossy().into_owned();
        self.state.merged.insert(name);
        self.state.outdate_checks();
        Ok(())
    }

    fn give_up(&mut self, slot: &Slot) -> io::Result<()> {
        let OnConflict::MoveTo(dir) = self.on_conflict else {
            return Ok(());
        };
        if let Ok(relative) = slot.path.strip_prefix(&self.index.root)
            && !slot.is_deleted()
        {
            let kept = dir.join(relative);
            files::create_parent_dirs(&kept)?;
            files::rename(&slot.stored, &kept)?;
        }
        self.drop_source(&slot.path)
    }

    /// The git directory that `path` is inside. A submodule's counts as part of its parent's.
    fn git_dir_of(&self, path: &Path) -> Option<PathBuf> {
        if let Some(git) = self.git.as_ref().filter(|git| path.starts_with(&git.common)) {
            return Some(git.common.clone());
        }
        let path_in_git = inside_git(path, &self.index.root, None)?;
        path.ancestors().nth(path_in_git.iter().count()).map(Path::to_owned)
    }

    /// References, the index and the logs fit only together. Objects never conflict, so the draft's commits survive.
    fn give_up_git_data(&mut self, git_dir: &Path) -> io::Result<()> {
        let mut changes = self.before.changes.iter();
        if changes.any(|change| change.path.starts_with(git_dir) && !is_in_object_store(&change.path)) {
            self.result.has_git_conflict = true;
            if matches!(self.on_conflict, OnConflict::Keep) {
                return Ok(());
            }
            self.give_up_files_from_git(git_dir)?;
        }
        if let Some(slot) = Slot::way_to(&self.draft.layers, git_dir)?.pop() {
            self.drop_all_but_objects(&slot)?;
        }
        self.state.forget_bases(git_dir);
        Ok(())
    }

    fn give_up_files_from_git(&mut self, git_dir: &Path) -> io::Result<()> {
        let Some(git) = self.git.as_ref().filter(|git| git.common == git_dir) else {
            return Ok(());
        };
        let changes: Vec<&Change> = self.before.changes.iter().collect();
        self.result.abandoned_head = head_after_rewriting_files(git, &changes);
        if self.result.abandoned_head.is_none() {
            return Ok(());
        }

        // Git leaves ignored files alone, so those are the model's work.
        let mut rules = IgnoreRules::new(&self.index.root);
        let mut is_from_git = |change: &&Change| {
            let is_dir = change.staged().unwrap_or(&change.path).is_dir();
            self.git_dir_of(&change.path).is_none()
                && !change.only_sets_attributes()
                && !rules.ignores(self.index.relative(&change.path), is_dir)
        };
        let paths: Vec<PathBuf> = changes
            .into_iter()
            .filter(&mut is_from_git)
            .map(|change| change.path.clone())
            .collect();
        for path in paths {
            if let Some(slot) = Slot::way_to(&self.draft.layers, &path)?
                .pop()
                .filter(|slot| slot.drafted.is_some())
            {
                self.give_up(&slot)?;
            }
        }
        Ok(())
    }

    fn drop_all_but_objects(&mut self, slot: &Slot) -> io::Result<()> {
        if !(slot.is_drafted_dir() && slot.is_real_dir()) {
            let adds_object = slot.real.is_none() && is_in_object_store(&slot.path);
            return if adds_object {
                Ok(())
            } else {
                self.drop_entry(&slot.path)
            };
        }
        let mut slots = Vec::new();
        for entry in children(&slot.stored)? {
            slots.push(slot.child(entry.file_name().unwrap_or_default())?);
        }
        slots.iter().try_for_each(|slot| self.drop_all_but_objects(slot))
    }

    /// The files of a database fit only together. A step that only read it has lost nothing.
    fn give_up_database(&mut self, main: &Path) -> io::Result<()> {
        if self.before.databases.iter().any(|written| written == main) {
            self.result.conflicts.push(main.to_owned());
            if matches!(self.on_conflict, OnConflict::Keep) {
                return Ok(());
            }
        }
        for file in databases::side_files_of(main).chain([main.to_owned()]) {
            self.drop_entry(&file)?;
        }
        Ok(())
    }

    /// Like [`Self::drop_entry`], where the real content differs from what the draft has built and checked.
    fn drop_source(&mut self, path: &Path) -> io::Result<()> {
        self.state.outdate_checks();
        self.state.has_outdated_output = true;
        self.drop_entry(path)
    }

    /// Lets the real `path` show again. The directories that were there only to hold it go too.
    fn drop_entry(&mut self, path: &Path) -> io::Result<()> {
        self.state.forget_bases(path);
        let mut way = Slot::way_to(&self.draft.layers, path)?;
        if let Some(slot) = way.pop().filter(|slot| slot.drafted.is_some()) {
            remove_tree(&slot.stored)?;
        }
        for dir in way.iter().skip(1).rev().filter(|dir| dir.is_drafted_dir()) {
            if self.state.bases.contains_key(&dir.path) || fs::remove_dir(&dir.stored).is_err() {
                break;
            }
        }
        Ok(())
    }
}
