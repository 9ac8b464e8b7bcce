//! What the user writes during a turn, until the model gets it. The daemon's turn implements it.

use anyhow::Result;

/// A message is stored until it is removed, so one that a turn does not get to waits for the next.
pub trait Inbox: Send + Sync {
    /// The oldest message, with its id.
    fn first_unread(&self) -> Result<Option<(i64, String)>>;

    fn remove(&self, id: i64) -> Result<()>;

    /// Takes no more messages, unless one waits. Returns whether it is closed.
    fn close_if_empty(&self) -> bool;

    /// Takes no more messages. Returns whether one waits.
    fn close(&self) -> bool;
}
