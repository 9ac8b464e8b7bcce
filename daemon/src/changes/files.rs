//! File operations that never follow a link, and that cope with directories left read-only.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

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

pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Sorted, so that everything built on it is repeatable.
pub fn children(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children = fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    Ok(children)
}

/// Calls `visit` for `path` and everything below it that can be read, parents first.
pub fn visit_tree(path: &Path, visit: &mut impl FnMut(&Path, &Metadata)) {
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        visit(&path, &metadata);
        if metadata.is_dir() {
            pending.extend(children(&path).unwrap_or_default().into_iter().rev());
        }
    }
}

/// Runs `action` with the owner's full access to `dir`, and then puts its mode back.
pub fn with_access<T>(dir: &Path, action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let closed =
        look(dir)?.filter(Metadata::is_dir).map(|metadata| mode(&metadata)).filter(|mode| mode & 0o700 != 0o700);
    let Some(mode) = closed.filter(|mode| set_mode(dir, mode | 0o700).is_ok()) else { return action() };
    let result = action();
    // It may be gone, if the action was to remove it.
    let _ = set_mode(dir, mode);
    result
}

fn with_access_to_parent<T>(path: &Path, action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    with_access(path.parent().unwrap_or(path), action)
}

pub fn remove_tree(path: &Path) -> io::Result<()> {
    let Some(metadata) = look(path)? else { return Ok(()) };
    with_access_to_parent(path, || match metadata.is_dir() {
        false => fs::remove_file(path),
        true => fs::remove_dir_all(path).or_else(|_| {
            visit_tree(path, &mut |path, metadata| drop(metadata.is_dir().then(|| set_mode(path, 0o700))));
            fs::remove_dir_all(path)
        }),
    })
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            // Moving a directory rewrites its `..`, so it must be writable itself.
            let mode = look(from)?.filter(Metadata::is_dir).map(|metadata| mode(&metadata));
            with_access_to_parent(from, || with_access_to_parent(to, || with_access(from, || fs::rename(from, to))))?;
            mode.map_or(Ok(()), |mode| set_mode(to, mode))
        }
        renamed => renamed,
    }
}

/// Moves to a path where nothing is. Across file systems it copies, and `to` appears only once it is whole.
pub fn move_tree(from: &Path, to: &Path) -> io::Result<()> {
    match rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let partial = partial_copy_of(to);
            let copied = remove_tree(&partial).and_then(|()| with_access_to_parent(to, || copy_tree(from, &partial)));
            copied.and_then(|()| rename(&partial, to)).inspect_err(|_| drop(remove_tree(&partial)))?;
            remove_tree(from)
        }
        moved => moved,
    }
}

/// Beside `path`, under a name that is no one else's, and short whatever its own length.
pub fn partial_copy_of(path: &Path) -> PathBuf {
    let digest = blake3::hash(path.file_name().unwrap_or_default().as_encoded_bytes());
    path.with_file_name(format!(".devhelp-{}.part", &digest.to_hex()[..16]))
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = from.symlink_metadata()?;
    if metadata.is_dir() {
        fs::create_dir(to)?;
        with_access(from, || {
            children(from)?
                .iter()
                .try_for_each(|child| copy_tree(child, &to.join(child.file_name().unwrap_or_default())))
        })?;
        set_mode(to, mode(&metadata))?;
    } else if metadata.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if metadata.is_file() {
        fs::copy(from, to)?;
    } else {
        // A socket or FIFO holds no data.
        return Ok(());
    }
    // Only root may, and only root needs to.
    let _ = lchown(to, Some(metadata.uid()), Some(metadata.gid()));
    copy_time(&metadata, to)
}

pub fn copy_time(metadata: &Metadata, to: &Path) -> io::Result<()> {
    let time = Timespec { tv_sec: metadata.mtime(), tv_nsec: metadata.mtime_nsec() as _ };
    Ok(rustix::fs::utimensat(
        CWD,
        to,
        &Timestamps { last_access: time, last_modification: time },
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}

/// Whether two files or links have the same content and mode.
pub fn are_alike(a: &Path, of_a: &Metadata, b: &Path, of_b: &Metadata) -> bool {
    let same_bytes = || -> io::Result<bool> {
        let (mut a, mut b) = (fs::File::open(a)?, fs::File::open(b)?);
        let (mut from_a, mut from_b) = (vec![0; 64 << 10], vec![0; 64 << 10]);
        loop {
            let length = a.read(&mut from_a)?;
            b.read_exact(&mut from_b[..length])?;
            if length == 0 || from_a[..length] != from_b[..length] {
                return Ok(length == 0);
            }
        }
    };
    of_a.mode() == of_b.mode()
        && of_a.len() == of_b.len()
        && if of_a.is_symlink() {
            fs::read_link(a).ok() == fs::read_link(b).ok()
        } else {
            of_a.is_file() && same_bytes().unwrap_or(false)
        }
}
