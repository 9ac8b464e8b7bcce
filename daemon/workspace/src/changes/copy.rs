//! Copies a tree as it is: with its holes, hard links, FIFOs, owners, times and extended attributes.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::files::{self, children, remove_tree, rename, with_access, with_access_to_parent};

/// Linux allows no longer value, and no longer list of names.
const MAX_ATTRIBUTE_LEN: usize = 64 << 10;

/// To a path where nothing is. Across file systems it copies, and then `from` stays.
pub fn move_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    match rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => copy_tree(from, to),
        moved => moved,
    }
}

/// To a path where nothing is. `to` appears only once it is whole.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let partial = partial_copy_of(to);
    remove_tree(&partial)?;
    let copied = with_access_to_parent(to, || copy_entry(from, &partial, &mut HashMap::new()));
    // A socket leaves no copy.
    copied
        .and_then(|()| {
            if files::exists(&partial) {
                rename(&partial, to)
            } else {
                Ok(())
            }
        })
        .inspect_err(|_| drop(remove_tree(&partial)))
}

/// Beside `path`, under a name that is no one else's, and short whatever its own length.
pub fn partial_copy_of(path: &Path) -> PathBuf {
    let digest = blake3::hash(path.file_name().unwrap_or_default().as_encoded_bytes());
    path.with_file_name(format!(".devhelp-{}.part", &digest.to_hex()[..16]))
}

/// `linked` has the first copy of each file with several names, by its inode.
fn copy_entry(from: &Path, to: &Path, linked: &mut HashMap<u64, PathBuf>) -> io::Result<()> {
    let metadata = from.symlink_metadata()?;
    if metadata.is_dir() {
        fs::create_dir(to)?;
        with_access(from, || {
            for child in children(from)? {
                copy_entry(&child, &to.join(child.file_name().unwrap_or_default()), linked)?;
            }
            Ok(())
        })?;
    } else if metadata.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if metadata.is_file() {
        if linked
            .get(&metadata.ino())
            .is_some_and(|first| fs::hard_link(first, to).is_ok())
        {
            return Ok(());
        }
        copy_content(from, &metadata, to)?;
        if metadata.nlink() > 1 {
            linked.insert(metadata.ino(), to.to_owned());
        }
    } else if metadata.file_type().is_fifo() {
        make_fifo(to)?;
    } else {
        // A socket is of no use without the process that made it.
        return Ok(());
    }
    // Only root may, and only root needs to.
    let _ = lchown(to, Some(metadata.uid()), Some(metadata.gid()));
    if !metadata.is_symlink() {
        copy_extended_attributes(from, to);
        files::set_mode(to, files::mode(&metadata))?;
    }
    files::copy_time(&metadata, to)
}

fn copy_content(from: &Path, metadata: &Metadata, to: &Path) -> io::Result<()> {
    let mut source = File::open(from)?;
    let mut target = File::options().write(true).create_new(true).mode(0o600).open(to)?;
    let mut position = 0;
    loop {
        let start = match rustix::fs::seek(&source, rustix::fs::SeekFrom::Data(position)) {
            Err(Errno::NXIO) => break,
            start => start?,
        };
        position = rustix::fs::seek(&source, rustix::fs::SeekFrom::Hole(start))?;
        source.seek(SeekFrom::Start(start))?;
        target.seek(SeekFrom::Start(start))?;
        io::copy(&mut (&source).take(position - start), &mut target)?;
    }
    target.set_len(metadata.len().max(position))
}

fn make_fifo(path: &Path) -> io::Result<()> {
    let path = std::ffi::CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path outlives the call.
    if unsafe { libc::mkfifo(path.as_ptr(), 0o600) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

/// As far as the other file system and the user's rights allow. Access control lists are among them.
pub fn copy_extended_attributes(from: &Path, to: &Path) {
    for (name, value) in extended_attributes(from) {
        let _ = rustix::fs::lsetxattr(to, name.as_slice(), &value, rustix::fs::XattrFlags::empty());
    }
}

/// Sorted by name, without overlayfs's own and the labels that a security module gives each file by its place.
pub fn extended_attributes(path: &Path) -> Vec<(Vec<u8>, Vec<u8>)> {
    if !files::has_extended_attributes(path) {
        return Vec::new();
    }
    let mut buffer = vec![0; MAX_ATTRIBUTE_LEN];
    let length = rustix::fs::llistxattr(path, &mut buffer[..]).unwrap_or(0);
    let names = buffer[..length].to_vec();
    let mut attributes = Vec::new();
    for name in names.split(|byte| *byte == 0) {
        if name.is_empty() || name.starts_with(b"user.overlay.") || name.starts_with(b"security.") {
            continue;
        }
        if let Ok(length) = rustix::fs::lgetxattr(path, name, &mut buffer[..]) {
            attributes.push((name.to_vec(), buffer[..length].to_vec()));
        }
    }
    attributes.sort();
    attributes
}
