//! How strongly commands can be confined on this machine.

use std::fmt;

pub const TIER_VARIABLE: &str = "DEVHELP_SANDBOX_TIER";

/// Weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// Nothing confines a command, so each one asks first.
    Ask,
    /// A command sees the real files, and cannot write them.
    ReadOnly,
    /// A command writes to a lasting second copy, whose changes are reviewed afterwards.
    Copy,
    /// A command writes to an overlay, whose changes are reviewed afterwards.
    Rehearsal,
    /// A command writes to a copy on another machine, whose changes are reviewed afterwards. Only a request chooses this.
    Engine,
}

impl Tier {
    /// Whether a command's changes reach the real files only after a review.
    pub fn rehearses(self) -> bool {
        matches!(self, Self::Copy | Self::Rehearsal | Self::Engine)
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Engine => "engine",
            Self::Rehearsal => "rehearsal",
            Self::Copy => "copy",
            Self::ReadOnly => "read-only",
            Self::Ask => "ask first",
        })
    }
}

/// Why a sandbox is not on the highest tier.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WhyLowered {
    /// [`TIER_VARIABLE`] asks for a lower one.
    Variable,
    /// The workspace cannot have an overlay, whatever the kernel allows.
    NoOverlay(String),
    /// The workspace cannot have an overlay or a copy.
    NoCopy(String),
    /// The probe failed for another reason, such as that user namespaces are forbidden.
    ProbeFailed(String),
}

impl fmt::Display for WhyLowered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable => write!(f, "set by {TIER_VARIABLE}"),
            Self::NoOverlay(reason) | Self::NoCopy(reason) | Self::ProbeFailed(reason) => f.write_str(reason),
        }
    }
}

/// The error for an overlay that could not be mounted.
#[derive(Debug)]
pub struct OverlayFailed(pub String);

impl fmt::Display for OverlayFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for OverlayFailed {}
