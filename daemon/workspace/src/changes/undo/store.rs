//! The layout of the undo store on disk, and the lock for each workspace.
//!
//! All workspaces share the store. A workspace's tag is a hash of its path. Under the state directory:
//!
//! - `undo/<number>-<tag>/` is one step.
//! - `builds/<tag>.made` records which command generated which file.
//! - `builds/<tag>.backups/` holds the backups for commands that write in place.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::eviction::StepInfo;
use super::journal::{Journal, Kind, Phase};
use super::step::{self, Step};
use crate::changes::disk::files::children;
use crate::changes::provenance::Provenance;
use crate::index::WorkspaceIndex;

pub struct UndoStore {
    steps_dir: PathBuf,
    pub(super) builds_dir: PathBuf,
    /// A workspace applies one change at a time, and never waits for another workspace.
    lock_by_tag: Mutex<HashMap<String, Arc<Mutex<()>>>>,
    /// The directories of the open steps whose commands are still writing in place. Recovery must leave them alone.
    pub(crate) steps_being_written: Mutex<HashSet<PathBuf>>,
    /// A cache, so that pruning reads each journal only once.
    pub(super) step_info_by_dir: Mutex<HashMap<PathBuf, StepInfo>>,
}

impl UndoStore {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            steps_dir: state_dir.join("undo"),
            builds_dir: state_dir.join("builds"),
            lock_by_tag: Mutex::default(),
            steps_being_written: Mutex::default(),
            step_info_by_dir: Mutex::default(),
        }
    }

    /// A workspace's finished steps, newest first.
    pub fn steps(&self, root: &Path) -> impl Iterator<Item = Result<Step>> + use<> {
        self.finished_step_dirs(Some(root)).map(Step::load)
    }

    /// Records a command whose effects cannot be undone, so that a later undo can warn that they remain.
    pub fn note_lasting_run(&self, root: &Path, title: &str) -> Result<()> {
        let lock = self.workspace_lock(root);
        let _locked = lock.lock();
        let journal = Journal {
            can_be_undone: false,
            ..Journal::new(root, title, Kind::Lasting)
        };
        let mut step = Step::create(self.next_step_dir(root), journal)?;
        step.save_without_sync(Phase::Done)?;
        Ok(step.mark_finished()?)
    }

    /// Creates an open step. The caller must hold the workspace's lock.
    pub(crate) fn begin_step(&self, journal: Journal) -> Result<Step> {
        let step = Step::create(self.next_step_dir(&journal.workspace), journal)?;
        File::open(&self.steps_dir)?.sync_all()?;
        Ok(step)
    }

    pub fn provenance<'a>(&self, index: &'a WorkspaceIndex) -> Provenance<'a> {
        let record_file = self.builds_dir.join(format!("{}.made", workspace_tag(&index.root)));
        Provenance::new(index, record_file)
    }

    pub(crate) fn backups_dir(&self, root: &Path) -> PathBuf {
        self.builds_dir.join(format!("{}.backups", workspace_tag(root)))
    }

    pub(crate) fn workspace_lock(&self, root: &Path) -> Arc<Mutex<()>> {
        self.lock_for_tag(&workspace_tag(root))
    }

    pub(super) fn lock_for_tag(&self, tag: &str) -> Arc<Mutex<()>> {
        self.lock_by_tag.lock().entry(tag.to_owned()).or_default().clone()
    }

    /// The step directories of one workspace, or of all if `root` is `None`, oldest first.
    pub(crate) fn step_dirs(&self, root: Option<&Path>) -> impl DoubleEndedIterator<Item = PathBuf> + use<> {
        let mut dirs = children(&self.steps_dir).unwrap_or_default();
        if let Some(root) = root {
            let tag = workspace_tag(root);
            dirs.retain(|dir| tag_of(dir) == tag);
        }
        dirs.into_iter()
    }

    /// Like [`Self::step_dirs`], but only the finished steps, and newest first.
    pub(super) fn finished_step_dirs(&self, root: Option<&Path>) -> impl Iterator<Item = PathBuf> + use<> {
        self.step_dirs(root).rev().filter(|dir| step::is_finished(dir))
    }

    /// Steps are numbered rather than dated, so that their order survives a clock that is set back.
    fn next_step_dir(&self, root: &Path) -> PathBuf {
        let highest = self.step_dirs(None).filter_map(|dir| number_of(&dir)).max();
        let number = highest.unwrap_or(0) + 1;
        self.steps_dir.join(format!("{number:010}-{}", workspace_tag(root)))
    }
}

pub(super) fn workspace_tag(root: &Path) -> String {
    blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex()[..16].to_owned()
}

pub(super) fn tag_of(step_dir: &Path) -> &str {
    let name = step_dir.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.rsplit('-').next().unwrap_or_default()
}

fn number_of(step_dir: &Path) -> Option<u64> {
    let name = step_dir.file_name()?.to_str()?;
    name.split('-').next()?.parse().ok()
}
