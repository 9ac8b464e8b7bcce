//! Summarises what a change set would do, and decides whether it needs an approval of its own.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::effect::{Direction, Effect, FileAction};
use super::git_effects::{GitFileEffect, git_effects};
use super::lists::{labels_for, listed};
use super::lost_work::{LossKind, Uncommitted, lost_work_effects, uncommitted_under};
use super::staged_work::{StagedFile, lost_staged_files};
use crate::changes::disk::files::any_in_tree;
use crate::changes::{Change, ChangeSet, inside_git};
use crate::folders::Folder;
use crate::git::GitDirs;
use crate::index::WorkspaceIndex;
use crate::root::Workspace;
use crate::tasks;

pub struct Summary {
    /// Each line completes "The command …", as in `deletes src/old.rs`.
    pub lines: Vec<String>,
    /// If a standing approval of file changes does not cover this set, the reason.
    pub why_explicit_yes: Option<&'static str>,
    /// A warning that the caller adds to the question.
    pub caution: Option<String>,
    /// See [`ChangeSet::were_put_back`].
    pub were_reverted: bool,
    pub can_be_undone: bool,
    pub replaced_bytes: u64,
    /// If the caller sets this, a full undo store evicts the step before any step that holds sources.
    pub replaces_only_build_folders: bool,
    /// The changed paths that hold uncommitted work of the user's, or may receive it.
    pub(crate) paths_with_users_work: HashSet<PathBuf>,
    /// Whether the set loses uncommitted work or git's data, or changes what devhelp may do.
    endangers_work: bool,
    deletes_files: bool,
    effects: Vec<Effect>,
}

impl Summary {
    /// `undo_bytes` is the most that the undo store may save for one change.
    pub fn new(set: &ChangeSet, workspace: &Workspace, uncommitted: &Uncommitted, undo_bytes: u64) -> Self {
        let git = GitDirs::of(&workspace.root);
        let (in_git, in_tree): (Vec<&Change>, Vec<&Change>) = set
            .changes
            .iter()
            .partition(|change| inside_git(&change.path, &workspace.root, git.as_ref()).is_some());

        let mut effects = file_effects(&in_tree, workspace);
        let lost_work = lost_work_effects(set, &in_tree, workspace, uncommitted, git.as_ref());
        let loses_work = !lost_work.is_empty();
        effects.extend(lost_work);
        effects.extend(broken_hard_links(&in_tree, workspace));
        effects.extend(git_effects(&in_git, workspace, git.as_ref()));

        let replaced_bytes = set.replaced_bytes();
        let can_be_undone = replaced_bytes <= undo_bytes;
        let changes_git = !in_git.is_empty() || in_tree.iter().any(|change| affects_nested_repository(change));
        let changes_task_file = in_tree.iter().any(|change| change.path.ends_with(tasks::TASK_FILE));
        // Hook managers and submodules add their settings to git's config.
        let replaces_git_data = in_git
            .iter()
            .any(|change| change.replaces() && !change.path.ends_with("config"));
        let why_explicit_yes = if loses_work {
            Some("it discards uncommitted work")
        } else if changes_git {
            Some("it changes .git")
        } else if changes_task_file {
            Some("it changes devhelp.toml")
        } else if !can_be_undone {
            Some("it cannot be undone")
        } else {
            None
        };

        Self {
            lines: phrases(&effects, Direction::Forward),
            why_explicit_yes,
            caution: None,
            were_reverted: set.were_reverted,
            can_be_undone,
            replaced_bytes,
            replaces_only_build_folders: false,
            paths_with_users_work: paths_with_users_work(&in_tree, &in_git, uncommitted),
            endangers_work: loses_work || replaces_git_data || changes_task_file || replaces_repository(&in_tree),
            deletes_files: in_tree.iter().any(|change| change.deletes()),
            effects,
        }
    }

    /// `staged` lists what git's index has and `HEAD` does not.
    pub fn add_lost_staged_work(&mut self, set: &ChangeSet, staged: &[StagedFile], index: &WorkspaceIndex) {
        let lost = lost_staged_files(set, staged, index);
        if lost.is_empty() {
            return;
        }
        let names = lost
            .iter()
            .map(|path| index.relative(path).to_string_lossy().into_owned())
            .collect();
        let effect = Effect::LostWork {
            kind: LossKind::Staged,
            names,
        };
        self.lines.push(effect.phrase(Direction::Forward));
        self.effects.push(effect);
        self.why_explicit_yes = Some("it discards uncommitted work");
        self.endangers_work = true;
    }

    /// Whether the set only creates files, edits committed ones such as a lockfile, or replaces what a tool made.
    pub fn loses_nothing(&self) -> bool {
        !self.endangers_work && (self.replaces_only_build_folders || (self.can_be_undone && !self.deletes_files))
    }

    /// The lines about what would be lost: uncommitted work, and git's references, stashes and history.
    pub fn losses(&self) -> Vec<String> {
        let losses = self.effects.iter().filter(|effect| effect.is_loss());
        losses.map(|effect| effect.phrase(Direction::Forward)).collect()
    }

    /// The lines about files, without [`Self::losses`] and [`Self::side_effects`].
    pub fn file_changes(&self) -> Vec<String> {
        let files = self
            .effects
            .iter()
            .filter(|effect| matches!(effect, Effect::Files { .. }));
        files.map(|effect| effect.phrase(Direction::Forward)).collect()
    }

    /// The lines that neither a list of the files nor [`Self::losses`] tells. Git's bookkeeping is left out.
    pub fn side_effects(&self) -> Vec<String> {
        let moves_reference = self.effects.iter().any(|effect| matches!(effect, Effect::Reference(_)));
        let is_told = |effect: &&Effect| match effect {
            Effect::Files { .. } => false,
            Effect::GitFiles { effect, .. } => *effect != GitFileEffect::Routine,
            Effect::GitIndex => !moves_reference,
            _ => true,
        };
        let others = self.effects.iter().filter(|effect| !effect.is_loss()).filter(is_told);
        others.map(|effect| effect.phrase(Direction::Forward)).collect()
    }

    pub fn sentence(&self) -> String {
        self.lines.join("; ")
    }

    /// Like [`Self::sentence`], for changes that take earlier changes back.
    pub fn undo_sentence(&self) -> String {
        if self.effects.is_empty() {
            return "changes nothing".to_owned();
        }
        phrases(&self.effects, Direction::Reverse).join("; ")
    }
}

fn phrases(effects: &[Effect], direction: Direction) -> Vec<String> {
    effects.iter().map(|effect| effect.phrase(direction)).collect()
}

fn file_effects(changes: &[&Change], workspace: &Workspace) -> Vec<Effect> {
    let mut by_action = BTreeMap::<FileAction, Vec<&Change>>::new();
    for change in changes {
        by_action.entry(FileAction::of(change)).or_default().push(change);
    }

    let mut effects = Vec::new();
    for (action, changes) in by_action {
        let labels = labels_for(&changes, workspace);
        effects.push(Effect::Files { action, labels });
    }
    effects
}

fn paths_with_users_work(in_tree: &[&Change], in_git: &[&Change], uncommitted: &Uncommitted) -> HashSet<PathBuf> {
    let mut paths = HashSet::new();
    let mut deletes_work = false;
    for change in in_tree {
        if change.replaces() && uncommitted_under(&change.path, uncommitted).next().is_some() {
            paths.insert(change.path.clone());
            deletes_work |= change.deletes();
        }
    }

    // Deleted work may have been moved to any other changed path, and git may have brought work back from a stash.
    if deletes_work || !in_git.is_empty() {
        paths.extend(in_tree.iter().map(|change| change.path.clone()));
    }
    paths
}

/// A file is changed by replacing it, so its other hard links keep the old content. Build and dependency folders are
/// not reported, since package managers create hard links on purpose.
fn broken_hard_links(changes: &[&Change], workspace: &Workspace) -> Option<Effect> {
    let mut names = Vec::new();
    for change in changes {
        if FileAction::of(change) != FileAction::Modify || !has_hard_links(&change.path) {
            continue;
        }
        let name = workspace.relative(&change.path);
        let is_generated = Path::new(&name).iter().any(|part| Folder::named(part).is_some());
        if !is_generated {
            names.push(name);
        }
    }

    if names.is_empty() {
        return None;
    }
    Some(Effect::BrokenHardLinks { names })
}

fn has_hard_links(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.nlink() > 1)
}

/// A new nested repository brings hooks and config of its own, and deleting one loses its history.
fn affects_nested_repository(change: &Change) -> bool {
    change.staged().is_some_and(contains_git_dir) || replaces_repository(&[change])
}

fn replaces_repository(changes: &[&Change]) -> bool {
    changes
        .iter()
        .any(|change| change.replaces() && contains_git_dir(&change.path))
}

fn contains_git_dir(tree: &Path) -> bool {
    any_in_tree(tree, |path, _| path.ends_with(".git"))
}

/// Says what a run did to the files that its quiet step saves.
pub fn summarize_quiet_step(changes: &[Change], root: &Path) -> String {
    let mut deleted = Vec::new();
    let mut replaced = Vec::new();
    for change in changes {
        let relative = change.path.strip_prefix(root).unwrap_or(&change.path);
        let name = relative.display().to_string();
        if change.deletes() {
            deleted.push(name);
        } else {
            replaced.push(name);
        }
    }

    let mut phrases = Vec::new();
    if !deleted.is_empty() {
        phrases.push(format!("deletes {}", listed(&deleted)));
    }
    if !replaced.is_empty() {
        phrases.push(format!("replaces {}", listed(&replaced)));
    }
    phrases.join("; ")
}
