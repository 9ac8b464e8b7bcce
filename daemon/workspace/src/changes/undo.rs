//! The undo store: a step for whatever a change replaced, within limits of age and size.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use devhelp_base::config::Limits;
use parking_lot::Mutex;

use super::apply::{self, Attempt, Conflicts};
use super::eviction::{self, Stored};
use super::files::{self, children, remove_tree, visit_tree};
use super::history::{self, Entry};
use super::journal::{Journal, Kind, Phase, Swap, Worth};
use super::provenance::Provenance;
use super::reversal::Reversal;
use super::step::{self, Step};
use super::{Change, ChangeSet, Summary, in_place, stamp};
use crate::folders::Folder;
use crate::git::GitDirs;
use crate::index::WorkspaceIndex;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// How long the record of what commands made outlives the last build in its workspace.
const MAX_RECORD_AGE: Duration = Duration::from_secs(90 * DAY.as_secs());

pub struct UndoStore {
    dir: PathBuf,
    /// For each workspace: the record of what commands made, and the backups for commands that write in place.
    pub(super) builds_dir: PathBuf,
    /// A workspace takes one change at a time, and never waits for another workspace. By its tag.
    locks: Mutex<HashMap<String, Arc<Mutex<()>>>>,
    /// The open steps of commands that are writing in place now.
    pub(super) guarding: Mutex<HashSet<PathBuf>>,
    /// By folder, so that pruning reads each journal once.
    stored: Mutex<HashMap<PathBuf, Stored>>,
}

/// What came of finishing a step that a killed daemon or a failure left open.
pub struct Recovered {
    pub workspace: PathBuf,
    pub title: String,
    pub conflicts: Conflicts,
}

impl UndoStore {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join("undo"),
            builds_dir: state_dir.join("builds"),
            locks: Mutex::default(),
            guarding: Mutex::default(),
            stored: Mutex::default(),
        }
    }

    /// Finishes or drops each open step, in one workspace or in all.
    pub fn recover(&self, root: Option<&Path>) -> Vec<Result<Recovered>> {
        let mut results = Vec::new();
        for dir in self.dirs(root) {
            let lock = self.lock_by_tag(tag_in(&dir));
            let _alone = lock.lock();
            if step::written_at(&dir).is_none() {
                let _ = remove_tree(&dir);
            } else if step::is_open(&dir) && !self.guarding.lock().contains(&dir) {
                match Step::load(dir) {
                    Ok(step) if step.has_its_workspace() => results.push(self.recover_step(step)),
                    // Its files would all seem to be gone. It waits for the volume or the folder to come back.
                    Ok(_) => {}
                    Err(error) => results.push(Err(error)),
                }
            }
        }
        results
    }

    fn recover_step(&self, mut step: Step) -> Result<Recovered> {
        let title = step.title().to_owned();
        let workspace = step.journal.workspace.clone();
        if step.journal.phase == Phase::Guarding {
            let backups = self.backups_of(&workspace);
            in_place::keep_backups(&mut step, &backups)?;
            return Ok(Recovered {
                workspace,
                title,
                conflicts: Conflicts::default(),
            });
        }
        let conflicts = step
            .recover()
            .with_context(|| format!("cannot finish the changes of `{title}`"))?;
        Ok(Recovered {
            workspace,
            title,
            conflicts,
        })
    }

    /// Applies approved changes as the step `id`, unless what they replace is no longer in the `expected` state.
    pub fn apply(&self, change: Approved, announce: impl FnOnce() -> Result<()>) -> Result<Attempt> {
        let Approved { root, set, summary, .. } = change;
        let lock = self.lock(root);
        let _alone = lock.lock();
        let mut journal = Journal {
            run: Some(change.id.to_owned()),
            summary: change.sentence.to_owned(),
            worth: if summary.replaces_only_build_folders {
                Worth::BuildFolder
            } else {
                Worth::Work
            },
            can_be_undone: summary.can_be_undone,
            kept_bytes: summary.replaced_bytes,
            head: set.head.as_ref().and_then(|head| fs::read_to_string(head).ok()),
            ..Journal::new(root, change.title, Kind::Approved)
        };
        for staged in set.changes.iter().filter_map(Change::staged) {
            apply::clean(staged)?;
        }
        journal.swaps = swaps_for(&journal, &set.changes)?;
        for swap in &mut journal.swaps {
            swap.had_users_work = summary.with_users_work.contains(&swap.path);
        }
        if set.real_state() != change.expected {
            return Ok(Attempt::Outdated);
        }
        self.begin(journal)?.carry_out(&sources(&set.changes), announce)
    }

    pub fn reversal(&self, step: &Step, index: &WorkspaceIndex) -> Reversal {
        step.reversal(&mut self.provenance(index))
    }

    /// Applies a step's reversal, which takes the step's place. With `keeps`, it can be taken back in its turn.
    pub fn take_back(
        &self,
        step: &Step,
        reversal: &Reversal,
        keeps: bool,
        announce: impl FnOnce() -> Result<()>,
    ) -> Result<Attempt> {
        let root = &step.journal.workspace;
        let changes = &reversal.set.changes;
        let lock = self.lock(root);
        let _alone = lock.lock();
        if step::written_at(&step.dir) != Some(step.time) {
            return Ok(Attempt::Outdated);
        }
        if !step.is_quiet() {
            changes.iter().for_each(|change| make_sources_new(change, root));
        }
        let mut journal = Journal {
            run: Some(step.id().to_owned()),
            is_undone: !step.journal.is_undone,
            summary: step.journal.summary.clone(),
            worth: if reversal.edited.is_empty() {
                step.journal.worth
            } else {
                Worth::Work
            },
            can_be_undone: keeps,
            kept_bytes: reversal.set.replaced_bytes(),
            undoes: step.dir.file_name().map(|name| name.to_string_lossy().into_owned()),
            head: step.journal.head.clone(),
            ..Journal::new(root, step.title(), step.journal.kind)
        };
        journal.swaps = swaps_for(&journal, changes)?;
        for (swap, change) in journal.swaps.iter_mut().zip(changes) {
            let source = change.staged().and_then(|kept| kept.strip_prefix(&step.dir).ok());
            swap.source = source.map(|source| source.to_string_lossy().into_owned());
            if let Some(reversed) = step.swap_over(&swap.path).map(|index| &step.journal.swaps[index]) {
                swap.had_users_work = reversed.had_users_work || !reversal.edited.is_empty();
                swap.is_disposable = reversed.is_disposable;
            }
        }
        if reversal.set.real_state() != reversal.state {
            return Ok(Attempt::Outdated);
        }
        self.begin(journal)?.carry_out(&sources(changes), announce)
    }

    /// Notes a command whose effects cannot be taken back, so that a later undo can say that they stand.
    pub fn note_lasting_run(&self, root: &Path, title: &str) -> Result<()> {
        let lock = self.lock(root);
        let _alone = lock.lock();
        let journal = Journal {
            can_be_undone: false,
            ..Journal::new(root, title, Kind::Lasting)
        };
        let mut step = Step::create(self.next_dir(root), journal).context("cannot write to the undo store")?;
        step.write_journal(Phase::Done, false)?;
        Ok(step.close()?)
    }

    /// A workspace's finished steps, newest first.
    pub fn steps(&self, root: &Path) -> impl Iterator<Item = Result<Step>> + use<> {
        self.dirs(Some(root))
            .rev()
            .filter(|dir| is_finished(dir))
            .map(Step::load)
    }

    /// Newest first. A step that cannot be read costs only itself, and its error is returned too.
    pub fn history(&self, root: &Path) -> (Vec<Entry>, Vec<anyhow::Error>) {
        let mut steps = Vec::new();
        let mut errors = Vec::new();
        for step in self.steps(root) {
            match step {
                Ok(step) => steps.push(step),
                Err(error) => errors.push(error),
            }
        }
        (history::entries(steps), errors)
    }

    /// The undos and redos after `time`, newest first.
    pub fn taken_back_since(&self, root: &Path, time: SystemTime) -> Vec<Entry> {
        let recent = self.dirs(Some(root)).rev().filter(|dir| is_finished(dir));
        let recent = recent.take_while(|dir| step::written_at(dir) >= Some(time));
        history::entries(
            recent
                .filter_map(|dir| Step::load(dir).ok())
                .filter(Step::takes_another_back)
                .collect(),
        )
    }

    /// Drops steps until the rest fit the limits.
    pub fn prune(&self, limits: &Limits) {
        let mut known = self.stored.lock();
        let earlier = std::mem::take(&mut *known);
        let mut steps = Vec::new();
        for dir in self.dirs(None).rev().filter(|dir| is_finished(dir)) {
            // A step that was undone leaves its number to the next.
            let unchanged = earlier
                .get(&dir)
                .filter(|stored| Some(stored.time) == step::written_at(&dir));
            steps.extend(unchanged.cloned().or_else(|| describe(dir)));
        }
        let max_age = DAY.saturating_mul(limits.undo_days.try_into().unwrap_or(u32::MAX));
        for dir in eviction::choose(&steps, limits.undo_bytes(), max_age, SystemTime::now()) {
            // A workspace that is busy keeps its steps until the next time.
            let lock = self.lock_by_tag(tag_in(&dir));
            let is_unlisted = lock.try_lock().is_some_and(|_alone| step::unlist(&dir).is_ok());
            if is_unlisted {
                let _ = remove_tree(&dir);
            }
        }
        self.prune_abandoned(max_age);
        known.extend(steps.into_iter().map(|stored| (stored.dir.clone(), stored)));
        self.prune_builds(max_age);
    }

    /// Drops the open steps whose workspace never came back.
    fn prune_abandoned(&self, max_age: Duration) {
        let is_old = |dir: &PathBuf| step::written_at(dir).and_then(|at| at.elapsed().ok()) > Some(max_age.max(DAY));
        let open = self.dirs(None).filter(|dir| step::is_open(dir) && is_old(dir));
        for step in open
            .filter_map(|dir| Step::load(dir).ok())
            .filter(|step| !step.has_its_workspace())
        {
            let _ = step.forget();
        }
    }

    fn prune_builds(&self, max_backup_age: Duration) {
        if !self.guarding.lock().is_empty() {
            return;
        }
        for path in children(&self.builds_dir).unwrap_or_default() {
            let age = path
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok()
                .and_then(|at| at.elapsed().ok());
            if age
                > Some(if path.is_dir() {
                    max_backup_age.max(DAY)
                } else {
                    MAX_RECORD_AGE
                })
            {
                let _ = remove_tree(&path);
            }
        }
    }

    pub fn provenance<'a>(&self, index: &'a WorkspaceIndex) -> Provenance<'a> {
        Provenance::new(
            index,
            self.builds_dir.join(format!("{}.made", workspace_tag(&index.root))),
        )
    }

    pub(super) fn backups_of(&self, root: &Path) -> PathBuf {
        self.builds_dir.join(format!("{}.backups", workspace_tag(root)))
    }

    pub(super) fn lock(&self, root: &Path) -> Arc<Mutex<()>> {
        self.lock_by_tag(&workspace_tag(root))
    }

    pub(super) fn lock_by_tag(&self, tag: &str) -> Arc<Mutex<()>> {
        self.locks.lock().entry(tag.to_owned()).or_default().clone()
    }

    /// Oldest first.
    pub(super) fn dirs(&self, root: Option<&Path>) -> impl DoubleEndedIterator<Item = PathBuf> + use<> {
        let tag = root.map(workspace_tag);
        let dirs = children(&self.dir).unwrap_or_default();
        dirs.into_iter()
            .filter(move |dir| tag.as_ref().is_none_or(|tag| tag == tag_in(dir)))
    }

    /// Numbered rather than dated, so that the order survives a clock that is set back.
    fn next_dir(&self, root: &Path) -> PathBuf {
        let number = |dir: PathBuf| dir.file_name()?.to_str()?.split('-').next()?.parse::<u64>().ok();
        let next = self.dirs(None).filter_map(number).max().unwrap_or(0) + 1;
        self.dir.join(format!("{next:010}-{}", workspace_tag(root)))
    }

    /// Call with the workspace's lock held.
    pub(super) fn begin(&self, journal: Journal) -> Result<Step> {
        let step =
            Step::create(self.next_dir(&journal.workspace), journal).context("cannot write to the undo store")?;
        fs::File::open(&self.dir)?.sync_all()?;
        Ok(step)
    }
}

/// Changes that have a yes.
#[derive(Clone, Copy)]
pub struct Approved<'a> {
    pub root: &'a Path,
    pub id: &'a str,
    pub title: &'a str,
    /// The summary as it may be stored.
    pub sentence: &'a str,
    pub set: &'a ChangeSet,
    pub summary: &'a Summary,
    /// The set's `real_state` when the yes was asked for.
    pub expected: blake3::Hash,
}

pub(super) fn swaps_for(journal: &Journal, changes: &[Change]) -> Result<Vec<Swap>> {
    let git = GitDirs::of(&journal.workspace);
    let mut swaps = Vec::new();
    for change in changes {
        let inside = change.path.strip_prefix(&journal.workspace).unwrap_or(Path::new(""));
        let is_generated = journal.kind == Kind::Quiet || inside.iter().any(|part| Folder::named(part).is_some());
        let left = match change.staged() {
            Some(staged) if is_generated => Some(stamp::of_sizes_and_times(staged)),
            Some(staged) => Some(stamp::of_content(staged, &change.path, git.as_ref())),
            None => None,
        };
        swaps.push(Swap {
            left,
            ..Swap::new(change)?
        });
    }
    Ok(swaps)
}

pub(super) fn sources(changes: &[Change]) -> Vec<Option<PathBuf>> {
    changes
        .iter()
        .map(|change| change.staged().map(Path::to_owned))
        .collect()
}

/// With its old time, a restored source would look older than what was built from the change.
fn make_sources_new(change: &Change, root: &Path) {
    let Some(kept) = change.staged() else { return };
    let now = SystemTime::now();
    visit_tree(kept, &mut |file, metadata| {
        let (Ok(above), Ok(inside)) = (change.path.strip_prefix(root), file.strip_prefix(kept)) else {
            return;
        };
        let is_source = above
            .iter()
            .chain(inside)
            .all(|part| part != ".git" && Folder::named(part).is_none());
        if metadata.is_file() && is_source {
            let _ = files::set_time(file, now);
        }
    });
}

fn describe(dir: PathBuf) -> Option<Stored> {
    let Ok(step) = Step::load(dir.clone()) else {
        // All that is known of it is its age.
        return Some(Stored {
            run: String::new(),
            kind: Kind::Approved,
            worth: Worth::Work,
            bytes: 0,
            time: step::written_at(&dir)?,
            dir,
        });
    };
    let bytes = if step.journal.can_be_undone {
        step.journal.kept_bytes
    } else {
        0
    };
    Some(Stored {
        run: step.id().to_owned(),
        kind: step.journal.kind,
        worth: step.journal.worth,
        bytes,
        time: step.time,
        dir: step.dir,
    })
}

fn is_finished(dir: &Path) -> bool {
    step::written_at(dir).is_some() && !step::is_open(dir)
}

pub(super) fn workspace_tag(root: &Path) -> String {
    blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex()[..16].to_owned()
}

pub(super) fn tag_in(step_dir: &Path) -> &str {
    let name = step_dir.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.rsplit('-').next().unwrap_or_default()
}
