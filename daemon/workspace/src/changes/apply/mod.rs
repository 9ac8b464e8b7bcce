//! Writes changes to the real tree, and moves what they replace into the undo store.
//!
//! There are three ways in: `approved` for changes that the user approved, `output` for build output, and `in_place`
//! for commands that write to the real build folders themselves. The first two, like undo and redo, run the journalled
//! transaction in `transaction`.

mod approved;
mod disposable;
mod finalize;
mod in_place;
mod output;
mod output_plan;
mod sanitize;
mod swap;
mod transaction;

use std::fmt;
use std::path::PathBuf;

pub use approved::Approved;
pub use in_place::{Content, Guard, Obstacle, finish_guarding_step};
pub use output::{AppliedOutput, RunOutput};
pub(super) use sanitize::sanitize;

/// The result of trying to apply changes.
pub enum ApplyOutcome {
    Done(Conflicts),
    /// Something that the changes would replace has itself changed. Nothing was applied.
    Outdated,
    /// Other processes have these files open for writing. Nothing was applied.
    InUse(Vec<PathBuf>),
}

/// The paths that someone else wrote while changes were being applied, or between a crash and the recovery.
#[derive(Default)]
pub struct Conflicts {
    /// The other writer's version stays in the workspace.
    pub skipped: Vec<PathBuf>,
    /// The other writer's version was replaced, and is saved in the undo step.
    pub displaced: Vec<PathBuf>,
}

/// Marks an error after which the workspace may hold part of a change. After any other error it is unchanged.
#[derive(Debug)]
pub struct Unfinished;

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the change could not be finished. Mend the cause, and `devhelp undo` finishes it or takes it back")
    }
}
