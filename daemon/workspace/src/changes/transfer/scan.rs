//! Compares a directory with its record, sends what differs, and brings the record up to date.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use super::entry::{self, Change, Entry, MAX_DEPTH};
use super::record::{Digest, Dir, File, FileState, Node, dir_mode, file_mode, modified_nanos};
use super::{Root, Tree, own_dirs};
use crate::changes::disk::files::is_dotfile;
use crate::changes::twin::Progress;
use crate::changes::twin::dirty::Dirty;
use crate::changes::twin::manifest::Version;
use crate::changes::twin::source::{Entry as Found, Masks, OpenDir, SourceDir};
use crate::changes::twin::watch::Watch;

const STAND_IN_MODE: u32 = 0o600;

pub type Listing<'a> = BTreeMap<OsString, Found<'a>>;

/// Where the two sides differ in how they send. All paths are this side's, and absolute.
pub trait Side {
    /// Takes out of a directory's listing what is to count as absent.
    fn withhold(&mut self, _dir: &Path, _listing: &mut Listing) {}

    fn is_own(&mut self, dir: &Path, listing: &Listing, record: Option<&Node>) -> bool;

    /// Whether a file of this side takes the place of a folder that the other side keeps to itself.
    fn may_replace_own(&self) -> bool;

    /// Called for a file or a directory that cannot be opened. After `true` it is tried again, and else counts as absent.
    fn unlock(&mut self, path: &Path) -> bool;

    /// How a file's change is sent, if its content is as on record and only its time is not.
    fn for_new_time(&self, path: &Path) -> ToSend;

    fn sends_content(&self) -> bool {
        true
    }

    /// Whether a build that has seen another version of the file must see this one as newer.
    fn is_source(&self, _path: &Path) -> bool {
        false
    }

    fn time_to_send(&self, path: &Path, metadata: &Metadata) -> i64;

    fn target_to_send(&mut self, _link: &Path, target: OsString) -> OsString {
        target
    }
}

pub enum ToSend {
    Time,
    WholeFile,
    Nothing,
}

struct Scan<'a, S, W> {
    root: &'a Root,
    side: &'a mut S,
    output: &'a mut W,
    masks: &'a Masks,
    watch: Option<&'a Watch>,
    dirty: &'a Dirty,
    /// Where the next scan has to look, whatever the watch says.
    next_dirty: &'a mut Dirty,
    progress: &'a Progress,
    started: SystemTime,
}

impl Tree {
    /// Sends one list of entries. After a stop the list ends early, and the next scan sends the rest.
    pub(super) fn send(
        &mut self,
        side: &mut impl Side,
        (upper, masks): (Option<&Path>, &Masks),
        output: &mut impl Write,
        progress: &Progress,
    ) -> io::Result<()> {
        let dirty = self.take_dirty()?;
        if dirty.leads_to(&self.root.path) {
            let source = SourceDir::root(&self.root.path, upper)?;
            let mut scan = Scan {
                root: &self.root,
                side,
                output,
                masks,
                watch: self.watch.as_ref(),
                dirty: &dirty,
                next_dirty: &mut self.dirty,
                progress,
                started: SystemTime::now(),
            };
            let listing = scan.list(&self.root.path, &source);
            scan.entries(&self.root.path, &source, listing, &mut self.record, false)?;
        }
        if progress.should_stop.load(Ordering::Relaxed) {
            self.dirty = Dirty::everything();
        }
        entry::write_end(output)
    }
}

impl<'a, S: Side, W: Write> Scan<'a, S, W> {
    fn list<'s>(&mut self, path: &Path, source: &'s SourceDir) -> Listing<'s>
    where
        'a: 's,
    {
        if let Some(watch) = self.watch.filter(|_| source.is_real()) {
            watch.add_real(path);
        }
        source.list(path, self.masks)
    }

    /// With `is_unknown`, nothing below `path` is known to be as on record.
    fn entries(
        &mut self,
        path: &Path,
        source: &SourceDir,
        mut listing: Listing,
        record: &mut Dir,
        is_unknown: bool,
    ) -> io::Result<()> {
        let is_unknown = is_unknown || self.dirty.covers_tree(path);
        self.side.withhold(path, &mut listing);
        let gone = record.entries.keys().filter(|name| !listing.contains_key(*name));
        for name in Vec::from_iter(gone.cloned()) {
            self.absent(&path.join(name), record)?;
        }
        for (name, found) in &listing {
            if self.progress.should_stop.load(Ordering::Relaxed) {
                break;
            }
            let path = path.join(name);
            match found {
                Found::Stored { metadata, .. } if metadata.is_dir() => {
                    self.dir(&path, source, metadata, record, is_unknown)?;
                }
                _ if record.ownership(name).1 && !self.side.may_replace_own() => {}
                Found::Stored { dir, metadata } => self.file(&path, dir, metadata, record)?,
                Found::StandIn(text) => self.stand_in(&path, text, record)?,
            }
        }
        Ok(())
    }

    fn absent(&mut self, path: &Path, parent: &mut Dir) -> io::Result<()> {
        let name = name_of(path);
        match parent.entries.get(name) {
            None => Ok(()),
            Some(Node::Own { .. }) => self.set_own(path, parent, false),
            Some(_) => {
                parent.entries.remove(name);
                self.send(path, Change::Removed)
            }
        }
    }

    fn dir(
        &mut self,
        path: &Path,
        parent_source: &SourceDir,
        metadata: &Metadata,
        parent: &mut Dir,
        mut is_unknown: bool,
    ) -> io::Result<()> {
        let name = name_of(path);
        let mode = dir_mode(metadata.mode());
        let is_on_record = match parent.entries.get(name) {
            Some(Node::Dir(dir)) => dir.mode == mode,
            Some(Node::Own { here, .. }) => *here,
            Some(Node::File(_)) | None => false,
        };
        if is_on_record && !is_unknown && !self.dirty.leads_to(path) {
            return Ok(());
        }
        if self.relative(path).iter().count() >= MAX_DEPTH {
            return Err(io::Error::other(format!("{} is nested too deeply", path.display())));
        }
        let opened = parent_source.child(name);
        let Some(source) = opened.or_else(|| self.side.unlock(path).then(|| parent_source.child(name))?) else {
            return self.absent(path, parent);
        };
        let listing = self.list(path, &source);

        if !self.root.has_git_data_at(path) && self.side.is_own(path, &listing, parent.entries.get(name)) {
            return self.set_own(path, parent, true);
        }
        if let (_, true) = parent.ownership(name)
            && listing.keys().all(|name| is_dotfile(name.as_ref()))
        {
            // The other side has built in a folder that was made for that.
            return self.set_own(path, parent, false);
        }
        if !matches!(parent.entries.get(name), Some(Node::Dir(dir)) if dir.mode == mode) {
            is_unknown = true;
            parent.put_dir(name, mode);
            self.send(path, Change::Dir { mode })?;
        }
        self.entries(path, &source, listing, parent.below(name.as_ref())?, is_unknown)
    }

    fn set_own(&mut self, path: &Path, parent: &mut Dir, is_own: bool) -> io::Result<()> {
        let (was_own, there) = parent.ownership(name_of(path));
        if was_own == is_own {
            return Ok(());
        }
        parent.set_ownership(name_of(path), is_own, there);
        self.send(path, Change::Own(is_own))
    }

    fn file(&mut self, path: &Path, dir: &OpenDir, metadata: &Metadata, parent: &mut Dir) -> io::Result<()> {
        let name = name_of(path);
        // No watch tells of a write through the file's other name. Git never writes an object twice.
        if metadata.nlink() > 1 && !self.root.has_git_data_at(path) {
            self.next_dirty.add_dir(path.parent().unwrap_or(path));
        }
        let old = file_on_record(parent, name);
        if old.is_some_and(|old| old.version == Some(Version::of(metadata))) {
            return Ok(());
        }
        let old = old.map(|old| old.state);
        let state = if metadata.is_symlink() {
            let Ok(target) = dir.read_link(name) else {
                return self.absent(path, parent);
            };
            self.link(path, target, old)?
        } else {
            let opened = dir.open_file(name).ok();
            let Some(file) = opened.or_else(|| self.side.unlock(path).then(|| dir.open_file(name).ok())?) else {
                return self.absent(path, parent);
            };
            let modified = self.side.time_to_send(path, metadata);
            self.content(path, file, (metadata.len(), file_mode(metadata.mode()), modified), old)?
        };
        parent.put_file(name, state, Version::if_settled(metadata, self.started));
        Ok(())
    }

    fn stand_in(&mut self, path: &Path, text: &str, parent: &mut Dir) -> io::Result<()> {
        let name = name_of(path);
        let old = file_on_record(parent, name).map(|old| old.state);
        let modified = path.symlink_metadata().map_or(0, |real| modified_nanos(&real));
        let content = io::Cursor::new(text);
        let state = self.content(path, content, (text.len() as u64, STAND_IN_MODE, modified), old)?;
        parent.put_file(name, state, None);
        Ok(())
    }

    /// Returns the state to record.
    fn link(&mut self, path: &Path, target: OsString, old: Option<FileState>) -> io::Result<FileState> {
        let target = self.side.target_to_send(path, target);
        let state = FileState::of_link(&target);
        if old != Some(state) {
            if self.side.sends_content() {
                self.send(path, Change::Link { target })?;
            } else {
                self.send(path, Change::Listed(state))?;
            }
        }
        Ok(state)
    }

    /// Returns the state to record.
    fn content(
        &mut self,
        path: &Path,
        mut content: impl Read + Seek,
        (size, mode, modified): (u64, u32, i64),
        old: Option<FileState>,
    ) -> io::Result<FileState> {
        let is_source = old.is_some() && self.side.is_source(path);
        if let Some(old) = old.filter(|old| old.size == size && old.mode == Some(mode)) {
            let state = FileState::of_file(Digest::of_content(&mut content)?, mode, modified);
            if state == old {
                return Ok(state);
            }
            if state.digest == old.digest {
                match self.side.for_new_time(path) {
                    ToSend::Time => {
                        return self.send(path, Change::Dated { modified, is_source }).map(|()| state);
                    }
                    ToSend::Nothing => return Ok(state),
                    ToSend::WholeFile => {}
                }
            }
            content.rewind()?;
        }
        if !self.side.sends_content() {
            let state = FileState::of_file(Digest::of_content(content)?, mode, modified);
            return self.send(path, Change::Listed(state)).map(|()| state);
        }
        self.send(
            path,
            Change::File {
                mode,
                modified,
                is_source,
            },
        )?;
        let state = FileState::of_file(
            entry::write_content(self.output, content, &self.progress.bytes)?,
            mode,
            modified,
        );
        self.progress.files.fetch_add(1, Ordering::Relaxed);
        Ok(state)
    }

    fn send(&mut self, path: &Path, change: Change) -> io::Result<()> {
        let path = self.relative(path).into();
        Entry { path, change }.write(self.output)
    }

    fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(&self.root.path).unwrap_or(path)
    }
}

/// Whether the directory has the name or the marks of a folder that each machine keeps to itself.
pub fn looks_own(dir: &Path, listing: &Listing) -> bool {
    own_dirs::is_own(dir, |name| listing.contains_key(name))
}

fn file_on_record(dir: &Dir, name: &OsStr) -> Option<File> {
    match dir.entries.get(name) {
        Some(Node::File(file)) => Some(*file),
        _ => None,
    }
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}
