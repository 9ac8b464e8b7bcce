//! One step of undo: a folder with a journal, and whatever its change replaced.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::files::{self, remove_tree};
use super::journal::{Action, FORMAT, Journal, Kind, Phase, Swap};
use super::{Change, New, stamp};
use crate::git::GitDirs;

const JOURNAL: &str = "journal.json";
/// Marks a step that a crash would leave unfinished.
const OPEN: &str = "open";

pub struct Step {
    pub(super) dir: PathBuf,
    pub(super) journal: Journal,
    /// When its journal was last written.
    pub time: SystemTime,
    by_path: OnceLock<HashMap<PathBuf, usize>>,
    is_as_left: parking_lot::Mutex<HashMap<usize, bool>>,
}

impl Step {
    pub(super) fn create(dir: PathBuf, journal: Journal) -> io::Result<Self> {
        fs::create_dir_all(&dir)?;
        fs::write(dir.join(OPEN), "")?;
        Ok(Self::new(dir, journal, SystemTime::now()))
    }

    pub(super) fn load(dir: PathBuf) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice::<Journal>(&fs::read(dir.join(JOURNAL))?)?);
        let journal = read().with_context(|| format!("cannot read the undo step {}", dir.display()))?;
        ensure!(
            journal.format <= FORMAT,
            "the undo step {} is from a newer devhelp. Upgrade to use it",
            dir.display()
        );
        let time = written_at(&dir).unwrap_or(SystemTime::UNIX_EPOCH);
        Ok(Self::new(dir, journal, time))
    }

    fn new(dir: PathBuf, journal: Journal, time: SystemTime) -> Self {
        Self {
            dir,
            journal,
            time,
            by_path: OnceLock::new(),
            is_as_left: Default::default(),
        }
    }

    /// The id that users see.
    pub fn id(&self) -> &str {
        self.journal.run.as_ref().unwrap_or(&self.journal.id)
    }

    pub fn title(&self) -> &str {
        &self.journal.title
    }

    /// Whether it is about build output.
    pub fn is_quiet(&self) -> bool {
        self.journal.kind == Kind::Quiet
    }

    /// Whether it is the result of an undo or a redo.
    pub fn takes_another_back(&self) -> bool {
        self.journal.undoes.is_some()
    }

    /// If this step left `path` as it is now, whether the user's own work was in it.
    pub fn had_users_work(&self, path: &Path) -> Option<bool> {
        if self.journal.kind != Kind::Approved || self.journal.is_undone {
            return None;
        }
        let index = self.swap_over(path)?;
        Some(self.journal.swaps[index].had_users_work || !self.is_as_left(index, None))
    }

    /// Whether it replaced `path`, something above it, or something in it.
    pub fn touches(&self, path: &Path) -> bool {
        self.swap_over(path).is_some() || self.swaps().any(|(_, swap)| swap.path.starts_with(path))
    }

    /// Those that count, each with its index.
    pub(super) fn swaps(&self) -> impl DoubleEndedIterator<Item = (usize, &Swap)> {
        self.journal.swaps.iter().enumerate().filter(|(_, swap)| !swap.is_void)
    }

    /// The swap that replaced `path` or a directory above it.
    pub(super) fn swap_over(&self, path: &Path) -> Option<usize> {
        let by_path = self.by_path.get_or_init(|| {
            let replacing = self
                .swaps()
                .filter(|(_, swap)| !matches!(swap.action, Action::Mode { .. }));
            replacing.map(|(index, swap)| (swap.path.clone(), index)).collect()
        });
        path.ancestors().find_map(|above| by_path.get(above)).copied()
    }

    /// Whether nobody has changed the path since this swap.
    pub(super) fn is_as_left(&self, index: usize, git: Option<&GitDirs>) -> bool {
        let swap = &self.journal.swaps[index];
        *self.is_as_left.lock().entry(index).or_insert_with(|| match &swap.left {
            Some(left) => stamp::has_digest(&swap.path, left, git),
            None => matches!(swap.action, Action::Delete) && !files::exists(&swap.path),
        })
    }

    /// Where it keeps what a swap replaced.
    pub(super) fn kept(&self, index: usize) -> PathBuf {
        self.dir.join(index.to_string())
    }

    /// Writes the journal so that it survives a power cut.
    pub(super) fn save(&mut self, phase: Phase) -> Result<()> {
        self.write_journal(phase, true)
    }

    pub(super) fn write_journal(&mut self, phase: Phase, syncs: bool) -> Result<()> {
        let earlier = std::mem::replace(&mut self.journal.phase, phase);
        let write = || -> io::Result<()> {
            let draft = self.dir.join("journal.new");
            let mut file = fs::File::create(&draft)?;
            file.write_all(&serde_json::to_vec(&self.journal)?)?;
            if syncs {
                file.sync_all()?;
            }
            fs::rename(draft, self.dir.join(JOURNAL))?;
            if syncs {
                fs::File::open(&self.dir)?.sync_all()?;
            }
            Ok(())
        };
        write()
            .inspect_err(|_| self.journal.phase = earlier)
            .context("cannot write to the undo store")
    }

    pub(super) fn set_time(&self, time: SystemTime) -> io::Result<()> {
        files::set_time(&self.dir.join(JOURNAL), time)
    }

    /// Marks it as finished. Should that be lost in a power cut, recovery finishes it again.
    pub(super) fn close(&self) -> io::Result<()> {
        remove_tree(&self.dir.join(OPEN))
    }

    pub fn forget(&self) -> Result<()> {
        unlist(&self.dir)?;
        Ok(remove_tree(&self.dir)?)
    }
}

impl Swap {
    pub(super) fn replaced_something(&self) -> bool {
        self.found
            .as_ref()
            .is_some_and(|found| *found != stamp::of_tree(Path::new("")))
    }

    /// Takes note of what is at the change's path now.
    pub(super) fn new(change: &Change) -> io::Result<Self> {
        let path = change.path.clone();
        let action = match change.new {
            New::Nothing => Action::Delete,
            New::Content(_) => Action::Put,
            New::Attributes(to) => {
                let now = path.symlink_metadata()?;
                let from_owner = to.owner.map(|_| files::owner(&now));
                let action = Action::Mode {
                    from: files::mode(&now),
                    to: to.mode,
                    from_owner,
                    to_owner: to.owner,
                };
                return Ok(Self {
                    path,
                    action,
                    ..Self::default()
                });
            }
        };
        Ok(Self {
            found: Some(stamp::of_tree(&path)),
            path,
            action,
            ..Self::default()
        })
    }
}

/// `None` for a folder with no journal, or with one that a power cut left empty.
pub(super) fn written_at(dir: &Path) -> Option<SystemTime> {
    dir.join(JOURNAL)
        .metadata()
        .ok()
        .filter(|metadata| metadata.len() > 0)?
        .modified()
        .ok()
}

pub(super) fn is_open(dir: &Path) -> bool {
    dir.join(OPEN).exists()
}

/// Without its journal a folder is no step, and recovery clears away whatever is left of it.
pub(super) fn unlist(dir: &Path) -> io::Result<()> {
    remove_tree(&dir.join(JOURNAL))
}
