//! Reads what a twin is copied from: a real directory, with a draft's version on top, and its secrets masked.
//!
//! Another command may swap a directory for a link meanwhile. So content is read only through descriptors, which are
//! opened one name at a time.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, openat, readlinkat};

use super::dirty::Dirty;
use super::manifest::list;
use crate::changes::disk::files::{can_list, is_special_file};

/// What a command gets in place of a real file or directory.
#[derive(Clone, PartialEq, Eq)]
pub enum Mask {
    Absent,
    StandIn(String),
}

/// By directory, and then by name.
#[derive(Default)]
pub struct Masks(HashMap<PathBuf, BTreeMap<OsString, Mask>>);

/// At least one of the two sides is there.
pub struct SourceDir {
    real: Option<OpenDir>,
    upper: Option<OpenDir>,
}

pub struct OpenDir {
    descriptor: OwnedFd,
    path: PathBuf,
}

pub enum Entry<'a> {
    Stored { dir: &'a OpenDir, metadata: Metadata },
    StandIn(&'a str),
}

impl Masks {
    /// Marks each directory whose masks change. Of two masks for one path, the first wins.
    pub fn replace(&mut self, masks: Vec<(PathBuf, Mask)>, dirty: &mut Dirty) {
        let old = std::mem::take(&mut self.0);
        for (path, mask) in masks {
            if let Some((dir, name)) = path.parent().zip(path.file_name()) {
                let in_dir = self.0.entry(dir.to_owned()).or_default();
                in_dir.entry(name.to_owned()).or_insert(mask);
            }
        }
        for dir in old.keys().chain(self.0.keys()) {
            if old.get(dir) != self.0.get(dir) {
                dirty.add_dir(dir);
            }
        }
    }

    pub fn in_dir(&self, dir: &Path) -> impl Iterator<Item = (&OsString, &Mask)> {
        self.0.get(dir).into_iter().flatten()
    }
}

impl SourceDir {
    pub fn root(real: &Path, upper: Option<&Path>) -> io::Result<Self> {
        Ok(Self {
            real: Some(OpenDir::open(CWD, real.as_os_str(), real.to_owned())?),
            upper: upper.and_then(|upper| OpenDir::open(CWD, upper.as_os_str(), upper.to_owned()).ok()),
        })
    }

    /// `name` must have been listed as a directory. `None` if the user cannot read it, or it has just gone.
    pub fn child(&self, name: &OsStr) -> Option<Self> {
        let open = |dir: &OpenDir| {
            OpenDir::open(&dir.descriptor, name, dir.path.join(name))
                .ok()
                .filter(|dir| can_list(&dir.path))
        };
        let child = Self {
            real: self.real.as_ref().and_then(open),
            upper: self.upper.as_ref().and_then(open),
        };
        (child.real.is_some() || child.upper.is_some()).then_some(child)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        [&self.real, &self.upper].into_iter().flatten().map(|dir| &*dir.path)
    }

    pub fn is_real(&self) -> bool {
        self.real.is_some()
    }

    /// Sockets and pipes hold no data, and are left out.
    pub fn list<'a>(&'a self, path: &Path, masks: &'a Masks) -> BTreeMap<OsString, Entry<'a>> {
        let mut entries = BTreeMap::new();
        for dir in [&self.real, &self.upper].into_iter().flatten() {
            for (name, metadata) in list(&dir.path).unwrap_or_default() {
                // A whiteout is a special file too.
                if is_special_file(&metadata) {
                    entries.remove(&name);
                } else {
                    entries.insert(name, Entry::Stored { dir, metadata });
                }
            }
        }
        for (name, mask) in masks.in_dir(path) {
            match mask {
                Mask::Absent => entries.remove(name),
                Mask::StandIn(content) => entries.insert(name.clone(), Entry::StandIn(content)),
            };
        }
        entries
    }
}

impl OpenDir {
    fn open(parent: impl AsFd, name: &OsStr, path: PathBuf) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let descriptor = openat(parent, name, flags, Mode::empty())?;
        Ok(Self { descriptor, path })
    }

    pub fn path_of(&self, name: &OsStr) -> PathBuf {
        self.path.join(name)
    }

    pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(openat(&self.descriptor, name, flags, Mode::empty())?.into())
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<OsString> {
        let target = readlinkat(&self.descriptor, name, Vec::new())?;
        Ok(OsString::from_vec(target.into_bytes()))
    }
}

impl Entry<'_> {
    pub fn as_dir(&self) -> Option<&Metadata> {
        match self {
            Self::Stored { metadata, .. } if metadata.is_dir() => Some(metadata),
            _ => None,
        }
    }
}
