//! One undo step on disk: a directory with a journal, and the content that the step's change replaced.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::journal::{Action, FORMAT, Journal, Kind, Phase, Swap};
use crate::changes::disk::files::{self, remove_tree};
use crate::changes::disk::stamp;
use crate::changes::{Attributes, Change, NewState};
use crate::folders::Folder;
use crate::git::GitDirs;

const JOURNAL_FILE: &str = "journal.json";
const TEMP_JOURNAL_FILE: &str = "journal.new";
/// This file exists until the step is finished, so that recovery can find open steps without reading journals.
const OPEN_MARKER_FILE: &str = "open";

pub struct Step {
    pub(crate) dir: PathBuf,
    pub(crate) journal: Journal,
    /// When the journal had last been written at the time of loading. For a new step, when it was created.
    pub time: SystemTime,
    swap_index_by_path: OnceLock<HashMap<PathBuf, usize>>,
    /// The result of [`Self::is_unedited`] for each swap that it has checked.
    unedited_by_swap: Mutex<HashMap<usize, bool>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Durability {
    Synced,
    Unsynced,
}

impl Step {
    /// Creates the directory of an open step. The journal is not written until [`Self::save`].
    pub(super) fn create(dir: PathBuf, journal: Journal) -> Result<Self> {
        fs::create_dir_all(&dir)
            .and_then(|()| fs::write(dir.join(OPEN_MARKER_FILE), ""))
            .context("cannot write to the undo store")?;
        Ok(Self::new(dir, journal, SystemTime::now()))
    }

    pub(crate) fn load(dir: PathBuf) -> Result<Self> {
        let journal = read_journal(&dir).with_context(|| format!("cannot read the undo step {}", dir.display()))?;
        ensure!(
            journal.format <= FORMAT,
            "the undo step {} is from a newer devhelp. Upgrade to use it",
            dir.display()
        );
        let time = journal_time(&dir).unwrap_or(SystemTime::UNIX_EPOCH);
        Ok(Self::new(dir, journal, time))
    }

    fn new(dir: PathBuf, journal: Journal, time: SystemTime) -> Self {
        Self {
            dir,
            journal,
            time,
            swap_index_by_path: OnceLock::new(),
            unedited_by_swap: Mutex::default(),
        }
    }

    /// The id that users see.
    pub fn id(&self) -> &str {
        self.journal.run_id.as_ref().unwrap_or(&self.journal.id)
    }

    pub fn title(&self) -> &str {
        &self.journal.title
    }

    /// Whether the step is for build output, which was applied without asking.
    pub fn is_quiet(&self) -> bool {
        self.journal.kind == Kind::Quiet
    }

    /// Whether the step is an undo or a redo.
    pub(crate) fn is_reversal(&self) -> bool {
        self.journal.reversed_step.is_some()
    }

    pub(crate) fn reversed_step_dir(&self) -> Option<PathBuf> {
        Some(self.dir.with_file_name(self.journal.reversed_step.as_ref()?))
    }

    /// If this is an approved change that wrote `path`, returns whether the path holds work of the user's: either from
    /// before the change, or from an edit after it.
    pub fn had_users_work(&self, path: &Path) -> Option<bool> {
        if self.journal.kind != Kind::Approved || self.journal.is_undo {
            return None;
        }
        let index = self.swap_covering(path)?;
        Some(self.journal.swaps[index].had_users_work || !self.is_unedited(index, None))
    }

    /// Whether the step changed `path`, a directory above it, or anything below it.
    pub fn touches(&self, path: &Path) -> bool {
        self.swap_covering(path).is_some() || self.swaps().any(|(_, swap)| swap.path.starts_with(path))
    }

    /// The swaps that are not void, each with its index in the journal.
    pub(crate) fn swaps(&self) -> impl Iterator<Item = (usize, &Swap)> {
        self.journal.swaps.iter().enumerate().filter(|(_, swap)| !swap.is_void)
    }

    /// The index of the swap that replaced `path` or a directory above it.
    pub(super) fn swap_covering(&self, path: &Path) -> Option<usize> {
        let index_by_path = self.swap_index_by_path.get_or_init(|| {
            self.swaps()
                .filter(|(_, swap)| !swap.only_sets_attributes())
                .map(|(index, swap)| (swap.path.clone(), index))
                .collect()
        });
        path.ancestors()
            .find_map(|ancestor| index_by_path.get(ancestor))
            .copied()
    }

    /// Whether a swap's path is still as the swap left it.
    pub(super) fn is_unedited(&self, index: usize, git: Option<&GitDirs>) -> bool {
        let swap = &self.journal.swaps[index];
        let mut cache = self.unedited_by_swap.lock();
        *cache.entry(index).or_insert_with(|| match &swap.new_digest {
            Some(digest) => stamp::has_digest(&swap.path, digest, git),
            None => swap.action == Action::Delete && !files::exists(&swap.path),
        })
    }

    /// Where the step saves the content that a swap replaced.
    pub(crate) fn saved_path(&self, index: usize) -> PathBuf {
        self.dir.join(index.to_string())
    }

    /// Enters `phase`, and writes the journal so that it survives a power cut.
    pub(crate) fn save(&mut self, phase: Phase) -> Result<()> {
        self.enter_phase(phase, Durability::Synced)
    }

    pub(super) fn save_without_sync(&mut self, phase: Phase) -> Result<()> {
        self.enter_phase(phase, Durability::Unsynced)
    }

    fn enter_phase(&mut self, phase: Phase, durability: Durability) -> Result<()> {
        let previous_phase = std::mem::replace(&mut self.journal.phase, phase);
        let result = self.write_journal(durability);
        if result.is_err() {
            // A rollback goes by the phase, and the new one never began.
            self.journal.phase = previous_phase;
        }
        result.context("cannot write to the undo store")
    }

    fn write_journal(&self, durability: Durability) -> io::Result<()> {
        let temp_path = self.dir.join(TEMP_JOURNAL_FILE);
        let mut file = File::create(&temp_path)?;
        file.write_all(&serde_json::to_vec(&self.journal)?)?;
        if durability == Durability::Synced {
            file.sync_all()?;
        }
        fs::rename(temp_path, self.dir.join(JOURNAL_FILE))?;
        if durability == Durability::Synced {
            File::open(&self.dir)?.sync_all()?;
        }
        Ok(())
    }

    pub(super) fn set_journal_time(&self, time: SystemTime) -> io::Result<()> {
        files::set_modified_time(&self.dir.join(JOURNAL_FILE), time)
    }

    /// This is not synced. If it is lost in a power cut, recovery marks the step again.
    pub(crate) fn mark_finished(&self) -> io::Result<()> {
        remove_tree(&self.dir.join(OPEN_MARKER_FILE))
    }

    /// Removes the step from the store, with everything that it saved.
    pub fn forget(&self) -> Result<()> {
        remove_journal(&self.dir)?;
        Ok(remove_tree(&self.dir)?)
    }
}

fn read_journal(dir: &Path) -> Result<Journal> {
    let bytes = fs::read(dir.join(JOURNAL_FILE))?;
    Ok(serde_json::from_slice(&bytes)?)
}

/// When a step's journal was last written. Returns `None` if there is none, or if a power cut left it empty.
pub(super) fn journal_time(dir: &Path) -> Option<SystemTime> {
    let metadata = dir.join(JOURNAL_FILE).metadata().ok()?;
    if metadata.len() == 0 {
        return None;
    }
    metadata.modified().ok()
}

pub fn is_open(dir: &Path) -> bool {
    dir.join(OPEN_MARKER_FILE).exists()
}

pub(super) fn is_finished(dir: &Path) -> bool {
    journal_time(dir).is_some() && !is_open(dir)
}

/// Call this before removing a step's directory. A directory without a journal is not a step, so after a crash
/// recovery clears away whatever is left of it.
pub fn remove_journal(dir: &Path) -> io::Result<()> {
    remove_tree(&dir.join(JOURNAL_FILE))
}

/// One swap for each change, with a record of what is at its path now.
pub fn swaps_for(journal: &Journal, changes: &[Change]) -> io::Result<Vec<Swap>> {
    let git = GitDirs::of(&journal.workspace);
    let mut swaps = Vec::new();
    for change in changes {
        let new_digest = digest_of_new_content(change, journal, git.as_ref());
        swaps.push(Swap {
            new_digest,
            ..Swap::new(change)?
        });
    }
    Ok(swaps)
}

fn digest_of_new_content(change: &Change, journal: &Journal, git: Option<&GitDirs>) -> Option<String> {
    let staged = change.staged()?;
    let relative = change.path.strip_prefix(&journal.workspace).unwrap_or(Path::new(""));
    // Build output and dependencies can be too large to read.
    let is_generated = journal.kind == Kind::Quiet || relative.iter().any(|part| Folder::named(part).is_some());
    if is_generated {
        Some(stamp::of_sizes_and_times(staged))
    } else {
        Some(stamp::of_content(staged, &change.path, git))
    }
}

impl Swap {
    fn new(change: &Change) -> io::Result<Self> {
        let action = match change.new {
            NewState::Nothing => Action::Delete,
            NewState::Content(_) => Action::Put,
            NewState::Attributes(attributes) => return Self::for_attributes(&change.path, attributes),
        };
        Ok(Self {
            path: change.path.clone(),
            action,
            old_stamp: Some(stamp::of_tree(&change.path)),
            ..Self::default()
        })
    }

    fn for_attributes(dir: &Path, new: Attributes) -> io::Result<Self> {
        let current = dir.symlink_metadata()?;
        let action = Action::Mode {
            from: files::mode(&current),
            to: new.mode,
            from_owner: new.owner.is_some().then(|| files::owner(&current)),
            to_owner: new.owner,
        };
        Ok(Self {
            path: dir.to_owned(),
            action,
            ..Self::default()
        })
    }

    pub(crate) fn only_sets_attributes(&self) -> bool {
        matches!(self.action, Action::Mode { .. })
    }

    /// Whether something is known to have been at the path before the swap.
    pub(super) fn replaced_something(&self) -> bool {
        self.old_stamp
            .as_ref()
            .is_some_and(|old_stamp| *old_stamp != stamp::of_missing_tree())
    }

    /// Whether the swap has a stamp of its old content, and `tree` does not match it.
    pub(crate) fn differs_from_old_stamp(&self, tree: &Path) -> bool {
        self.old_stamp
            .as_ref()
            .is_some_and(|old_stamp| *old_stamp != stamp::of_tree(tree))
    }

    /// For an undo or a redo, the index of the reversed step's swap that the new content comes from.
    pub(crate) fn source_index(&self) -> Option<usize> {
        let saved_name = self.source.as_ref()?.split('/').next()?;
        saved_name.parse().ok()
    }
}
