//! The `/tmp` that the commands of a draft share.

use std::fs;
use std::path::{Path, PathBuf};

/// Removes whatever an earlier command put in the way of the mounts below `/tmp`. A link there would misplace them.
pub fn clear_way<'a>(shared_temp: &Path, mount_targets: impl Iterator<Item = &'a PathBuf>) {
    for relative in mount_targets.filter_map(|target| target.strip_prefix("/tmp").ok()) {
        let mut path = shared_temp.to_owned();
        for name in relative {
            path.push(name);
            if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                let _ = fs::remove_file(&path);
                break;
            }
        }
    }
}
