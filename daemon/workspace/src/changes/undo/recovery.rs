//! Finishes the steps that a crash or a failure left open.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::journal::Phase;
use super::step::{self, Step};
use super::store::{UndoStore, tag_of};
use crate::changes::apply::{Conflicts, finish_guarding_step};
use crate::changes::disk::files::remove_tree;

/// The result of finishing or rolling back one open step.
pub struct Recovered {
    pub workspace: PathBuf,
    pub title: String,
    pub conflicts: Conflicts,
}

impl UndoStore {
    /// Finishes or rolls back each open step of one workspace, or of all if `root` is `None`.
    pub fn recover(&self, root: Option<&Path>) -> Vec<Result<Recovered>> {
        let mut results = Vec::new();
        for dir in self.step_dirs(root) {
            let lock = self.lock_for_tag(tag_of(&dir));
            let _locked = lock.lock();

            // Without a journal, the step either never began or was being removed.
            if step::journal_time(&dir).is_none() {
                let _ = remove_tree(&dir);
                continue;
            }
            if !step::is_open(&dir) || self.steps_being_written.lock().contains(&dir) {
                continue;
            }
            match Step::load(dir) {
                Ok(step) if step.is_workspace_present() => results.push(self.recover_step(step)),
                // All of the step's files would seem to be deleted, so it waits for the volume or folder to return.
                Ok(step) => tracing::debug!(step = step.id(), "an open undo step's workspace is missing"),
                Err(error) => results.push(Err(error)),
            }
        }
        results
    }

    fn recover_step(&self, mut step: Step) -> Result<Recovered> {
        let title = step.title().to_owned();
        let workspace = step.journal.workspace.clone();
        let conflicts = if step.journal.phase == Phase::Guarding {
            finish_guarding_step(&mut step, &self.backups_dir(&workspace))?;
            Conflicts::default()
        } else {
            step.recover()
                .with_context(|| format!("cannot finish the changes of `{title}`"))?
        };
        Ok(Recovered {
            workspace,
            title,
            conflicts,
        })
    }
}
