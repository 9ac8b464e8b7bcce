//! The directories that make up a copy-on-write overlay.

use std::path::PathBuf;

/// A real directory, and the upper layer that holds the changes to it.
#[derive(Debug, Clone)]
pub struct OverlayLayer {
    pub real: PathBuf,
    pub upper: PathBuf,
}
