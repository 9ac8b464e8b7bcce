//! Reads git's index, to tell which files are tracked and which of them have changed.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix_index::entry::{Flags, Mode};
use gix_index::{Entry, File as Index};
use parking_lot::Mutex;

use super::{GitDirs, config};
use crate::stamp::Stamp;

const MAX_INDEX_ALLOCATION_BYTES: usize = 1 << 30;

/// Which paths git tracks, in the workspace and in the repositories nested in it.
pub struct Tracked {
    root: PathBuf,
    /// By the path of the index file.
    indexes: Mutex<HashMap<PathBuf, CachedIndex>>,
}

struct CachedIndex {
    stamp: Stamp,
    /// `None` if the file could not be read.
    index: Option<Arc<Index>>,
}

impl Tracked {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            indexes: Mutex::default(),
        }
    }

    pub fn lookup(&self) -> Lookup<'_> {
        Lookup {
            tracked: self,
            repositories: HashMap::new(),
        }
    }

    /// The tracked files of at most `max_bytes` whose size and time are as git last saw them.
    pub fn unchanged_files(&self, max_bytes: u32) -> impl Iterator<Item = PathBuf> {
        let index = self.index(&self.root);
        let entry_count = index.as_ref().map_or(0, |index| index.entries().len());
        (0..entry_count).filter_map(move |position| {
            let index = index.as_ref()?;
            let entry = index.entry(position);
            if entry.stat.size > max_bytes {
                return None;
            }
            let path = self.root.join(entry_path(entry, index));
            matches_size_and_time(&path, entry).then_some(path)
        })
    }

    /// Whether the workspace's own repository tracks `path`, and its size and time are as git last saw them.
    pub fn is_unchanged(&self, path: &Path) -> bool {
        let Some(index) = self.index(&self.root) else {
            return false;
        };
        let Ok(relative) = path.strip_prefix(&self.root) else {
            return false;
        };
        index
            .entry_by_path(relative.as_os_str().as_bytes().into())
            .is_some_and(|entry| matches_size_and_time(path, entry))
    }

    /// The regular files of the workspace's own repository that are not as git last saw them, relative to the root.
    pub fn touched_files(&self) -> Vec<String> {
        let Some(index) = self.index(&self.root) else {
            return Vec::new();
        };
        let is_watched = |entry: &&Entry| {
            matches!(entry.mode, Mode::FILE | Mode::FILE_EXECUTABLE) && !entry.flags.contains(Flags::SKIP_WORKTREE)
        };
        let is_touched = |entry: &&Entry| !matches_size_and_time(&self.root.join(entry_path(entry, &index)), entry);
        let touched = index.entries().iter().filter(is_watched).filter(is_touched);
        touched.map(|entry| entry.path(&index).to_string()).collect()
    }

    /// A commit or a checkout notes its tree in the index, and staging anything voids that note.
    pub fn may_have_staged_changes(&self) -> bool {
        self.index(&self.root)
            .is_some_and(|index| index.tree().is_none_or(|tree| tree.num_entries.is_none()))
    }

    /// Keeps only the files that are untracked or changed.
    pub fn retain_uncommitted(&self, files: &mut Vec<PathBuf>) {
        let mut lookup = self.lookup();
        files.retain(|file| {
            let Some(repository) = lookup.repository_above(file) else {
                return true;
            };
            !repository
                .entries_at(file)
                .any(|entry| matches_size_and_time(file, entry))
        });
    }

    fn index(&self, work_tree: &Path) -> Option<Arc<Index>> {
        let git = GitDirs::of(work_tree)?;
        let path = git.own.join("index");
        // Git replaces the index whole, so any change gives a new stamp.
        let stamp = Stamp::of(&path)?;

        let mut indexes = self.indexes.lock();
        if indexes.get(&path).is_none_or(|cached| cached.stamp != stamp) {
            let index = read_index(&path, &git).map(Arc::new);
            indexes.insert(path.clone(), CachedIndex { stamp, index });
        }
        indexes[&path].index.clone()
    }
}

/// Answers questions about many paths, from each index as it was when first needed.
pub struct Lookup<'a> {
    tracked: &'a Tracked,
    /// For each directory, the repository that contains it.
    repositories: HashMap<PathBuf, Option<Repository>>,
}

impl Lookup<'_> {
    /// Whether `path`, or anything below it, is tracked.
    pub fn holds(&mut self, path: &Path) -> bool {
        self.any_at(path, |_| true)
    }

    /// Whether any tracked file at or below `path` satisfies `predicate`, which gets a path relative to the repository.
    pub fn any_at(&mut self, path: &Path, predicate: impl Fn(&Path) -> bool) -> bool {
        let Some(repository) = self.repository_above(path) else {
            return false;
        };
        repository
            .entries_at(path)
            .any(|entry| predicate(entry_path(entry, &repository.index)))
    }

    /// The changed files at or below `path` that are marked `skip-worktree` or `assume-unchanged`.
    pub fn overlooked_edits(&mut self, path: &Path) -> Vec<PathBuf> {
        let Some(repository) = self.repository_above(path) else {
            return Vec::new();
        };
        let mut edited = Vec::new();
        for entry in repository.entries_at(path) {
            if !entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::ASSUME_VALID) {
                continue;
            }
            let file = repository.work_tree.join(entry_path(entry, &repository.index));
            if file.exists() && !matches_size_and_time(&file, entry) {
                edited.push(file);
            }
        }
        edited
    }

    fn repository_above(&mut self, path: &Path) -> Option<Repository> {
        let dir = path.parent().filter(|dir| dir.starts_with(&self.tracked.root))?;
        if let Some(cached) = self.repositories.get(dir) {
            return cached.clone();
        }
        let repository = if dir.join(".git").exists() {
            self.tracked.index(dir).map(|index| Repository {
                work_tree: dir.into(),
                index,
            })
        } else {
            self.repository_above(dir)
        };
        self.repositories.insert(dir.to_owned(), repository.clone());
        repository
    }
}

#[derive(Clone)]
struct Repository {
    work_tree: Arc<Path>,
    index: Arc<Index>,
}

impl Repository {
    /// The index entries at or below `path`.
    fn entries_at<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Entry> {
        let relative = path.strip_prefix(&self.work_tree).ok();
        relative.into_iter().flat_map(move |relative| {
            // A prefix of bytes also matches `src2` for `src`, so whole components are compared afterwards.
            let candidates = self.index.prefixed_entries(relative.as_os_str().as_bytes().into());
            candidates
                .unwrap_or_default()
                .iter()
                .filter(move |entry| entry_path(entry, &self.index).starts_with(relative))
        })
    }
}

/// A hash of what is staged. It leaves out the file times, which even `git status` refreshes.
pub fn index_digest(path: &Path, git: &GitDirs) -> Option<blake3::Hash> {
    let index = read_index(path, git)?;
    let hashed_flags = Flags::STAGE_MASK | Flags::ASSUME_VALID | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE;
    let mut digest = blake3::Hasher::new();
    for entry in index.entries() {
        digest
            .update(entry.path(&index))
            .update(&[0])
            .update(entry.id.as_bytes())
            .update(&entry.mode.bits().to_le_bytes())
            .update(&(entry.flags & hashed_flags).bits().to_le_bytes());
    }
    Some(digest.finalize())
}

/// The ids of the versions that the index at `path` holds.
pub fn blobs_in_index(path: &Path, git: &GitDirs) -> HashSet<String> {
    let index = read_index(path, git);
    let entries = index.iter().flat_map(|index| index.entries());
    entries.map(|entry| entry.id.to_string()).collect()
}

fn read_index(path: &Path, git: &GitDirs) -> Option<Index> {
    if !path.symlink_metadata().ok()?.is_file() {
        return None;
    }
    let hash_kind = object_format(git);
    let skip_checksum = true;
    let options = gix_index::decode::Options {
        thread_limit: Some(1),
        alloc_limit_bytes: Some(MAX_INDEX_ALLOCATION_BYTES),
        ..Default::default()
    };
    // The decoder can panic on a damaged index.
    std::panic::catch_unwind(|| Index::at(path, hash_kind, skip_checksum, options).ok()).ok()?
}

fn object_format(git: &GitDirs) -> gix_hash::Kind {
    let entries = config::read(&git.common.join("config")).unwrap_or_default();
    let is_sha256 = entries.iter().any(|entry| {
        entry.section == "extensions" && entry.key == "objectformat" && entry.value.as_deref() == Some("sha256")
    });
    if is_sha256 {
        gix_hash::Kind::Sha256
    } else {
        gix_hash::Kind::Sha1
    }
}

fn matches_size_and_time(path: &Path, entry: &Entry) -> bool {
    let Ok(file) = path.symlink_metadata() else {
        return false;
    };
    let recorded_time = entry.stat.mtime;
    // Some builds of git record no nanoseconds.
    let nanoseconds_match = recorded_time.nsecs == 0 || file.mtime_nsec() == i64::from(recorded_time.nsecs);
    file.is_file()
        && file.size() == u64::from(entry.stat.size)
        && file.mtime() == i64::from(recorded_time.secs)
        && nanoseconds_match
}

fn entry_path<'a>(entry: &Entry, index: &'a Index) -> &'a Path {
    Path::new(std::ffi::OsStr::from_bytes(entry.path(index)))
}
