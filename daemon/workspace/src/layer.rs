//! Where a copy-on-write view keeps its changes.

use std::path::PathBuf;

/// A real directory, and the upper layer that holds the changes to it.
#[derive(Debug, Clone)]
pub struct OverlayLayer {
    pub real: PathBuf,
    pub upper: PathBuf,
}
