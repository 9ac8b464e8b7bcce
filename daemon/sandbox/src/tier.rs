//! How strongly commands can be confined on this machine.

use std::fmt;

/// Weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// Nothing confines a command, so each one asks first.
    Ask,
    /// A command sees the real files, and cannot write them.
    ReadOnly,
    /// A command writes to an overlay, whose changes are reviewed afterwards.
    Rehearsal,
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rehearsal => "rehearsal",
            Self::ReadOnly => "read-only",
            Self::Ask => "ask first",
        })
    }
}
