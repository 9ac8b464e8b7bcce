//! Basic file operations that do not follow symlinks, and that cope with read-only directories.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{Access, AtFlags, CWD, RenameFlags, Timespec, Timestamps};

use crate::changes::Attributes;

/// The permission bits and the sticky bit, without the set-user-id and set-group-id bits.
pub const MODE_WITHOUT_SET_ID: u32 = 0o1777;
const OWNER_FULL_ACCESS: u32 = 0o700;

/// Returns `None` only if nothing is at `path`. Any other failure is an error, so that it cannot pass for absence.
pub fn metadata_if_exists(path: &Path) -> io::Result<Option<Metadata>> {
    match path.symlink_metadata() {
        Ok(metadata) => Ok(Some(metadata)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether `path` is a directory, and not a symlink to one.
pub fn is_real_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// Whether an entry is a socket, a FIFO or a device, none of which holds data.
pub fn is_special_file(metadata: &Metadata) -> bool {
    !(metadata.is_file() || metadata.is_dir() || metadata.is_symlink())
}

pub fn is_file_or_symlink(metadata: &Metadata) -> bool {
    metadata.is_file() || metadata.is_symlink()
}

pub fn can_list(dir: &Path) -> bool {
    rustix::fs::access(dir, Access::READ_OK | Access::EXEC_OK).is_ok()
}

pub fn is_dotfile(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The size of a file without its holes, if it is sparse.
pub fn bytes_on_disk(metadata: &Metadata) -> u64 {
    const BLOCK_BYTES: u64 = 512;
    metadata.len().min(metadata.blocks().saturating_mul(BLOCK_BYTES))
}

/// The user id and the group id.
pub fn owner(metadata: &Metadata) -> (u32, u32) {
    (metadata.uid(), metadata.gid())
}

/// The mode without the file type.
pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Does nothing if something other than a directory has taken the place of `dir`.
pub fn set_dir_attributes(dir: &Path, attributes: Attributes) -> io::Result<()> {
    if !is_real_dir(dir) {
        return Ok(());
    }
    if let Some((user, group)) = attributes.owner {
        std::os::unix::fs::lchown(dir, Some(user), Some(group))?;
    }
    set_mode(dir, attributes.mode)
}

/// The entries of `dir`, sorted so that every result built on them is repeatable.
pub fn children(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children = Vec::new();
    for entry in fs::read_dir(dir)? {
        children.push(entry?.path());
    }
    children.sort();
    Ok(children)
}

/// The path in `dir` that has the same file name as `entry`.
pub fn same_name_in(dir: &Path, entry: &Path) -> PathBuf {
    dir.join(entry.file_name().unwrap_or_default())
}

/// Like [`Path::join`], but adds no trailing slash if `relative` is empty.
pub fn join_relative(base: &Path, relative: &Path) -> PathBuf {
    base.iter().chain(relative).collect()
}

/// Calls `visit` for `path` and for everything readable below it, parents first.
pub fn visit_tree(path: &Path, visit: &mut impl FnMut(&Path, &Metadata)) {
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.symlink_metadata() else {
            continue;
        };
        visit(&path, &metadata);
        if metadata.is_dir() {
            pending.extend(children(&path).unwrap_or_default().into_iter().rev());
        }
    }
}

/// Whether `predicate` holds for `path` or for anything readable below it.
pub fn any_in_tree(path: &Path, mut predicate: impl FnMut(&Path, &Metadata) -> bool) -> bool {
    let mut found = false;
    visit_tree(path, &mut |entry, metadata| found = found || predicate(entry, metadata));
    found
}

/// Gives the owner full access to `dir` while `action` runs, and then restores its mode.
pub fn with_access<T>(dir: &Path, action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let Some(original_mode) = mode_if_dir(dir)? else {
        return action();
    };
    let has_access = original_mode & OWNER_FULL_ACCESS == OWNER_FULL_ACCESS;
    if has_access || set_mode(dir, original_mode | OWNER_FULL_ACCESS).is_err() {
        return action();
    }

    let result = action();
    // This fails if the action removed the directory.
    let _ = set_mode(dir, original_mode);
    result
}

pub fn with_access_to_parent<T>(path: &Path, action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    with_access(path.parent().unwrap_or(path), action)
}

fn mode_if_dir(path: &Path) -> io::Result<Option<u32>> {
    match metadata_if_exists(path)? {
        Some(metadata) if metadata.is_dir() => Ok(Some(mode(&metadata))),
        _ => Ok(None),
    }
}

pub fn create_parent_dirs(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
}

/// Removes a file or a directory tree, even one with read-only directories. A missing path is not an error.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let Some(metadata) = metadata_if_exists(path)? else {
        return Ok(());
    };
    with_access_to_parent(path, || {
        if metadata.is_dir() {
            force_remove_dir(path)
        } else {
            fs::remove_file(path)
        }
    })
}

fn force_remove_dir(dir: &Path) -> io::Result<()> {
    if fs::remove_dir_all(dir).is_ok() {
        return Ok(());
    }
    visit_tree(dir, &mut |path, metadata| {
        if metadata.is_dir() {
            let _ = set_mode(path, OWNER_FULL_ACCESS);
        }
    });
    fs::remove_dir_all(dir)
}

/// Like [`fs::rename`], but also works where a directory is read-only.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => rename_with_access(from, to),
        result => result,
    }
}

fn rename_with_access(from: &Path, to: &Path) -> io::Result<()> {
    let dir_mode = mode_if_dir(from)?;
    // Moving a directory rewrites its `..` entry, so the directory itself must be writable too.
    with_access_to_parent(from, || {
        with_access_to_parent(to, || with_access(from, || fs::rename(from, to)))
    })?;
    if let Some(dir_mode) = dir_mode {
        set_mode(to, dir_mode)?;
    }
    Ok(())
}

/// Fails with `AlreadyExists` if something is at `to`.
pub fn rename_no_replace(from: &Path, to: &Path) -> io::Result<()> {
    if rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE).is_ok() {
        return Ok(());
    }
    if exists(to) {
        return Err(ErrorKind::AlreadyExists.into());
    }
    // Not every file system supports the flag, and a read-only directory needs its mode changed.
    rename(from, to)
}

/// Swaps two entries atomically. Not every file system supports this.
pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

/// Whether `path` exists and was modified after `time`. This follows symlinks.
pub fn was_modified_after(path: &Path, time: SystemTime) -> bool {
    path.metadata()
        .and_then(|metadata| metadata.modified())
        .is_ok_and(|modified| modified > time)
}

/// This follows no link, and needs no permission to read the file.
pub fn set_modified_time(path: &Path, time: SystemTime) -> io::Result<()> {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    set_times(path, Timespec::try_from(since_epoch).map_err(io::Error::other)?)
}

/// Sets the access time and the modification time of `to` to the modification time in `metadata`.
pub fn copy_modified_time(metadata: &Metadata, to: &Path) -> io::Result<()> {
    let time = Timespec {
        tv_sec: metadata.mtime(),
        tv_nsec: metadata.mtime_nsec() as _,
    };
    set_times(to, time)
}

fn set_times(path: &Path, time: Timespec) -> io::Result<()> {
    let timestamps = Timestamps {
        last_access: time,
        last_modification: time,
    };
    Ok(rustix::fs::utimensat(
        CWD,
        path,
        &timestamps,
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}

pub fn has_extended_attributes(path: &Path) -> bool {
    rustix::fs::llistxattr_query(path).is_ok_and(|length| length > 0)
}

/// The names and values of a file's extended attributes, sorted by name.
///
/// This leaves out overlayfs's own attributes, and the labels that a security module assigns by a file's location.
pub fn extended_attributes(path: &Path) -> Vec<(Vec<u8>, Vec<u8>)> {
    /// Linux's limit, both for one value and for the list of names.
    const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

    if !has_extended_attributes(path) {
        return Vec::new();
    }
    let mut buffer = vec![0; MAX_ATTRIBUTE_BYTES];
    let names_length = rustix::fs::llistxattr(path, &mut buffer[..]).unwrap_or(0);
    let names = buffer[..names_length].to_vec();

    let mut attributes = Vec::new();
    for name in names.split(|byte| *byte == 0) {
        if name.is_empty() || name.starts_with(b"user.overlay.") || name.starts_with(b"security.") {
            continue;
        }
        if let Ok(value_length) = rustix::fs::lgetxattr(path, name, &mut buffer[..]) {
            attributes.push((name.to_vec(), buffer[..value_length].to_vec()));
        }
    }
    attributes.sort();
    attributes
}
