//! Flushes files to disk, so that they survive a power cut.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::files::visit_tree;

/// Above this many files, syncing the whole file system is quicker than syncing each file.
#[cfg(target_os = "linux")]
const MAX_FILES_SYNCED_SINGLY: usize = 64;

/// Syncs every file and directory in the trees.
pub fn sync_trees(trees: &[PathBuf]) -> io::Result<()> {
    let mut paths = Vec::new();
    for tree in trees {
        visit_tree(tree, &mut |path, metadata| {
            // Opening a FIFO would block until it had a writer.
            if metadata.is_file() || metadata.is_dir() {
                paths.push(path.to_owned());
            }
        });
    }
    sync_paths(&paths)
}

/// Syncs each path, but not the files below it.
pub fn sync_paths(paths: &[impl AsRef<Path>]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if paths.len() > MAX_FILES_SYNCED_SINGLY {
        return sync_file_systems_of(paths);
    }
    for path in paths {
        // A file that cannot be opened for reading cannot be synced by itself.
        if let Ok(file) = File::open(path) {
            file.sync_all()?;
        }
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn sync_file_systems_of(paths: &[impl AsRef<Path>]) -> io::Result<()> {
    use std::collections::HashMap;
    use std::os::unix::fs::MetadataExt;

    let mut dir_by_device = HashMap::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if let Ok(metadata) = path.symlink_metadata()
            && let Some(parent) = path.parent()
        {
            dir_by_device.insert(metadata.dev(), parent);
        }
    }
    for dir in dir_by_device.values() {
        rustix::fs::syncfs(File::open(dir)?)?;
    }
    Ok(())
}
