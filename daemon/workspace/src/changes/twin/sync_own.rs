//! Keeps a folder that is the twin's own, or seeds it anew from the real one.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::manifest::{Node, OwnNode, Version};
use super::outdated::is_same_build;
use super::own_dirs::{OwnDir, Seed, digest};
use super::rewriting::Area;
use super::sync::{Listed, Place, Syncer};
use crate::changes::disk::files;

impl Syncer<'_> {
    /// A command can make a folder the twin's own only where the user has nothing, or a `.gitkeep` at most.
    pub(super) fn own_kind(&self, place: Place, listed: &Listed) -> Option<OwnDir> {
        let path = place.path;
        let in_source = OwnDir::recognize(path, |name| listed.wanted.contains_key(name));
        let in_twin = || {
            let is_bare = listed.wanted.keys().all(|name| files::is_dotfile(name.as_ref()));
            let kind = OwnDir::recognize(path, |name| listed.present.contains_key(name));
            kind.filter(|kind| is_bare && !self.reset.covers(*kind))
        };
        let is_root = self.relocation.roots.iter().any(|root| root == path);
        let has_sources = || {
            self.index
                .tracked
                .lookup()
                .any_at(path, |file| !files::is_dotfile(file))
        };
        in_source
            .or_else(in_twin)
            .filter(|_| place.seed.is_none() && !is_root && !has_sources())
    }

    /// The node for a folder that only the twin has, if that is its own and may stay.
    pub(super) fn keep_without_source(&self, path: &Path, old: Option<Node>) -> Option<Node> {
        // Whoever removes the real folder wants a clean build.
        if matches!(&old, Some(Node::Own(own)) if own.source.is_some()) {
            return None;
        }
        let kind = OwnDir::at(&self.relocation.path(path)).filter(|kind| !self.reset.covers(*kind))?;
        Some(Node::Own(OwnNode {
            kind,
            source: None,
            left_out: Vec::new(),
            copy: self.digest_of_copy(path),
            seeded: Default::default(),
        }))
    }

    pub(super) fn sync_own_dir(
        &self,
        place: Place,
        kind: OwnDir,
        mut listed: Listed,
        old: Option<Node>,
    ) -> io::Result<Node> {
        let path = place.path;
        let watch_real = |dir: &Path| {
            self.watch
                .iter()
                .filter(|_| dir.starts_with(path))
                .for_each(|watch| watch.add_real(dir))
        };
        let digests: Vec<Version> = listed.source.paths().map(|dir| digest(dir, &watch_real)).collect();
        let source = Some(Version::of_value(digests));

        let mut copy = self.digest_of_copy(path);
        let (is_current, mut left_out, mut seeded) = match old {
            Some(Node::Own(own)) => {
                let is_current = own.source == source && self.has_right_programs(path, &own.left_out);
                (is_current, own.left_out, own.seeded)
            }
            // Unless the source has the tool's mark too, the last command has just made this build.
            _ => {
                let has_mark = OwnDir::recognize(path, |name: &OsStr| listed.wanted.contains_key(name)).is_some();
                (!has_mark, Vec::new(), Default::default())
            }
        };
        if !is_current || self.reset.covers(kind) {
            // A build starts from nothing if its folder is too large to copy.
            let room = self.budget.without(self.progress).halved();
            if kind != OwnDir::Bytecode && !super::fits(&[path.to_owned()], room) {
                listed.wanted.clear();
            }
            let seed = Seed::new(kind, path);
            left_out = self.outdated_in(path).cloned().collect();
            let place = Place {
                area: Area::Build,
                is_unknown: true,
                seed: Some(&seed),
                ..place
            };
            seeded = self.sync_entries(place, listed, seeded)?;
            copy = self.digest_of_copy(path);
        }
        Ok(Node::Own(OwnNode {
            kind,
            source,
            copy,
            left_out,
            seeded,
        }))
    }

    fn outdated_in(&self, dir: &Path) -> impl Iterator<Item = &PathBuf> {
        self.outdated.iter().filter(move |program| program.starts_with(dir))
    }

    /// Another twin's build may have outdated a program, and the user's may have vouched for one that was left out.
    fn has_right_programs(&self, dir: &Path, left_out: &[PathBuf]) -> bool {
        let is_old = |program: &PathBuf| is_same_build(program, &self.relocation.path(program));
        let is_missing =
            |program: &PathBuf| !self.outdated.contains(program) && !files::exists(&self.relocation.path(program));
        !self.outdated_in(dir).any(is_old) && !left_out.iter().any(is_missing)
    }

    fn digest_of_copy(&self, path: &Path) -> Version {
        let top = self.relocation.path(path);
        digest(&top, &|dir| {
            if let (Some(watch), Ok(relative)) = (self.watch, dir.strip_prefix(&top)) {
                watch.add_copy(dir, &files::join_relative(path, relative));
            }
        })
    }
}
