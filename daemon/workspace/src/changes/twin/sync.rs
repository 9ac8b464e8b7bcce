//! Makes the twin's directories equal to their sources. `sync_file` does the same for one file.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::dirty::Dirty;
use super::manifest::{DirAttributes, DirNode, Node, OwnNode, list};
use super::own_dirs::{OwnDir, Reset, Seed};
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
    /// See [`super::OutdatedPrograms`].
    pub outdated: &'a BTreeSet<PathBuf>,
    pub watch: Option<&'a Watch>,
    pub progress: &'a Progress,
    pub budget: Size,
    pub started: SystemTime,
    pub reset: Reset,
    /// When the last command ended. An ordinary edit is newer, and so is seen by any build.
    pub last_run: SystemTime,
    /// The last command had another draft beneath it.
    pub has_left_draft: bool,
    /// Set on finding that a source was taken back, which the twin's own builds may still hold.
    pub found_withdrawal: AtomicBool,
    /// Set on finding a changed source that has other names. No watch tells of those.
    pub found_hard_link: AtomicBool,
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
pub struct Listed<'a> {
    pub source: &'a SourceDir,
    pub wanted: BTreeMap<OsString, Entry<'a>>,
    pub present: BTreeMap<OsString, Metadata>,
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
        let has = |name: &str| listed.wanted.contains_key(OsStr::new(name));
        if place.area != Area::Git && has("pyvenv.cfg") {
            place.area = Area::Dependencies;
        } else if place.area == Area::Sources && path != self.index.root && OwnDir::by_mark(has).is_some() {
            place.area = Area::Build;
        }

        let mut node = match self.own_kind(place, &listed) {
            Some(kind) => self.sync_own_dir(place, kind, listed, old)?,
            None => {
                place.is_unknown |= !matches!(old, Some(Node::Dir(_)));
                let old_entries = match old {
                    Some(Node::Dir(dir)) => dir.entries,
                    _ => BTreeMap::new(),
                };
                Node::Dir(DirNode {
                    attributes: DirAttributes::of(like),
                    entries: self.sync_entries(place, listed, old_entries)?,
                })
            }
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
        if let Node::Dir(dir) = &mut node {
            dir.attributes = DirAttributes::of(&after);
        }
        Ok(node)
    }

    pub(super) fn sync_entries(
        &self,
        place: Place,
        mut listed: Listed,
        mut old: BTreeMap<OsString, Node>,
    ) -> io::Result<BTreeMap<OsString, Node>> {
        if let Some(seed) = place.seed {
            let is_left_out =
                |name: &OsStr| seed.leaves_out(place.path, name) || self.outdated.contains(&place.path.join(name));
            listed.wanted.retain(|name, _| !is_left_out(name));
        }
        let mut entries = self.remove_unwanted(place, &mut listed, &mut old)?;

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
                Some(like) => self.sync_subdir(place, name, listed.source, like, present, old)?,
                None => self.sync_file(place, name, entry, present, old)?,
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
        old: &mut BTreeMap<OsString, Node>,
    ) -> io::Result<BTreeMap<OsString, Node>> {
        let is_unwanted = |name: &OsString, present: &mut Metadata| {
            let wanted = listed.wanted.get(name);
            wanted.is_none_or(|entry| entry.as_dir().is_some() != present.is_dir())
        };
        let mut own_dirs = BTreeMap::new();
        for (name, present) in listed.present.extract_if(.., is_unwanted) {
            let path = place.path.join(&name);
            let old = old.remove(&name);
            let is_ordinary_deletion = matches!(old, Some(Node::File(_))) && !self.has_left_draft;
            let is_masked = self.masks.in_dir(place.path).any(|(masked, _)| *masked == name);
            let may_stay = present.is_dir() && place.seed.is_none() && !is_masked && !listed.wanted.contains_key(&name);
            if may_stay && let Some(node) = self.keep_without_source(&path, old) {
                own_dirs.insert(name, node);
                continue;
            }
            if !is_ordinary_deletion && place.area.below(place.path, &name) != Area::Build {
                self.note_withdrawal(place, &path);
            }
            remove_tree(&self.relocation.path(&path))?;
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
    ) -> io::Result<Option<Node>> {
        let path = parent.path.join(name);
        if present.is_none() {
            fs::create_dir(self.relocation.path(&path))?;
            old = None;
        }
        let is_current = |node: &mut Node| {
            let is_synced = matches!(node, Node::Dir(_) | Node::Own(OwnNode { source: Some(_), .. }));
            is_synced && !parent.is_unknown && !self.dirty.leads_to(&path)
        };
        if let Some(current) = old.take_if(is_current) {
            return Ok(Some(current));
        }
        let Some(source) = parent_source.child(name) else {
            return self.stand_in_for_unreadable(&path, like);
        };
        let place = Place {
            path: &path,
            area: parent.area.below(parent.path, name),
            ..parent
        };
        self.sync_dir(place, &source, like, old).map(Some)
    }

    /// A command must fail on it, as on the real one. Returns `None` if the source has gone.
    pub(super) fn stand_in_for_unreadable(&self, path: &Path, like: &Metadata) -> io::Result<Option<Node>> {
        let copy = self.relocation.path(path);
        remove_tree(&copy)?;
        if !files::exists(path) {
            return Ok(None);
        }
        if like.is_dir() {
            fs::create_dir(&copy)?;
        } else {
            fs::write(&copy, "")?;
        }
        files::set_mode(&copy, 0)?;
        Ok(Some(Node::Unreadable(copy.symlink_metadata()?.ino())))
    }

    /// A secret file comes and goes with each command's access, which says nothing about the builds.
    pub(super) fn note_withdrawal(&self, place: Place, path: &Path) {
        let is_source = matches!(place.area, Area::Sources | Area::Dependencies);
        let is_secret = || self.index.secret_paths.iter().any(|secret| path.starts_with(secret));
        if is_source && !self.found_withdrawal.load(Ordering::Relaxed) && !is_secret() {
            self.found_withdrawal.store(true, Ordering::Relaxed);
        }
    }
}
