//! Writes below a root through descriptors, and follows no link: a running job can put one anywhere.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::record::NANOS_PER_SECOND;

const DIR_FLAGS: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub struct Writer {
    root: OwnedFd,
    /// The directory that was opened last. Entries come in order, so most lie in it.
    last: Option<(PathBuf, OpenDir)>,
}

pub struct OpenDir(OwnedFd);

impl Writer {
    pub fn at(root: &Path) -> io::Result<Self> {
        Ok(Self {
            root: rustix::fs::open(root, DIR_FLAGS, Mode::empty())?,
            last: None,
        })
    }

    /// Makes whatever is missing on the way, in the place of anything that is no directory.
    pub fn open(&mut self, path: &Path) -> io::Result<&OpenDir> {
        let dir = match self.last.take().filter(|(last, _)| last == path) {
            Some((_, dir)) => dir,
            None => {
                let mut dir = OpenDir(self.root.try_clone()?);
                for name in path {
                    dir = dir.enter(name)?;
                }
                dir
            }
        };
        Ok(&self.last.insert((path.to_owned(), dir)).1)
    }
}

impl OpenDir {
    pub fn put_dir(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        Ok(rustix::fs::fchmod(self.enter(name)?.0, as_mode(mode))?)
    }

    /// A new, empty file takes the place of whatever has that name.
    pub fn put_file(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let create = || rustix::fs::openat(&self.0, name, flags, Mode::RUSR | Mode::WUSR);
        match create() {
            Err(Errno::EXIST) => self.remove(name)?,
            created => return Ok(created?.into()),
        }
        Ok(create()?.into())
    }

    pub fn put_link(&self, name: &OsStr, target: &OsStr) -> io::Result<()> {
        self.remove(name)?;
        Ok(rustix::fs::symlinkat(target, &self.0, name)?)
    }

    pub fn set_modified(&self, name: &OsStr, nanos: i64) -> io::Result<()> {
        let time = Timespec {
            tv_sec: nanos.div_euclid(NANOS_PER_SECOND),
            tv_nsec: nanos.rem_euclid(NANOS_PER_SECOND) as _,
        };
        let times = Timestamps {
            last_access: time,
            last_modification: time,
        };
        Ok(rustix::fs::utimensat(&self.0, name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Removes a file or a whole tree. A missing name is not an error.
    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        match self.kind_of(name)? {
            None => return Ok(()),
            Some(FileType::Directory) => {}
            Some(_) => return Ok(rustix::fs::unlinkat(&self.0, name, AtFlags::empty())?),
        }
        let dir = self.enter(name)?;
        let mut names = Vec::new();
        for entry in rustix::fs::Dir::read_from(&dir.0)? {
            names.push(OsString::from(OsStr::from_bytes(entry?.file_name().to_bytes())));
        }
        for inner in names.iter().filter(|inner| *inner != "." && *inner != "..") {
            dir.remove(inner)?;
        }
        Ok(rustix::fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    /// Opens a directory that its owner can then read and write.
    fn enter(&self, name: &OsStr) -> io::Result<Self> {
        let open = || rustix::fs::openat(&self.0, name, DIR_FLAGS, Mode::empty());
        let dir = match open() {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => {
                self.remove(name)?;
                rustix::fs::mkdirat(&self.0, name, Mode::RWXU)?;
                open()?
            }
            Err(Errno::ACCESS) => {
                rustix::fs::chmodat(&self.0, name, Mode::RWXU, AtFlags::empty())?;
                open()?
            }
            opened => opened?,
        };
        let mode = Mode::from_raw_mode(rustix::fs::fstat(&dir)?.st_mode);
        if !mode.contains(Mode::RWXU) {
            rustix::fs::fchmod(&dir, mode | Mode::RWXU)?;
        }
        Ok(Self(dir))
    }

    fn kind_of(&self, name: &OsStr) -> io::Result<Option<FileType>> {
        match rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            stat => Ok(Some(FileType::from_raw_mode(stat?.st_mode))),
        }
    }
}

fn as_mode(mode: u32) -> Mode {
    Mode::from_bits_truncate(mode as _)
}
