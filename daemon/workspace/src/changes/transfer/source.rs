//! The daemon's side of a transfer: sends the workspace without its secrets, and takes changes in as an upper layer.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::entry::{self, Change, Entry, invalid};
use super::record::{Dir, FileState, NANOS_PER_SECOND, Node, dir_mode, file_mode, modified_nanos};
use super::scan::{Listing, NewTime, Side, is_in_git, looks_own};
use super::writer::Writer;
use super::{RemotePaths, Tree, own_dirs};
use crate::changes::detect::overlay::mark_as_copied_up;
use crate::changes::disk::copy::copy_metadata;
use crate::changes::disk::files;
use crate::changes::twin::dirty::LayerDirs;
use crate::changes::twin::source::{Entry as Found, Masks};
use crate::changes::twin::sync_file::MAX_BACKDATED_INDEX_BYTES;
use crate::changes::twin::{Mask, Progress, Size};
use crate::index::WorkspaceIndex;
use crate::layer::{LayeredTree, OverlayLayer, make_whiteout};
use crate::secrets::is_dotenv;

pub struct Source {
    tree: Tree,
    paths: RemotePaths,
    layer_dirs: LayerDirs,
    masks: Masks,
    /// What was secret or unreadable when its directory was last listed.
    withheld: BTreeSet<PathBuf>,
    /// The targets of the user's own links. Such a link may come back under a new name, wherever it leads.
    link_targets: HashSet<OsString>,
}

/// What the other machine is to show.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub index: &'a WorkspaceIndex,
    /// A draft's changes, which lie over the real files.
    pub layers: &'a [OverlayLayer],
    pub masks: &'a [(PathBuf, Mask)],
    /// The secret files and folders that may travel all the same.
    pub granted: &'a [PathBuf],
}

/// What did not come back with a command's changes. All paths are real ones.
#[derive(Default)]
pub struct Received {
    /// The folders that the command made, and that the other machine keeps to itself.
    pub kept_there: Vec<PathBuf>,
    /// The links that were dropped, since they lead out of the workspace.
    pub outside_links: Vec<PathBuf>,
}

impl Source {
    pub fn at(root: PathBuf, paths: RemotePaths) -> Self {
        Self {
            tree: Tree::at(root),
            paths,
            layer_dirs: LayerDirs::default(),
            masks: Masks::default(),
            withheld: BTreeSet::new(),
            link_targets: HashSet::new(),
        }
    }

    pub fn send(&mut self, view: View, output: &mut impl Write, progress: &Progress) -> io::Result<()> {
        let root = self.tree.root.clone();
        let layer = view.layers.iter().find(|layer| layer.real == root);
        let dirty = &mut self.tree.dirty;
        self.layer_dirs
            .update(layer.cloned().as_slice(), SystemTime::now(), dirty);
        self.masks.replace(view.masks.to_vec(), dirty);
        // A grant or a commit can make a file fit to travel, with no event in its directory.
        for path in self.withheld.iter().chain(view.granted) {
            dirty.add_dir(path.parent().unwrap_or(path));
        }
        self.withheld.retain(|path| files::exists(path));

        let mut side = Sending {
            root: &root,
            view,
            paths: &self.paths,
            withheld: &mut self.withheld,
            link_targets: &mut self.link_targets,
        };
        let upper = layer.map(|layer| &*layer.upper);
        self.tree.send(&mut side, (upper, &self.masks), output, progress)?;
        // Without its grant, the next scan must take the file away again.
        view.granted.iter().for_each(|path| self.tree.dirty.add_tree(path));
        Ok(())
    }

    /// The real paths that the other machine was not given, and that its changes must therefore never replace.
    pub fn withheld(&self) -> impl Iterator<Item = &PathBuf> {
        self.withheld.iter()
    }

    /// The folders of installed packages and builds that only this machine has.
    pub fn kept_here(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut pending = vec![(self.tree.root.clone(), &self.tree.record)];
        while let Some((path, dir)) = pending.pop() {
            for (name, node) in &dir.entries {
                match node {
                    Node::Dir(inner) => pending.push((path.join(name), inner)),
                    Node::Own { there: false, .. } if !own_dirs::is_cache(name) => found.push(path.join(name)),
                    Node::Own { .. } | Node::File(_) => {}
                }
            }
        }
        found
    }

    /// Learns what the other machine has, so that the next send can put that right. Nothing is written.
    pub fn receive_listing(&mut self, input: &mut impl Read) -> io::Result<()> {
        let mut entries_left = 2 * Size::MAX_FILES;
        while let Some(entry) = Entry::read(input)? {
            entries_left = entries_left.checked_sub(1).ok_or(ErrorKind::FileTooLarge)?;
            match entry.change {
                Change::Listed(state) => self.record(&entry, Some(state))?,
                Change::Removed | Change::Dir { .. } | Change::Own(_) => self.record(&entry, None)?,
                _ => return Err(invalid("a change that nobody asked for")),
            }
        }
        Ok(())
    }

    /// Writes a command's changes to `upper`, in overlayfs's form. `beneath` are the layers that were sent.
    ///
    /// Past the `budget`, the error's kind is `FileTooLarge`.
    pub fn receive_changes(
        &mut self,
        input: &mut impl Read,
        (upper, beneath): (&Path, &[OverlayLayer]),
        mut budget: Size,
        received: &mut Received,
    ) -> io::Result<()> {
        fs::create_dir_all(upper)?;
        let mut layer = UpperLayer {
            root: self.tree.root.clone(),
            upper,
            writer: Writer::at(upper)?,
            beneath: LayeredTree::new(beneath.to_vec()),
            dirs: BTreeSet::new(),
        };
        while let Some(entry) = Entry::read(input)? {
            budget.files = budget.files.checked_sub(1).ok_or(ErrorKind::FileTooLarge)?;
            let state = self.write(&entry, input, &mut layer, budget.bytes, received)?;
            budget.bytes -= state.map_or(0, |state| state.size);
            self.record(&entry, state)?;
        }
        layer.finish(&mut self.tree.record)
    }

    /// Returns the state of a file or a link.
    fn write(
        &mut self,
        entry: &Entry,
        input: &mut impl Read,
        layer: &mut UpperLayer,
        max_bytes: u64,
        received: &mut Received,
    ) -> io::Result<Option<FileState>> {
        let (dir, name) = entry.dir_and_name();
        let real = self.tree.root.join(&entry.path);
        let old = self.tree.record.below(dir)?.entries.get(name);
        if matches!(old, Some(Node::Own { here: true, .. })) && !matches!(entry.change, Change::Own(_)) {
            return Err(invalid(format!("a change to {:?}, which it does not have", entry.path)));
        }
        if old.is_none() && is_other_spelling(&real) {
            let reason = format!("this file system cannot tell {:?} from a name beside it", entry.path);
            return Err(io::Error::other(reason));
        }

        match &entry.change {
            Change::Removed if old.is_some() => layer.put_whiteout(entry)?,
            Change::Dir { .. } => layer.put_dir(entry)?,
            Change::File { mode, modified } => {
                let state = layer.put_file(entry, input, (file_mode(*mode), *modified), max_bytes)?;
                return Ok(Some(state));
            }
            Change::Link { target } => {
                let real_target = self.paths.real_target(target);
                if self.link_targets.contains(target) || stays_inside(&self.tree.root, dir, &real_target) {
                    layer.put_link(entry, &real_target)?;
                } else {
                    received.outside_links.push(real);
                }
                return Ok(Some(FileState::of_link(target)));
            }
            Change::Own(true) if !own_dirs::is_cache(name) => received.kept_there.push(real),
            Change::Own(_) => {}
            _ => return Err(invalid(format!("a change to {:?} that makes no sense", entry.path))),
        }
        Ok(None)
    }

    /// `state` is that of a file or a link. The next send compares the real one with it.
    fn record(&mut self, entry: &Entry, state: Option<FileState>) -> io::Result<()> {
        let (path, name) = entry.dir_and_name();
        let dir = self.tree.record.below(path)?;
        match (&entry.change, state) {
            (_, Some(state)) => dir.put_file(name, state, None),
            (Change::Dir { mode }, _) => dir.put_dir(name, dir_mode(*mode)),
            (Change::Own(there), _) => dir.set_ownership(name, dir.ownership(name).0, *there),
            _ => drop(dir.entries.remove(name)),
        }
        match state {
            Some(_) => self.tree.dirty.add_dir(&files::join_relative(&self.tree.root, path)),
            None => self.tree.dirty.add_tree(&self.tree.root.join(&entry.path)),
        }
        Ok(())
    }
}

struct Sending<'a> {
    root: &'a Path,
    view: View<'a>,
    paths: &'a RemotePaths,
    withheld: &'a mut BTreeSet<PathBuf>,
    link_targets: &'a mut HashSet<OsString>,
}

impl Sending<'_> {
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
        // Packages and builds are full of certificates and test keys.
        let mut generated = index.build_dirs.iter().chain(&index.dependency_dirs);
        let is_generated = generated.any(|dir| path.starts_with(dir));
        if is_generated && !is_dotenv(path) && !secret_files.matches_hidden_pattern(index.relative(path)) {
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
        if is_in_git(self.root, dir) || !dir.starts_with(&self.view.index.root) {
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
            if self.is_secret(&path, metadata.is_dir(), is_in_secret_dir) {
                self.withheld.insert(path);
                return false;
            }
            self.withheld.remove(&path);
            true
        });
    }

    fn is_own(&mut self, dir: &Path, listing: &Listing, _: Option<&Node>) -> bool {
        looks_own(dir, listing) && !self.view.index.tracked.lookup().holds(dir)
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

    fn for_new_time(&self, _: &Path) -> NewTime {
        NewTime::SendTime
    }

    fn time_to_send(&self, path: &Path, metadata: &Metadata) -> i64 {
        // As in a twin, an index that is older than its files makes git compare their content.
        if path.ends_with("index") && is_in_git(self.root, path) && metadata.len() <= MAX_BACKDATED_INDEX_BYTES {
            return NANOS_PER_SECOND;
        }
        modified_nanos(metadata)
    }

    fn target_to_send(&mut self, target: OsString) -> OsString {
        let target = self.paths.word(&target);
        self.link_targets.insert(target.clone());
        target
    }
}

/// An upper layer that is being written. What is replaced passes on its owner and its extended attributes.
struct UpperLayer<'a> {
    root: PathBuf,
    upper: &'a Path,
    writer: Writer,
    beneath: LayeredTree,
    /// The directories that it has, relative to the root.
    dirs: BTreeSet<PathBuf>,
}

impl UpperLayer<'_> {
    fn put_whiteout(&mut self, entry: &Entry) -> io::Result<()> {
        self.clear(entry)?;
        make_whiteout(&self.upper.join(&entry.path))
    }

    fn put_dir(&mut self, entry: &Entry) -> io::Result<()> {
        self.note_dirs(entry.path.as_ref());
        self.writer.open(entry.path.as_ref()).map(drop)
    }

    fn put_link(&mut self, entry: &Entry, target: &Path) -> io::Result<()> {
        let (dir, name) = entry.dir_and_name();
        self.clear(entry)?;
        self.writer.open(dir)?.put_link(name, target.as_os_str())
    }

    fn put_file(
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
    fn finish(self, record: &mut Dir) -> io::Result<()> {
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

/// Whether a link in `dir`, which is relative to `root`, leads to a place below `root` whatever other links there are.
fn stays_inside(root: &Path, dir: &Path, target: &Path) -> bool {
    let (depth, relative) = match target.strip_prefix(root) {
        Ok(below) => (0, below),
        Err(_) => (dir.iter().count(), target),
    };
    let steps = || relative.components().filter(|step| *step != Component::CurDir);
    let ups = steps().take_while(|step| *step == Component::ParentDir).count();
    // After a name, which may be a link, `..` can lead anywhere.
    ups <= depth && steps().skip(ups).all(|step| matches!(step, Component::Normal(_)))
}

/// Whether a file system that ignores case takes `path` for an entry with another name, as it does `.GIT` for `.git`.
fn is_other_spelling(path: &Path) -> bool {
    let Some(dir) = path.parent().filter(|_| files::exists(path)) else {
        return false;
    };
    let mut entries = fs::read_dir(dir).into_iter().flatten().flatten();
    !entries.any(|entry| Some(&*entry.file_name()) == path.file_name())
}
