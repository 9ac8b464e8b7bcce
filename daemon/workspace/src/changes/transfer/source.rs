//! The daemon's side of a transfer: sends the workspace without its secrets, and takes changes in as an upper layer.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::entry::{Change, Entry, invalid};
use super::paths::stays_inside;
use super::record::{FileState, Node, dir_mode, file_mode};
use super::sending::Sending;
use super::upper_layer::UpperLayer;
use super::{RemotePaths, Root, Tree, own_dirs};
use crate::changes::disk::files;
use crate::changes::twin::dirty::LayerDirs;
use crate::changes::twin::source::Masks;
use crate::changes::twin::{Mask, Progress, Size};
use crate::index::WorkspaceIndex;
use crate::layer::OverlayLayer;

pub struct Source {
    tree: Tree,
    paths: RemotePaths,
    layer_dirs: LayerDirs,
    masks: Masks,
    /// What was secret or unreadable when its directory was last listed.
    withheld: BTreeSet<PathBuf>,
    /// This machine's own folders, but for caches.
    kept_here: BTreeSet<PathBuf>,
    /// The targets of the user's own links that lead out of the workspace. Such a link may come back under a new name.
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
    pub fn at(root: Root, paths: RemotePaths) -> Self {
        Self {
            tree: Tree::at(root),
            paths,
            layer_dirs: LayerDirs::default(),
            masks: Masks::default(),
            withheld: BTreeSet::new(),
            kept_here: BTreeSet::new(),
            link_targets: HashSet::new(),
        }
    }

    pub fn send(&mut self, view: View, output: &mut impl Write, progress: &Progress) -> io::Result<()> {
        let root = self.tree.root.clone();
        let layer = view.layers.iter().find(|layer| layer.real == root.path);
        let dirty = &mut self.tree.dirty;
        self.layer_dirs
            .update(layer.cloned().as_slice(), SystemTime::now(), dirty);
        self.masks.replace(view.masks.to_vec(), dirty);
        // A grant or a commit can make a file fit to travel, with no event in its directory.
        for path in self.withheld.iter().chain(view.granted) {
            dirty.add_dir(path.parent().unwrap_or(path));
        }
        self.withheld.retain(|path| files::exists(path));
        self.kept_here.retain(|path| files::exists(path));

        let mut side = Sending {
            root: &root,
            view,
            paths: &self.paths,
            withheld: &mut self.withheld,
            kept_here: &mut self.kept_here,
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

    /// This machine's own folders of packages and builds, as they were at the last send.
    pub fn kept_here(&self) -> impl Iterator<Item = &PathBuf> {
        self.kept_here.iter()
    }

    /// Whether the other machine has a folder of its own at the real `path`.
    pub fn is_kept_there(&mut self, path: &Path) -> bool {
        let relative = path.strip_prefix(&self.tree.root.path).unwrap_or(path);
        let dir = self.tree.record.below(relative.parent().unwrap_or(relative));
        dir.is_ok_and(|dir| dir.ownership(path.file_name().unwrap_or_default()).1)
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
        let mut layer = UpperLayer::create(self.tree.root.path.clone(), upper, beneath)?;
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
        let real = self.tree.root.path.join(&entry.path);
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
            Change::File { mode, modified, .. } => {
                let state = layer.put_file(entry, input, (file_mode(*mode), *modified), max_bytes)?;
                return Ok(Some(state));
            }
            Change::Link { target } => {
                let real_target = self.paths.real_target(target);
                if self.link_targets.contains(target) || stays_inside(&self.tree.root.path, dir, &real_target) {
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
            Some(_) => self
                .tree
                .dirty
                .add_dir(&files::join_relative(&self.tree.root.path, path)),
            None => self.tree.dirty.add_tree(&self.tree.root.path.join(&entry.path)),
        }
        Ok(())
    }
}

/// Whether a file system that ignores case takes `path` for an entry with another name, as it does `.GIT` for `.git`.
fn is_other_spelling(path: &Path) -> bool {
    let Some(dir) = path.parent().filter(|_| files::exists(path)) else {
        return false;
    };
    let mut entries = fs::read_dir(dir).into_iter().flatten().flatten();
    !entries.any(|entry| Some(&*entry.file_name()) == path.file_name())
}
