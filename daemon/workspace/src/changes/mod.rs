//! The file changes that a command makes, from finding them to undoing them.
//!
//! A change passes through four folders, in this order:
//!
//! - `detect` reads what a rehearsed command changed, and separates build output from changes that need approval.
//! - `describe` turns the changes into a summary and a diff for the user.
//! - `apply` writes them to the real tree, so that neither a crash nor another writer can lose data.
//! - `undo` stores what they replaced, and works out how to restore it.
//!
//! `draft` adds up the changes of many commands and edits, to be read and applied as one. `twin` takes the place of an
//! overlay where none can be mounted, and `transfer` where commands run on another machine. The other modules are shared.

mod any_path;
mod apply;
mod change_set;
mod databases;
mod describe;
mod detect;
mod disk;
mod draft;
mod git_data;
mod provenance;
pub mod transfer;
pub mod twin;
mod undo;

pub use apply::{AppliedOutput, ApplyOutcome, Approved, Conflicts, Content, Guard, Obstacle, RunOutput, Unfinished};
pub use change_set::{Attributes, Change, ChangeSet, Checked, NewState};
pub use databases::{is_sqlite, side_files_of};
pub use describe::{
    DiffPurpose, FileStat, StagedFile, Summary, Uncommitted, diff, file_stats, listed, listed_for_model,
};
pub use detect::{BuildOutput, scan};
pub use disk::copy::copy_extended_attributes;
pub(crate) use disk::copy::make_fifo;
pub use disk::files::remove_tree;
pub use disk::in_use::holder_of;
pub use disk::stamp::change_time;
pub use draft::{
    Added, Author, CaughtUp, CheckRun, Draft, DraftState, DraftStep, Drafts, Mirror, OnConflict, SessionDrafts,
    SharedDir, add_to_layers,
};
pub use git_data::{inside_git, loose_objects_for};
pub use undo::history::{Entry, State};
pub use undo::reversal::Reversal;
pub use undo::store::UndoStore;
