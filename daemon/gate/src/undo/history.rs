//! Picks the entry to reverse, and describes the entries that were passed over. Entries are always newest first.

use devhelp_workspace::changes::{self, Entry, State};
use devhelp_workspace::root::Workspace;
use indexmap::IndexSet;

use super::direction::Direction;

const MAX_SKIPPED_STEP_NOTICES: usize = 3;

/// The position of the entry to reverse. Without an `id`, an undo prefers a change that the user approved to a later
/// one that was applied without a question.
pub fn find(entries: &[Entry], direction: Direction, id: Option<&str>) -> Option<usize> {
    let latest_in = |states: &[State]| {
        entries
            .iter()
            .position(|entry| id.is_none_or(|id| entry.id() == id) && states.contains(&entry.state()))
    };
    match direction {
        Direction::Undo => latest_in(&[State::Approved, State::TooLarge]).or_else(|| latest_in(&[State::Quiet])),
        Direction::Redo => latest_in(&[State::Undone]),
    }
}

/// Says why [`find`] found nothing.
pub fn explain_not_found(workspace: &Workspace, entries: &[Entry], direction: Direction, id: Option<&str>) -> String {
    let Some(id) = id else {
        let reason = format!("there is nothing to {} in {}", direction.verb(), workspace.key());
        if direction == Direction::Undo
            && let Some(warning) = lasting_runs_warning(entries)
        {
            return format!("{reason}. {warning}");
        }
        return reason;
    };

    let Some(entry) = entries.iter().find(|entry| entry.id() == id) else {
        return format!(
            "there is no step `{id}` in {}. `devhelp undo --list` shows them",
            workspace.key()
        );
    };
    if entry.state() == State::Lasting {
        return format!(
            "`{}` ran outside a rehearsal, so it cannot be taken back",
            entry.title()
        );
    }
    match direction {
        Direction::Undo => format!("step {id} is undone already. `devhelp redo {id}` brings it back"),
        Direction::Redo => format!("step {id} is not undone"),
    }
}

/// A warning about the runs among `entries` whose effects cannot be undone, if there are any.
pub fn lasting_runs_warning(entries: &[Entry]) -> Option<String> {
    let titles: IndexSet<String> = entries
        .iter()
        .filter(|entry| entry.state() == State::Lasting)
        .map(|entry| format!("`{}`", entry.title()))
        .collect();
    if titles.is_empty() {
        return None;
    }
    Some(format!(
        "{} ran last, outside a rehearsal. Whatever that did still stands, and no undo reaches it",
        changes::listed(&Vec::from_iter(titles))
    ))
}

/// Notices about the later steps that a bare `devhelp undo` skipped, because they were applied without a question.
pub fn skipped_step_notices(later_entries: &[Entry]) -> Vec<String> {
    later_entries
        .iter()
        .filter(|entry| entry.state() == State::Quiet)
        .take(MAX_SKIPPED_STEP_NOTICES)
        .map(|entry| {
            format!(
                "The later `{}` stays, which {}. `devhelp undo {}` takes that back.",
                entry.title(),
                entry.summary(),
                entry.id()
            )
        })
        .collect()
}
