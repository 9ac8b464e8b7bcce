//! What a draft knows beside its files.
//!
//! This is stored with the draft. Never rename or remove a field, and give a new one a default.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::base::Base;
use crate::changes::disk::files::{exchange, remove_tree};

const STATE_FILE: &str = "state.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DraftState {
    /// When the draft's first step began, by the file system's clock.
    pub(super) started: Option<SystemTime>,
    /// Whether a step has changed more than build output.
    pub has_changes: bool,
    /// The changed paths that no question has shown yet, relative to the workspace.
    pub unseen: BTreeSet<String>,
    /// Whether the build output may hold a model's code that no question has mentioned.
    pub has_unseen_output: bool,
    pub checks: Vec<CheckRun>,
    /// The secret files that only the draft has, relative to the workspace. Commands treat them like real ones.
    pub secrets: BTreeSet<String>,
    /// Whether the draft may hold only a part of one command's changes, after a crash or an error.
    pub has_partial_step: bool,
    /// The real directories whose mode or owner a step has changed, relative to the workspace.
    pub(super) changed_dirs: BTreeSet<String>,
    /// Where each layer's real directory was when the bases were stored.
    pub(super) roots: Vec<String>,
    /// The files that now hold edits of the user's too, relative to the workspace.
    pub merged: BTreeSet<String>,
    /// What the model wrote with `edit` or `write`, relative to the workspace. That is never mere build output.
    pub(super) edited: BTreeSet<String>,
    /// Whether the build output may stem from sources that the draft no longer has.
    pub(super) has_outdated_output: bool,
    /// For each path that the draft covers, what was really there when it began to.
    #[serde(with = "as_list")]
    pub(super) bases: BTreeMap<PathBuf, Base>,
}

/// The latest run of a task in the draft.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckRun {
    pub name: String,
    pub passed: bool,
    /// Whether the draft's files are still those that it ran on.
    pub is_current: bool,
}

impl DraftState {
    /// With no known start, every real file counts as changed since, which can only add a question.
    pub fn started(&self) -> SystemTime {
        self.started.unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// How many files and new folders the steps have changed, without build output and git's data.
    pub fn changed_paths(&self) -> usize {
        let is_gits = |path: &Path| path.iter().any(|name| name == ".git");
        self.bases.keys().filter(|path| !is_gits(path)).count()
    }

    pub fn has_unseen_content(&self) -> bool {
        self.has_unseen_output || !self.unseen.is_empty()
    }

    pub fn mark_seen(&mut self) {
        self.unseen.clear();
        self.has_unseen_output = false;
    }

    pub fn record_check(&mut self, run: CheckRun) {
        self.checks.retain(|check| check.name != run.name);
        self.checks.push(run);
    }

    pub(super) fn outdate_checks(&mut self) {
        for check in &mut self.checks {
            check.is_current = false;
        }
    }

    /// Whether the model has edited the file at the `relative` path, or any file below it.
    pub(super) fn has_edit_at(&self, relative: &Path) -> bool {
        self.edited.iter().any(|edited| Path::new(edited).starts_with(relative))
    }

    /// Forgets the bases at and below `path`.
    pub(super) fn forget_bases(&mut self, path: &Path) {
        let below = self.bases.range(path.to_owned()..).map(|(known, _)| known);
        let forgotten: Vec<PathBuf> = below.take_while(|known| known.starts_with(path)).cloned().collect();
        for known in forgotten {
            self.bases.remove(&known);
        }
    }

    /// Follows a repository that was moved or renamed. `roots` are the real directories of the draft's layers.
    pub(super) fn move_to<'a>(&mut self, roots: impl Iterator<Item = &'a Path> + Clone) {
        let names = roots.clone().map(|root| root.to_string_lossy().into_owned()).collect();
        let old_roots = std::mem::replace(&mut self.roots, names);
        if old_roots == self.roots {
            return;
        }
        for (path, base) in std::mem::take(&mut self.bases) {
            let mut pairs = old_roots.iter().zip(roots.clone());
            let moved = pairs.find_map(|(old, new)| Some(new.join(path.strip_prefix(old).ok()?)));
            self.bases.insert(moved.unwrap_or(path), base);
        }
    }

    pub(super) fn load(dir: &Path) -> io::Result<Self> {
        match fs::read(dir.join(STATE_FILE)) {
            // A power cut can leave the file empty. Then nothing is known, and nothing has been seen.
            Ok(bytes) => Ok(serde_json::from_slice(&bytes).unwrap_or(Self {
                has_changes: true,
                has_unseen_output: true,
                started: Some(SystemTime::UNIX_EPOCH),
                ..Self::default()
            })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn save(&self, dir: &Path) -> io::Result<()> {
        let new = dir.join("state.new");
        let path = dir.join(STATE_FILE);
        fs::write(&new, serde_json::to_vec(self)?)?;
        // On ext4, renaming over a file first writes the new one to disk, which would take most of an edit's time.
        exchange(&new, &path).or_else(|_| fs::rename(&new, &path))?;
        remove_tree(&new)
    }
}

/// JSON's keys must be text, and a path need not be.
mod as_list {
    use std::collections::BTreeMap;
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Base;

    #[derive(Serialize, Deserialize)]
    struct Entry(#[serde(with = "crate::changes::any_path")] PathBuf, Base);

    pub fn serialize<S: Serializer>(bases: &BTreeMap<PathBuf, Base>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(bases.iter().map(|(path, base)| Entry(path.clone(), base.clone())))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<PathBuf, Base>, D::Error> {
        let entries = Vec::<Entry>::deserialize(deserializer)?;
        Ok(entries.into_iter().map(|Entry(path, base)| (path, base)).collect())
    }
}
