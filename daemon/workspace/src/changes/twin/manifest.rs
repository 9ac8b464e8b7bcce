//! What a sync left in the twin, and what it was copied from.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::own_dirs::OwnDir;
use crate::changes::disk::files;
use crate::changes::disk::stamp::change_time;

pub enum Node {
    Dir(DirNode),
    File(FileNode),
    Own(OwnNode),
    /// The user cannot read the source. The twin has an empty entry with this inode, which cannot be read either.
    Unreadable(u64),
}

/// A folder whose content is the twin's own.
pub struct OwnNode {
    pub kind: OwnDir,
    /// A digest of what it was seeded from. `None` if there is no such folder.
    pub source: Option<Version>,
    /// A digest of what it held after the last sync.
    pub copy: Version,
    /// The real paths of the outdated programs that the last seeding left out.
    pub left_out: Vec<PathBuf>,
    /// What the last seeding left, which spares the next one reading most files.
    pub seeded: BTreeMap<OsString, Node>,
}

pub struct DirNode {
    pub attributes: DirAttributes,
    pub entries: BTreeMap<OsString, Node>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DirAttributes {
    mode: u32,
    owner: (u32, u32),
}

/// A regular file or a link.
#[derive(Clone, Copy)]
pub struct FileNode {
    /// `None` if the source was too new to be told from its next version.
    pub source: Option<Version>,
    pub copy: Version,
    /// The copy's modification time.
    pub modified: SystemTime,
}

/// A digest that changes whenever a file does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Version(u64);

impl Node {
    /// Calls `visit` for each own folder and each unreadable entry, at or below this node's `path`.
    pub fn visit_special(&self, path: &Path, visit: &mut impl FnMut(&Path, &Self)) {
        match self {
            Self::Dir(dir) => {
                for (name, node) in dir.entries.iter().filter(|(_, node)| !matches!(node, Self::File(_))) {
                    node.visit_special(&path.join(name), visit);
                }
            }
            Self::File(_) => {}
            Self::Own(_) | Self::Unreadable(_) => visit(path, self),
        }
    }
}

impl OwnNode {
    /// The modification time that the last seeding gave a file below this folder.
    pub fn seeded_time(&self, relative: &Path) -> Option<SystemTime> {
        let mut entries = &self.seeded;
        for name in relative {
            match entries.get(name)? {
                Node::Dir(dir) => entries = &dir.entries,
                Node::File(file) => return Some(file.modified),
                Node::Own(_) | Node::Unreadable(_) => break,
            }
        }
        None
    }
}

impl DirAttributes {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            mode: files::mode(metadata),
            owner: files::owner(metadata),
        }
    }
}

impl Version {
    pub fn of(metadata: &Metadata) -> Self {
        let times = [
            metadata.mtime(),
            metadata.mtime_nsec(),
            metadata.ctime(),
            metadata.ctime_nsec(),
        ];
        Self::of_value((metadata.ino(), metadata.mode(), metadata.len(), times))
    }

    /// `None` if a change just after `now` could leave the file's times as they are.
    pub fn if_settled(metadata: &Metadata, now: SystemTime) -> Option<Self> {
        let has_whole_seconds = metadata.ctime_nsec() == 0;
        let tick = Duration::from_millis(if has_whole_seconds { 2000 } else { 20 });
        (change_time(metadata) + tick < now).then(|| Self::of(metadata))
    }

    pub fn of_value(value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// The entries of `dir`, with no link followed. One that disappears meanwhile is left out.
pub fn list(dir: &Path) -> io::Result<BTreeMap<OsString, Metadata>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        match entry.metadata() {
            Ok(metadata) => entries.push((entry.file_name(), metadata)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(entries.into_iter().collect())
}
