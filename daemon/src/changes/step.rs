//! One step of undo: a journal, and whatever its change replaced.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::files::{self, exists, remove_tree};
use super::{Change, ChangeSet, New, inside_git, stamp};
use crate::survey::GitDirs;

const FORMAT: u32 = 1;
pub(super) const JOURNAL: &str = "journal.json";

pub struct Step {
    pub(super) dir: PathBuf,
    pub(super) journal: Journal,
    by_path: OnceLock<HashMap<PathBuf, usize>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    pub format: u32,
    pub id: String,
    pub phase: Phase,
    #[serde(with = "any_path")]
    pub workspace: PathBuf,
    /// The command or tool that made the change.
    pub title: String,
    pub can_be_undone: bool,
    pub kept_bytes: u64,
    /// For an undo: the name of the step that it takes back.
    pub undoes: Option<String>,
    /// For a change to git's data: what was checked out.
    pub head: Option<String>,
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
    pub left: Option<String>,
    /// The file held uncommitted work of the user's before the change.
    pub had_users_work: bool,
    /// For an undo: the name under which the undone step keeps this content.
    pub source: Option<String>,
    #[serde(skip)]
    pub is_as_left: OnceLock<bool>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    Put,
    Delete,
    Mode { from: u32, to: u32 },
}

impl Step {
    pub(super) fn new(dir: PathBuf, journal: Journal) -> Self {
        Self { dir, journal, by_path: OnceLock::new() }
    }

    pub(super) fn load(dir: PathBuf) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice::<Journal>(&fs::read(dir.join(JOURNAL))?)?);
        let journal = read().with_context(|| format!("cannot read the undo step {}", dir.display()))?;
        ensure!(journal.format <= FORMAT, "the undo step {} is from a newer devhelp. Upgrade to use it", dir.display());
        Ok(Self::new(dir, journal))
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
    pub fn new(workspace: &Path, title: &str, swaps: Vec<Swap>) -> Self {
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
    pub fn new(change: &Change) -> Result<Self> {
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

pub(super) fn forget(step: &Path) -> Result<()> {
    // Without its journal, a half-removed step is cleared away at the next start.
    fs::write(step.join("open"), "").and_then(|()| fs::remove_file(step.join(JOURNAL)))?;
    Ok(remove_tree(step)?)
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
