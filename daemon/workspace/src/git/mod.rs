//! Reads git's own files. Running git instead could run the repository's code, through its fsmonitor or its filters.

mod ignore_rules;

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_base::files::read_text;
use gix_hash::Kind;
use gix_index::entry::Flags;
use gix_index::{Entry, File as Index};
use parking_lot::Mutex;

pub use self::ignore_rules::IgnoreRules;
use crate::stamp::Stamp;

pub struct GitDirs {
    /// Holds this work tree's `HEAD` and index.
    pub own: PathBuf,
    /// Holds the objects and branches. It differs from `own` in a linked worktree.
    pub common: PathBuf,
}

impl GitDirs {
    pub fn of(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let pointer = read_text(&dot_git).ok();
        let own = pointer.as_ref().map_or(Some(dot_git), |text| {
            Some(root.join(text.strip_prefix("gitdir:")?.trim()))
        })?;
        let own = own.canonicalize().ok()?;
        let common = read_text(&own.join("commondir"))
            .map_or(Ok(own.clone()), |path| own.join(path.trim()).canonicalize())
            .ok()?;
        // A `.git` file can name any directory, and the sandbox will show whichever this returns.
        (own.starts_with(&common) && own.join("HEAD").exists() && common.join("objects").is_dir())
            .then_some(Self { own, common })
    }

    /// Its own, and each submodule's. Any of them can hold a token.
    pub fn configs(&self) -> Vec<PathBuf> {
        let mut configs = vec![self.common.join("config")];
        let mut pending = vec![self.common.join("modules"), self.own.join("modules")];
        pending.dedup();
        while let Some(dir) = pending.pop() {
            let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
            for inner in entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path())
            {
                // A submodule's name can have slashes.
                let is_module = inner.join("config").is_file();
                configs.extend(is_module.then(|| inner.join("config")));
                pending.push(if is_module { inner.join("modules") } else { inner });
            }
        }
        configs
    }

    /// The stores of other repositories that a shared clone reads its objects from.
    pub fn alternates(&self) -> Vec<PathBuf> {
        let objects = self.common.join("objects");
        let listed = read_text(&objects.join("info/alternates")).unwrap_or_default();
        let stores = listed.lines().filter_map(|line| objects.join(line).canonicalize().ok());
        stores
            .filter(|store| store.ends_with("objects") && store.with_file_name("HEAD").is_file())
            .collect()
    }
}

/// Which paths git tracks, in the workspace and in the repositories nested in it.
pub struct Tracked {
    root: PathBuf,
    indexes: Mutex<HashMap<PathBuf, ReadIndex>>,
}

type ReadIndex = (Stamp, Option<Arc<Index>>);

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

    /// The tracked files of at most `largest` bytes that look just as they did when git last saw them.
    pub fn unchanged_files(&self, largest: u32) -> impl Iterator<Item = PathBuf> {
        let index = self.index(&self.root);
        (0..index.as_ref().map_or(0, |index| index.entries().len())).filter_map(move |position| {
            let index = index.as_ref()?;
            let entry = Some(index.entry(position)).filter(|entry| entry.stat.size <= largest)?;
            let path = self.root.join(path_of(entry, index));
            looks_unchanged(&path, entry).then_some(path)
        })
    }

    pub fn is_unchanged(&self, path: &Path) -> bool {
        let (Some(index), Ok(inside)) = (self.index(&self.root), path.strip_prefix(&self.root)) else {
            return false;
        };
        index
            .entry_by_path(inside.as_os_str().as_bytes().into())
            .is_some_and(|entry| looks_unchanged(path, entry))
    }

    /// Leaves the untracked and the changed ones among `files`.
    pub fn retain_uncommitted(&self, files: &mut Vec<PathBuf>) {
        let mut lookup = self.lookup();
        files.retain(|file| {
            let Some((repository, index)) = lookup.repository_above(file) else {
                return true;
            };
            !entries_at(file, &repository, &index).any(|entry| looks_unchanged(file, entry))
        });
    }

    fn index(&self, repository: &Path) -> Option<Arc<Index>> {
        let git = GitDirs::of(repository)?;
        let path = git.own.join("index");
        // Git replaces the index whole, so any change gives a new stamp.
        let stamp = Stamp::of(&path)?;
        let mut indexes = self.indexes.lock();
        if indexes.get(&path).is_none_or(|(known, _)| *known != stamp) {
            indexes.insert(path.clone(), (stamp, read_index(&path, &git).map(Arc::new)));
        }
        indexes[&path].1.clone()
    }
}

/// Answers for many paths, from each index as it was when first needed.
pub struct Lookup<'a> {
    tracked: &'a Tracked,
    /// For each directory, the repository that it lies in.
    repositories: HashMap<PathBuf, Option<Repository>>,
}

type Repository = (Arc<Path>, Arc<Index>);

impl Lookup<'_> {
    /// Whether `path`, or anything below it, is tracked.
    pub fn holds(&mut self, path: &Path) -> bool {
        self.any_at(path, |_| true)
    }

    /// `counts` gets the path of each tracked file at or below `path`.
    pub fn any_at(&mut self, path: &Path, counts: impl Fn(&Path) -> bool) -> bool {
        let Some((repository, index)) = self.repository_above(path) else {
            return false;
        };
        entries_at(path, &repository, &index).any(|entry| counts(path_of(entry, &index)))
    }

    /// The changed files at or below `path` that are marked `skip-worktree` or `assume-unchanged`.
    pub fn overlooked_edits(&mut self, path: &Path) -> Vec<PathBuf> {
        let Some((repository, index)) = self.repository_above(path) else {
            return Vec::new();
        };
        let entries = entries_at(path, &repository, &index);
        let marked = entries.filter(|entry| entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::ASSUME_VALID));
        let files = marked.map(|entry| (repository.join(path_of(entry, &index)), entry));
        files
            .filter(|(file, entry)| file.exists() && !looks_unchanged(file, entry))
            .map(|(file, _)| file)
            .collect()
    }

    fn repository_above(&mut self, path: &Path) -> Option<Repository> {
        let dir = path.parent().filter(|dir| dir.starts_with(&self.tracked.root))?;
        if let Some(known) = self.repositories.get(dir) {
            return known.clone();
        }
        let found = match dir.join(".git").exists() {
            true => self.tracked.index(dir).map(|index| (dir.into(), index)),
            false => self.repository_above(dir),
        };
        self.repositories.entry(dir.to_owned()).or_insert(found).clone()
    }
}

fn entries_at<'a>(path: &'a Path, repository: &Path, index: &'a Index) -> impl Iterator<Item = &'a Entry> + use<'a> {
    path.strip_prefix(repository).into_iter().flat_map(move |inside| {
        let entries = index
            .prefixed_entries(inside.as_os_str().as_bytes().into())
            .unwrap_or_default();
        entries
            .iter()
            .filter(move |entry| path_of(entry, index).starts_with(inside))
    })
}

/// Of what is staged, leaving out the file times that a mere `git status` refreshes.
pub fn index_digest(path: &Path, git: &GitDirs) -> Option<blake3::Hash> {
    let index = read_index(path, git)?;
    let meaningful = Flags::STAGE_MASK | Flags::ASSUME_VALID | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE;
    let mut digest = blake3::Hasher::new();
    for entry in index.entries() {
        let marks = [entry.mode.bits(), (entry.flags & meaningful).bits()].map(u32::to_le_bytes);
        digest
            .update(entry.path(&index))
            .update(&[0])
            .update(entry.id.as_bytes())
            .update(marks.as_flattened());
    }
    Some(digest.finalize())
}

fn read_index(path: &Path, git: &GitDirs) -> Option<Index> {
    let config = read_text(&git.common.join("config")).unwrap_or_default().to_lowercase();
    let is_sha256 = config
        .lines()
        .any(|line| line.trim_start().starts_with("objectformat") && line.contains("sha256"));
    path.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
    let options = gix_index::decode::Options {
        thread_limit: Some(1),
        alloc_limit_bytes: Some(1 << 30),
        ..Default::default()
    };
    std::panic::catch_unwind(|| Index::at(path, if is_sha256 { Kind::Sha256 } else { Kind::Sha1 }, true, options).ok())
        .ok()?
}

fn looks_unchanged(path: &Path, entry: &Entry) -> bool {
    let (then, size) = (entry.stat.mtime, entry.stat.size);
    path.symlink_metadata().is_ok_and(|now| {
        now.is_file()
            && now.size() == u64::from(size)
            && now.mtime() == i64::from(then.secs)
            && [0, now.mtime_nsec()].contains(&then.nsecs.into())
    })
}

fn path_of<'a>(entry: &Entry, index: &'a Index) -> &'a Path {
    Path::new(std::ffi::OsStr::from_bytes(entry.path(index)))
}
