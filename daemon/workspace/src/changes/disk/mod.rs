//! Low-level operations on files and trees. Nothing here knows about approval or undo.

pub mod compare;
pub mod copy;
pub mod files;
pub mod in_use;
pub mod stamp;
pub mod sync;
