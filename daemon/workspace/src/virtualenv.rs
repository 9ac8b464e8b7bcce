//! Finds a project's Python environment.

use std::path::{Path, PathBuf};

use crate::layer::LayeredTree;

pub const NAMES: [&str; 2] = [".venv", "venv"];

/// The environment in `dir`, or in the nearest folder above it that is still in `root`.
pub fn nearest(tree: &LayeredTree, dir: &Path, root: &Path) -> Option<PathBuf> {
    let dirs = dir.ancestors().take_while(|dir| dir.starts_with(root));
    let mut folders = dirs.flat_map(|dir| NAMES.map(|name| dir.join(name)));
    folders.find(|folder| tree.is_file(&folder.join("pyvenv.cfg")))
}
