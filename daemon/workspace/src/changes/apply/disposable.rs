//! The fast path for build output that replaces only disposable files: no journal, no sync and no saved copy.
//!
//! The old content is checked after it has been moved away, when nobody can open it any more. If someone wrote to it
//! before that, it is moved back.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::changes::disk::copy::{copy_tree, partial_copy_path};
use crate::changes::disk::files::{self, exists, remove_tree, rename, rename_no_replace};
use crate::changes::disk::stamp;
use crate::changes::{Change, NewState};

/// Applies one change, and returns true. Returns false if the path no longer has `old_stamp`, and so was left alone.
///
/// The version that is not needed is moved to `trash`, which must not exist.
pub fn apply_disposable(change: &Change, old_stamp: &str, trash: &Path) -> io::Result<bool> {
    if let NewState::Attributes(attributes) = change.new {
        files::set_dir_attributes(&change.path, attributes)?;
        return Ok(true);
    }

    // `spare` holds any new content before the swap, and may hold the version that is not needed after it.
    let mut spare = change.staged().unwrap_or(trash).to_owned();
    let mut result = swap(change, old_stamp, &spare);
    if result.as_ref().is_err_and(crosses_devices) {
        spare = partial_copy_path(&change.path);
        remove_tree(&spare)?;
        if let Some(staged) = change.staged() {
            copy_tree(staged, &spare)?;
        }
        result = swap(change, old_stamp, &spare);
    }

    if spare != trash && exists(&spare) && rename(&spare, trash).is_err() {
        remove_tree(&spare)?;
    }
    result
}

fn swap(change: &Change, old_stamp: &str, spare: &Path) -> io::Result<bool> {
    if change.deletes() {
        delete(&change.path, old_stamp, spare)
    } else if change.existed {
        replace(&change.path, old_stamp, spare)
    } else {
        create(&change.path, spare)
    }
}

fn delete(path: &Path, old_stamp: &str, spare: &Path) -> io::Result<bool> {
    match rename(path, spare) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(true),
        Err(error) => return Err(error),
    }
    if stamp::of_tree(spare) == old_stamp {
        return Ok(true);
    }
    let was_moved_back = rename_no_replace(spare, path).is_ok();
    Ok(!was_moved_back)
}

fn replace(path: &Path, old_stamp: &str, spare: &Path) -> io::Result<bool> {
    // An exchange is also faster than a rename over the file, which would make ext4 write the new file out first.
    if let Err(error) = files::exchange(spare, path) {
        if crosses_devices(&error) {
            return Err(error);
        }
        if stamp::of_tree(path) == old_stamp {
            remove_tree(path)?;
        }
        return create(path, spare);
    }

    if stamp::of_tree(spare) == old_stamp {
        return Ok(true);
    }
    let was_moved_back = files::exchange(spare, path).is_ok();
    Ok(!was_moved_back)
}

fn create(path: &Path, spare: &Path) -> io::Result<bool> {
    files::create_parent_dirs(path)?;
    match rename_no_replace(spare, path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}

fn crosses_devices(error: &io::Error) -> bool {
    error.kind() == ErrorKind::CrossesDevices
}
