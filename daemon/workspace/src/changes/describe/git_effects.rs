//! Works out what changes inside `.git` mean: which references, hooks and settings they affect.

use std::collections::BTreeMap;
use std::path::Path;

use super::effect::Effect;
use super::git_refs::{RefChange, RefChangeKind, reference_changes};
use crate::changes::git_data::is_routine;
use crate::changes::{Change, inside_git};
use crate::git::GitDirs;
use crate::root::Workspace;

const MAX_LISTED_REFERENCES: usize = 12;

/// What a change to one of git's files means. A summary lists the effects in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GitFileEffect {
    ChangesOther,
    ChangesConfig,
    ChangesHooks,
    /// Creates or replaces a whole git directory.
    ReplacesRepository,
    DeletesOther,
    /// Deletes the `.git` file of a worktree or a submodule.
    DeletesGitLink,
    DeletesRepository,
    RemovesObjects,
    /// Bookkeeping, which is listed only if there is no other effect.
    Routine,
}

/// Each of the `changes` must be inside a git directory.
pub fn git_effects(changes: &[&Change], workspace: &Workspace, git: Option<&GitDirs>) -> Vec<Effect> {
    let mut names_by_effect = BTreeMap::<GitFileEffect, Vec<String>>::new();
    for change in changes {
        let effect = classify(change, &workspace.root, git);
        let name = workspace.relative(&change.path);
        names_by_effect.entry(effect).or_default().push(name);
    }

    let mut effects = Vec::new();
    let is_changed = |path: &Path| changes.iter().any(|change| change.path == path);
    if let Some(git) = git
        && !changes.is_empty()
        && !is_changed(&git.common)
    {
        effects.extend(reference_effects(reference_changes(git, changes)));
        if is_changed(&git.own.join("index")) {
            effects.push(Effect::GitIndex);
        }
    }
    for (effect, names) in names_by_effect {
        if effect != GitFileEffect::Routine || effects.is_empty() {
            effects.push(Effect::GitFiles { effect, names });
        }
    }
    effects
}

fn classify(change: &Change, root: &Path, git: Option<&GitDirs>) -> GitFileEffect {
    let path_in_git = inside_git(&change.path, root, git).unwrap_or(&change.path);
    let Some(first_component) = path_in_git.iter().next() else {
        return classify_whole_git_dir(change);
    };
    let entry = first_component.to_str().unwrap_or_default();
    let is_own_repository = git.is_some_and(|git| change.path.starts_with(&git.common));
    let adds_object = !change.existed && path_in_git.iter().any(|part| part == "objects");

    match entry {
        "hooks" => GitFileEffect::ChangesHooks,
        "config" | "config.worktree" => GitFileEffect::ChangesConfig,
        "objects" if is_own_repository && change.deletes() => GitFileEffect::RemovesObjects,
        _ if is_own_repository && is_routine(path_in_git) => GitFileEffect::Routine,
        _ if change.deletes() => GitFileEffect::DeletesOther,
        _ if adds_object => GitFileEffect::Routine,
        _ => GitFileEffect::ChangesOther,
    }
}

fn classify_whole_git_dir(change: &Change) -> GitFileEffect {
    if !change.deletes() {
        GitFileEffect::ReplacesRepository
    } else if change.path.is_file() {
        GitFileEffect::DeletesGitLink
    } else {
        GitFileEffect::DeletesRepository
    }
}

/// Lists the most important changes to references, and counts the rest by kind.
fn reference_effects(mut changes: Vec<RefChange>) -> Vec<Effect> {
    // Stashes and deletions come first, so that they are the last to be left out.
    changes.sort_by_key(|change| match change.kind() {
        RefChangeKind::DropStash => 0,
        RefChangeKind::AddStash => 1,
        RefChangeKind::Delete => 2,
        RefChangeKind::Move | RefChangeKind::Create => 3,
    });
    let omitted = changes.split_off(changes.len().min(MAX_LISTED_REFERENCES));
    let mut omitted_by_kind = BTreeMap::<RefChangeKind, u64>::new();
    for change in omitted {
        *omitted_by_kind.entry(change.kind()).or_default() += 1;
    }

    let mut effects: Vec<Effect> = changes.into_iter().map(Effect::Reference).collect();
    for (kind, number) in omitted_by_kind {
        effects.push(Effect::MoreReferences { kind, number });
    }
    effects
}

#[cfg(test)]
mod tests {
    use super::super::effect::Direction;
    use super::*;

    #[test]
    fn losses_are_listed_first_and_the_overflow_is_counted() {
        let create = |number| RefChange::Create {
            name: format!("refs/tags/v{number}"),
            to: "1111111111".to_owned(),
        };
        let mut changes: Vec<RefChange> = (0..12).map(create).collect();
        changes.push(RefChange::Delete {
            name: "refs/heads/old".to_owned(),
            from: "2222222222".to_owned(),
        });
        changes.push(RefChange::DropStash {
            message: "WIP".to_owned(),
        });

        let lines: Vec<String> = reference_effects(changes)
            .iter()
            .map(|effect| effect.phrase(Direction::Forward))
            .collect();
        assert_eq!(lines[0], "drops the stash \"WIP\"");
        assert_eq!(lines[1], "deletes branch old (at 2222222)");
        assert_eq!(lines[2], "creates tag v0 at 1111111");
        assert_eq!(lines[12..], ["creates 2 more git references"]);
    }
}
