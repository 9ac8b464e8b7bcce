//! Makes one file or link of the twin equal to its source, time included.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, UNIX_EPOCH};

use super::export::outdated_time;
use super::manifest::{FileNode, Node, Version};
use super::own_dirs::OwnDir;
use super::rewriting::{Area, MAX_REWRITTEN_BYTES, Rewriting};
use super::source::{Entry, OpenDir};
use super::sync::{Place, Syncer};
use crate::changes::disk::compare::starts_with_content;
use crate::changes::disk::copy::{copy_metadata, copy_open_file};
use crate::changes::disk::files::{self, extended_attributes, is_real_dir, remove_tree};
use crate::git::IgnoreRules;

/// About 10,000 files.
pub const MAX_BACKDATED_INDEX_BYTES: u64 = 1 << 20;

/// What the twin is to have.
enum Content {
    Link(OsString),
    File(File),
    /// A stand-in, or a file with its paths rewritten.
    Text(Vec<u8>),
}

impl Syncer<'_> {
    /// Returns `None` if the source has just gone.
    pub(super) fn sync_file(
        &self,
        place: Place,
        name: &OsStr,
        entry: &Entry,
        present: Option<&Metadata>,
        old: Option<Node>,
    ) -> io::Result<Option<Node>> {
        let mut source = match entry {
            Entry::Stored { metadata, .. } => Version::if_settled(metadata, self.started),
            Entry::StandIn(text) => Some(Version::of_value(text)),
        };
        let old = match old {
            Some(Node::File(old)) => Some(old),
            _ => None,
        };
        let untouched = old.filter(|old| Some(old.copy) == present.map(Version::of));
        if let Some(current) = untouched.filter(|old| source.is_some() && old.source == source) {
            return Ok(Some(Node::File(current)));
        }

        let path = place.path.join(name);
        let copy = self.relocation.path(&path);
        match entry {
            Entry::StandIn(text) => {
                remove_tree(&copy)?;
                let text = match place.area {
                    Area::Git => self.relocation.to_copy(text.as_bytes()),
                    _ => text.as_bytes().into(),
                };
                fs::write(&copy, text)?;
            }
            Entry::Stored { dir, metadata } => {
                let Ok(content) = self.read(place, &path, dir, metadata) else {
                    return self.stand_in_for_unreadable(&path, metadata);
                };
                // What depends on such a file has the real path in it, and must be built again after each seeding.
                let configures_build = matches!(content, Content::Text(_))
                    && place.seed.is_some_and(|seed| seed.kind == OwnDir::CMakeOrMeson);

                let is_written = self.put(content, (dir.path_of(name), metadata), &copy, present)?;
                if is_written && place.seed.is_none() {
                    remove_bytecode_of(&copy);
                }
                if is_written && (old.is_some() || present.is_some()) {
                    self.found_hard_link.fetch_or(metadata.nlink() > 1, Ordering::Relaxed);
                    if untouched.is_none() || self.has_left_draft || metadata.modified()? < self.last_run {
                        self.note_withdrawal(place, &path);
                    }
                }
                // A command may have changed the file, built it and put it back.
                let is_dated_back = present.is_some_and(|present| present.modified().ok() > metadata.modified().ok());
                if !is_written && is_dated_back && old.is_some() && metadata.modified()? != outdated_time() {
                    self.note_withdrawal(place, &path);
                }
                // In a twin git compares only sizes and whole seconds. An index that is older than its files makes git
                // compare their content too, which in a large repository would take too long.
                if place.area == Area::Git && name == "index" && metadata.len() <= MAX_BACKDATED_INDEX_BYTES {
                    files::set_modified_time(&copy, UNIX_EPOCH + Duration::from_secs(1))?;
                }
                if configures_build {
                    files::set_modified_time(&copy, self.started)?;
                    source = None;
                }
            }
        }
        let synced = copy.symlink_metadata()?;
        Ok(Some(Node::File(FileNode {
            source,
            copy: Version::of(&synced),
            modified: synced.modified()?,
        })))
    }

    fn read(&self, place: Place, path: &Path, dir: &OpenDir, metadata: &Metadata) -> io::Result<Content> {
        let name = path.file_name().unwrap_or_default();
        if metadata.is_symlink() {
            return Ok(Content::Link(self.relocation.word_to_copy(dir.read_link(name)?)));
        }
        let mut file = dir.open_file(name)?;
        let rewriting = place.area.rewriting_of(path, &self.index.root);
        if rewriting == Rewriting::Never || metadata.len() > MAX_REWRITTEN_BYTES {
            return Ok(Content::File(file));
        }

        // The first bytes spare reading all of a binary file.
        let mut text = Vec::with_capacity(metadata.len().min(64 << 10) as usize);
        (&file).take(64 << 10).read_to_end(&mut text)?;
        if text.len() < metadata.len() as usize && !text.contains(&0) {
            (&file).take(MAX_REWRITTEN_BYTES).read_to_end(&mut text)?;
        }
        if let Cow::Owned(rewritten) = self.relocation.to_copy(&text)
            && !text.contains(&0)
            && self.allows(rewriting, path)
        {
            return Ok(Content::Text(rewritten));
        }
        file.rewind()?;
        Ok(Content::File(file))
    }

    fn allows(&self, rewriting: Rewriting, path: &Path) -> bool {
        let is_untracked = || !self.index.tracked.lookup().holds(path);
        match rewriting {
            Rewriting::Never => false,
            Rewriting::Always => true,
            Rewriting::IfUntracked => is_untracked(),
            Rewriting::IfIgnored => self.is_ignored(path) && is_untracked(),
        }
    }

    fn is_ignored(&self, path: &Path) -> bool {
        let mut rules = self.ignore_rules.lock();
        let rules = rules.get_or_insert_with(|| IgnoreRules::new(&self.index.root));
        rules.ignores(self.index.relative(path), false)
    }

    /// Returns whether the twin's file was missing or different.
    fn put(
        &self,
        mut content: Content,
        (stored, metadata): (PathBuf, &Metadata),
        copy: &Path,
        present: Option<&Metadata>,
    ) -> io::Result<bool> {
        if let Some(present) = present {
            if is_same(&mut content, &stored, metadata, copy, present) {
                // A file that was dated for naming the twin is up to date here.
                if ![present.modified()?, outdated_time()].contains(&metadata.modified()?) {
                    files::copy_modified_time(metadata, copy)?;
                }
                return Ok(false);
            }
            fs::remove_file(copy)?;
        }

        self.count(metadata)?;
        match content {
            Content::Link(target) => symlink(target, copy)?,
            Content::Text(text) => fs::write(copy, text)?,
            Content::File(file) => copy_open_file(&file, copy)?,
        }
        copy_metadata(&stored, metadata, copy).map(|()| true)
    }

    fn count(&self, metadata: &Metadata) -> io::Result<()> {
        let files = self.progress.files.fetch_add(1, Ordering::Relaxed);
        let size = files::bytes_on_disk(metadata);
        let bytes = self.progress.bytes.fetch_add(size, Ordering::Relaxed) + size;
        if files >= self.budget.files || bytes > self.budget.bytes {
            return Err(ErrorKind::FileTooLarge.into());
        }
        Ok(())
    }
}

fn is_same(content: &mut Content, stored: &Path, metadata: &Metadata, copy: &Path, present: &Metadata) -> bool {
    let is_root = rustix::process::geteuid().is_root();
    // A file with a second name would change with that one.
    if present.mode() != metadata.mode()
        || present.nlink() > 1
        || (is_root && files::owner(present) != files::owner(metadata))
    {
        return false;
    }
    let has_content = match content {
        Content::Link(target) => return fs::read_link(copy).is_ok_and(|has| has.as_os_str() == target),
        Content::Text(text) => present.len() == text.len() as u64 && starts_with_content(copy, &text[..]),
        Content::File(file) => present.len() == metadata.len() && starts_with_content(copy, &*file),
    };
    has_content && extended_attributes(stored) == extended_attributes(copy)
}

/// Python compares only a source's size and its time in whole seconds, so it could miss that the source has changed.
pub fn remove_bytecode_of(source: &Path) {
    let Some(stem) = source.file_name().and_then(|name| name.as_bytes().strip_suffix(b"py")) else {
        return;
    };
    let cache = source.with_file_name("__pycache__");
    if !stem.ends_with(b".") || !is_real_dir(&cache) {
        return;
    }
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(stem) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
