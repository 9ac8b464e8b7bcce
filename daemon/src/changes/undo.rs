//! The undo store: for each approved change, a journal and whatever the change replaced.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::files::{self, children, exists, remove_tree};
use super::{Change, ChangeSet, New, Summary, apply, inside_git, stamp};
use crate::config::Limits;
use crate::survey::{Folder, GitDirs};

const FORMAT: u32 = 1;
const JOURNAL: &str = "journal.json";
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

pub struct Step {
    pub(super) dir: PathBuf,
    pub(super) journal: Journal,
    by_path: OnceLock<HashMap<PathBuf, usize>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    format: u32,
    pub id: String,
    pub phase: Phase,
    #[serde(with = "any_path")]
    workspace: PathBuf,
    /// The command or tool that made the change.
    title: String,
    pub can_be_undone: bool,
    kept_bytes: u64,
    /// For an undo: the name of the step that it takes back.
    undoes: Option<String>,
    /// For a change to git's data: what was checked out.
    head: Option<String>,
    pub swaps: Vec<Swap>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    Staging,
    Swapping,
    Settling,
    Done,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Swap {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub action: Action,
    /// A digest of what the change put there.
    left: Option<String>,
    /// The file held uncommitted work of the user's before the change.
    had_users_work: bool,
    /// For an undo: the name under which the undone step keeps this content.
    source: Option<String>,
    #[serde(skip)]
    is_as_left: OnceLock<bool>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    Put,
    Delete,
    Mode { from: u32, to: u32 },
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
        Ok(Step { dir, journal, by_path: OnceLock::new() })
    }
}

impl Step {
    fn load(dir: PathBuf) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice::<Journal>(&fs::read(dir.join(JOURNAL))?)?);
        let journal = read().with_context(|| format!("cannot read the undo step {}", dir.display()))?;
        ensure!(journal.format <= FORMAT, "the undo step {} is from a newer devhelp. Upgrade to use it", dir.display());
        Ok(Self { dir, journal, by_path: OnceLock::new() })
    }

    pub fn title(&self) -> &str {
        &self.journal.title
    }

    pub fn can_be_undone(&self) -> bool {
        self.journal.can_be_undone
    }

    /// The changes that take this step back, the state of what they replace, and the paths that have changed since.
    pub fn reversal(&self) -> (ChangeSet, blake3::Hash, Vec<PathBuf>) {
        let (root, mut set, mut edited) = (&self.journal.workspace, ChangeSet::default(), Vec::new());
        let git = GitDirs::of(root);
        for (index, swap) in self.journal.swaps.iter().enumerate() {
            let (path, kept) = (swap.path.clone(), self.kept(index));
            // Later commits may rest on an object, and one that nothing uses does no harm.
            if !exists(&kept)
                && inside_git(&path, root, git.as_ref()).is_some_and(|inside| inside.starts_with("objects"))
            {
                continue;
            }
            let existed = exists(&path);
            let new = match swap.action {
                Action::Mode { from, .. } if path.is_dir() && !path.is_symlink() => New::Mode(from),
                Action::Mode { .. } => continue,
                _ if exists(&kept) => New::Content(kept),
                _ if existed => New::Nothing,
                _ => continue,
            };
            let through_link =
                path.parent().is_some_and(|parent| parent.canonicalize().is_ok_and(|real| real != parent));
            let was_removed = !existed && matches!(swap.action, Action::Put);
            if through_link
                || was_removed
                || (existed && !matches!(new, New::Mode(_)) && !swap.is_as_left(git.as_ref()))
            {
                edited.push(path.clone());
            }
            set.changes.push(Change { path, existed, new });
        }
        let head = git
            .as_ref()
            .map(|git| git.own.join("HEAD"))
            .filter(|head| set.changes.iter().all(|change| change.path != *head));
        edited.extend(head.filter(|head| {
            self.journal.head.as_ref().is_some_and(|then| fs::read_to_string(head).ok().as_ref() != Some(then))
        }));
        let state = set.real_state();
        (set, state, edited)
    }

    /// If this step left `path` as it is now, whether the user's own work was in it.
    pub fn had_users_work(&self, path: &Path) -> Option<bool> {
        let swaps = &self.journal.swaps;
        let replacing = || swaps.iter().enumerate().filter(|(_, swap)| !matches!(swap.action, Action::Mode { .. }));
        let by_path = self.by_path.get_or_init(|| replacing().map(|(at, swap)| (swap.path.clone(), at)).collect());
        let swap = &swaps[*path.ancestors().find_map(|above| by_path.get(above))?];
        Some(swap.had_users_work || !swap.is_as_left(None))
    }

    pub fn forget(&self) -> Result<()> {
        forget(&self.dir)
    }

    pub(super) fn kept(&self, index: usize) -> PathBuf {
        self.dir.join(index.to_string())
    }

    pub(super) fn source_in_undone_step(&self, swap: &Swap) -> Option<PathBuf> {
        Some(self.dir.with_file_name(self.journal.undoes.as_ref()?).join(swap.source.as_ref()?))
    }

    pub(super) fn save(&mut self, phase: Phase) -> Result<()> {
        let earlier = std::mem::replace(&mut self.journal.phase, phase);
        let write = || {
            let mut file = fs::File::create(self.dir.join("journal.new"))?;
            file.write_all(&serde_json::to_vec(&self.journal)?)?;
            file.sync_all()?;
            fs::rename(self.dir.join("journal.new"), self.dir.join(JOURNAL))?;
            fs::File::open(&self.dir)?.sync_all()
        };
        write().inspect_err(|_| self.journal.phase = earlier).context("cannot write to the undo store")
    }

    pub(super) fn conclude(&mut self) -> Result<()> {
        let Some(undone) = &self.journal.undoes else {
            self.save(Phase::Done)?;
            return Ok(remove_tree(&self.dir.join("open"))?);
        };
        remove_tree(&self.dir.with_file_name(undone))?;
        self.forget()
    }
}

impl Journal {
    fn new(workspace: &Path, title: &str, swaps: Vec<Swap>) -> Self {
        let (id, workspace, title) = (crate::new_id(), workspace.to_owned(), title.to_owned());
        Self {
            format: FORMAT,
            id,
            phase: Phase::Staging,
            workspace,
            title,
            can_be_undone: false,
            kept_bytes: 0,
            undoes: None,
            head: None,
            swaps,
        }
    }
}

impl Swap {
    fn new(change: &Change) -> Result<Self> {
        let action = match change.new {
            New::Nothing => Action::Delete,
            New::Content(_) => Action::Put,
            New::Mode(to) => Action::Mode { from: files::mode(&change.path.symlink_metadata()?), to },
        };
        Ok(Self {
            path: change.path.clone(),
            action,
            left: None,
            had_users_work: false,
            source: None,
            is_as_left: OnceLock::new(),
        })
    }

    fn is_as_left(&self, git: Option<&GitDirs>) -> bool {
        *self.is_as_left.get_or_init(|| {
            self.left.as_ref().is_some_and(|left| *left == stamp::of_content(&self.path, &self.path, git))
        })
    }
}

fn forget(step: &Path) -> Result<()> {
    // Without its journal, a half-removed step is cleared away at the next start.
    fs::write(step.join("open"), "").and_then(|()| fs::remove_file(step.join(JOURNAL)))?;
    Ok(remove_tree(step)?)
}

fn workspace_tag(root: &Path) -> String {
    blake3::hash(root.as_os_str().as_bytes()).to_hex()[..16].to_owned()
}

/// A path as a string, or as its bytes where it is not UTF-8.
mod any_path {
    use super::*;

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.to_str()
            .map_or_else(|| serde_json::Value::from(path.as_os_str().as_bytes()), Into::into)
            .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Ok(text.into()),
            bytes => {
                Vec::deserialize(bytes).map(|bytes| OsString::from_vec(bytes).into()).map_err(serde::de::Error::custom)
            }
        }
    }
}
