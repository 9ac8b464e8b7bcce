//! Copies a tree exactly: with its holes, hard links, FIFOs, owners, times and extended attributes.

use std::collections::HashMap;
use std::ffi::CString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::files::{self, children, exists, remove_tree, rename, same_name_in, with_access, with_access_to_parent};

/// The first copy of each file that has hard links, by the inode of the original.
type CopiesByInode = HashMap<u64, PathBuf>;

/// Moves `from` to `to`, which must not exist. Across file systems this copies, and leaves `from` in place.
pub fn move_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    match rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => copy_tree(from, to),
        result => result,
    }
}

/// Copies `from` to `to`, which must not exist. `to` appears only once the copy is complete.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let partial = partial_copy_path(to);
    remove_tree(&partial)?;

    let result = copy_then_rename(from, &partial, to);
    if result.is_err() {
        let _ = remove_tree(&partial);
    }
    result
}

fn copy_then_rename(from: &Path, partial: &Path, to: &Path) -> io::Result<()> {
    with_access_to_parent(to, || copy_entry(from, partial, &mut CopiesByInode::new()))?;
    // There is no copy if `from` is a socket.
    if exists(partial) {
        rename(partial, to)?;
    }
    Ok(())
}

/// The temporary path beside `path` for an unfinished copy. The name is a hash, so it is unique and never too long.
pub fn partial_copy_path(path: &Path) -> PathBuf {
    let digest = blake3::hash(path.file_name().unwrap_or_default().as_encoded_bytes());
    path.with_file_name(format!(".devhelp-{}.part", &digest.to_hex()[..16]))
}

fn copy_entry(from: &Path, to: &Path, copies: &mut CopiesByInode) -> io::Result<()> {
    let metadata = from.symlink_metadata()?;
    if metadata.is_dir() {
        fs::create_dir(to)?;
        with_access(from, || copy_children(from, to, copies))?;
    } else if metadata.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if metadata.is_file() {
        if let Some(first_copy) = copies.get(&metadata.ino())
            && fs::hard_link(first_copy, to).is_ok()
        {
            return Ok(());
        }
        copy_open_file(&File::open(from)?, to)?;
        if metadata.nlink() > 1 {
            copies.insert(metadata.ino(), to.to_owned());
        }
    } else if metadata.file_type().is_fifo() {
        make_fifo(to, 0o600)?;
    } else {
        // A socket is of no use without the process that made it.
        return Ok(());
    }
    copy_metadata(from, &metadata, to)
}

fn copy_children(from: &Path, to: &Path, copies: &mut CopiesByInode) -> io::Result<()> {
    for child in children(from)? {
        copy_entry(&child, &same_name_in(to, &child), copies)?;
    }
    Ok(())
}

/// Copies all of `source`, from wherever its position is. A sparse file stays sparse, and where the file system can,
/// the two files share their blocks.
pub fn copy_open_file(mut source: &File, to: &Path) -> io::Result<()> {
    #[cfg(target_os = "macos")]
    if rustix::fs::fclonefileat(source, rustix::fs::CWD, to, rustix::fs::CloneFlags::NOFOLLOW).is_ok() {
        return Ok(());
    }
    let metadata = source.metadata()?;
    let mut target = File::options().write(true).create_new(true).mode(0o600).open(to)?;
    if files::bytes_on_disk(&metadata) == metadata.len() {
        source.rewind()?;
        return io::copy(&mut source.take(metadata.len()), &mut target).map(drop);
    }

    let mut data_end = 0;
    loop {
        let data_start = match rustix::fs::seek(source, rustix::fs::SeekFrom::Data(data_end)) {
            Ok(offset) => offset,
            // There is no more data.
            Err(Errno::NXIO) => break,
            Err(error) => return Err(error.into()),
        };
        data_end = rustix::fs::seek(source, rustix::fs::SeekFrom::Hole(data_start))?;
        source.seek(SeekFrom::Start(data_start))?;
        target.seek(SeekFrom::Start(data_start))?;
        io::copy(&mut source.take(data_end - data_start), &mut target)?;
    }
    target.set_len(metadata.len().max(data_end))
}

pub fn copy_metadata(from: &Path, metadata: &Metadata, to: &Path) -> io::Result<()> {
    // Only root may change the owner, and only root needs to.
    let _ = lchown(to, Some(metadata.uid()), Some(metadata.gid()));
    if !metadata.is_symlink() {
        copy_extended_attributes(from, to);
        files::set_mode(to, files::mode(metadata))?;
    }
    files::copy_modified_time(metadata, to)
}

/// Copies the extended attributes, which include access control lists. Any that the target's file system or the
/// user's permissions do not allow are skipped.
pub fn copy_extended_attributes(from: &Path, to: &Path) {
    for (name, value) in files::extended_attributes(from) {
        let _ = rustix::fs::lsetxattr(to, name.as_slice(), &value, rustix::fs::XattrFlags::empty());
    }
}

#[expect(unsafe_code, reason = "`mkfifo` has no safe wrapper that also exists on macOS")]
pub fn make_fifo(path: &Path, mode: libc::mode_t) -> io::Result<()> {
    let c_path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `c_path` is a NUL-terminated string that outlives the call.
    let result = unsafe { libc::mkfifo(c_path.as_ptr(), mode) };
    if result != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}
