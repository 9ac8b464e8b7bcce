//! Applies changes that the user has approved.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::ApplyOutcome;
use super::sanitize::sanitize;
use crate::changes::undo::journal::{Journal, Kind, Priority};
use crate::changes::undo::step::swaps_for;
use crate::changes::{Change, ChangeSet, Summary, UndoStore};

/// Approved changes, with what their undo step records about them.
#[derive(Clone, Copy)]
pub struct Approved<'a> {
    pub root: &'a Path,
    /// The id that users see for the step.
    pub id: &'a str,
    pub title: &'a str,
    /// The summary with secrets masked, so that it may be stored.
    pub sentence: &'a str,
    pub set: &'a ChangeSet,
    pub summary: &'a Summary,
    /// The set's [`real_state`](ChangeSet::real_state) at the time when the user was asked.
    pub expected: blake3::Hash,
}

impl UndoStore {
    /// Applies the changes, unless the files that they replace have changed since the user was asked.
    ///
    /// `announce` is called after the last check and before the first real file changes. Its error cancels the change.
    pub fn apply(&self, approved: Approved, announce: impl FnOnce() -> Result<()>) -> Result<ApplyOutcome> {
        let Approved { root, set, summary, .. } = approved;
        let lock = self.workspace_lock(root);
        let _locked = lock.lock();

        let mut journal = approved.new_journal();
        for staged in set.changes.iter().filter_map(Change::staged) {
            sanitize(staged)?;
        }
        journal.swaps = swaps_for(&journal, &set.changes)?;
        for swap in &mut journal.swaps {
            swap.had_users_work = summary.paths_with_users_work.contains(&swap.path);
        }

        if set.real_state() != approved.expected {
            tracing::debug!(step = approved.id, "files changed after the question was asked");
            return Ok(ApplyOutcome::Outdated);
        }
        self.begin_step(journal)?.apply(&set.changes, announce)
    }
}

impl Approved<'_> {
    fn new_journal(&self) -> Journal {
        let priority = if self.summary.replaces_only_build_folders {
            Priority::BuildFolder
        } else {
            Priority::Work
        };
        Journal {
            run_id: Some(self.id.to_owned()),
            summary: self.sentence.to_owned(),
            priority,
            can_be_undone: self.summary.can_be_undone,
            saved_bytes: self.summary.replaced_bytes,
            head: self.set.head.as_ref().and_then(|head| fs::read_to_string(head).ok()),
            ..Journal::new(self.root, self.title, Kind::Approved)
        }
    }
}
