//! What the daemon sends of a directory: no secret, no folder of this machine's own, and links that work there.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::paths::stays_inside;
use super::record::{NANOS_PER_SECOND, Node, modified_nanos};
use super::scan::{Listing, Side, ToSend, looks_own};
use super::{RemotePaths, Root, View, own_dirs};
use crate::changes::disk::files;
use crate::changes::twin::source::Entry as Found;
use crate::changes::twin::sync_file::MAX_BACKDATED_INDEX_BYTES;
use crate::secrets::is_dotenv;

pub struct Sending<'a> {
    pub root: &'a Root,
    pub view: View<'a>,
    pub paths: &'a RemotePaths,
    pub withheld: &'a mut BTreeSet<PathBuf>,
    pub kept_here: &'a mut BTreeSet<PathBuf>,
    pub link_targets: &'a mut HashSet<OsString>,
}

impl Sending<'_> {
    /// Whether the file is another name for a secret one that stays here.
    fn is_link_to_secret(&self, metadata: &Metadata) -> bool {
        let is_same_file = |secret: &PathBuf| {
            let other = secret.symlink_metadata();
            other.is_ok_and(|other| (other.dev(), other.ino()) == (metadata.dev(), metadata.ino()))
        };
        let mut masked = self.view.masks.iter().map(|(path, _)| path);
        metadata.is_file() && metadata.nlink() > 1 && masked.any(is_same_file)
    }

    /// The index may be older than the file, so this goes by the patterns and not by the index's list.
    fn is_secret(&self, path: &Path, is_dir: bool, is_in_secret_dir: bool) -> bool {
        let index = self.view.index;
        let Ok(secret_files) = &index.secret_files else {
            return true;
        };
        if !is_in_secret_dir && !secret_files.matches(index.relative(path), is_dir) {
            return false;
        }
        let overlaps = |granted: &PathBuf| path.starts_with(granted) || granted.starts_with(path);
        if self.view.granted.iter().any(overlaps) {
            return false;
        }
        if is_dir {
            return !index.tracked.lookup().holds(path);
        }
        // Packages are full of certificates and test keys.
        let is_installed = index.dependency_dirs.iter().any(|dir| path.starts_with(dir));
        if is_installed && !is_dotenv(path) && !secret_files.matches_hidden_pattern(index.relative(path)) {
            return false;
        }
        // What is committed travels with the history anyway, and without the file git would report a deletion.
        let mut uncommitted = vec![path.to_owned()];
        index.tracked.retain_uncommitted(&mut uncommitted);
        !uncommitted.is_empty()
    }
}

impl Side for Sending<'_> {
    fn withhold(&mut self, dir: &Path, listing: &mut Listing) {
        if self.root.has_git_data_at(dir) || !dir.starts_with(&self.view.index.root) {
            return;
        }
        let index = self.view.index;
        let secret_files = index.secret_files.as_ref();
        let is_in_secret_dir = dir != index.root && secret_files.is_ok_and(|all| all.covers(index.relative(dir), true));
        listing.retain(|name, found| {
            let Found::Stored { metadata, .. } = found else {
                return true;
            };
            let path = dir.join(name);
            if self.is_secret(&path, metadata.is_dir(), is_in_secret_dir) || self.is_link_to_secret(metadata) {
                self.withheld.insert(path);
                return false;
            }
            self.withheld.remove(&path);
            true
        });
    }

    fn is_own(&mut self, dir: &Path, listing: &Listing, _: Option<&Node>) -> bool {
        let is_own = looks_own(dir, listing) && !self.view.index.tracked.lookup().holds(dir);
        if is_own && !own_dirs::is_cache(dir.file_name().unwrap_or_default()) {
            self.kept_here.insert(dir.to_owned());
        } else {
            self.kept_here.remove(dir);
        }
        is_own
    }

    fn may_replace_own(&self) -> bool {
        true
    }

    fn unlock(&mut self, path: &Path) -> bool {
        if files::exists(path) {
            self.withheld.insert(path.to_owned());
        }
        false
    }

    fn for_new_time(&self, _: &Path) -> ToSend {
        ToSend::Time
    }

    fn is_source(&self, path: &Path) -> bool {
        !self.root.has_git_data_at(path) && self.view.index.tracked.lookup().holds(path)
    }

    fn time_to_send(&self, path: &Path, metadata: &Metadata) -> i64 {
        // As in a twin, an index that is older than its files makes git compare their content.
        if path.ends_with("index") && self.root.has_git_data_at(path) && metadata.len() <= MAX_BACKDATED_INDEX_BYTES {
            return NANOS_PER_SECOND;
        }
        modified_nanos(metadata)
    }

    fn target_to_send(&mut self, link: &Path, target: OsString) -> OsString {
        let dir = link.parent().and_then(|dir| dir.strip_prefix(&self.root.path).ok());
        let leads_outside = dir.is_some_and(|dir| !stays_inside(&self.root.path, dir, target.as_ref()));
        let target = self.paths.word(&target);
        if leads_outside {
            self.link_targets.insert(target.clone());
        }
        target
    }
}
