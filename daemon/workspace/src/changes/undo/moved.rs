//! Lets undo steps follow a workspace that was renamed or moved.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::step::Step;
use super::store::{UndoStore, tag_of, workspace_tag};
use crate::changes::disk::files::rename;
use crate::root::folder_id;

impl UndoStore {
    /// Reassigns to `root` the steps that were made while its directory had another path.
    pub fn adopt_moved_steps(&self, root: &Path) -> Result<()> {
        let Some(mark) = folder_id(root) else {
            return Ok(());
        };
        let own_tag = workspace_tag(root);

        for (tag, dirs) in self.other_step_dirs_by_tag(&own_tag) {
            // Reading every journal would be slow. Both ends are checked, because different directories may have had
            // the same path at different times.
            let mut oldest_and_newest = dirs.first().into_iter().chain(dirs.last());
            if !oldest_and_newest.any(|dir| load_if_marked(dir, &mark).is_some()) {
                continue;
            }

            let lock = self.lock_for_tag(&tag);
            let _locked = lock.lock();
            for dir in &dirs {
                if let Some(step) = load_if_marked(dir, &mark) {
                    step.move_to(root, &own_tag)?;
                }
            }
        }
        Ok(())
    }

    /// The step directories of every other workspace, oldest first, except those of running commands.
    fn other_step_dirs_by_tag(&self, own_tag: &str) -> HashMap<String, Vec<PathBuf>> {
        let mut by_tag = HashMap::<String, Vec<PathBuf>>::new();
        for dir in self.step_dirs(None) {
            let tag = tag_of(&dir).to_owned();
            if tag != own_tag && !self.steps_being_written.lock().contains(&dir) {
                by_tag.entry(tag).or_default().push(dir);
            }
        }
        by_tag
    }
}

/// Loads a step if it was made in the directory that has `workspace_mark`.
fn load_if_marked(dir: &Path, workspace_mark: &str) -> Option<Step> {
    let step = Step::load(dir.to_owned()).ok()?;
    let is_match = step.journal.workspace_mark.as_deref() == Some(workspace_mark);
    is_match.then_some(step)
}

impl Step {
    /// Rewrites the step's paths for `new_root`, and then renames its directory. This is safe to repeat after a crash.
    fn move_to(mut self, new_root: &Path, new_tag: &str) -> Result<()> {
        let old_root = std::mem::replace(&mut self.journal.workspace, new_root.to_owned());
        let old_tag = tag_of(&self.dir).to_owned();
        for swap in &mut self.journal.swaps {
            if let Ok(relative) = swap.path.strip_prefix(&old_root) {
                swap.path = new_root.join(relative);
            }
        }
        if let Some(reversed_step) = &mut self.journal.reversed_step {
            *reversed_step = reversed_step.replace(&old_tag, new_tag);
        }
        self.save(self.journal.phase)?;
        // The journal's time is the time of the step, so rewriting it must not change that.
        self.set_journal_time(self.time)?;

        let old_name = self.dir.file_name().unwrap_or_default().to_string_lossy();
        let new_dir = self.dir.with_file_name(old_name.replace(&old_tag, new_tag));
        Ok(rename(&self.dir, &new_dir)?)
    }
}
