//! Makes the twin's directories equal to their sources. `sync_file` does the same for one file.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::lchown;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::dirty::Dirty;
use super::manifest::{DirAttributes, DirNode, Node, list};
use super::own_dirs::{CONFIGURATIONS, OwnDir, Seed};
use super::rewriting::Area;
use super::source::{Entry, Masks, SourceDir};
use super::watch::Watch;
use super::{Progress, Relocation, Size};
use crate::changes::disk::files::{self, remove_tree};
use crate::git::IgnoreRules;
use crate::index::WorkspaceIndex;

pub struct Syncer<'a> {
    pub index: &'a WorkspaceIndex,
    pub relocation: &'a Relocation,
    pub dirty: &'a Dirty,
    pub masks: &'a Masks,
    pub watch: Option<&'a Watch>,
    pub progress: &'a Progress,
    pub budget: Size,
    pub started: SystemTime,
    /// The twin's own folders are seeded anew.
    pub resets_own_dirs: bool,
    /// The twin had a build folder of its own before this sync.
    pub has_own_builds: bool,
    pub found_own_build: AtomicBool,
    pub ignore_rules: Mutex<Option<IgnoreRules>>,
}

/// A directory that is being synced.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// Its real path.
    pub path: &'a Path,
    pub area: Area,
    /// Nothing below it is known to be as it was.
    pub is_unknown: bool,
    /// Set in a folder that is being seeded.
    pub seed: Option<&'a Seed>,
}

/// A directory with both sides listed.
struct Listed<'a> {
    source: &'a SourceDir,
    wanted: BTreeMap<OsString, Entry<'a>>,
    present: BTreeMap<OsString, Metadata>,
}

impl Syncer<'_> {
    pub fn sync_root(&self, root: &Path, upper: Option<&Path>, old: Option<Node>) -> io::Result<Node> {
        let place = Place {
            path: root,
            area: if root == self.index.root {
                Area::Sources
            } else {
                Area::Git
            },
            is_unknown: false,
            seed: None,
        };
        self.sync_dir(place, &SourceDir::root(root, upper)?, &root.metadata()?, old)
    }

    /// The twin must have a directory there already. `like` has the mode and owner that it is to get.
    fn sync_dir(&self, mut place: Place, source: &SourceDir, like: &Metadata, old: Option<Node>) -> io::Result<Node> {
        let path = place.path;
        let copy = self.relocation.path(path);
        place.is_unknown |= old.is_none() || self.dirty.covers_tree(path);
        let before = copy.symlink_metadata()?;
        let was_closed = files::mode(&before) & 0o700 != 0o700;
        if was_closed {
            files::set_mode(&copy, 0o700)?;
        }
        if let Some(watch) = self.watch.filter(|_| place.seed.is_none()) {
            watch.add_copy(&copy, path);
            if source.is_real() {
                watch.add_real(path);
            }
        }
        let listed = Listed {
            source,
            wanted: source.list(path, self.masks),
            present: list(&copy)?,
        };
        if listed.wanted.contains_key(OsStr::new("pyvenv.cfg")) && place.area != Area::Git {
            place.area = Area::Dependencies;
        }

        let has = |name: &OsStr| listed.wanted.contains_key(name) || listed.present.contains_key(name);
        let own_kind = OwnDir::recognize(path, has).filter(|_| place.seed.is_none() && self.may_be_own(path));
        let entries = match own_kind {
            Some(kind) => self.sync_own_dir(place, kind, listed).map(|()| None)?,
            None => Some(self.sync_entries(place, listed, old)?),
        };

        let mut after = copy.symlink_metadata()?;
        if DirAttributes::of(&after) != DirAttributes::of(like) {
            // Only root can change the owner, and only root needs to.
            let _ = lchown(&copy, Some(files::owner(like).0), Some(files::owner(like).1));
            files::set_mode(&copy, files::mode(like))?;
            after = copy.symlink_metadata()?;
        }
        if after.modified()? != like.modified()? {
            files::copy_modified_time(like, &copy)?;
        }
        Ok(match entries {
            Some(entries) => Node::Dir(DirNode {
                attributes: DirAttributes::of(&after),
                entries,
            }),
            None => Node::Own { has_source: true },
        })
    }

    fn sync_entries(
        &self,
        place: Place,
        mut listed: Listed,
        old: Option<Node>,
    ) -> io::Result<BTreeMap<OsString, Node>> {
        let mut old = match old {
            Some(Node::Dir(dir)) => dir.entries,
            _ => BTreeMap::new(),
        };
        if let Some(seed) = place.seed {
            listed.wanted.retain(|name, _| !seed.leaves_out(place.path, name));
        }
        let mut entries = self.remove_unwanted(place, &mut listed, &old)?;

        let work: Vec<_> = listed
            .wanted
            .iter()
            .map(|(name, entry)| (name, entry, old.remove(name)))
            .collect();
        let synced = work.into_par_iter().map(|(name, entry, old)| {
            if self.progress.should_stop.load(Ordering::Relaxed) {
                return Err(ErrorKind::Interrupted.into());
            }
            let present = listed.present.get(name);
            let node = match entry.as_dir() {
                Some(like) => Some(self.sync_subdir(place, name, listed.source, like, present, old)?),
                None => self.sync_file(place, name, entry, present, old)?.map(Node::File),
            };
            Ok(node.map(|node| (name.clone(), node)))
        });
        let synced: Vec<_> = synced.collect::<io::Result<_>>()?;
        entries.extend(synced.into_iter().flatten());
        Ok(entries)
    }

    /// Removes what the source does not have, or has as another kind. Returns the twin's own folders, which stay.
    fn remove_unwanted(
        &self,
        place: Place,
        listed: &mut Listed,
        old: &BTreeMap<OsString, Node>,
    ) -> io::Result<BTreeMap<OsString, Node>> {
        let is_unwanted = |name: &OsString, present: &mut Metadata| {
            let wanted = listed.wanted.get(name);
            wanted.is_none_or(|entry| entry.as_dir().is_some() != present.is_dir())
        };
        let mut own_dirs = BTreeMap::new();
        for (name, present) in listed.present.extract_if(.., is_unwanted) {
            let path = place.path.join(&name);
            let copy = self.relocation.path(&path);
            // Whoever removes the real folder wants a clean build.
            let had_source = matches!(old.get(&name), Some(Node::Own { has_source: true }));
            let is_masked = self.masks.in_dir(place.path).any(|(masked, _)| *masked == name);
            let may_stay = present.is_dir()
                && !(had_source || is_masked || self.resets_own_dirs || listed.wanted.contains_key(&name));
            match may_stay.then(|| OwnDir::at(&copy)).flatten() {
                Some(kind) if self.may_be_own(&path) => {
                    self.note_own_dir(kind);
                    own_dirs.insert(name, Node::Own { has_source: false });
                }
                _ => remove_tree(&copy)?,
            }
        }
        Ok(own_dirs)
    }

    fn sync_subdir(
        &self,
        parent: Place,
        name: &OsStr,
        parent_source: &SourceDir,
        like: &Metadata,
        present: Option<&Metadata>,
        mut old: Option<Node>,
    ) -> io::Result<Node> {
        let path = parent.path.join(name);
        if present.is_none() {
            fs::create_dir(self.relocation.path(&path))?;
            old = None;
        }
        let is_current = |node: &mut Node| {
            matches!(node, Node::Dir(_) | Node::Own { has_source: true })
                && !parent.is_unknown
                && !self.dirty.leads_to(&path)
        };
        if let Some(current) = old.take_if(is_current) {
            return Ok(current);
        }
        let place = Place {
            path: &path,
            area: parent.area.below(parent.path, name),
            ..parent
        };
        self.sync_dir(place, &parent_source.child(name), like, old)
    }

    fn sync_own_dir(&self, place: Place, kind: OwnDir, mut listed: Listed) -> io::Result<()> {
        self.note_own_dir(kind);
        let was_configured_anew = CONFIGURATIONS.iter().map(OsStr::new).any(|name| {
            let (Some(Entry::Stored { metadata, .. }), Some(present)) =
                (listed.wanted.get(name), listed.present.get(name))
            else {
                return false;
            };
            metadata.modified().ok() > present.modified().ok()
        });
        let is_seeded = !listed.present.is_empty()
            && OwnDir::recognize(place.path, |name| listed.present.contains_key(name)).is_some();
        if is_seeded && !self.resets_own_dirs && !was_configured_anew {
            return Ok(());
        }

        let copy = self.relocation.path(place.path);
        empty_dir(&copy)?;
        listed.present.clear();
        // A build starts from nothing if its folder is too large to copy.
        let left = self.budget.without(self.progress);
        if kind != OwnDir::Bytecode && !super::fits(&[place.path.to_owned()], left.halved()) {
            return Ok(());
        }
        let seed = Seed::new(kind, place.path);
        let place = Place {
            area: Area::Build,
            is_unknown: true,
            seed: Some(&seed),
            ..place
        };
        // A part of a build would pass for a whole one.
        let seeded = self.sync_entries(place, listed, None);
        seeded.map(drop).or_else(|error| empty_dir(&copy).and(Err(error)))
    }

    fn note_own_dir(&self, kind: OwnDir) {
        self.found_own_build
            .fetch_or(kind != OwnDir::Bytecode, Ordering::Relaxed);
    }

    fn may_be_own(&self, dir: &Path) -> bool {
        let is_root = self.relocation.roots.iter().any(|root| root == dir);
        !is_root && !self.index.tracked.lookup().any_at(dir, |file| !files::is_dotfile(file))
    }
}

fn empty_dir(dir: &Path) -> io::Result<()> {
    files::children(dir)?.iter().try_for_each(|child| remove_tree(child))
}
