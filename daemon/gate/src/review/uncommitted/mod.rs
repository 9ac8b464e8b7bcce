//! Finds the user's uncommitted work among the files that a change would replace.

mod git;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use devhelp_workspace::changes::{BuildOutput, ChangeSet, Summary, Uncommitted, inside_git};
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::index::WorkspaceIndex;
use tokio::task::{block_in_place, spawn_blocking};
use tracing::debug;

pub use self::git::find_staged;
use crate::context::TurnContext;
use crate::gate::Gate;

/// How far back the undo history is searched for devhelp's own writes.
const MAX_SEARCHED_STEPS: usize = 100;

/// Summarises `set`, including the uncommitted work that applying it would lose.
pub async fn summarize(ctx: &TurnContext, set: &Arc<ChangeSet>) -> Result<Summary> {
    let index = ctx.env.index.clone();
    let paths_by_repository = block_in_place(|| replaced_paths_by_repository(set, &ctx.workspace().root));
    let mut uncommitted = Uncommitted::new();
    for (repository, paths) in &paths_by_repository {
        match git::find_uncommitted(ctx, repository, paths).await {
            Ok(found) => uncommitted.extend(found),
            Err(_) => {
                debug!(repository = %repository.display(), "git failed; comparing the files with its index instead");
                uncommitted.extend(block_in_place(|| guess_uncommitted(&index, paths)));
            }
        }
    }

    let paths: Vec<PathBuf> = paths_by_repository
        .into_values()
        .flatten()
        .map(Path::to_owned)
        .collect();
    let mut staged = Vec::new();
    if set
        .head
        .as_ref()
        .is_some_and(|head| replaced_paths(set).any(|path| path == head.with_file_name("index")))
    {
        // This fails before the first commit.
        staged = git::find_staged(ctx, &index.root).await.unwrap_or_default();
    }
    let gate = ctx.gate.clone();
    let set = set.clone();
    let workspace = ctx.workspace().clone();
    let max_undo_bytes = ctx.env.config.limits.undo_bytes();
    let summary = spawn_blocking(move || {
        let mut build_output = BuildOutput::new(&index, gate.undo.provenance(&index));
        add_work_that_git_overlooks(&mut uncommitted, &paths, &index, &mut build_output);
        remove_own_writes(&mut uncommitted, &gate, &workspace.root);

        let mut summary = Summary::new(&set, &workspace, &uncommitted, max_undo_bytes);
        summary.add_lost_staged_work(&set, &staged, &index);
        summary.replaces_only_build_folders =
            replaced_paths(&set).all(|path| build_output.is_in_generated_folder(path));
        summary
    });
    Ok(summary.await?)
}

fn replaced_paths(set: &ChangeSet) -> impl Iterator<Item = &Path> {
    set.changes
        .iter()
        .filter(|change| change.replaces())
        .map(|change| &*change.path)
}

/// Groups the replaced paths by their innermost repository. Git's own files, and paths in no repository, are left out.
fn replaced_paths_by_repository<'a>(set: &'a ChangeSet, root: &Path) -> BTreeMap<&'a Path, Vec<&'a Path>> {
    let git_dirs = GitDirs::of(root);
    let mut paths_by_repository: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    for path in replaced_paths(set) {
        if inside_git(path, root, git_dirs.as_ref()).is_some() {
            continue;
        }
        let mut parents = path.ancestors().skip(1).take_while(|dir| dir.starts_with(root));
        if let Some(repository) = parents.find(|dir| dir.join(".git").exists()) {
            paths_by_repository.entry(repository).or_default().push(path);
        }
    }
    paths_by_repository
}

/// The fallback when git cannot run: only a file that still matches its entry in git's index is known to be safe.
fn guess_uncommitted(index: &WorkspaceIndex, paths: &[&Path]) -> Uncommitted {
    let mut tracked = index.tracked.lookup();
    let mut uncommitted = Uncommitted::new();
    for &path in paths {
        if index.tracked.is_unchanged(path) {
            continue;
        }
        let committed_content = if tracked.holds(path) { Some(Vec::new()) } else { None };
        uncommitted.insert(path.to_owned(), committed_content);
    }
    uncommitted
}

/// `git status` says nothing of an ignored file, or of a tracked one that git was told to assume unchanged.
fn add_work_that_git_overlooks(
    uncommitted: &mut Uncommitted,
    paths: &[PathBuf],
    index: &WorkspaceIndex,
    build_output: &mut BuildOutput,
) {
    let mut tracked = index.tracked.lookup();
    for path in paths {
        for untracked_file in build_output.untracked_work(path) {
            uncommitted.insert(untracked_file, None);
        }
        for edited_file in tracked.overlooked_edits(path) {
            uncommitted.insert(edited_file, Some(Vec::new()));
        }
    }
}

/// A file that devhelp itself wrote, and that nobody has touched since, is not the user's work.
fn remove_own_writes(uncommitted: &mut Uncommitted, gate: &Gate, root: &Path) {
    if uncommitted.is_empty() {
        return;
    }
    let steps: Vec<_> = gate.undo.steps(root).take(MAX_SEARCHED_STEPS).flatten().collect();
    uncommitted.retain(|path, _| steps.iter().find_map(|step| step.had_users_work(path)).unwrap_or(true));
}
