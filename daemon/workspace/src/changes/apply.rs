//! Puts changes in place, and what they replace into the undo step.
//!
//! New content first moves to a name beside its target, so that each swap is a rename within one directory. The journal
//! says how far it got. Each real file is checked as it is swapped, and one that someone has just saved stays.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::copy::{copy_tree, move_or_copy, partial_copy_of};
use super::files::{self, exists, look, remove_tree, rename, visit_tree, with_access};
use super::in_use::open_for_writing;
use super::journal::{Action, Phase, Swap};
use super::scan::holds_data;
use super::step::Step;
use super::{Attributes, stamp};
use crate::root::folder_mark;

/// Above this many files, syncing the whole file system is quicker than syncing each.
#[cfg(target_os = "linux")]
const MOST_SYNCED_SINGLY: usize = 64;

/// How long a change waits for other processes to close its files.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub enum Attempt {
    Done(Conflicts),
    /// Something that it would replace has changed. Nothing was done.
    Outdated,
    /// Other processes have these files open for writing. Nothing was done.
    InUse(Vec<PathBuf>),
}

/// What someone else wrote while the swaps were under way, or between a crash and the recovery.
#[derive(Default)]
pub struct Conflicts {
    /// Their version stays in the workspace.
    pub left: Vec<PathBuf>,
    /// Their version was swapped out, and is in the undo step.
    pub displaced: Vec<PathBuf>,
}

enum Swapped {
    Yes,
    Left,
    Displaced,
}

/// A swap's temporary names, beside its path.
struct Beside {
    old: PathBuf,
    new: PathBuf,
    /// What is only waiting to be removed.
    trash: PathBuf,
}

/// Strips what only made sense in the overlay, and any set-id bit.
pub fn clean(staged: &Path) -> io::Result<()> {
    let metadata = staged.symlink_metadata()?;
    if !holds_data(&metadata) {
        return fs::remove_file(staged);
    }
    let strip = |marks: &[&str]| {
        for mark in marks {
            let _ = rustix::fs::lremovexattr(staged, format!("user.overlay.{mark}"));
        }
    };
    let has_marks = files::has_extended_attributes(staged);
    if metadata.is_dir() {
        return with_access(staged, || {
            if has_marks {
                strip(&["opaque", "origin", "impure", "redirect"]);
            }
            files::children(staged)?.iter().try_for_each(|child| clean(child))
        });
    }
    if !metadata.is_file() {
        return Ok(());
    }
    let mode = files::mode(&metadata);
    // Removing a mark takes the right to write.
    let is_opened = has_marks && mode & 0o200 == 0;
    if is_opened {
        files::set_mode(staged, mode | 0o200)?;
    }
    if has_marks {
        strip(&["origin"]);
    }
    if is_opened || mode & 0o6000 != 0 {
        files::set_mode(staged, mode & 0o1777)?;
    }
    Ok(())
}

impl Step {
    /// `sources` holds the new content of each swap, in order. `announce` is called once nothing stands in the way.
    pub(super) fn carry_out(
        &mut self,
        sources: &[Option<PathBuf>],
        announce: impl FnOnce() -> Result<()>,
    ) -> Result<Attempt> {
        let attempt = self.stage_and_swap(sources, announce);
        if matches!(attempt, Ok(Attempt::Done(_))) {
            self.settle().context(Unfinished)?;
        } else {
            self.roll_back(sources).context(Unfinished)?;
        }
        attempt
    }

    /// Whether the folder that the step began in is there, and no other of the same name, nor an empty mount point.
    pub(super) fn has_its_workspace(&self) -> bool {
        let root = &self.journal.workspace;
        // Some file systems give a folder another mark each time that they are mounted.
        let has_temporary_files = || {
            (0..self.journal.swaps.len()).any(|index| {
                let Beside { old, new, .. } = self.beside(index);
                exists(&old) || exists(&new)
            })
        };
        match &self.journal.folder {
            Some(mark) => folder_mark(root).as_ref() == Some(mark) || has_temporary_files(),
            None => files::children(root).is_ok_and(|entries| !entries.is_empty()),
        }
    }

    /// After a crash: what had not begun is dropped, and what had begun is finished.
    pub(super) fn recover(&mut self) -> Result<Conflicts> {
        let mut conflicts = Conflicts::default();
        match self.journal.phase {
            Phase::Staging => self.roll_back(&[])?,
            Phase::Swapping => {
                conflicts = self.swap_all(true)?;
                self.settle()?;
            }
            Phase::Settling => self.settle()?,
            Phase::Guarding | Phase::Done => self.close()?,
        }
        Ok(conflicts)
    }

    fn stage_and_swap(
        &mut self,
        sources: &[Option<PathBuf>],
        announce: impl FnOnce() -> Result<()>,
    ) -> Result<Attempt> {
        self.save(Phase::Staging)?;
        self.stage(sources)?;
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        let mut in_use = Vec::new();
        for (_, swap) in self
            .swaps()
            .filter(|(_, swap)| !matches!(swap.action, Action::Mode { .. }))
        {
            in_use.extend(open_for_writing(
                &swap.path,
                deadline.saturating_duration_since(Instant::now()),
            ));
        }
        if self.swaps().any(|(_, swap)| !self.is_as_found(swap, &swap.path)) {
            return Ok(Attempt::Outdated);
        }
        if !in_use.is_empty() {
            in_use.dedup();
            return Ok(Attempt::InUse(in_use));
        }
        announce()?;
        self.save(Phase::Swapping)?;
        Ok(Attempt::Done(self.swap_all(false)?))
    }

    fn beside(&self, index: usize) -> Beside {
        let path = &self.journal.swaps[index].path;
        let named = |ending| path.with_file_name(format!(".devhelp-{}-{index}.{ending}", self.journal.id));
        Beside {
            old: named("old"),
            new: named("new"),
            trash: named("trash"),
        }
    }

    /// Does everything that needs room on a disk, so that a full one stops the change before it begins.
    fn stage(&mut self, sources: &[Option<PathBuf>]) -> Result<()> {
        let store_device = self.dir.metadata()?.dev();
        let mut to_sync = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            let path = self.journal.swaps[index].path.clone();
            if let Some(source) = source {
                let new = self.beside(index).new;
                let moved =
                    fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| move_or_copy(source, &new));
                moved.with_context(|| format!("cannot write {}", path.display()))?;
                self.journal.swaps[index].staged_inode = Some(new.symlink_metadata()?.ino());
                // New build output can be made again, but what an undo brings back has no other copy.
                if !self.is_quiet() || self.takes_another_back() {
                    to_sync.push(new);
                }
            }
            let replaces = !matches!(self.journal.swaps[index].action, Action::Mode { .. });
            let is_elsewhere = look(&path)?.is_some_and(|old| holds_data(&old) && old.dev() != store_device);
            if replaces && is_elsewhere && self.journal.can_be_undone {
                copy_tree(&path, &self.kept(index))
                    .with_context(|| format!("cannot save {} for undo in {}", path.display(), self.dir.display()))?;
                to_sync.push(self.kept(index));
            }
        }
        Ok(sync(&to_sync)?)
    }

    /// Whether `tree` is what the swap was meant to replace.
    fn is_as_found(&self, swap: &Swap, tree: &Path) -> bool {
        match (&swap.found, swap.action) {
            (_, Action::Mode { .. }) => true,
            (Some(found), _) => *found == stamp::of_tree(tree),
            // Format 1 has no stamps.
            (None, _) => stamp::changed_since(tree, self.time).is_empty(),
        }
    }

    /// Safe to repeat.
    fn swap_all(&mut self, is_recovery: bool) -> Result<Conflicts> {
        let mut conflicts = Conflicts::default();
        for index in 0..self.journal.swaps.len() {
            let path = self.journal.swaps[index].path.clone();
            match self
                .swap(index, is_recovery)
                .with_context(|| format!("cannot change {}", path.display()))?
            {
                Swapped::Yes => {}
                Swapped::Displaced => conflicts.displaced.push(path),
                Swapped::Left => {
                    self.journal.swaps[index].is_void = !exists(&self.beside(index).old);
                    conflicts.left.push(path);
                }
            }
        }
        Ok(conflicts)
    }

    fn swap(&self, index: usize, is_recovery: bool) -> io::Result<Swapped> {
        let swap = &self.journal.swaps[index];
        let path = &swap.path;
        let Beside { old, new, .. } = self.beside(index);
        let puts = match swap.action {
            Action::Mode { to, to_owner, .. } => {
                return files::set_attributes(
                    path,
                    Attributes {
                        mode: to,
                        owner: to_owner,
                    },
                )
                .map(|()| Swapped::Yes);
            }
            Action::Put => true,
            Action::Delete => false,
        };
        if is_recovery {
            self.finish_exchange(index)?;
            let is_done = if puts {
                !exists(&new)
            } else {
                exists(&old) || !exists(path)
            };
            if is_done {
                return Ok(Swapped::Yes);
            }
        }
        let mut swapped = Swapped::Yes;
        if !is_recovery || !exists(&old) {
            let there = look(path)?;
            if !self.is_as_found(swap, path) || (is_recovery && !open_for_writing(path, Duration::ZERO).is_empty()) {
                return Ok(Swapped::Left);
            }
            if let Some(there) = there {
                // With an exchange, the path is never missing.
                let is_exchanged = puts && files::exchange(&new, path).is_ok();
                rename(if is_exchanged { &new } else { path }, &old)?;
                if !there.is_dir() && swap.found.is_some() && !self.is_as_found(swap, &old) {
                    swapped = Swapped::Displaced;
                }
                if is_exchanged {
                    return Ok(swapped);
                }
            }
        }
        if !puts {
            return Ok(swapped);
        }
        match files::rename_to_new(&new, path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Swapped::Left),
            renamed => renamed.map(|()| swapped),
        }
    }

    /// Just after an exchange, the old content has the new one's temporary name.
    fn finish_exchange(&self, index: usize) -> io::Result<()> {
        let Beside { old, new, .. } = self.beside(index);
        match (look(&new)?, self.journal.swaps[index].staged_inode) {
            (Some(there), Some(staged)) if there.ino() != staged && !exists(&old) => rename(&new, &old),
            _ => Ok(()),
        }
    }

    fn roll_back(&self, sources: &[Option<PathBuf>]) -> Result<()> {
        let was_swapping = self.journal.phase == Phase::Swapping;
        for (index, swap) in self.journal.swaps.iter().enumerate().rev() {
            let Beside { old, new, .. } = self.beside(index);
            if was_swapping {
                self.finish_exchange(index)?;
                match swap.action {
                    Action::Mode { from, from_owner, .. } => {
                        let _ = files::set_attributes(
                            &swap.path,
                            Attributes {
                                mode: from,
                                owner: from_owner,
                            },
                        );
                    }
                    Action::Put if !exists(&new) => rename(&swap.path, &new)?,
                    _ => {}
                }
                if exists(&old) {
                    files::rename_to_new(&old, &swap.path)?;
                }
            }
            self.unstage(index, sources.get(index).cloned().flatten())?;
        }
        self.forget()
    }

    /// New content that was not used goes back to where it came from, since an undo's has no other copy.
    fn unstage(&self, index: usize, source: Option<PathBuf>) -> io::Result<()> {
        let new = self.beside(index).new;
        if let Some(source) = source.or_else(|| self.source_in_other_step(index))
            && exists(&new)
            && !exists(&source)
        {
            move_or_copy(&new, &source)?;
        }
        remove_tree(&new)?;
        remove_tree(&partial_copy_of(&new))
    }

    fn source_in_other_step(&self, index: usize) -> Option<PathBuf> {
        let other = self.dir.with_file_name(self.journal.undoes.as_ref()?);
        Some(other.join(self.journal.swaps[index].source.as_ref()?))
    }

    /// Moves what was replaced out of the workspace.
    fn settle(&mut self) -> Result<()> {
        if !self.is_quiet() || self.takes_another_back() {
            let mut parents: Vec<&Path> = self
                .journal
                .swaps
                .iter()
                .filter_map(|swap| swap.path.parent())
                .collect();
            parents.dedup();
            sync_each(&parents)?;
        }
        self.save(Phase::Settling)?;
        let mut unused = HashSet::new();
        for (index, swap) in self.journal.swaps.iter().enumerate() {
            let Beside { old, new, .. } = self.beside(index);
            self.store_old(index)
                .with_context(|| format!("cannot move {} to the undo store", old.display()))?;
            if swap.is_void || exists(&new) {
                unused.extend(
                    swap.source
                        .as_ref()
                        .and_then(|source| source.split('/').next()?.parse::<usize>().ok()),
                );
                self.unstage(index, None)?;
            }
        }
        if let Some(other) = &self.journal.undoes {
            keep_only(self.dir.with_file_name(other), &unused)?;
        }
        // An approved change that was too large to keep stays listed, so that `undo` does not pass over it in silence.
        let is_of_no_use = !self.journal.can_be_undone && (self.takes_another_back() || self.is_quiet());
        if is_of_no_use || self.swaps().next().is_none() {
            return self.forget();
        }
        self.save(Phase::Done)?;
        Ok(self.close()?)
    }

    fn store_old(&self, index: usize) -> io::Result<()> {
        let swap = &self.journal.swaps[index];
        let Beside { old, trash, .. } = self.beside(index);
        let kept = self.kept(index);
        if swap.is_void {
            return remove_tree(&kept);
        }
        if self.journal.can_be_undone && exists(&old) {
            // The copy that staging made is of no use if someone wrote to the file after it.
            if exists(&kept) && swap.found.is_some() && !self.is_as_found(swap, &old) {
                remove_tree(&kept)?;
            }
            if !exists(&kept) {
                move_or_copy(&old, &kept)?;
            }
        }
        // Renamed first, so that after a crash a half-removed tree cannot pass for a changed one.
        if exists(&old) {
            rename(&old, &trash)?;
        }
        remove_tree(&trash)
    }
}

/// Removes a step that was taken back, but for the swaps whose content could not be put in place.
fn keep_only(dir: PathBuf, indexes: &HashSet<usize>) -> Result<()> {
    if indexes.is_empty() {
        super::step::unlist(&dir)?;
        return Ok(remove_tree(&dir)?);
    }
    let mut step = Step::load(dir)?;
    for (index, swap) in step.journal.swaps.iter_mut().enumerate() {
        swap.is_void = !indexes.contains(&index);
    }
    step.save(Phase::Done)
}

/// Marks an error after which the workspace may hold a part of the change. After any other, it is as it was.
#[derive(Debug)]
pub struct Unfinished;

impl std::fmt::Display for Unfinished {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the change could not be finished. Mend the cause, and `devhelp undo` finishes it or takes it back")
    }
}

pub(super) fn sync(trees: &[PathBuf]) -> io::Result<()> {
    let mut paths = Vec::new();
    for tree in trees {
        // Opening a FIFO would wait for a writer.
        visit_tree(tree, &mut |path, metadata| {
            if metadata.is_file() || metadata.is_dir() {
                paths.push(path.to_owned());
            }
        });
    }
    sync_each(&paths.iter().map(PathBuf::as_path).collect::<Vec<_>>())
}

fn sync_each(paths: &[&Path]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if paths.len() > MOST_SYNCED_SINGLY {
        let by_device: std::collections::HashMap<u64, &Path> = paths
            .iter()
            .filter_map(|path| Some((files::look(path).ok()??.dev(), path.parent()?)))
            .collect();
        return by_device
            .values()
            .try_for_each(|dir| Ok(rustix::fs::syncfs(File::open(dir)?)?));
    }
    // What cannot be opened for reading cannot be synced by itself.
    paths
        .iter()
        .filter_map(|path| File::open(path).ok())
        .try_for_each(|file| file.sync_all())
}
