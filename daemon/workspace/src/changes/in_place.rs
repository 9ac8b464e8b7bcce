//! Guards the build folders that a command writes in place, where there is no copy to rehearse on.
//!
//! Each file there that might be hand-made gets a backup first. Afterwards, those that the command replaced or deleted
//! make a quiet step. Backups are reused from run to run, so a file is copied once.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::copy::copy_tree;
use super::files::{self, children, exists, look, remove_tree, visit_tree};
use super::in_use::is_open_for_writing;
use super::journal::{Action, Journal, Kind, Phase, Swap, Worth};
use super::provenance::Provenance;
use super::step::{self, Step};
use super::undo::UndoStore;
use super::{Change, New, apply, databases, stamp, summary};
use crate::index::WorkspaceIndex;

/// Dropping it keeps the backups of whatever has changed, as [`Guard::finish`] does.
pub struct Guard {
    store: Arc<UndoStore>,
    index: Arc<WorkspaceIndex>,
    title: String,
    dirs: Vec<PathBuf>,
    started: SystemTime,
    /// Absent if no file needed a backup.
    step: Option<Step>,
}

/// Why a folder cannot be guarded, and so must stay read-only.
pub enum Obstacle {
    /// Writing to this file would change one outside the build folders.
    HardLink(PathBuf),
    LiveDatabase(PathBuf),
    Unreadable(PathBuf),
    TooLarge,
}

#[derive(Default)]
pub struct Guarded {
    /// The step that has what was `deleted`.
    pub id: Option<String>,
    pub deleted: Vec<PathBuf>,
    /// Deletions that were no part of a build, and so need a yes. Their files are back in place.
    pub held_back: Vec<Change>,
}

/// The files of one folder, and which of them need a backup.
#[derive(Default)]
struct Listing {
    unproven: Vec<(PathBuf, Metadata)>,
    linked: Vec<(PathBuf, Metadata)>,
    unreadable: Option<PathBuf>,
}

impl UndoStore {
    /// Also returns the folders that cannot be guarded. `started` is the present, by the file system's clock.
    pub fn guard(
        self: &Arc<Self>,
        index: &Arc<WorkspaceIndex>,
        dirs: &[PathBuf],
        title: &str,
        started: SystemTime,
        max_bytes: u64,
    ) -> Result<(Guard, Vec<(PathBuf, Obstacle)>)> {
        let lock = self.lock(&index.root);
        let _alone = lock.lock();
        let mut provenance = self.provenance(index).for_command(title);
        let mut listings = Vec::new();
        for dir in dirs {
            if !is_only_a_cache(dir, &mut provenance) {
                listings.push((dir.clone(), Listing::of(dir, &mut provenance)));
            }
        }
        let mut names = HashMap::<u64, u64>::new();
        for (_, metadata) in listings.iter().flat_map(|(_, listing)| &listing.linked) {
            *names.entry(metadata.ino()).or_default() += 1;
        }

        let mut guard = Guard {
            store: self.clone(),
            index: index.clone(),
            title: title.to_owned(),
            dirs: Vec::new(),
            started,
            step: None,
        };
        let mut refused = Vec::new();
        let mut to_back_up = Vec::new();
        let mut room = max_bytes;
        listings.sort_by_cached_key(|(_, listing)| listing.bytes());
        for (dir, listing) in listings {
            if let Some(obstacle) = listing.obstacle(&names, room) {
                refused.push((dir, obstacle));
                continue;
            }
            room -= listing.bytes();
            to_back_up.extend(listing.unproven.into_iter().map(|(file, _)| file));
            guard.dirs.push(dir);
        }
        let swaps = self
            .back_up(&index.root, to_back_up)
            .context("cannot save the build folders' files for undo")?;
        if !swaps.is_empty() {
            let journal = Journal {
                swaps,
                worth: Worth::BuildFolder,
                ..Journal::new(&index.root, title, Kind::Quiet)
            };
            let mut step = self.begin(journal)?;
            step.save(Phase::Guarding)?;
            self.guarding.lock().insert(step.dir.clone());
            guard.step = Some(step);
        }
        Ok((guard, refused))
    }

    fn back_up(&self, root: &Path, files: Vec<PathBuf>) -> Result<Vec<Swap>> {
        let backups = self.backups_of(root);
        let mut unused: HashSet<PathBuf> = children(&backups).unwrap_or_default().into_iter().collect();
        let mut swaps = Vec::new();
        let mut copied = Vec::new();
        for path in files {
            let found = stamp::of_tree(&path);
            let backup = backups.join(&found);
            if !unused.remove(&backup) && !exists(&backup) {
                fs::create_dir_all(&backups)?;
                match copy_tree(&path, &backup) {
                    // Another build has just removed it.
                    Err(_) if !exists(&path) => continue,
                    copy => copy.with_context(|| format!("cannot copy {}", path.display()))?,
                }
                copied.push(backup);
            }
            swaps.push(Swap {
                path,
                found: Some(found),
                ..Swap::default()
            });
        }
        apply::sync(&copied)?;
        // Another command's step may still need them.
        if !self.dirs(Some(root)).any(|dir| step::is_open(&dir)) {
            unused.iter().try_for_each(|backup| remove_tree(backup))?;
        }
        // Its time says when it was last of use.
        let _ = files::set_time(&backups, SystemTime::now());
        Ok(swaps)
    }
}

/// A cache can hold millions of files, so only its top two levels are searched for what is not the tool's.
fn is_only_a_cache(dir: &Path, provenance: &mut Provenance) -> bool {
    let Some(marked) = provenance.caches.marked_at(dir) else {
        return false;
    };
    let top = children(dir).unwrap_or_default();
    let below: Vec<PathBuf> = top
        .iter()
        .flat_map(|entry| children(entry).unwrap_or_default())
        .collect();
    !top.iter().chain(&below).any(|entry| {
        let Ok(metadata) = entry.symlink_metadata() else {
            return false;
        };
        let is_older = [metadata.created(), metadata.modified()]
            .into_iter()
            .flatten()
            .any(|time| time < marked);
        is_older || provenance.holds_data(entry, entry, &metadata)
    })
}

impl Listing {
    fn of(dir: &Path, provenance: &mut Provenance) -> Self {
        let mut listing = Self::default();
        visit_tree(dir, &mut |file, metadata| {
            if metadata.is_dir() && !files::can_list(file) {
                listing.unreadable = Some(file.to_owned());
            }
            if !metadata.is_file() && !metadata.is_symlink() {
                return;
            }
            if metadata.nlink() > 1 {
                listing.linked.push((file.to_owned(), metadata.clone()));
            }
            if !provenance.needs_no_copy(file, metadata, true) {
                listing.unproven.push((file.to_owned(), metadata.clone()));
            }
        });
        listing
    }

    fn bytes(&self) -> u64 {
        self.unproven
            .iter()
            .map(|(_, metadata)| files::bytes_on_disk(metadata))
            .sum()
    }

    /// `names` counts each inode's names in all the build folders.
    fn obstacle(&self, names: &HashMap<u64, u64>, room: u64) -> Option<Obstacle> {
        if let Some((file, _)) = self
            .linked
            .iter()
            .find(|(_, metadata)| names[&metadata.ino()] < metadata.nlink())
        {
            return Some(Obstacle::HardLink(file.clone()));
        }
        let is_unreadable = |(file, metadata): &&(PathBuf, Metadata)| {
            metadata.is_file()
                && rustix::fs::access(file, rustix::fs::Access::READ_OK) == Err(rustix::io::Errno::ACCESS)
        };
        if let Some(file) = self
            .unreadable
            .as_ref()
            .or(self.unproven.iter().find(is_unreadable).map(|(file, _)| file))
        {
            return Some(Obstacle::Unreadable(file.clone()));
        }
        let is_live = |file: &Path| is_open_for_writing(file) && databases::is_database(file);
        if let Some((file, _)) = self.unproven.iter().find(|(file, _)| is_live(file)) {
            return Some(Obstacle::LiveDatabase(file.clone()));
        }
        (self.bytes() > room).then_some(Obstacle::TooLarge)
    }
}

impl Guard {
    /// Call once a command has ended. A job's guard is only dropped.
    ///
    /// Nothing tells who wrote a new file. It counts as the command's only if that `ended_by_itself`, since a server
    /// runs for hours beside someone's work.
    pub fn finish(mut self, ended_by_itself: bool) -> Result<Guarded> {
        let store = self.store.clone();
        let index = self.index.clone();
        let lock = store.lock(&index.root);
        let _alone = lock.lock();
        let backups = store.backups_of(&index.root);
        let mut provenance = store.provenance(&index).for_command(&self.title);
        let mut was_made = HashSet::new();
        for (index, swap) in self.step.iter().flat_map(Step::swaps) {
            if look(&backup_of(swap, &backups))?.is_some_and(|before| provenance.was_made(&swap.path, &before)) {
                was_made.insert(index);
            }
        }
        let built = self.note_what_was_made(&backups, &mut provenance);
        if ended_by_itself {
            let _ = provenance.save();
        }
        let Some(mut step) = self.step.take() else {
            return Ok(Guarded::default());
        };
        store.guarding.lock().remove(&step.dir);

        let mut guarded = Guarded {
            id: Some(step.id().to_owned()),
            ..Guarded::default()
        };
        let gone: Vec<usize> = step
            .swaps()
            .filter(|(_, swap)| !exists(&swap.path))
            .map(|(index, _)| index)
            .collect();
        let is_part_of_a_build = |path: &Path| built.iter().any(|dir| path.starts_with(dir));
        // A clean that waits for a yes waits as a whole, with what other commands made.
        let is_clean_held_back = gone
            .iter()
            .any(|index| !was_made.contains(index) && !is_part_of_a_build(&step.journal.swaps[*index].path));
        for index in gone {
            let swap = &mut step.journal.swaps[index];
            let backup = backup_of(swap, &backups);
            // What another command made has a backup too, and is not worth a word.
            if was_made.contains(&index) && (is_part_of_a_build(&swap.path) || !is_clean_held_back) {
                continue;
            }
            let is_never_output = provenance.holds_data(&swap.path, &backup, &backup.symlink_metadata()?);
            if is_part_of_a_build(&swap.path) && !is_never_output {
                guarded.deleted.push(swap.path.clone());
                continue;
            }
            let top = swap
                .path
                .ancestors()
                .take_while(|above| !exists(above))
                .last()
                .unwrap_or(&swap.path)
                .to_owned();
            let is_covered = guarded
                .held_back
                .last()
                .is_some_and(|last| swap.path.starts_with(&last.path));
            let put_back =
                fs::create_dir_all(swap.path.parent().unwrap_or(&top)).and_then(|()| copy_tree(&backup, &swap.path));
            if put_back.is_err() {
                guarded.deleted.push(swap.path.clone());
                continue;
            }
            swap.is_void = true;
            if !is_covered {
                guarded.held_back.push(Change {
                    path: top,
                    existed: true,
                    new: New::Nothing,
                });
            }
        }
        keep_backups(&mut step, &backups)?;
        Ok(guarded)
    }

    /// Returns the folders in which the command made anything.
    fn note_what_was_made(&self, backups: &Path, provenance: &mut Provenance) -> Vec<PathBuf> {
        let mut backup_by_path = HashMap::new();
        let mut hand_made = HashSet::new();
        for (_, swap) in self.step.iter().flat_map(Step::swaps) {
            let backup = backup_of(swap, backups);
            if let Ok(Some(metadata)) = look(&backup) {
                provenance.note_gone(&metadata);
                if !provenance.was_made(&swap.path, &metadata) {
                    hand_made.insert(swap.path.as_path());
                }
            }
            backup_by_path.insert(swap.path.as_path(), backup);
        }
        let mut built = Vec::new();
        for dir in &self.dirs {
            let mut has_output = false;
            visit_tree(dir, &mut |file, metadata| {
                if metadata.is_dir() || stamp::change_time(metadata) < self.started {
                    return;
                }
                let backup = backup_by_path.get(file);
                if backup.is_some_and(|backup| backup.ends_with(stamp::of_tree(file))) {
                    return;
                }
                has_output |= !files::is_dotfile(file);
                // A file that may be hand-made may also have been saved by hand just now.
                if !hand_made.contains(file) {
                    provenance.note_made(file, file, metadata);
                }
            });
            if has_output {
                built.push(dir.clone());
            }
        }
        built
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let Some(step) = self.step.take() else { return };
        let store = self.store.clone();
        // Once it is no longer listed here, it is an open step like any that a crash leaves.
        store.guarding.lock().remove(&step.dir);
        tokio::task::spawn_blocking(move || store.recover(Some(&step.journal.workspace)));
    }
}

/// Turns a guarding step into a quiet one, which has the backups of the files that are no longer as they were.
pub(super) fn keep_backups(step: &mut Step, backups: &Path) -> Result<()> {
    let mut changes = Vec::new();
    step.journal.kept_bytes = 0;
    for index in 0..step.journal.swaps.len() {
        let kept = step.kept(index);
        let swap = &mut step.journal.swaps[index];
        if swap.is_void || swap.found.as_ref() == Some(&stamp::of_tree(&swap.path)) {
            swap.is_void = true;
            continue;
        }
        let backup = backup_of(swap, backups);
        let before = backup
            .symlink_metadata()
            .with_context(|| format!("{} has no backup", swap.path.display()))?;
        let now = look(&swap.path)?;
        if now
            .as_ref()
            .is_some_and(|now| files::are_alike(&swap.path, now, &backup, &before))
        {
            swap.is_void = true;
            continue;
        }
        if !exists(&kept) {
            copy_tree(&backup, &kept).with_context(|| format!("cannot save {} for undo", swap.path.display()))?;
        }
        let mut new = New::Nothing;
        if now.is_some() {
            swap.action = Action::Put;
            swap.left = Some(stamp::of_sizes_and_times(&swap.path));
            new = New::Content(swap.path.clone());
        }
        changes.push(Change {
            path: swap.path.clone(),
            existed: true,
            new,
        });
        step.journal.kept_bytes += files::bytes_on_disk(&before);
    }
    if changes.is_empty() {
        return step.forget();
    }
    apply::sync(std::slice::from_ref(&step.dir))?;
    step.journal.summary = summary::of_quiet_step(&changes, &step.journal.workspace);
    step.save(Phase::Done)?;
    Ok(step.close()?)
}

fn backup_of(swap: &Swap, backups: &Path) -> PathBuf {
    backups.join(swap.found.as_deref().unwrap_or_default())
}
