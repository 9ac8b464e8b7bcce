//! Knows which files can be made again, so that replacing them needs no copy in undo. A folder's name proves nothing.
//!
//! There are two proofs: a tool has marked the folder as a cache, or devhelp saw a command make that very file.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::databases;
use super::files::{self, visit_tree};
use crate::survey::{Folder, Lookup, Survey};
use crate::workspace::read_text;

/// The first line of a `CACHEDIR.TAG`, by its specification.
const CACHE_SIGNATURE: &str = "Signature: 8a477f597d28d172789f06886806bc55";
/// Past this many files a record starts afresh, since it never hears of those that others delete.
const MAX_RECORDED: usize = 500_000;

/// The folders that their tools have marked as caches.
pub struct Caches<'a> {
    root: &'a Path,
    tracked: Lookup<'a>,
    /// For each directory, when the cache that it lies in was marked.
    marked: HashMap<PathBuf, Option<SystemTime>>,
}

impl<'a> Caches<'a> {
    fn new(survey: &'a Survey) -> Self {
        Self { root: &survey.root, tracked: survey.tracked.lookup(), marked: HashMap::new() }
    }

    /// A file that is older than the mark was there before the tool took the folder over.
    pub fn hold(&mut self, file: &Path, metadata: &Metadata) -> bool {
        let marked = file.parent().and_then(|dir| self.marked_at(dir));
        marked.is_some() && metadata.modified().ok() >= marked
    }

    pub fn marked_at(&mut self, dir: &Path) -> Option<SystemTime> {
        if dir == self.root {
            return None;
        }
        if let Some(known) = self.marked.get(dir) {
            return *known;
        }
        let marked = self.marked_at(dir.parent()?).or_else(|| self.mark_in(dir));
        self.marked.insert(dir.to_owned(), marked);
        marked
    }

    fn mark_in(&mut self, dir: &Path) -> Option<SystemTime> {
        let tag = dir.join("CACHEDIR.TAG");
        if read_text(&tag).is_ok_and(|text| text.starts_with(CACHE_SIGNATURE)) {
            return tag.metadata().ok()?.modified().ok();
        }
        let ignore_file = dir.join(".gitignore");
        let text = read_text(&ignore_file).ok()?;
        let mut patterns = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        // A team commits such a file to keep an empty folder in git, which says nothing of what goes into it.
        let ignores_itself = patterns.next() == Some("*") && patterns.next().is_none();
        if !ignores_itself || self.tracked.holds(&ignore_file) {
            return None;
        }
        ignore_file.metadata().ok()?.modified().ok()
    }
}

pub struct Provenance<'a> {
    pub caches: Caches<'a>,
    record_file: PathBuf,
    /// For each file that a command made, a hash of its path and one of its size and time. Read on first use.
    record: Option<HashMap<u64, u64>>,
    is_record_changed: bool,
    /// The sizes and times of files that this run removed without proof. A file with the same was moved, not made.
    moved: HashSet<u64>,
}

impl<'a> Provenance<'a> {
    pub(super) fn new(survey: &'a Survey, record_file: PathBuf) -> Self {
        Self { caches: Caches::new(survey), record_file, record: None, is_record_changed: false, moved: HashSet::new() }
    }

    /// What goes into a database or a repository may come from people, so those never are, whoever made their files.
    pub fn is_disposable(&mut self, file: &Path, metadata: &Metadata) -> bool {
        (self.caches.hold(file, metadata) || self.was_made(file, metadata)) && !self.holds_data(file, file, metadata)
    }

    /// Whether a command was seen to make this very file.
    pub fn was_made(&mut self, file: &Path, metadata: &Metadata) -> bool {
        self.record().get(&path_key(file)) == Some(&version_key(metadata))
    }

    /// Whether `file`, whose content is at `content`, is a part of a repository or of a database that is no tool's own.
    pub fn holds_data(&self, file: &Path, content: &Path, metadata: &Metadata) -> bool {
        let inside = file.strip_prefix(self.caches.root).unwrap_or(file);
        if inside.iter().any(|part| part == ".git") {
            return true;
        }
        // Tools keep databases too: in a hidden build folder such as `.nx`, or as `.coverage`.
        let is_tools_folder =
            |part: &OsStr| files::is_dotfile(part.as_ref()) && Folder::named(part) == Some(Folder::Build);
        if !metadata.is_file() || file.ends_with(".coverage") || inside.iter().any(is_tools_folder) {
            return false;
        }
        databases::is_part_of_one(content, metadata)
    }

    /// Whether anything at or below `path` holds data that no command was seen to make.
    pub fn holds_peoples_data(&mut self, path: &Path) -> bool {
        let mut holds = false;
        visit_tree(path, &mut |file, metadata| {
            holds = holds
                || (!metadata.is_dir() && self.holds_data(file, file, metadata) && !self.was_made(file, metadata));
        });
        holds
    }

    /// The files at or below `path` for which there is no proof, and the folders that cannot be looked into.
    pub fn unproven(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut unproven = Vec::new();
        visit_tree(path, &mut |file, metadata| {
            let is_unproven = if metadata.is_dir() {
                !files::can_list(file)
            } else {
                (metadata.is_file() || metadata.is_symlink()) && !self.is_disposable(file, metadata)
            };
            if is_unproven {
                unproven.push(file.to_owned());
            }
        });
        unproven
    }

    /// Call for each file without proof that the run removes or replaces, before any [`Self::note_made`].
    pub fn note_gone(&mut self, metadata: &Metadata) {
        self.moved.insert(version_key(metadata));
    }

    /// Records that the run made `file`, whose content is at `content` for now.
    pub fn note_made(&mut self, file: &Path, content: &Path, metadata: &Metadata) {
        if self.moved.contains(&version_key(metadata)) {
            return;
        }
        if self.caches.hold(file, metadata) && !self.holds_data(file, content, metadata) {
            return;
        }
        self.record().insert(path_key(file), version_key(metadata));
        self.is_record_changed = true;
    }

    /// Losing the record only means that more is saved for undo, so it is not synced.
    pub fn save(&mut self) -> io::Result<()> {
        let Some(record) = self.record.as_ref().filter(|_| self.is_record_changed) else { return Ok(()) };
        let bytes: Vec<u8> =
            record.iter().flat_map(|(path, version)| [path, version]).flat_map(|key| key.to_le_bytes()).collect();
        fs::create_dir_all(self.record_file.parent().unwrap_or(&self.record_file))?;
        // Written over in place, ext4 would flush it.
        files::remove_tree(&self.record_file)?;
        fs::write(&self.record_file, bytes)
    }

    fn record(&mut self) -> &mut HashMap<u64, u64> {
        self.record.get_or_insert_with(|| {
            let bytes = fs::read(&self.record_file).unwrap_or_default();
            let pairs = bytes.as_chunks::<8>().0.as_chunks::<2>().0;
            if pairs.len() > MAX_RECORDED {
                return HashMap::new();
            }
            pairs.iter().map(|[path, version]| (u64::from_le_bytes(*path), u64::from_le_bytes(*version))).collect()
        })
    }
}

fn path_key(path: &Path) -> u64 {
    key(path.as_os_str().as_encoded_bytes())
}

/// Stays the same when a file is moved or copied into place.
fn version_key(metadata: &Metadata) -> u64 {
    key([metadata.len() as i64, metadata.mtime(), metadata.mtime_nsec()].map(i64::to_le_bytes).as_flattened())
}

fn key(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(blake3::hash(bytes).as_bytes().as_chunks().0[0])
}
