//! The effects that a summary lists, and the wording of each.

use devhelp_proto::text::count;

use super::git_effects::GitFileEffect;
use super::git_refs::{RefChange, RefChangeKind, RefTarget};
use super::lists::{listed, listed_at_length};
use super::lost_work::LossKind;
use crate::changes::{Attributes, Change, NewState};

/// One line of a summary.
pub enum Effect {
    /// Changes in the working tree. Each label names a path or a group of paths.
    Files {
        action: FileAction,
        labels: Vec<String>,
    },
    LostWork {
        kind: LossKind,
        names: Vec<String>,
    },
    /// These files are replaced, so their other hard links keep the old content.
    BrokenHardLinks {
        names: Vec<String>,
    },
    Reference(RefChange),
    /// Changes to references that are counted, because there are too many to list.
    MoreReferences {
        kind: RefChangeKind,
        number: u64,
    },
    GitIndex,
    GitFiles {
        effect: GitFileEffect,
        names: Vec<String>,
    },
}

/// What a change does to a path in the working tree. A summary lists the actions in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileAction {
    Delete,
    Modify,
    Create,
    SetPermissions,
    SetOwner,
}

/// Whether changes are new, or take earlier changes back.
#[derive(Clone, Copy)]
pub enum Direction {
    Forward,
    Reverse,
}

impl Direction {
    /// To create something while taking changes back is to restore it.
    fn create_verb(self) -> &'static str {
        match self {
            Self::Forward => "creates",
            Self::Reverse => "restores",
        }
    }
}

impl FileAction {
    pub fn of(change: &Change) -> Self {
        match change.new {
            NewState::Nothing => Self::Delete,
            NewState::Content(_) if change.existed => Self::Modify,
            NewState::Content(_) => Self::Create,
            NewState::Attributes(Attributes { owner: None, .. }) => Self::SetPermissions,
            NewState::Attributes(Attributes { owner: Some(_), .. }) => Self::SetOwner,
        }
    }
}

impl Effect {
    pub fn is_loss(&self) -> bool {
        let removes = |kind| matches!(kind, RefChangeKind::DropStash | RefChangeKind::Delete);
        match self {
            Self::LostWork { .. } => true,
            Self::Reference(change) => removes(change.kind()),
            Self::MoreReferences { kind, .. } => removes(*kind),
            Self::GitFiles { effect, .. } => {
                matches!(effect, GitFileEffect::DeletesRepository | GitFileEffect::RemovesObjects)
            }
            Self::Files { .. } | Self::BrokenHardLinks { .. } | Self::GitIndex => false,
        }
    }

    /// Words that complete "The command …", as in `deletes src/old.rs`.
    pub fn phrase(&self, direction: Direction) -> String {
        match self {
            Self::Files { action, labels } => format!("{} {}", file_verb(*action, direction), listed(labels)),
            Self::LostWork { kind, names } => lost_work_phrase(*kind, &listed_at_length(names)),
            Self::BrokenHardLinks { names } => {
                format!(
                    "parts {} from its hard links, which keep the old content",
                    listed(names)
                )
            }
            Self::Reference(change) => reference_phrase(change, direction),
            Self::MoreReferences { kind, number } => {
                let verb = reference_verb(*kind, direction);
                format!("{verb} {}", count(*number, "more git reference"))
            }
            Self::GitIndex => "changes what is staged in git".to_owned(),
            Self::GitFiles { effect, names } => git_files_phrase(*effect, &listed(names), direction),
        }
    }
}

fn file_verb(action: FileAction, direction: Direction) -> &'static str {
    match action {
        FileAction::Delete => "deletes",
        FileAction::Modify => "changes",
        FileAction::Create => direction.create_verb(),
        FileAction::SetPermissions => "changes the permissions of",
        FileAction::SetOwner => "changes the owner of",
    }
}

fn lost_work_phrase(kind: LossKind, names: &str) -> String {
    match kind {
        LossKind::Edits => format!("discards your uncommitted edits to {names}"),
        LossKind::UntrackedFile => format!("discards {names}, which you never committed"),
        LossKind::Staged => format!("discards the version of {names} that you staged"),
        LossKind::Partial => format!("rewrites part of your uncommitted work in {names}"),
    }
}

fn git_files_phrase(effect: GitFileEffect, names: &str, direction: Direction) -> String {
    match effect {
        GitFileEffect::ChangesOther => format!("changes {names}"),
        GitFileEffect::ChangesConfig => format!("changes git's config: {names}"),
        GitFileEffect::ChangesHooks => format!("changes git's hooks: {names}"),
        GitFileEffect::ReplacesRepository => {
            format!("{} or replaces the git repository {names}", direction.create_verb())
        }
        GitFileEffect::DeletesOther => format!("deletes {names}"),
        GitFileEffect::DeletesGitLink => format!("deletes the link to its git data in {names}"),
        GitFileEffect::DeletesRepository => format!("deletes the whole git history in {names}"),
        GitFileEffect::RemovesObjects => format!("removes or repacks git objects in {names}"),
        GitFileEffect::Routine => format!("changes git's records: {names}"),
    }
}

fn reference_verb(kind: RefChangeKind, direction: Direction) -> &'static str {
    match kind {
        RefChangeKind::DropStash => "drops",
        RefChangeKind::Delete => "deletes",
        RefChangeKind::Move => "moves",
        RefChangeKind::Create => direction.create_verb(),
        RefChangeKind::AddStash => "adds",
    }
}

fn reference_phrase(change: &RefChange, direction: Direction) -> String {
    let verb = reference_verb(change.kind(), direction);
    match change {
        RefChange::DropStash { message } | RefChange::AddStash { message } => format!("{verb} the stash \"{message}\""),
        RefChange::Delete { name, from } => format!("{verb} {} (at {})", reference_label(name), target_label(from)),
        RefChange::Create { name, to } => format!("{verb} {} at {}", reference_label(name), target_label(to)),
        RefChange::Move { name, from, to, reason } => {
            let label = reference_label(name);
            let phrase = format!("{verb} {label} from {} to {}", target_label(from), target_label(to));
            match reason {
                Some(reason) => format!("{phrase} ({reason})"),
                None => phrase,
            }
        }
    }
}

/// Turns `refs/heads/main` into `branch main`, and likewise for tags and remote branches.
fn reference_label(name: &str) -> String {
    const NOUNS: [(&str, &str); 3] = [
        ("refs/heads/", "branch"),
        ("refs/tags/", "tag"),
        ("refs/remotes/", "remote branch"),
    ];

    for (prefix, noun) in NOUNS {
        if let Some(short_name) = name.strip_prefix(prefix) {
            return format!("{noun} {short_name}");
        }
    }
    name.to_owned()
}

/// The branch that a symbolic reference points to, or else an abbreviated object id.
fn target_label(target: &RefTarget) -> String {
    const SHORT_ID_CHARS: usize = 7;

    match target.strip_prefix("ref: refs/heads/") {
        Some(branch) => branch.to_owned(),
        None => target.chars().take(SHORT_ID_CHARS).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_reversal_creates_is_restored() {
        let file = Effect::Files {
            action: FileAction::Create,
            labels: vec!["a.txt".to_owned()],
        };
        assert_eq!(file.phrase(Direction::Forward), "creates a.txt");
        assert_eq!(file.phrase(Direction::Reverse), "restores a.txt");

        let tag = Effect::Reference(RefChange::Create {
            name: "refs/tags/v1".to_owned(),
            to: "0123456789abcdef".to_owned(),
        });
        assert_eq!(tag.phrase(Direction::Forward), "creates tag v1 at 0123456");
        assert_eq!(tag.phrase(Direction::Reverse), "restores tag v1 at 0123456");
    }
}
