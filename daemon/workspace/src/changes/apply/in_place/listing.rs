//! Finds the files in build folders that need a backup, and the folders that cannot be guarded.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::Access;
use rustix::io::Errno;

use crate::changes::databases::is_database;
use crate::changes::disk::files::{self, children, visit_tree};
use crate::changes::disk::in_use::is_open_for_writing;
use crate::changes::provenance::{Provenance, Removal};

/// What the guarded paths hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    BuildOutput,
    /// The user's data, which a job got a yes to write. All of it is saved, as an approved step.
    Data,
}

/// Why a folder cannot be guarded, and so must stay read-only.
pub enum Obstacle {
    /// Writing to this file would also change a file outside the build folders.
    HardLink(PathBuf),
    /// Another process has this database open, so a backup might not be consistent.
    LiveDatabase(PathBuf),
    Unreadable(PathBuf),
    TooLarge,
}

/// Which build folders can be guarded. A folder that holds only a cache needs no guard, and is in neither list.
#[derive(Default)]
pub struct Selection {
    pub guarded_dirs: Vec<PathBuf>,
    pub refused_dirs: Vec<(PathBuf, Obstacle)>,
    pub files_to_back_up: Vec<PathBuf>,
}

/// Selects folders, smallest first, as long as their backups fit in `max_bytes`.
pub fn select_dirs(dirs: &[PathBuf], content: Content, max_bytes: u64, provenance: &mut Provenance) -> Selection {
    let mut listings = Vec::new();
    for dir in dirs {
        if content == Content::Data || !holds_only_a_cache(dir, provenance) {
            listings.push(Listing::of(dir, content, provenance));
        }
    }
    let link_counts = count_links_by_inode(&listings);
    listings.sort_by_cached_key(Listing::backup_bytes);

    let mut selection = Selection::default();
    let mut bytes_left = max_bytes;
    for listing in listings {
        if let Some(obstacle) = listing.obstacle(&link_counts, bytes_left) {
            selection.refused_dirs.push((listing.dir, obstacle));
            continue;
        }
        bytes_left -= listing.backup_bytes();
        selection.guarded_dirs.push(listing.dir);
        for file in listing.needing_backup {
            selection.files_to_back_up.push(file.path);
        }
    }
    selection
}

/// A cache can hold millions of files, so only its top two levels are searched for files that are not the tool's.
fn holds_only_a_cache(dir: &Path, provenance: &mut Provenance) -> bool {
    let Some(marked_at) = provenance.caches.marked_at(dir) else {
        return false;
    };
    let first_level = children(dir).unwrap_or_default();
    let second_level: Vec<PathBuf> = first_level
        .iter()
        .flat_map(|entry| children(entry).unwrap_or_default())
        .collect();

    let is_foreign = |entry: &PathBuf| {
        entry
            .symlink_metadata()
            .is_ok_and(|metadata| predates(&metadata, marked_at) || provenance.is_data_file(entry, entry, &metadata))
    };
    !first_level.iter().chain(&second_level).any(is_foreign)
}

fn predates(metadata: &Metadata, time: SystemTime) -> bool {
    metadata.created().is_ok_and(|created| created < time) || metadata.modified().is_ok_and(|modified| modified < time)
}

/// For each file that has hard links, how many of its names are inside the listed folders.
fn count_links_by_inode(listings: &[Listing]) -> HashMap<u64, u64> {
    let mut counts = HashMap::new();
    for file in listings.iter().flat_map(|listing| &listing.hard_linked) {
        *counts.entry(file.metadata.ino()).or_default() += 1;
    }
    counts
}

/// The files of one build folder that matter to a guard.
struct Listing {
    dir: PathBuf,
    needing_backup: Vec<ListedFile>,
    hard_linked: Vec<ListedFile>,
    unreadable_dir: Option<PathBuf>,
}

struct ListedFile {
    path: PathBuf,
    metadata: Metadata,
}

impl Listing {
    fn of(dir: &Path, content: Content, provenance: &mut Provenance) -> Self {
        let mut listing = Self {
            dir: dir.to_owned(),
            needing_backup: Vec::new(),
            hard_linked: Vec::new(),
            unreadable_dir: None,
        };
        visit_tree(dir, &mut |path, metadata| {
            if metadata.is_dir() && !files::can_list(path) {
                listing.unreadable_dir = Some(path.to_owned());
            }
            if !files::is_file_or_symlink(metadata) {
                return;
            }
            if metadata.nlink() > 1 {
                listing.hard_linked.push(ListedFile::new(path, metadata));
            }
            if content == Content::Data || provenance.needs_copy(path, metadata, Removal::Deleted) {
                listing.needing_backup.push(ListedFile::new(path, metadata));
            }
        });
        listing
    }

    fn backup_bytes(&self) -> u64 {
        self.needing_backup
            .iter()
            .map(|file| files::bytes_on_disk(&file.metadata))
            .sum()
    }

    fn obstacle(&self, link_counts: &HashMap<u64, u64>, bytes_left: u64) -> Option<Obstacle> {
        let has_link_elsewhere = |file: &&ListedFile| link_counts[&file.metadata.ino()] < file.metadata.nlink();
        if let Some(file) = self.hard_linked.iter().find(has_link_elsewhere) {
            return Some(Obstacle::HardLink(file.path.clone()));
        }
        if let Some(dir) = &self.unreadable_dir {
            return Some(Obstacle::Unreadable(dir.clone()));
        }
        if let Some(file) = self.needing_backup.iter().find(|file| file.is_unreadable()) {
            return Some(Obstacle::Unreadable(file.path.clone()));
        }
        if let Some(file) = self.needing_backup.iter().find(|file| file.is_live_database()) {
            return Some(Obstacle::LiveDatabase(file.path.clone()));
        }
        if self.backup_bytes() > bytes_left {
            return Some(Obstacle::TooLarge);
        }
        None
    }
}

impl ListedFile {
    fn new(path: &Path, metadata: &Metadata) -> Self {
        Self {
            path: path.to_owned(),
            metadata: metadata.clone(),
        }
    }

    fn is_unreadable(&self) -> bool {
        self.metadata.is_file() && rustix::fs::access(&self.path, Access::READ_OK) == Err(Errno::ACCESS)
    }

    fn is_live_database(&self) -> bool {
        is_open_for_writing(&self.path) && is_database(&self.path)
    }
}
