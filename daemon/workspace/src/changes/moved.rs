//! Lets undo steps follow a workspace that was renamed or moved.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::files::rename;
use super::step::Step;
use super::undo::{UndoStore, tag_in, workspace_tag};
use crate::root::folder_mark;

impl UndoStore {
    /// Brings over the steps that the folder at `root` had under other names.
    pub fn gather_moved(&self, root: &Path) -> Result<()> {
        let Some(mark) = folder_mark(root) else { return Ok(()) };
        let own_tag = workspace_tag(root);
        let mut by_tag = HashMap::<String, Vec<PathBuf>>::new();
        for dir in self
            .dirs(None)
            .filter(|dir| tag_in(dir) != own_tag && !self.guarding.lock().contains(dir))
        {
            by_tag.entry(tag_in(&dir).to_owned()).or_default().push(dir);
        }
        for dirs in by_tag.into_values() {
            let is_this_folders = |step: &Step| step.journal.folder.as_ref() == Some(&mark);
            // The oldest and the newest are enough to look at, since another folder may have taken the old name.
            let ends = [dirs[0].clone(), dirs[dirs.len() - 1].clone()];
            if !ends
                .into_iter()
                .any(|dir| Step::load(dir).is_ok_and(|step| is_this_folders(&step)))
            {
                continue;
            }
            let lock = self.lock_by_tag(tag_in(&dirs[0]));
            let _alone = lock.lock();
            for step in dirs
                .into_iter()
                .filter_map(|dir| Step::load(dir).ok())
                .filter(is_this_folders)
            {
                step.move_to(root, &own_tag)?;
            }
        }
        Ok(())
    }
}

impl Step {
    /// Safe to repeat after a crash.
    fn move_to(mut self, root: &Path, tag: &str) -> Result<()> {
        let old_root = std::mem::replace(&mut self.journal.workspace, root.to_owned());
        for swap in &mut self.journal.swaps {
            if let Ok(inside) = swap.path.strip_prefix(&old_root) {
                swap.path = root.join(inside);
            }
        }
        let old_tag = tag_in(&self.dir).to_owned();
        self.journal.undoes = self.journal.undoes.take().map(|other| other.replace(&old_tag, tag));
        self.save(self.journal.phase)?;
        self.set_time(self.time)?;
        let name = self
            .dir
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(&old_tag, tag);
        Ok(rename(&self.dir, &self.dir.with_file_name(name))?)
    }
}
