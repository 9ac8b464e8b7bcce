//! Finds what a command changed in its working copy, and sorts the changes into a [`ChangeSet`].
//!
//! Only `overlay` knows how a working copy stores its changes. Another kind of working copy needs only its own
//! [`ChangeSource`].

mod build_output;
mod collector;
mod concurrent;
mod database_changes;
pub mod overlay;
mod scan;

use std::io;
use std::path::{Path, PathBuf};

pub use self::build_output::BuildOutput;
use self::collector::Collector;
pub(super) use self::concurrent::was_removed_since;
pub(super) use self::scan::has_identical_content;
use super::{ChangeSet, UndoStore};
use crate::index::WorkspaceIndex;
use crate::layer::OverlayLayer;

/// A working copy whose changes can be read.
trait ChangeSource {
    /// Reports each path that may differ from the real tree.
    fn report_changes(&self, collector: &mut Collector) -> io::Result<()>;

    /// Where new content for the real path is staged, or would be.
    fn staging_path(&self, real_path: &Path) -> Option<PathBuf>;

    /// A directory for temporary files, outside the real tree.
    fn temp_dir(&self) -> Option<&Path>;
}

/// Reads the changes in the upper layers of overlay mounts. This never writes to the real tree.
///
/// `hidden` lists the real paths that the command could not see.
pub fn scan(
    layers: &[OverlayLayer],
    hidden: &[PathBuf],
    index: &WorkspaceIndex,
    undo: &UndoStore,
) -> io::Result<ChangeSet> {
    scan::read_change_set(&overlay::UpperLayers(layers), hidden, index, undo.provenance(index))
}
