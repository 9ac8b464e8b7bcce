//! Compares git's references and stashes before and after a change set.
//!
//! The files are parsed here because git cannot read a tree that does not exist yet. References in the reftable
//! format are not read.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use devhelp_base::files::read_text;

use crate::changes::Change;
use crate::changes::disk::files::{join_relative, visit_tree};
use crate::git::GitDirs;

const STASH_REF: &str = "refs/stash";
const MAX_LOG_MESSAGE_CHARS: usize = 100;

/// The content of a reference: an object id, or `ref: ` and the name of another reference.
pub type RefTarget = String;

/// Each `name` is a full reference name, such as `refs/heads/main`.
pub enum RefChange {
    DropStash {
        message: String,
    },
    Delete {
        name: String,
        from: RefTarget,
    },
    Move {
        name: String,
        from: RefTarget,
        to: RefTarget,
        /// The latest message in the reference's log.
        reason: Option<String>,
    },
    Create {
        name: String,
        to: RefTarget,
    },
    AddStash {
        message: String,
    },
}

/// A summary counts the changes that it does not list in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RefChangeKind {
    DropStash,
    Delete,
    Move,
    Create,
    AddStash,
}

impl RefChange {
    pub fn kind(&self) -> RefChangeKind {
        match self {
            Self::DropStash { .. } => RefChangeKind::DropStash,
            Self::Delete { .. } => RefChangeKind::Delete,
            Self::Move { .. } => RefChangeKind::Move,
            Self::Create { .. } => RefChangeKind::Create,
            Self::AddStash { .. } => RefChangeKind::AddStash,
        }
    }
}

/// What `changes` do to the references, in order of name, and then to the stashes.
pub fn reference_changes(git: &GitDirs, changes: &[&Change]) -> Vec<RefChange> {
    let before = GitFiles::after(git, &[]);
    let after = GitFiles::after(git, changes);
    let old_references = before.references();
    let new_references = after.references();
    let names: BTreeSet<&String> = old_references.keys().chain(new_references.keys()).collect();

    let mut ref_changes = Vec::new();
    for name in names.into_iter().filter(|name| *name != STASH_REF).cloned() {
        let old_target = old_references.get(&name).cloned();
        let new_target = new_references.get(&name).cloned();
        match (old_target, new_target) {
            (Some(from), None) => ref_changes.push(RefChange::Delete { name, from }),
            (None, Some(to)) => ref_changes.push(RefChange::Create { name, to }),
            (Some(from), Some(to)) if from != to => {
                let reason = after.log(&name).pop().map(|entry| entry.message);
                ref_changes.push(RefChange::Move { name, from, to, reason });
            }
            _ => {}
        }
    }

    // Each entry in the stash reference's log is one stash.
    let old_stashes = before.log(STASH_REF);
    let new_stashes = after.log(STASH_REF);
    for message in messages_missing_from(&old_stashes, &new_stashes) {
        ref_changes.push(RefChange::DropStash { message });
    }
    for message in messages_missing_from(&new_stashes, &old_stashes) {
        ref_changes.push(RefChange::AddStash { message });
    }
    ref_changes
}

/// The commit that `changes` leave `HEAD` at, if git itself rewrote the files on the way: by a switch, a reset, a merge or
/// a stash. Without the rest of git's data, those files would undo the user's work.
pub fn head_after_rewriting_files(git: &GitDirs, changes: &[&Change]) -> Option<String> {
    let old_log = GitFiles::after(git, &[]).log("HEAD");
    let new_log = GitFiles::after(git, changes).log("HEAD");
    // The user's log may have grown meanwhile too.
    let shared = old_log.iter().zip(&new_log).take_while(|(old, new)| old == new).count();
    let has_moved = new_log[shared..]
        .iter()
        .any(|entry| entry.has_moved && !entry.message.starts_with("commit"));
    let has_stashed = reference_changes(git, changes)
        .iter()
        .any(|change| change.kind() == RefChangeKind::AddStash);
    (has_moved || has_stashed).then(|| new_log.last().map_or_else(String::new, |entry| entry.commit.clone()))
}

/// The messages of the `entries` whose commits are not in `others`.
fn messages_missing_from(entries: &[LogEntry], others: &[LogEntry]) -> Vec<String> {
    entries
        .iter()
        .filter(|entry| others.iter().all(|other| other.commit != entry.commit))
        .map(|entry| entry.message.clone())
        .collect()
}

/// A line of a reference's log.
#[derive(PartialEq, Eq)]
struct LogEntry {
    has_moved: bool,
    /// The commit that the reference moved to.
    commit: String,
    message: String,
}

impl LogEntry {
    /// The format is `<old id> <new id> <author and time>\t<message>`.
    fn parse(line: &str) -> Option<Self> {
        let commit = line.split(' ').nth(1)?;
        let (_, message) = line.split_once('\t')?;
        Some(Self {
            has_moved: !line.starts_with(commit),
            commit: commit.to_owned(),
            message: message.chars().take(MAX_LOG_MESSAGE_CHARS).collect(),
        })
    }
}

/// A view of git's files as they would be after some changes.
pub struct GitFiles<'a> {
    git: &'a GitDirs,
    change_by_path: HashMap<&'a Path, &'a Change>,
}

impl<'a> GitFiles<'a> {
    pub fn after(git: &'a GitDirs, changes: &[&'a Change]) -> Self {
        let change_by_path = changes
            .iter()
            .filter(|change| !change.only_sets_attributes())
            .map(|change| (change.path.as_path(), *change))
            .collect();
        Self { git, change_by_path }
    }

    /// Where the content of `path` can be read, or `None` if the changes delete it.
    pub fn locate(&self, path: &Path) -> Option<PathBuf> {
        let Some(change) = path.ancestors().find_map(|ancestor| self.change_by_path.get(ancestor)) else {
            return Some(path.to_owned());
        };
        let relative = path.strip_prefix(&change.path).ok()?;
        Some(join_relative(change.staged()?, relative))
    }

    /// What each reference and each stash points to.
    pub fn tips(&self) -> Vec<RefTarget> {
        let stashes = self.log(STASH_REF).into_iter().map(|entry| entry.commit);
        self.references().into_values().chain(stashes).collect()
    }

    fn read(&self, path: &Path) -> Option<String> {
        let location = self.locate(path)?;
        if location.is_symlink() {
            return None;
        }
        read_text(&location).ok()
    }

    /// Every reference by name, including `HEAD`. A loose reference overrides a packed one.
    fn references(&self) -> BTreeMap<String, RefTarget> {
        let mut references = self.packed_references();
        for path in self.loose_reference_paths() {
            if let Ok(relative) = path.strip_prefix(&self.git.common)
                && let Some(name) = relative.to_str()
                && let Some(target) = self.read(&path)
            {
                references.insert(name.to_owned(), target.trim().to_owned());
            }
        }
        if let Some(target) = self.read(&self.git.own.join("HEAD")) {
            references.insert("HEAD".to_owned(), target.trim().to_owned());
        }
        references
    }

    fn packed_references(&self) -> BTreeMap<String, RefTarget> {
        let text = self.read(&self.git.common.join("packed-refs")).unwrap_or_default();
        // `#` starts the header, and `^` the commit that an annotated tag points to.
        text.lines()
            .filter(|line| !line.starts_with(['#', '^']))
            .filter_map(|line| line.split_once(' '))
            .map(|(id, name)| (name.to_owned(), id.to_owned()))
            .collect()
    }

    /// The paths under `refs/` that exist now, or that the changes create.
    fn loose_reference_paths(&self) -> Vec<PathBuf> {
        let refs_dir = self.git.common.join("refs");
        let mut trees: Vec<&Path> = self.change_by_path.keys().copied().collect();
        trees.retain(|path| path.starts_with(&refs_dir));
        trees.push(&refs_dir);

        let mut paths = Vec::new();
        for tree in trees {
            let Some(location) = self.locate(tree) else {
                continue;
            };
            visit_tree(&location, &mut |path, _| {
                if let Ok(relative) = path.strip_prefix(&location) {
                    paths.push(join_relative(tree, relative));
                }
            });
        }
        paths
    }

    /// A reference's log, oldest entry first.
    fn log(&self, name: &str) -> Vec<LogEntry> {
        let git_dir = if name == "HEAD" {
            &self.git.own
        } else {
            &self.git.common
        };
        let text = self.read(&git_dir.join("logs").join(name)).unwrap_or_default();
        text.lines().filter_map(LogEntry::parse).collect()
    }
}
