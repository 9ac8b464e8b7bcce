//! Finds where the twin differs from what the last sync left in it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Twin;
use super::manifest::{DirAttributes, DirNode, Node, OwnNode, Version, list};
use super::own_dirs::{OwnDir, digest};
use crate::changes::disk::files::{self, is_special_file};
use crate::folders::Folder;

pub struct Difference {
    /// The real path.
    pub path: PathBuf,
    pub kind: Kind,
}

pub enum Kind {
    Deleted,
    /// A directory that is new, has a new mode or owner, or has a difference in it. That comes after it.
    Dir(Metadata),
    /// A file or a link, which may still have its old content.
    File {
        metadata: Metadata,
        was: Was,
    },
    /// A folder of the twin's own that is new or has changed.
    Own(OwnDir),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Was {
    Absent,
    /// It was there, with another modification time.
    Older,
    AsOld,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    All,
    /// Leaves out git's data and dependencies, and changes nothing in the twin.
    SourcesWhileRunning,
}

impl Difference {
    pub fn is_regular_file(&self) -> bool {
        matches!(&self.kind, Kind::File { metadata, .. } if metadata.is_file())
    }
}

pub fn find(twin: &Twin, extent: Extent) -> io::Result<Vec<Difference>> {
    let mut unreadable = HashSet::new();
    let mut builds = Vec::new();
    twin.visit_special(|path, node| match node {
        Node::Unreadable(inode) => drop(unreadable.insert(*inode)),
        Node::Own(own) if own.kind != OwnDir::Bytecode && own.source.is_some() => builds.push(path.to_owned()),
        _ => {}
    });
    let has_moved_build = builds.iter().any(|dir| !files::is_real_dir(&twin.relocation.path(dir)));
    let finder = Finder {
        twin,
        extent,
        unreadable,
        has_moved_build,
    };

    let mut found = Vec::new();
    for (root, node) in &twin.manifest {
        if let Node::Dir(old) = node {
            let metadata = twin.relocation.path(root).symlink_metadata()?;
            found.extend(finder.in_dir(root, metadata, Some(old), false)?);
        }
    }
    Ok(found)
}

struct Finder<'a> {
    twin: &'a Twin,
    extent: Extent,
    /// The inodes of the empty entries that stand for unreadable ones. They are never exported, even if moved.
    unreadable: HashSet<u64>,
    /// A real build folder is gone. A new one may be that very folder, with the user's files, and so is not kept back.
    has_moved_build: bool,
}

impl Finder<'_> {
    fn in_dir(
        &self,
        path: &Path,
        now: Metadata,
        old: Option<&DirNode>,
        is_unknown: bool,
    ) -> io::Result<Vec<Difference>> {
        let dirty = &self.twin.dirty;
        let is_unknown = is_unknown || old.is_none() || dirty.covers_tree(path);
        if !is_unknown && !dirty.leads_to(path) {
            return Ok(Vec::new());
        }
        let copy = self.twin.relocation.path(path);
        // A running command can write to a new directory again, which only a watch would tell.
        if let Some(watch) = self.twin.watch.as_ref().filter(|_| self.extent != Extent::All) {
            watch.add_copy(&copy, path);
        }
        if self.extent == Extent::All && files::mode(&now) & 0o500 != 0o500 {
            files::set_mode(&copy, 0o700)?;
        }
        let present = match list(&copy) {
            Err(_) if self.extent != Extent::All => return Ok(Vec::new()),
            listed => listed?,
        };
        let own_kind = OwnDir::recognize(path, |name| present.contains_key(name))
            .filter(|kind| *kind == OwnDir::Bytecode || !self.has_moved_build);
        if let Some(kind) = own_kind.filter(|_| old.is_none_or(|old| holds_only_dotfiles(old, path, self.twin))) {
            return Ok(vec![difference(path, Kind::Own(kind))]);
        }

        let old_entry = |name: &OsStr| old?.entries.get(name);
        let mut found = Vec::new();
        let mut subdirs = Vec::new();
        for name in old.into_iter().flat_map(|old| old.entries.keys()) {
            let is_gone = present.get(name).is_none_or(is_special_file);
            if is_gone && !matches!(old_entry(name), Some(Node::Own(OwnNode { source: None, .. }))) {
                found.push(difference(&path.join(name), Kind::Deleted));
            }
        }
        for (name, metadata) in present {
            let was = match old_entry(&name) {
                _ if is_special_file(&metadata) => continue,
                _ if files::mode(&metadata) == 0 && self.unreadable.contains(&metadata.ino()) => continue,
                Some(Node::Own(own)) if metadata.is_dir() => {
                    let path = path.join(&name);
                    let may_differ = self.extent == Extent::All
                        && own.kind != OwnDir::Bytecode
                        && (is_unknown || dirty.leads_to(&path));
                    if may_differ && digest(&copy.join(&name), &|_| {}) != own.copy {
                        found.push(difference(&path, Kind::Own(own.kind)));
                    }
                    continue;
                }
                _ if metadata.is_dir() => {
                    subdirs.extend(self.enters(&name).then_some((name, metadata)));
                    continue;
                }
                Some(Node::File(old)) if old.copy == Version::of(&metadata) => continue,
                Some(Node::File(old)) if old.modified == metadata.modified()? => Was::AsOld,
                Some(_) => Was::Older,
                None => Was::Absent,
            };
            found.push(difference(&path.join(name), Kind::File { metadata, was }));
        }

        let below = subdirs.into_par_iter().map(|(name, metadata)| {
            let old = match old_entry(&name) {
                Some(Node::Dir(old)) => Some(old),
                _ => None,
            };
            self.in_dir(&path.join(name), metadata, old, is_unknown)
        });
        found.extend(below.collect::<io::Result<Vec<_>>>()?.into_iter().flatten());
        let has_changes = found.iter().any(|below| !matches!(below.kind, Kind::Own(_)));
        if has_changes || old.is_none_or(|old| old.attributes != DirAttributes::of(&now)) {
            found.insert(0, difference(path, Kind::Dir(now)));
        }
        Ok(found)
    }

    fn enters(&self, name: &OsStr) -> bool {
        self.extent == Extent::All || (name != ".git" && Folder::named(name) != Some(Folder::Dependencies))
    }
}

/// A build can be configured in a folder that was made for it, and holds a `.gitkeep` at most.
fn holds_only_dotfiles(dir: &DirNode, path: &Path, twin: &Twin) -> bool {
    !twin.manifest.contains_key(path) && dir.entries.keys().all(|name| files::is_dotfile(name.as_ref()))
}

fn difference(path: &Path, kind: Kind) -> Difference {
    Difference {
        path: path.to_owned(),
        kind,
    }
}
