//! Puts changes in place, completely or not at all.
//!
//! New content first moves to a name beside its target, so that each swap is two renames within one directory.
//! The journal, which is also the undo step, says how far it got.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::{self, exists, move_tree, partial_copy_of, remove_tree, rename, visit_tree, with_access};
use super::scan::holds_data;
use super::step::{Action, Phase, Step, Swap};

/// Above this many files, syncing the whole file system is quicker than syncing each.
#[cfg(target_os = "linux")]
const MOST_SYNCED_SINGLY: usize = 64;

/// Strips what only made sense in the overlay, and any set-id bit.
pub fn clean(staged: &Path) -> io::Result<()> {
    let metadata = staged.symlink_metadata()?;
    if !holds_data(&metadata) {
        return fs::remove_file(staged);
    }
    let strip_marks = || {
        for mark in ["opaque", "origin", "impure", "redirect"] {
            let _ = rustix::fs::lremovexattr(staged, format!("user.overlay.{mark}"));
        }
    };
    let has_marks = rustix::fs::llistxattr(staged, &mut [0u8; 0]).is_ok_and(|length| length > 0);
    if metadata.is_dir() {
        return with_access(staged, || {
            has_marks.then(strip_marks);
            files::children(staged)?.iter().try_for_each(|child| clean(child))
        });
    }
    let mode = files::mode(&metadata);
    if metadata.is_file() && (has_marks || mode & 0o6000 != 0) {
        files::set_mode(staged, 0o600)?;
        strip_marks();
        files::set_mode(staged, mode & 0o1777)?;
    }
    Ok(())
}

impl Step {
    /// `sources` holds the new content of each swap, in order. After an error everything is as it was.
    pub(super) fn carry_out(&mut self, sources: &[Option<PathBuf>]) -> Result<()> {
        self.save(Phase::Staging)?;
        let swapped = self.stage(sources).and_then(|()| self.save(Phase::Swapping)).and_then(|()| self.swap_all());
        if let Err(error) = swapped {
            self.roll_back(sources).context("and putting everything back failed too")?;
            return Err(error.context("nothing was changed"));
        }
        self.settle().context("the change is in place, but what it replaced is not yet stored for undo")
    }

    /// After a crash: what had not begun is dropped, and what had begun is finished.
    pub(super) fn recover(&mut self) -> Result<()> {
        match self.journal.phase {
            Phase::Staging => self.roll_back(&[]),
            Phase::Swapping => self.swap_all().and_then(|()| self.settle()),
            Phase::Settling => self.settle(),
            Phase::Done => Ok(()),
        }
    }

    fn swaps(&self) -> impl DoubleEndedIterator<Item = (usize, &Swap, [PathBuf; 2])> {
        self.journal.swaps.iter().enumerate().map(|(index, swap)| {
            let beside = |ending| swap.path.with_file_name(format!(".devhelp-{}-{index}.{ending}", self.journal.id));
            (index, swap, [beside("old"), beside("new")])
        })
    }

    fn stage(&self, sources: &[Option<PathBuf>]) -> Result<()> {
        let mut staged = Vec::new();
        for ((_, swap, [_, new]), source) in self.swaps().zip(sources) {
            if let Some(source) = source {
                let parent = swap.path.parent().unwrap_or(&swap.path);
                let moved = fs::create_dir_all(parent).and_then(|()| move_tree(source, &new));
                moved.with_context(|| format!("cannot write {}", swap.path.display()))?;
                staged.push(new);
            }
        }
        Ok(sync(&staged)?)
    }

    /// Safe to repeat. What the user put there since a crash is moved aside into the undo step, never lost.
    fn swap_all(&self) -> Result<()> {
        for (_, swap, [old, new]) in self.swaps() {
            let path = &*swap.path;
            let swapped = match swap.action {
                Action::Mode { to, .. } => files::set_mode(path, to),
                Action::Put if !exists(&new) => Ok(()),
                Action::Put | Action::Delete => {
                    let set_aside = if exists(path) && !exists(&old) { rename(path, &old) } else { Ok(()) };
                    set_aside.and_then(|()| if exists(&new) && !exists(path) { rename(&new, path) } else { Ok(()) })
                }
            };
            swapped.with_context(|| format!("cannot change {}", path.display()))?;
        }
        Ok(())
    }

    fn roll_back(&self, sources: &[Option<PathBuf>]) -> Result<()> {
        let was_swapping = self.journal.phase == Phase::Swapping;
        for (index, swap, [old, new]) in self.swaps().rev() {
            match swap.action {
                Action::Mode { from, .. } if was_swapping => drop(files::set_mode(&swap.path, from)),
                Action::Put if was_swapping && !exists(&new) => rename(&swap.path, &new)?,
                _ => {}
            }
            if exists(&old) {
                rename(&old, &swap.path)?;
            }
            // An undo's content has no other copy, so it goes back to where it came from.
            match sources.get(index).cloned().flatten().or_else(|| self.source_in_undone_step(swap)) {
                Some(source) if exists(&new) && !exists(&source) => move_tree(&new, &source)?,
                _ => remove_tree(&new).and_then(|()| remove_tree(&partial_copy_of(&new)))?,
            }
        }
        Ok(remove_tree(&self.dir)?)
    }

    /// Moves what was replaced out of the workspace.
    fn settle(&mut self) -> Result<()> {
        let mut parents: Vec<&Path> = self.journal.swaps.iter().filter_map(|swap| swap.path.parent()).collect();
        parents.dedup();
        sync_each(&parents)?;
        self.save(Phase::Settling)?;
        for (index, _, [old, new]) in self.swaps() {
            let kept = self.kept(index);
            if self.journal.can_be_undone && exists(&old) && !exists(&kept) {
                move_tree(&old, &kept).with_context(|| format!("cannot move {} to the undo store", old.display()))?;
            }
            remove_tree(&old).and_then(|()| remove_tree(&new))?;
        }
        self.conclude()
    }
}

fn sync(trees: &[PathBuf]) -> io::Result<()> {
    let mut paths = Vec::new();
    for tree in trees {
        visit_tree(tree, &mut |path, metadata| paths.extend((!metadata.is_symlink()).then(|| path.to_owned())));
    }
    sync_each(&paths.iter().map(PathBuf::as_path).collect::<Vec<_>>())
}

fn sync_each(paths: &[&Path]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if paths.len() > MOST_SYNCED_SINGLY {
        use std::os::unix::fs::MetadataExt;
        let by_device: std::collections::HashMap<u64, &Path> =
            paths.iter().filter_map(|path| Some((files::look(path).ok()??.dev(), path.parent()?))).collect();
        return by_device.values().try_for_each(|dir| Ok(rustix::fs::syncfs(File::open(dir)?)?));
    }
    // What cannot be opened for reading cannot be synced by itself.
    paths.iter().filter_map(|path| File::open(path).ok()).try_for_each(|file| file.sync_all())
}
