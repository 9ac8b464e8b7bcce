//! The undo store: a step for each approved change, within limits of age and size.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::files::{self, children, remove_tree};
use super::step::{JOURNAL, Journal, Phase, Step, Swap, forget};
use super::{ChangeSet, New, Summary, apply, stamp};
use crate::config::Limits;
use crate::survey::{Folder, GitDirs};

const MOST_STEPS: usize = 1000;

/// One change at a time, since two could touch the same files.
pub struct UndoStore {
    dir: PathBuf,
    /// Holds what each finished step keeps, by its folder, so that pruning reads a journal once.
    applying: parking_lot::Mutex<HashMap<PathBuf, Kept>>,
}

#[derive(Clone, Copy)]
struct Kept {
    bytes: u64,
    since: SystemTime,
}

impl UndoStore {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, applying: parking_lot::Mutex::default() }
    }

    /// Finishes or drops whatever a killed daemon or a failure left open, in one workspace or in all.
    pub fn recover(&self, root: Option<&Path>) -> Vec<anyhow::Error> {
        let _alone = self.applying.lock();
        let steps = self.dirs(root).filter(|dir| dir.join("open").exists() || !dir.join(JOURNAL).exists());
        let recover =
            |dir: PathBuf| if dir.join(JOURNAL).exists() { Step::load(dir)?.recover() } else { Ok(remove_tree(&dir)?) };
        steps.filter_map(|dir| recover(dir).err()).collect()
    }

    /// Applies the changes, unless what they replace is no longer in the `expected` state. Returns whether it did.
    pub fn apply(
        &self,
        root: &Path,
        title: &str,
        set: &ChangeSet,
        summary: &Summary,
        expected: blake3::Hash,
    ) -> Result<bool> {
        let _alone = self.applying.lock();
        let (git, mut sources, mut swaps) = (GitDirs::of(root), Vec::new(), Vec::new());
        for change in &set.changes {
            let mut swap = Swap::new(change)?;
            if let New::Content(staged) = &change.new {
                apply::clean(staged)?;
                swap.left = Some(stamp::of_content(staged, &change.path, git.as_ref()));
            }
            swap.had_users_work = summary.with_users_work.contains(&change.path);
            sources.push(change.staged().map(Path::to_owned));
            swaps.push(swap);
        }
        if set.real_state() != expected {
            return Ok(false);
        }
        let journal = Journal {
            can_be_undone: summary.can_be_undone,
            kept_bytes: summary.replaced_bytes,
            head: set.premises.first().and_then(|head| fs::read_to_string(head).ok()),
            ..Journal::new(root, title, swaps)
        };
        self.begin(journal)?.carry_out(&sources).map(|()| true)
    }

    /// Applies a step's reversal and forgets the step, on the same condition as `apply`.
    pub fn undo(&self, step: &Step, reversal: &ChangeSet, expected: blake3::Hash) -> Result<bool> {
        let _alone = self.applying.lock();
        if !step.dir.exists() || reversal.real_state() != expected {
            return Ok(false);
        }
        let name = |path: &Path| path.file_name().map(|name| name.to_string_lossy().into_owned());
        let swaps = reversal
            .changes
            .iter()
            .map(|change| Ok(Swap { source: change.staged().and_then(name), ..Swap::new(change)? }));
        let journal = Journal {
            undoes: name(&step.dir),
            ..Journal::new(&step.journal.workspace, step.title(), swaps.collect::<Result<_>>()?)
        };
        self.begin(journal)?.carry_out(
            &reversal.changes.iter().map(|change| change.staged().map(Path::to_owned)).collect::<Vec<_>>(),
        )?;
        // With its old time, a restored source would look older than what was built from the change.
        let now = SystemTime::now();
        for change in reversal.changes.iter().filter(|change| change.staged().is_some()) {
            let is_source = |path: &Path| {
                path.strip_prefix(&step.journal.workspace)
                    .is_ok_and(|inside| inside.iter().all(|part| part != ".git" && Folder::named(part).is_none()))
            };
            files::visit_tree(&change.path, &mut |path, metadata| {
                if metadata.is_file() && is_source(path) {
                    let _ = fs::File::open(path).and_then(|file| file.set_modified(now));
                }
            });
        }
        Ok(true)
    }

    /// A workspace's steps, newest first.
    pub fn steps(&self, root: &Path) -> impl Iterator<Item = Result<Step>> + use<> {
        self.dirs(Some(root)).rev().filter(|dir| !dir.join("open").exists()).map(Step::load)
    }

    /// Oldest first.
    fn dirs(&self, root: Option<&Path>) -> impl DoubleEndedIterator<Item = PathBuf> + use<> {
        let (dirs, suffix) = (children(&self.dir).unwrap_or_default(), root.map(workspace_tag).unwrap_or_default());
        dirs.into_iter().filter(move |dir| dir.as_os_str().as_bytes().ends_with(suffix.as_bytes()))
    }

    /// Drops the oldest steps until the rest fit the limits.
    pub fn prune(&self, limits: &Limits) {
        let mut known = self.applying.lock();
        let earlier = std::mem::take(&mut *known);
        let oldest = SystemTime::now().checked_sub(Duration::from_secs(limits.undo_days.saturating_mul(24 * 3600)));
        let mut bytes = 0;
        for (newer, dir) in self.dirs(None).rev().enumerate() {
            let Ok(since) = dir.join(JOURNAL).metadata().and_then(|metadata| metadata.modified()) else { continue };
            let read = || {
                let Step { journal, .. } = Step::load(dir.clone()).ok()?;
                let bytes = if journal.can_be_undone { journal.kept_bytes } else { 0 };
                (journal.phase == Phase::Done).then_some(Kept { bytes, since })
            };
            // A step that was undone leaves its number to the next.
            let Some(kept) = earlier.get(&dir).copied().filter(|kept| kept.since == since).or_else(read) else {
                continue;
            };
            bytes += kept.bytes;
            if newer >= MOST_STEPS || bytes > limits.undo_bytes() || Some(since) < oldest {
                let _ = forget(&dir);
            } else {
                known.insert(dir, kept);
            }
        }
    }

    fn begin(&self, journal: Journal) -> Result<Step> {
        // Numbered rather than dated, so that the order survives a clock that is set back.
        let number = |dir: PathBuf| dir.file_name()?.to_str()?.split('-').next()?.parse::<u64>().ok();
        let next = self.dirs(None).filter_map(number).max().unwrap_or(0) + 1;
        let dir = self.dir.join(format!("{next:010}-{}", workspace_tag(&journal.workspace)));
        fs::create_dir_all(&dir)
            .and_then(|()| fs::write(dir.join("open"), ""))
            .context("cannot write to the undo store")?;
        fs::File::open(&self.dir)?.sync_all()?;
        Ok(Step::new(dir, journal))
    }
}

fn workspace_tag(root: &Path) -> String {
    blake3::hash(root.as_os_str().as_bytes()).to_hex()[..16].to_owned()
}
