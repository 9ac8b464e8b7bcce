//! Removes from staged content whatever must not reach the real tree.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use crate::changes::detect::overlay;
use crate::changes::disk::files::{self, MODE_WITHOUT_SET_ID, children, has_extended_attributes, with_access};

const OWNER_WRITE: u32 = 0o200;

/// Removes special files such as whiteouts, overlayfs's extended attributes, and the set-id bits of files.
pub fn sanitize(staged: &Path) -> io::Result<()> {
    let metadata = staged.symlink_metadata()?;
    if metadata.is_dir() {
        sanitize_dir(staged)
    } else if metadata.is_file() {
        sanitize_file(staged, &metadata)
    } else if metadata.is_symlink() {
        Ok(())
    } else {
        fs::remove_file(staged)
    }
}

fn sanitize_dir(dir: &Path) -> io::Result<()> {
    let has_attributes = has_extended_attributes(dir);
    with_access(dir, || {
        if has_attributes {
            remove_attributes(dir, overlay::DIR_ATTRIBUTES);
        }
        for child in children(dir)? {
            sanitize(&child)?;
        }
        Ok(())
    })
}

fn sanitize_file(file: &Path, metadata: &Metadata) -> io::Result<()> {
    let mode = files::mode(metadata);
    let final_mode = mode & MODE_WITHOUT_SET_ID;
    let has_attributes = has_extended_attributes(file);

    // Removing an attribute takes write permission.
    let needs_write_permission = has_attributes && mode & OWNER_WRITE == 0;
    if needs_write_permission {
        files::set_mode(file, mode | OWNER_WRITE)?;
    }
    if has_attributes {
        remove_attributes(file, overlay::FILE_ATTRIBUTES);
    }
    if needs_write_permission || mode != final_mode {
        files::set_mode(file, final_mode)?;
    }
    Ok(())
}

fn remove_attributes(path: &Path, names: &[&str]) {
    for name in names {
        // Most entries have only some of the attributes.
        let _ = rustix::fs::lremovexattr(path, *name);
    }
}
