//! Describes a change set to the user, as a summary and as a diff.
//!
//! The modules here first work out typed effects. The effects are put into words last, so that no decision depends on
//! the wording.

mod diff;
mod effect;
mod file_stats;
mod git_effects;
mod git_refs;
mod lists;
mod lost_work;
mod saved_by_git;
mod staged_work;
mod summary;
mod word_loss;

pub use diff::{DiffPurpose, diff};
pub use file_stats::{FileStat, file_stats};
pub(super) use git_refs::head_after_rewriting_files;
pub use lists::{listed, listed_for_model};
pub use lost_work::Uncommitted;
pub use staged_work::StagedFile;
pub use summary::{Summary, summarize_quiet_step};
