//! File operations that never follow a link, and that cope with directories left read-only.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{AtFlags, CWD, RenameFlags, Timespec, Timestamps};

use super::Attributes;
use super::copy::extended_attributes;

/// `None` only if nothing is there; any other failure must not pass for absence.
pub fn look(path: &Path) -> io::Result<Option<Metadata>> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some),
    }
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn is_real_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

pub fn can_list(dir: &Path) -> bool {
    rustix::fs::access(dir, rustix::fs::Access::READ_OK | rustix::fs::Access::EXEC_OK).is_ok()
}

pub fn is_dotfile(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// A sparse file's holes take no room.
pub fn bytes_on_disk(metadata: &Metadata) -> u64 {
    metadata.len().min(metadata.blocks().saturating_mul(512))
}

pub fn has_extended_attributes(path: &Path) -> bool {
    rustix::fs::llistxattr_query(path).is_ok_and(|length| length > 0)
}

pub fn owner(metadata: &Metadata) -> (u32, u32) {
    (metadata.uid(), metadata.gid())
}

/// Of a directory. If something else has taken its place, that is left alone.
pub fn set_attributes(dir: &Path, attributes: Attributes) -> io::Result<()> {
    if !is_real_dir(dir) {
        return Ok(());
    }
    if let Some((user, group)) = attributes.owner {
        std::os::unix::fs::lchown(dir, Some(user), Some(group))?;
    }
    set_mode(dir, attributes.mode)
}

pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Sorted, so that everything built on it is repeatable.
pub fn children(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children = fs::read_dir(dir)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    children.sort();
    Ok(children)
}

/// Calls `visit` for `path` and everything below it that can be read, parents first.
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

/// Runs `action` with the owner's full access to `dir`, and then puts its mode back.
pub fn with_access<T>(dir: &Path, action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let closed = look(dir)?
        .filter(Metadata::is_dir)
        .map(|metadata| mode(&metadata))
        .filter(|mode| mode & 0o700 != 0o700);
    let Some(mode) = closed.filter(|mode| set_mode(dir, mode | 0o700).is_ok()) else {
        return action();
    };
    let result = action();
    // It may be gone, if the action was to remove it.
    let _ = set_mode(dir, mode);
    result
}

pub fn with_access_to_parent<T>(path: &Path, action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    with_access(path.parent().unwrap_or(path), action)
}

pub fn remove_tree(path: &Path) -> io::Result<()> {
    let Some(metadata) = look(path)? else { return Ok(()) };
    with_access_to_parent(path, || match metadata.is_dir() {
        false => fs::remove_file(path),
        true => fs::remove_dir_all(path).or_else(|_| {
            visit_tree(path, &mut |path, metadata| {
                drop(metadata.is_dir().then(|| set_mode(path, 0o700)))
            });
            fs::remove_dir_all(path)
        }),
    })
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            // Moving a directory rewrites its `..`, so it must be writable itself.
            let mode = look(from)?.filter(Metadata::is_dir).map(|metadata| mode(&metadata));
            with_access_to_parent(from, || {
                with_access_to_parent(to, || with_access(from, || fs::rename(from, to)))
            })?;
            mode.map_or(Ok(()), |mode| set_mode(to, mode))
        }
        renamed => renamed,
    }
}

/// Fails with `AlreadyExists`, rather than replace what is at `to`.
pub fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Ok(()) => Ok(()),
        _ if exists(to) => Err(ErrorKind::AlreadyExists.into()),
        // Not every file system has that flag, and a read-only directory needs its mode changed.
        Err(_) => rename(from, to),
    }
}

/// Swaps two entries at once. Not every file system can.
pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

pub fn set_time(path: &Path, time: SystemTime) -> io::Result<()> {
    fs::File::open(path)?.set_modified(time)
}

pub fn copy_time(metadata: &Metadata, to: &Path) -> io::Result<()> {
    let time = Timespec {
        tv_sec: metadata.mtime(),
        tv_nsec: metadata.mtime_nsec() as _,
    };
    Ok(rustix::fs::utimensat(
        CWD,
        to,
        &Timestamps {
            last_access: time,
            last_modification: time,
        },
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}

/// Whether two files or links have the same content, mode, owner and extended attributes.
pub fn are_alike(a: &Path, of_a: &Metadata, b: &Path, of_b: &Metadata) -> bool {
    if of_a.mode() != of_b.mode() || of_a.len() != of_b.len() || has_new_owner(of_a, of_b) {
        return false;
    }
    if of_a.is_symlink() {
        return fs::read_link(a).ok() == fs::read_link(b).ok();
    }
    of_a.is_file() && starts_with(a, b).unwrap_or(false) && extended_attributes(a) == extended_attributes(b)
}

/// Only root can give a file away. For anyone else, a file that was written anew just belongs to its writer.
pub fn has_new_owner(old: &Metadata, new: &Metadata) -> bool {
    owner(old) != owner(new) && rustix::process::geteuid().is_root()
}

/// Whether a file has all the bytes of another, which is not empty, and at most more after them.
pub fn starts_with_all_of(file: &Path, other: &Path) -> bool {
    let length = |path: &Path| {
        look(path)
            .ok()
            .flatten()
            .filter(Metadata::is_file)
            .map(|metadata| metadata.len())
    };
    length(other) > Some(0) && length(file) >= length(other) && starts_with(file, other).unwrap_or(false)
}

fn starts_with(file: &Path, start: &Path) -> io::Result<bool> {
    let (mut file, mut start) = (fs::File::open(file)?, fs::File::open(start)?);
    let (mut from_file, mut from_start) = (vec![0; 64 << 10], vec![0; 64 << 10]);
    loop {
        let length = start.read(&mut from_start)?;
        file.read_exact(&mut from_file[..length])?;
        if length == 0 || from_file[..length] != from_start[..length] {
            return Ok(length == 0);
        }
    }
}
