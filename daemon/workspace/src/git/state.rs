//! A few words on the state of git, from its files alone. Running git would take longer than all of a turn's start.

use std::collections::HashSet;
use std::path::Path;

use devhelp_base::files::read_text;

use super::GitDirs;
use crate::changes::listed_for_model;
use crate::folders::Folder;
use crate::index::WorkspaceIndex;

/// About 2,000 files. Looking at more would delay the first request.
const MAX_INDEX_BYTES: u64 = 200 << 10;
const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisect"),
];

pub fn describe(index: &WorkspaceIndex) -> String {
    let Some(git) = GitDirs::of(&index.root) else {
        return "no repository.".to_owned();
    };
    let head_file = git.own.join("HEAD");
    let head = read_text(&index.tree.locate(&head_file).unwrap_or(head_file)).unwrap_or_default();
    let mut text = match head.trim().strip_prefix("ref: refs/heads/") {
        // This is what a repository with reftables has there.
        Some(".invalid") => "on an unknown branch.".to_owned(),
        Some(branch) => format!("on branch {branch}."),
        None => "on no branch.".to_owned(),
    };
    if let Some((_, operation)) = OPERATIONS.iter().find(|(file, _)| git.own.join(file).exists()) {
        text += &format!(" A {operation} is in progress.");
    }

    if git
        .own
        .join("index")
        .metadata()
        .is_ok_and(|file| file.len() > MAX_INDEX_BYTES)
    {
        return text + " `git status` tells what has changed.";
    }
    let mut lookup = index.tracked.lookup();
    let is_shown = |path: &String| {
        index
            .secret_files
            .as_ref()
            .is_ok_and(|secret| !secret.covers(path.as_ref(), false))
    };
    let files = index.files();
    let untracked = files
        .iter()
        .filter(|file| !lookup.holds(&index.root.join(file)) && is_shown(file));
    let mut seen = HashSet::new();
    let untracked = untracked.map(|file| up_to_dependency_folder(file));
    let untracked = untracked.filter(|path| seen.insert(*path)).map(str::to_owned);
    let lists = [
        ("Unstaged edits, going by file times", index.tracked.touched_files()),
        ("Untracked", untracked.collect()),
    ];
    if lists.iter().all(|(_, paths)| paths.is_empty()) {
        text += " Nothing is unstaged or untracked.";
    }
    for (label, paths) in lists.iter().filter(|(_, paths)| !paths.is_empty()) {
        text += &format!(" {label}: {}.", listed_for_model(paths));
    }
    if index.tracked.may_have_staged_changes() {
        text += " Changes may be staged.";
    }
    text
}

/// A folder such as `.venv/` stands for its thousands of files.
fn up_to_dependency_folder(file: &str) -> &str {
    let mut folders = file.match_indices('/').map(|(slash, _)| &file[..=slash]);
    let holds_dependencies =
        |folder: &&str| Path::new(folder).file_name().and_then(Folder::named) == Some(Folder::Dependencies);
    folders.find(holds_dependencies).unwrap_or(file)
}
