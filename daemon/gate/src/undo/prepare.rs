//! Works out what reversing an entry would do, and whether that is safe, without changing any file.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use devhelp_workspace::changes::{ChangeSet, Entry, Reversal, State, Summary, Uncommitted};
use devhelp_workspace::root::Workspace;
use tokio::task::block_in_place;

use super::direction::Direction;
use crate::context::TurnContext;

/// An undo or a redo of one entry, ready to be applied.
pub struct PreparedUndo<'a> {
    pub direction: Direction,
    pub entry: &'a Entry,
    /// One reversal for each of the entry's steps.
    pub reversals: Vec<Reversal>,
    /// The files that have changed since the entry, and would be overwritten.
    pub edited_paths: Vec<PathBuf>,
    /// The changes to show to the user. Build output that comes with another change is left out.
    pub shown_changes: Arc<ChangeSet>,
    /// The words that complete "… and that …".
    pub effect: String,
}

impl<'a> PreparedUndo<'a> {
    pub async fn new(ctx: &TurnContext, entry: &'a Entry, direction: Direction) -> Result<Self> {
        let index = ctx.env.fresh_index().await?;
        Ok(block_in_place(|| {
            let reversals = entry.steps.iter().map(|step| ctx.gate.undo.reversal(step, &index));
            Self::from_reversals(ctx.workspace(), entry, direction, reversals.collect())
        }))
    }

    fn from_reversals(workspace: &Workspace, entry: &'a Entry, direction: Direction, reversals: Vec<Reversal>) -> Self {
        let mut shown_changes = ChangeSet::default();
        let mut edited_paths = Vec::new();
        let mut has_build_output = false;
        for (step, reversal) in entry.steps.iter().zip(&reversals) {
            edited_paths.extend(reversal.edited.iter().cloned());
            let is_build_output = step.is_quiet() && entry.steps.len() > 1;
            if !is_build_output {
                shown_changes.changes.extend(reversal.set.changes.iter().cloned());
            } else if !reversal.set.changes.is_empty() {
                has_build_output = true;
            }
        }

        let mut effect = Summary::new(&shown_changes, workspace, &Uncommitted::new(), u64::MAX).undo_sentence();
        if has_build_output {
            effect += "; its build output goes with it";
        }
        Self {
            direction,
            entry,
            reversals,
            edited_paths,
            shown_changes: Arc::new(shown_changes),
            effect,
        }
    }

    /// For example, "undo of `fmt`: restores 2 files".
    pub fn summary(&self) -> String {
        format!("{} of `{}`: {}", self.direction.verb(), self.entry.title(), self.effect)
    }

    pub fn overwrites_edits(&self) -> bool {
        !self.edited_paths.is_empty()
    }

    pub fn reason_to_refuse(&self, workspace: &Workspace, later_entries: &[Entry]) -> Option<String> {
        if self.direction == Direction::Undo
            && let Some(later) = later_entries.iter().find(|later| self.would_overwrite(later))
        {
            return Some(format!(
                "`{}` changed the same files later. Take that back first: `devhelp undo {}`",
                later.title(),
                later.id()
            ));
        }

        let database = self
            .reversals
            .iter()
            .find_map(|reversal| reversal.endangered_database.as_ref())?;
        Some(format!(
            "the database {} has been written since, and this step's older log would damage it",
            workspace.relative(database)
        ))
    }

    /// Whether `later` is an approved change to one of the files that this undo would overwrite.
    fn would_overwrite(&self, later: &Entry) -> bool {
        if later.state() != State::Approved {
            return false;
        }
        let mut approved_steps = later.steps.iter().filter(|step| !step.is_quiet());
        approved_steps.any(|step| self.edited_paths.iter().any(|path| step.touches(path)))
    }
}
