//! Compares two files.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::files::{extended_attributes, owner};

const BUFFER_BYTES: usize = 64 << 10;

/// Whether two files or symlinks have the same content, mode, owner and extended attributes.
pub fn are_identical(a: &Path, a_metadata: &Metadata, b: &Path, b_metadata: &Metadata) -> bool {
    if a_metadata.mode() != b_metadata.mode()
        || a_metadata.len() != b_metadata.len()
        || has_new_owner(a_metadata, b_metadata)
    {
        return false;
    }
    if a_metadata.is_symlink() {
        return fs::read_link(a).ok() == fs::read_link(b).ok();
    }
    a_metadata.is_file()
        && content_starts_with(a, b).unwrap_or(false)
        && extended_attributes(a) == extended_attributes(b)
}

/// Whether the owner was changed on purpose. Only root can do that. For any other user, a different owner means only
/// that the file was rewritten.
pub fn has_new_owner(old: &Metadata, new: &Metadata) -> bool {
    owner(old) != owner(new) && rustix::process::geteuid().is_root()
}

/// Whether `prefix` is a non-empty file, and `file` has the same content with at most more bytes appended.
pub fn starts_with_file(file: &Path, prefix: &Path) -> bool {
    let Some(prefix_length) = regular_file_length(prefix) else {
        return false;
    };
    prefix_length > 0
        && regular_file_length(file).is_some_and(|length| length >= prefix_length)
        && content_starts_with(file, prefix).unwrap_or(false)
}

fn regular_file_length(path: &Path) -> Option<u64> {
    let metadata = path.symlink_metadata().ok()?;
    metadata.is_file().then_some(metadata.len())
}

fn content_starts_with(path: &Path, prefix_path: &Path) -> io::Result<bool> {
    reads_as(File::open(path)?, File::open(prefix_path)?)
}

/// Whether the file at `path` begins with all that `prefix` yields.
pub fn starts_with_content(path: &Path, prefix: impl Read) -> bool {
    File::open(path)
        .and_then(|file| reads_as(file, prefix))
        .unwrap_or(false)
}

fn reads_as(mut file: File, mut prefix: impl Read) -> io::Result<bool> {
    let mut file_buffer = vec![0; BUFFER_BYTES];
    let mut prefix_buffer = vec![0; BUFFER_BYTES];
    loop {
        let length = prefix.read(&mut prefix_buffer)?;
        if length == 0 {
            return Ok(true);
        }
        file.read_exact(&mut file_buffer[..length])?;
        if file_buffer[..length] != prefix_buffer[..length] {
            return Ok(false);
        }
    }
}
