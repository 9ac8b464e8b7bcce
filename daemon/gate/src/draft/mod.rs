//! A model's turn in a draft: its steps add to the draft unasked, and one review applies it.
//!
//! - `step` moves what a command or an edit changed into the draft.
//! - `review` catches the draft up with the user's edits, and offers it.
//! - `turn` is what the agent loop calls when a turn begins and ends.
//! - `before_run` applies the draft for a command that can see only the real files.
//! - `later` is `devhelp diff` and `devhelp apply`.

mod before_run;
mod commits;
mod later;
mod plan;
mod review;
mod step;
mod turn;

pub use self::before_run::{apply_before, apply_install, ask_to_run};
pub use self::later::{apply_draft, diff_draft};
pub use self::plan::NOT_WHILE_PLANNING;
pub use self::step::{add_edit, add_run, note_temp_files, record_check};
pub use self::turn::{AfterReply, begin_turn, end_turn, review_turn};
use crate::context::TurnContext;

/// Whether the turn's draft holds anything.
pub fn is_open(ctx: &TurnContext) -> bool {
    ctx.sandbox.draft().is_some_and(|draft| draft.files.exists())
}
