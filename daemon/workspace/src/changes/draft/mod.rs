//! A draft: the changes of many commands and edits, which wait together for one review.
//!
//! A draft is stored as the upper layer of an overlay. Each command still gets a fresh overlay of its own, with the
//! draft beneath it, so that a command that is cut short leaves nothing behind. Its changes are then moved in.
//!
//! Only one turn or one `devhelp apply` at a time may use a draft. The daemon ensures that through its session.

mod add;
mod base;
mod catch_up;
mod mirror;
mod moves;
mod recorder;
mod select;
mod slot;
mod state;
mod store;

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

pub use self::add::{Added, Author, DraftStep, add_to_layers};
pub use self::catch_up::{CaughtUp, OnConflict};
pub use self::mirror::{Mirror, SharedDir};
pub use self::state::{CheckRun, DraftState};
pub use self::store::{Drafts, SessionDrafts};
use super::disk::copy::copy_tree;
use super::disk::files::{remove_tree, set_modified_time, visit_tree};
use super::{BuildOutput, Change, ChangeSet, Checked, NewState, UndoStore, inside_git, scan};
use crate::git::GitDirs;
use crate::index::WorkspaceIndex;
use crate::layer::{LayeredTree, OverlayLayer, workspace_layers};

/// The place of a draft on disk. It takes no room until something is added.
#[derive(Debug, Clone)]
pub struct Draft {
    dir: PathBuf,
    /// The workspace's own layer comes first.
    layers: Vec<OverlayLayer>,
}

impl Draft {
    fn at(dir: PathBuf, root: &Path) -> Self {
        Self {
            layers: workspace_layers(root, &dir),
            dir,
        }
    }

    /// Whether the draft holds anything, even if only build output.
    pub fn exists(&self) -> bool {
        self.dir.exists()
    }

    pub fn layers(&self) -> &[OverlayLayer] {
        &self.layers
    }

    /// The directory that holds the changes to the workspace itself.
    pub fn workspace_layer(&self) -> &Path {
        &self.layers[0].upper
    }

    pub fn tree(&self) -> LayeredTree {
        LayeredTree::new(self.layers.clone())
    }

    pub fn state(&self) -> io::Result<DraftState> {
        let mut state = DraftState::load(&self.dir)?;
        state.move_to(self.layers.iter().map(|layer| layer.real.as_path()));
        Ok(state)
    }

    /// The secret files that only the draft has, by the paths that they will have.
    pub fn secret_paths(&self) -> Vec<PathBuf> {
        let names = self.state().map(|state| state.secrets).unwrap_or_default();
        names.iter().map(|name| self.layers[0].real.join(name)).collect()
    }

    /// Changes the draft's state. A draft that holds nothing has none.
    pub fn update(&self, change: impl FnOnce(&mut DraftState)) -> io::Result<()> {
        if !self.exists() {
            return Ok(());
        }
        let mut state = self.state()?;
        change(&mut state);
        state.save(&self.dir)
    }

    /// Compares the draft with the real workspace as it is now. `hidden` lists the real files that no command saw.
    pub fn changes(&self, hidden: &[PathBuf], index: &WorkspaceIndex, undo: &UndoStore) -> io::Result<ChangeSet> {
        if !self.exists() {
            return Ok(ChangeSet::default());
        }
        // File times are compared with this, so it is read from the file system's own clock.
        let clock = tempfile::tempfile_in(&self.dir)?;
        let at = clock.metadata()?.modified()?;
        let git = GitDirs::of(&index.root);
        let state = self.state()?;
        let current = state
            .bases
            .iter()
            .filter(|(path, base)| base.is_current(path, git.as_ref()));
        let paths = current.map(|(path, _)| path.clone()).collect();

        let mut layers = self.layers.clone();
        layers.retain(|layer| layer.upper.exists());
        let mut set = scan(&layers, hidden, index, undo)?;
        // A directory that only holds the draft's files has the mode that the real one once had.
        set.changes.retain(|change| {
            let name = index.relative(&change.path).to_string_lossy();
            !matches!(change.new, NewState::Attributes(_)) || state.changed_dirs.contains(&*name)
        });
        let is_edited = |change: &mut Change| state.has_edit_at(index.relative(&change.path));
        set.changes.extend(set.build_output.extract_if(.., is_edited));
        set.checked = Some(Checked { at, paths });
        Ok(set)
    }

    /// Deletes the draft. It disappears at once and whole, so that a crash cannot leave a part of it to be applied.
    pub fn clear(&self) -> io::Result<()> {
        store::discard(&self.dir)
    }

    /// Removes the draft if nothing is left in it.
    fn clear_if_empty(&self) -> io::Result<()> {
        let has_entries = |layer: &OverlayLayer| fs::read_dir(&layer.upper).is_ok_and(|mut dir| dir.next().is_some());
        if self.layers.iter().any(has_entries) {
            return Ok(());
        }
        remove_tree(&self.dir)
    }
}

impl ChangeSet {
    /// The same changes, with all but generated files copied to the empty `temp_dir`. Apply a draft only from these.
    ///
    /// Applying uses up what is staged, so a crash would leave half of the draft. And the copies of sources get the
    /// current time: the user may have built the real files since, and that output must not look up to date.
    pub fn staged_anew(&self, temp_dir: &Path, index: &WorkspaceIndex, undo: &UndoStore) -> io::Result<Self> {
        let now = SystemTime::now();
        let git = GitDirs::of(&index.root);
        let mut build_output = BuildOutput::new(index, undo.provenance(index));
        let mut set = self.clone();
        for (number, change) in set.changes.iter_mut().enumerate() {
            let Some(staged) = change.staged().filter(|_| !build_output.is_generated(change)) else {
                continue;
            };
            let copy = temp_dir.join(number.to_string());
            copy_tree(staged, &copy)?;
            if inside_git(&change.path, &index.root, git.as_ref()).is_none() {
                visit_tree(&copy, &mut |path, metadata| {
                    if metadata.is_file() {
                        let _ = set_modified_time(path, now);
                    }
                });
            }
            change.new = NewState::Content(copy);
        }
        Ok(set)
    }
}
