//! Turns a working copy's raw changes into a [`ChangeSet`]: separates build output, drops what git and databases write
//! even when they only read, and notes which other files the changes depend on.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use super::collector::Collector;
use super::{BuildOutput, ChangeSource, database_changes};
use crate::changes::disk::compare::{are_identical, starts_with_file};
use crate::changes::disk::files::{any_in_tree, visit_tree};
use crate::changes::provenance::Provenance;
use crate::changes::{Change, ChangeSet, databases, inside_git};
use crate::git::{GitDirs, index_digest};
use crate::index::WorkspaceIndex;

/// The files that a git command leaves behind even when it fails or only reads.
const GIT_LEFTOVERS: [&str; 4] = ["AUTO_MERGE", "COMMIT_EDITMSG", "ORIG_HEAD", "gc.log"];

pub(super) fn read_change_set(
    source: &impl ChangeSource,
    hidden: &[PathBuf],
    index: &WorkspaceIndex,
    provenance: Provenance,
) -> io::Result<ChangeSet> {
    let mut build_output = BuildOutput::new(index, provenance);
    let mut collector = Collector::new(hidden, &mut build_output);
    source.report_changes(&mut collector)?;
    let mut set = collector.finish();
    if set.changes.is_empty() {
        return Ok(set);
    }

    let root = &index.root;
    let git = GitDirs::of(root);
    if let Some(git) = &git {
        set.changes.retain(|change| !only_refreshes_git_index(change, git));
    }
    separate_build_output(&mut set, &mut build_output);

    set.databases = database_changes::drop_changes_of_readers(&mut set.changes, source);
    for main in &set.databases {
        database_changes::add_unchanged_files(main, &mut set.changes, source)?;
    }

    let is_in_git = |change: &Change| inside_git(&change.path, root, git.as_ref()).is_some();
    let mut git_changes = set.changes.iter().filter(|change| is_in_git(change));
    let files = LazyCell::new(|| files_by_size(index));
    let is_leftover = |change: &Change| match inside_git(&change.path, root, git.as_ref()) {
        Some(path_in_git) if path_in_git.starts_with("lfs") => only_adds_copies(change, &files),
        Some(path_in_git) => is_git_leftover(change, path_in_git),
        None => false,
    };
    if git_changes.all(is_leftover) {
        set.changes.retain(|change| !is_in_git(change));
    }

    add_preconditions(&mut set, root, git.as_ref());
    if !set.build_output.is_empty() {
        set.replaced_sources = metadata_of_replaced_files(&set.changes);
    }
    tracing::debug!(
        changes = set.changes.len(),
        build_output = set.build_output.len(),
        skipped_hidden = set.skipped_hidden.len(),
        "scanned a working copy"
    );
    Ok(set)
}

/// Whether the change rewrites git's index with the same entries, as `git status` does.
fn only_refreshes_git_index(change: &Change, git: &GitDirs) -> bool {
    let Some(staged) = change.staged() else {
        return false;
    };
    if !change.path.ends_with("index") || !change.path.starts_with(&git.common) {
        return false;
    }
    let new_digest = index_digest(staged, git);
    new_digest.is_some() && new_digest == index_digest(&change.path, git)
}

fn separate_build_output(set: &mut ChangeSet, build_output: &mut BuildOutput) {
    let (output, mut others) = build_output.partition(std::mem::take(&mut set.changes));
    // The collector keeps identical files in build directories. Any that is not build output needs no approval.
    others.retain(|change| !(build_output.is_in_build_dir(&change.path) && has_identical_content(change)));
    if output.is_empty() {
        set.rewritten.clear();
    }
    set.build_output = output;
    set.changes = others;
}

pub fn has_identical_content(change: &Change) -> bool {
    if let Some(staged) = change.staged()
        && let Ok(new) = staged.symlink_metadata()
        && let Ok(old) = change.path.symlink_metadata()
    {
        return are_identical(staged, &new, &change.path, &old);
    }
    false
}

/// Whether git could have left this change without changing the repository. A commit that a hook rejects, for
/// example, leaves new loose objects that nothing refers to.
fn is_git_leftover(change: &Change, path_in_git: &Path) -> bool {
    if path_in_git.starts_with("logs") {
        // `git stash` followed by `git stash pop` only adds a line to the log of `HEAD`.
        let only_appends = |staged| starts_with_file(staged, &change.path);
        return !change.existed || change.staged().is_some_and(only_appends);
    }
    GIT_LEFTOVERS.iter().any(|name| path_in_git == Path::new(name)) || (!change.existed && is_loose_object(path_in_git))
}

/// LFS stores a copy of each changed file that git looks at, even for `git status`. What it fetches is no such copy.
fn only_adds_copies(change: &Change, files: &HashMap<u64, Vec<PathBuf>>) -> bool {
    let is_new_content = |object: &Path, metadata: &Metadata| {
        let mut same_size = files.get(&metadata.len()).into_iter().flatten();
        !metadata.is_dir() && !same_size.any(|file| starts_with_file(file, object))
    };
    !change.existed
        && change
            .staged()
            .is_some_and(|staged| !any_in_tree(staged, is_new_content))
}

fn files_by_size(index: &WorkspaceIndex) -> HashMap<u64, Vec<PathBuf>> {
    let mut by_size = HashMap::<u64, Vec<PathBuf>>::new();
    for file in index.files().iter().map(|name| index.root.join(name)) {
        if let Ok(metadata) = file.symlink_metadata() {
            by_size.entry(metadata.len()).or_default().push(file);
        }
    }
    by_size
}

/// Loose objects are stored in folders that are named after the first two digits of their id.
fn is_loose_object(path_in_git: &Path) -> bool {
    path_in_git.starts_with("objects") && path_in_git.iter().nth(1).is_some_and(|folder| folder.len() == 2)
}

fn add_preconditions(set: &mut ChangeSet, root: &Path, git: Option<&GitDirs>) {
    let is_in_git = |change: &Change| inside_git(&change.path, root, git).is_some();
    if let Some(git) = git
        && set.changes.iter().any(is_in_git)
    {
        let head = git.own.join("HEAD");
        set.head = Some(head.clone());
        set.preconditions = vec![head, git.own.join("index.lock")];
    }
    for main in &set.databases {
        set.preconditions.extend(databases::data_files_of(main));
    }
}

fn metadata_of_replaced_files(changes: &[Change]) -> Vec<Metadata> {
    let mut replaced = Vec::new();
    for change in changes.iter().filter(|change| change.replaces()) {
        visit_tree(&change.path, &mut |_, metadata| replaced.push(metadata.clone()));
    }
    replaced
}
