//! Guards the real build folders while a command writes to them, where there is no copy to rehearse on.
//!
//! Before the command starts, each file there that may be hand-made gets a backup. Afterwards, the backups of the files
//! that it replaced or deleted become a quiet step. Backups are reused from run to run, so each version is copied once.

mod backups;
mod guard;
mod listing;

pub use backups::finish_guarding_step;
pub use guard::Guard;
pub use listing::{Content, Obstacle};
