//! The undo store, which saves whatever a change replaced.
//!
//! Each applied change is a step: a directory with a journal and the replaced content. An undo is applied like any
//! other change, and its step takes the place of the one that it reverses. To reverse that step in turn is to redo.

mod eviction;
pub mod history;
pub mod journal;
mod moved;
mod prune;
mod recovery;
pub mod reversal;
pub mod step;
pub mod store;
mod take_back;
