//! A copy of the workspace, most often with a draft on top, which is kept up to date for a job.
//!
//! A mounted overlay does not follow the files beneath it, and tells no watcher of a change. So a job gets plain copies
//! of the sources. Only the folders that are too large for that, such as dependencies, get an overlay each.
//!
//! The job writes to the copy too, and could plant links there. So no path into it is ever followed by name.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use devhelp_base::files::open_regular;
use rustix::fs::{CWD, Mode, OFlags, mkdirat, openat, renameat};

use super::Draft;
use crate::changes::disk::copy::copy_tree;
use crate::changes::disk::files::{is_real_dir, mode, set_mode, visit_tree};
use crate::changes::disk::stamp::change_time;
use crate::git::IgnoreRules;
use crate::layer::{LayeredTree, is_whiteout, make_whiteout};

/// What is copied at most.
const LIMIT: Size = Size {
    entries: 200_000,
    bytes: 2 << 30,
};
/// An ignored folder that is larger gets an overlay.
const IGNORED_DIR_LIMIT: Size = Size {
    entries: 2_000,
    bytes: 64 << 20,
};

pub struct Mirror {
    dir: PathBuf,
    /// The folder that the job sees in the workspace's place.
    files_dir: PathBuf,
    root: PathBuf,
    tree: LayeredTree,
    shared_dirs: Vec<SharedDir>,
    /// What each copy was made from. `None` before the first update.
    copied: Option<Listing>,
}

/// A folder that is not copied. The job sees it through an overlay, as it was at the start.
pub struct SharedDir {
    pub path: PathBuf,
    /// A copy of the draft's changes to it, if there are any. The draft's own may go at any time.
    pub drafted: Option<PathBuf>,
    /// For the job's writes.
    pub upper: PathBuf,
}

/// The entries to copy, by their path in the workspace. A folder comes before its content.
#[derive(Default)]
pub struct Listing(BTreeMap<PathBuf, Version>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    Dir,
    Other { inode: u64, changed: SystemTime },
}

#[derive(Clone, Copy)]
struct Size {
    entries: usize,
    bytes: u64,
}

impl Mirror {
    /// Sets up an empty mirror in `dir`. The error's kind is `FileTooLarge` if there is too much to copy.
    pub fn create(dir: PathBuf, root: &Path, draft: Option<&Draft>) -> io::Result<Self> {
        let mut mirror = Self {
            files_dir: dir.join("files"),
            dir,
            root: root.to_owned(),
            tree: draft.map(Draft::tree).unwrap_or_default(),
            shared_dirs: Vec::new(),
            copied: None,
        };
        fs::create_dir_all(mirror.files_dir())?;

        let mut rules = IgnoreRules::new(root);
        let mut too_large = Vec::new();
        list_tree(&mirror.tree, root, LIMIT, &mut |dir| {
            let is_shared = mirror.is_too_large(dir, &mut rules);
            too_large.extend(is_shared.then(|| dir.to_owned()));
            is_shared
        })?;
        for path in too_large {
            let own_dir = mirror.dir.join(mirror.shared_dirs.len().to_string());
            let upper = own_dir.join("upper");
            fs::create_dir_all(&upper)?;
            let mut drafted = None;
            let in_draft = draft.map(|draft| draft.workspace_layer().join(mirror.relative(&path)));
            if let Some(in_draft) = in_draft.filter(|dir| is_real_dir(dir)) {
                copy_layer(&in_draft, drafted.insert(own_dir.join("drafted")))?;
            }
            mirror.shared_dirs.push(SharedDir { path, drafted, upper });
        }
        Ok(mirror)
    }

    /// Keeps the sources in a twin up to date instead. That was synced after `since`, and has the large folders as they
    /// were then.
    pub fn into_twin(self, files_dir: PathBuf, since: SystemTime) -> io::Result<Self> {
        let mut copied = self.list()?;
        copied
            .0
            .retain(|_, version| !matches!(version, Version::Other { changed, .. } if *changed >= since));
        Ok(Self {
            files_dir,
            copied: Some(copied),
            ..self
        })
    }

    pub fn files_dir(&self) -> &Path {
        &self.files_dir
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn shared_dirs(&self) -> &[SharedDir] {
        &self.shared_dirs
    }

    /// What the workspace and the draft hold now.
    pub fn list(&self) -> io::Result<Listing> {
        let shared: HashSet<&Path> = self.shared_dirs.iter().map(|dir| dir.path.as_path()).collect();
        list_tree(&self.tree, &self.root, LIMIT, &mut |dir| shared.contains(dir))
    }

    /// Copies what has changed since the last call. `hidden` must be newer than `listing`, so that it misses no secret.
    pub fn update(&mut self, Listing(mut wanted): Listing, hidden: &HashSet<PathBuf>, stand_ins: &[PathBuf]) {
        wanted.retain(|path, _| !path.ancestors().any(|path| hidden.contains(path)));
        let is_first = self.copied.is_none();
        let Listing(mut copied) = self.copied.take().unwrap_or_default();
        // In a twin, a stand-in is in such a file's place.
        copied.retain(|path, _| !stand_ins.contains(path));

        let is_dir = |version: &Version| *version == Version::Dir;
        for (path, old) in &copied {
            if wanted.get(path).is_none_or(|new| is_dir(new) != is_dir(old)) {
                let _ = self.remove(path);
            }
        }
        // An entry that cannot be copied has most often just changed, and is tried again next time.
        wanted.retain(|path, version| copied.get(path) == Some(version) || self.copy(path, *version, is_first).is_ok());
        self.copied = Some(Listing(wanted));
    }

    fn is_too_large(&self, dir: &Path, rules: &mut IgnoreRules) -> bool {
        if dir.ends_with(".git") || dir.ends_with("node_modules") || self.tree.exists(&dir.join("pyvenv.cfg")) {
            return true;
        }
        let relative = self.relative(dir);
        let parent = relative.parent().filter(|parent| !parent.as_os_str().is_empty());
        let is_outermost_ignored = rules.ignores(relative, true) && !parent.is_some_and(|dir| rules.ignores(dir, true));
        is_outermost_ignored && list_tree(&self.tree, dir, IGNORED_DIR_LIMIT, &mut |_| false).is_err()
    }

    /// Only a first copy keeps its time, so that a build is incremental, and yet sees a change that is taken back.
    fn copy(&self, path: &Path, version: Version, keeps_time: bool) -> io::Result<()> {
        let name = path.file_name().unwrap_or_default();
        let parent = self.open_parent(path)?;
        if version == Version::Dir {
            return match mkdirat(&parent, name, Mode::RWXU) {
                Err(rustix::io::Errno::EXIST) => Ok(()),
                made => Ok(made?),
            };
        }

        let staged = self.dir.join("new");
        let _ = fs::remove_file(&staged);
        let stored = self.tree.locate(path).ok_or(io::ErrorKind::NotFound)?;
        if stored.is_symlink() {
            symlink(fs::read_link(&stored)?, &staged)?;
        } else {
            let mut source = open_regular(&stored)?;
            let metadata = source.metadata()?;
            // A step of the draft may have put a link on the way, to a file that no command may read.
            if Version::of(&metadata) != version || self.tree.canonicalize(path)? != path {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let mut copy = File::create_new(&staged)?;
            io::copy(&mut source, &mut copy)?;
            if keeps_time {
                copy.set_modified(metadata.modified()?)?;
            }
            set_mode(&staged, mode(&metadata) & 0o777)?;
        }
        Ok(renameat(CWD, &staged, &parent, name)?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let trash = tempfile::tempdir_in(&self.dir)?;
        let name = path.file_name().unwrap_or_default();
        Ok(renameat(self.open_parent(path)?, name, CWD, trash.path().join("old"))?)
    }

    /// Opens the copy of the folder that `path` is in, and follows no link.
    fn open_parent(&self, path: &Path) -> io::Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut dir = openat(CWD, self.files_dir(), flags, Mode::empty())?;
        for name in self.relative(path).parent().into_iter().flatten() {
            dir = openat(&dir, name, flags, Mode::empty())?;
        }
        Ok(dir)
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }
}

impl Version {
    fn of(metadata: &Metadata) -> Self {
        if metadata.is_dir() {
            return Self::Dir;
        }
        Self::Other {
            inode: metadata.ino(),
            changed: change_time(metadata),
        }
    }
}

/// Lists what is below `top`, but for the folders that `skips` picks. Fails as soon as that is more than `limit`.
fn list_tree(tree: &LayeredTree, top: &Path, limit: Size, skips: &mut dyn FnMut(&Path) -> bool) -> io::Result<Listing> {
    let mut entries = BTreeMap::new();
    let mut bytes = 0;
    let mut pending = vec![top.to_owned()];
    while let Some(dir) = pending.pop() {
        for (name, kind) in tree.list(&dir).unwrap_or_default() {
            let path = dir.join(name);
            if kind.is_dir() && !skips(&path) {
                entries.insert(path.clone(), Version::Dir);
                pending.push(path);
            } else if (kind.is_file() || kind.is_symlink())
                && let Some(metadata) = tree.locate(&path).and_then(|stored| stored.symlink_metadata().ok())
            {
                bytes += metadata.len();
                entries.insert(path, Version::of(&metadata));
            }
            if entries.len() > limit.entries || bytes > limit.bytes {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
        }
    }
    Ok(Listing(entries))
}

/// Copies a part of an overlay's upper layer, with its marks for deleted files.
fn copy_layer(from: &Path, to: &Path) -> io::Result<()> {
    copy_tree(from, to)?;
    let mut whiteouts = Vec::new();
    visit_tree(from, &mut |path, metadata| {
        if let (true, Ok(relative)) = (is_whiteout(metadata), path.strip_prefix(from)) {
            whiteouts.push(to.join(relative));
        }
    });
    whiteouts.iter().try_for_each(|path| make_whiteout(path))
}
