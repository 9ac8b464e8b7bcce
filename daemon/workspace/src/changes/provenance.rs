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

use devhelp_base::files::read_text;

use super::databases;
use super::files::{self, visit_tree};
use crate::folders::Folder;
use crate::git::Lookup;
use crate::index::WorkspaceIndex;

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
    fn new(index: &'a WorkspaceIndex) -> Self {
        Self {
            root: &index.root,
            tracked: index.tracked.lookup(),
            marked: HashMap::new(),
        }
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
        let mut patterns = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        // A team commits such a file to keep an empty folder in git, which says nothing of what goes into it.
        let ignores_itself = patterns.next() == Some("*") && patterns.next().is_none();
        if !ignores_itself || self.tracked.holds(&ignore_file) {
            return None;
        }
        ignore_file.metadata().ok()?.modified().ok()
    }
}

/// What is known of a file that a command made.
#[derive(Clone, Copy)]
struct Made {
    /// A hash of its size and time.
    version: u64,
    command: u64,
    /// It took the place of a file without proof, so it may be that file with an edit.
    may_be_hand_made: bool,
}

pub struct Provenance<'a> {
    pub caches: Caches<'a>,
    record_file: PathBuf,
    /// By a hash of the file's path. Read on first use.
    record: Option<HashMap<u64, Made>>,
    /// A hash of the command whose output is being kept.
    command: u64,
    is_record_changed: bool,
    /// The sizes and times of files that this run removed without proof. A file with the same was moved, not made.
    moved: HashSet<u64>,
}

impl<'a> Provenance<'a> {
    pub(super) fn new(index: &'a WorkspaceIndex, record_file: PathBuf) -> Self {
        Self {
            caches: Caches::new(index),
            record_file,
            record: None,
            command: 0,
            is_record_changed: false,
            moved: HashSet::new(),
        }
    }

    pub fn for_command(self, command: &str) -> Self {
        Self {
            command: key(command.as_bytes()),
            ..self
        }
    }

    /// Whether this command may do away with a disposable file and keep no copy.
    ///
    /// A build can make its own output again. That another command made a file does not show that anything can, as with a
    /// database's dump, so it goes without a copy only when a new version takes its place.
    pub fn needs_no_copy(&mut self, file: &Path, metadata: &Metadata, is_deleted: bool) -> bool {
        if !self.is_disposable(file, metadata) {
            return false;
        }
        if self.caches.hold(file, metadata) {
            return true;
        }
        let command = self.command;
        !is_snapshot(file)
            && self
                .made(file, metadata)
                .is_some_and(|made| made.command == command || !(is_deleted || made.may_be_hand_made))
    }

    /// What goes into a database or a repository may come from people, so those never are, whoever made their files.
    pub fn is_disposable(&mut self, file: &Path, metadata: &Metadata) -> bool {
        (self.caches.hold(file, metadata) || self.was_made(file, metadata)) && !self.holds_data(file, file, metadata)
    }

    /// Whether a command was seen to make this very file.
    pub fn was_made(&mut self, file: &Path, metadata: &Metadata) -> bool {
        self.made(file, metadata).is_some()
    }

    fn made(&mut self, file: &Path, metadata: &Metadata) -> Option<Made> {
        self.record()
            .get(&path_key(file))
            .copied()
            .filter(|made| made.version == version_key(metadata))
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
        files_unless(path, |file, metadata| self.is_disposable(file, metadata))
    }

    /// The same, with those of which a copy is needed all the same.
    pub fn files_to_copy(&mut self, path: &Path, is_deleted: bool) -> Vec<PathBuf> {
        files_unless(path, |file, metadata| self.needs_no_copy(file, metadata, is_deleted))
    }

    /// Call for each file without proof that the run removes or replaces, before any [`Self::note_made`].
    pub fn note_gone(&mut self, metadata: &Metadata) {
        self.moved.insert(version_key(metadata));
    }

    /// Records that the run made `file`. Call while its content is still at `content`, and any earlier version in place.
    pub fn note_made(&mut self, file: &Path, content: &Path, metadata: &Metadata) {
        if self.moved.contains(&version_key(metadata)) {
            return;
        }
        if self.caches.hold(file, metadata) && !self.holds_data(file, content, metadata) {
            return;
        }
        let may_be_hand_made = match file.symlink_metadata() {
            Ok(old) if file != content => self.made(file, &old).is_none_or(|made| made.may_be_hand_made),
            _ => false,
        };
        let made = Made {
            version: version_key(metadata),
            command: self.command,
            may_be_hand_made,
        };
        self.record().insert(path_key(file), made);
        self.is_record_changed = true;
    }

    /// For a file that keeps its content and gets the time of `touched`.
    pub fn note_touched(&mut self, file: &Path, before: &Metadata, touched: &Metadata) {
        if let Some(made) = self.made(file, before) {
            self.record().insert(
                path_key(file),
                Made {
                    version: version_key(touched),
                    ..made
                },
            );
            self.is_record_changed = true;
        }
    }

    /// Losing the record only means that more is saved for undo, so it is not synced.
    pub fn save(&mut self) -> io::Result<()> {
        let Some(record) = self.record.as_ref().filter(|_| self.is_record_changed) else {
            return Ok(());
        };
        let mut bytes = Vec::new();
        for (path, made) in record {
            let numbers = [*path, made.version, made.command, made.may_be_hand_made.into()];
            bytes.extend(numbers.map(u64::to_le_bytes).as_flattened());
        }
        fs::create_dir_all(self.record_file.parent().unwrap_or(&self.record_file))?;
        // Written over in place, ext4 would flush it.
        files::remove_tree(&self.record_file)?;
        fs::write(&self.record_file, bytes)
    }

    fn record(&mut self) -> &mut HashMap<u64, Made> {
        self.record.get_or_insert_with(|| {
            let bytes = fs::read(&self.record_file).unwrap_or_default();
            let rows = bytes.as_chunks::<8>().0.as_chunks::<4>().0;
            if rows.len() > MAX_RECORDED {
                return HashMap::new();
            }
            let read = |row: &[[u8; 8]; 4]| {
                let [path, version, command, may_be_hand_made] = row.map(u64::from_le_bytes);
                (
                    path,
                    Made {
                        version,
                        command,
                        may_be_hand_made: may_be_hand_made != 0,
                    },
                )
            };
            rows.iter().map(read).collect()
        })
    }
}

/// It shows how things stood, so the same command makes another one next time. The name only ever adds a copy.
fn is_snapshot(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.split('.')
        .skip(1)
        .any(|ending| ["bak", "csv", "diff", "dump", "patch", "sql"].contains(&ending))
}

fn files_unless(path: &Path, mut is_exempt: impl FnMut(&Path, &Metadata) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    visit_tree(path, &mut |file, metadata| {
        let counts = if metadata.is_dir() {
            !files::can_list(file)
        } else {
            (metadata.is_file() || metadata.is_symlink()) && !is_exempt(file, metadata)
        };
        if counts {
            found.push(file.to_owned());
        }
    });
    found
}

fn path_key(path: &Path) -> u64 {
    key(path.as_os_str().as_encoded_bytes())
}

/// Stays the same when a file is moved or copied into place.
fn version_key(metadata: &Metadata) -> u64 {
    key([metadata.len() as i64, metadata.mtime(), metadata.mtime_nsec()]
        .map(i64::to_le_bytes)
        .as_flattened())
}

fn key(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(blake3::hash(bytes).as_bytes().as_chunks().0[0])
}
