//! Writes the changes that come back in overlayfs's form, so that reviews, drafts and undo need not know the difference.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::entry::{self, Entry, invalid};
use super::record::{Dir, FileState};
use super::writer::Writer;
use crate::changes::detect::overlay::mark_as_copied_up;
use crate::changes::disk::copy::copy_metadata;
use crate::changes::disk::files;
use crate::layer::{LayeredTree, OverlayLayer, make_whiteout};

/// An upper layer that is being written. What is replaced passes on its owner and its extended attributes.
pub struct UpperLayer<'a> {
    root: PathBuf,
    upper: &'a Path,
    writer: Writer,
    beneath: LayeredTree,
    /// The directories that it has, relative to the root.
    dirs: BTreeSet<PathBuf>,
}

impl<'a> UpperLayer<'a> {
    /// `beneath` are the layers that lie between the real `root` and this one.
    pub fn create(root: PathBuf, upper: &'a Path, beneath: &[OverlayLayer]) -> io::Result<Self> {
        fs::create_dir_all(upper)?;
        Ok(Self {
            root,
            upper,
            writer: Writer::at(upper)?,
            beneath: LayeredTree::new(beneath.to_vec()),
            dirs: BTreeSet::new(),
        })
    }

    pub fn put_whiteout(&mut self, entry: &Entry) -> io::Result<()> {
        self.clear(entry)?;
        make_whiteout(&self.upper.join(&entry.path))
    }

    pub fn put_dir(&mut self, entry: &Entry) -> io::Result<()> {
        self.note_dirs(entry.path.as_ref());
        self.writer.open(entry.path.as_ref()).map(drop)
    }

    pub fn put_link(&mut self, entry: &Entry, target: &Path) -> io::Result<()> {
        let (dir, name) = entry.dir_and_name();
        self.clear(entry)?;
        self.writer.open(dir)?.put_link(name, target.as_os_str())
    }

    pub fn put_file(
        &mut self,
        entry: &Entry,
        input: &mut impl Read,
        (mode, modified): (u32, i64),
        max_bytes: u64,
    ) -> io::Result<FileState> {
        let (dir, name) = entry.dir_and_name();
        self.clear(entry)?;
        let file = self.writer.open(dir)?.put_file(name)?;
        let content = entry::read_content(input, &file, max_bytes)?;
        if let Some((stored, old)) = self.old(entry.path.as_ref()).filter(|(_, old)| old.is_file()) {
            let staged = self.upper.join(&entry.path);
            mark_as_copied_up(&staged);
            copy_metadata(&stored, &old, &staged)?;
        }
        file.set_permissions(fs::Permissions::from_mode(mode))?;
        self.writer.open(dir)?.set_modified(name, modified)?;
        Ok(FileState::of_file(content, mode, modified))
    }

    /// Gives each directory its mode. This comes last and innermost first, since one may be read-only.
    pub fn finish(self, record: &mut Dir) -> io::Result<()> {
        for dir in self.dirs.iter().rev() {
            let staged = self.upper.join(dir);
            let mode = record.below(dir)?.mode;
            match self.old(dir).filter(|(_, old)| old.is_dir()) {
                Some((stored, old)) => {
                    copy_metadata(&stored, &old, &staged)?;
                    files::set_mode(&staged, (files::mode(&old) & !0o077) | (mode & 0o077))?;
                }
                None => files::set_mode(&staged, mode)?,
            }
        }
        Ok(())
    }

    /// Makes the entry's directory. No list names a path twice, and what took a directory's place could be a link.
    fn clear(&mut self, entry: &Entry) -> io::Result<()> {
        if self.dirs.contains(Path::new(&entry.path)) {
            return Err(invalid(format!("{:?} twice", entry.path)));
        }
        let (dir, _) = entry.dir_and_name();
        self.note_dirs(dir);
        self.writer.open(dir).map(drop)
    }

    fn note_dirs(&mut self, innermost: &Path) {
        for dir in innermost.ancestors().filter(|dir| !dir.as_os_str().is_empty()) {
            if !self.dirs.insert(dir.to_owned()) {
                break;
            }
        }
    }

    /// Where the version beneath is stored. What lies behind a link is another file, and does not count.
    fn old(&self, relative: &Path) -> Option<(PathBuf, Metadata)> {
        let real = self.root.join(relative);
        let stored = self.beneath.locate(&real)?;
        let parent = real.parent()?;
        if self.beneath.canonicalize(parent).ok()? != parent {
            return None;
        }
        let metadata = stored.symlink_metadata().ok()?;
        Some((stored, metadata))
    }
}
