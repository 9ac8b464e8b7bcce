//! Adds what one command or edit changed to a draft.
//!
//! The moves are planned first. The state is saved next, and only then does a file move, so that after a crash the
//! draft never holds content that its state does not know of.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::Draft;
use super::moves::{Move, Planner, carry_out};
use super::recorder::Recorder;
use super::slot::Slot;
use crate::changes::detect::has_identical_content;
use crate::changes::{BuildOutput, Change, ChangeSet, UndoStore};
use crate::git::GitDirs;
use crate::index::WorkspaceIndex;
use crate::layer::OverlayLayer;

/// What one command or edit has changed, on top of the draft.
pub struct DraftStep {
    /// A command's upper layers.
    pub layers: Vec<OverlayLayer>,
    /// An edit's change.
    pub edit: Option<Change>,
    /// Real files that the step did not see, and so must not replace.
    pub hidden: Vec<PathBuf>,
    /// When the step began, by the file system's clock.
    pub since: SystemTime,
}

/// Who took a step.
#[derive(Clone, Copy)]
pub struct Author {
    /// The step ran a model's code, and not the repository's alone.
    pub is_model: bool,
    /// It may have known something that the model does not: it was a task, or had the network.
    pub may_know_secrets: bool,
}

pub struct Added {
    /// How the paths that the step changed now differ from the real ones. Build output is left out.
    pub set: ChangeSet,
    /// Whether the step changed more than build output and git's data.
    pub changed_sources: bool,
}

impl Draft {
    pub fn add(&self, step: &DraftStep, author: Author, index: &WorkspaceIndex, undo: &UndoStore) -> io::Result<Added> {
        let git = GitDirs::of(&index.root);
        let Planner {
            moves, skipped_hidden, ..
        } = plan(step, &self.layers, &index.root, git.as_ref())?;

        let mut added = Added {
            set: ChangeSet {
                skipped_hidden,
                ..ChangeSet::default()
            },
            changed_sources: false,
        };
        if moves.iter().all(Move::changes_nothing) {
            return Ok(added);
        }
        for layer in &self.layers {
            fs::create_dir_all(&layer.upper)?;
        }
        let mut state = self.state()?;
        state.started.get_or_insert(step.since);
        let edited = step.edit.iter().map(|edit| index.relative(&edit.path));
        state
            .edited
            .extend(edited.map(|path| path.to_string_lossy().into_owned()));
        let mut recorder = Recorder {
            draft: self,
            index,
            git: git.as_ref(),
            since: step.since,
            state: &mut state,
        };
        recorder.record(
            &moves,
            author,
            BuildOutput::new(index, undo.provenance(index)),
            &mut added,
        )?;
        // An edit is one file, which is there whole or not at all.
        let may_become_partial = step.edit.is_none() && !state.has_partial_step;
        state.has_partial_step |= may_become_partial;
        state.save(&self.dir)?;

        carry_out(&moves)?;
        if may_become_partial {
            state.has_partial_step = false;
            state.save(&self.dir)?;
        }
        self.clear_if_empty()?;
        added.set.changes.retain(|change| !has_identical_content(change));
        Ok(added)
    }
}

/// Moves a step's changes into `layers` that are no draft's and have no state, such as a scratch session's.
pub fn add_to_layers(step: &DraftStep, layers: &[OverlayLayer], root: &Path) -> io::Result<()> {
    for layer in layers {
        fs::create_dir_all(&layer.upper)?;
    }
    carry_out(&plan(step, layers, root, GitDirs::of(root).as_ref())?.moves)
}

fn plan<'a>(
    step: &'a DraftStep,
    into: &[OverlayLayer],
    root: &'a Path,
    git: Option<&'a GitDirs>,
) -> io::Result<Planner<'a>> {
    let mut planner = Planner {
        root,
        git,
        hidden: step.hidden.iter().map(PathBuf::as_path).collect(),
        moves: Vec::new(),
        skipped_hidden: Vec::new(),
    };
    for layer in &step.layers {
        if let Some(own) = into.iter().find(|own| own.real == layer.real) {
            planner.plan_entries(&layer.upper, &Slot::root(own)?, false)?;
        }
    }
    if let Some(edit) = &step.edit {
        planner.plan_edit(into, edit)?;
    }
    Ok(planner)
}
