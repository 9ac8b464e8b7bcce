//! A twin: a lasting second copy of the workspace, for a machine that cannot mount an overlay.
//!
//! It stands in for one. Before a command, `sync` makes the twin equal to what the overlay would show, which also
//! discards whatever the last command left. Afterwards, `export` writes the command's changes as an upper layer, so that
//! reviews, drafts and undo need not know the difference.
//!
//! A command can leave a link anywhere in a twin. So nothing below an entry is touched before that is known to be a
//! directory, and no command may run in the twin meanwhile.

mod differences;
mod dirty;
mod export;
mod manifest;
mod neighbours;
mod own_dirs;
mod relocation;
mod rewriting;
mod size;
mod source;
mod sync;
mod sync_file;
#[cfg(test)]
mod tests;
#[cfg_attr(not(target_os = "linux"), path = "no_watch.rs")]
mod watch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::SystemTime;
use std::{fs, io};

use self::differences::{Difference, Extent};
use self::dirty::{Dirty, LayerDirs};
pub use self::export::Exported;
use self::manifest::Node;
pub use self::relocation::Relocation;
pub use self::size::{Size, fits};
pub use self::source::Mask;
use self::source::Masks;
use self::sync::Syncer;
use self::watch::Watch;
use super::disk::files::{exists, is_real_dir, remove_tree};
use crate::index::WorkspaceIndex;
use crate::layer::OverlayLayer;

/// Marks a twin in which a command has run that nobody has vetted.
const UNVETTED_MARK: &str = "unvetted";
/// Marks a twin that has a build folder of its own.
const BUILDS_MARK: &str = "builds";

/// The walks recurse, and a tree can be as deep as a path is long.
static WALKERS: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    builder.stack_size(32 << 20).build().ok()
});

pub struct Twin {
    /// Holds the marks. The copy itself is below `relocation.prefix`.
    dir: PathBuf,
    relocation: Relocation,
    /// What the last sync left in each root. Whatever is not listed here is compared by content.
    manifest: BTreeMap<PathBuf, Node>,
    /// Without a watch, every sync and every export walks.
    watch: Option<Watch>,
    /// Where either side may have changed since the last sync.
    dirty: Dirty,
    layer_dirs: LayerDirs,
    masks: Masks,
    neighbours: Option<Vec<PathBuf>>,
}

/// What a twin is to show.
pub struct Wanted<'a> {
    pub index: &'a WorkspaceIndex,
    /// A draft's or a scratch session's changes, which lie over the real files.
    pub layers: &'a [OverlayLayer],
    pub masks: Vec<(PathBuf, Mask)>,
    /// What the command may read outside the workspace. Each gets a link, so that `../library` leads there.
    pub neighbours: Vec<PathBuf>,
    /// The command must not find anything that an unvetted one left.
    pub is_vetted: bool,
    /// The most that this sync may copy.
    pub budget: Size,
}

/// Lets another thread follow a sync, and stop it.
#[derive(Default)]
pub struct Progress {
    pub files: AtomicU64,
    pub bytes: AtomicU64,
    pub should_stop: AtomicBool,
}

impl Twin {
    /// Touches nothing yet. `dir` may hold the twin of an earlier daemon.
    pub fn at(dir: PathBuf, roots: Vec<PathBuf>, may_watch: bool) -> Self {
        Self {
            watch: may_watch.then(Watch::start).flatten(),
            relocation: Relocation {
                prefix: dir.join("fs"),
                roots,
            },
            dir,
            manifest: BTreeMap::new(),
            dirty: Dirty::everything(),
            layer_dirs: LayerDirs::default(),
            masks: Masks::default(),
            neighbours: None,
        }
    }

    pub fn relocation(&self) -> &Relocation {
        &self.relocation
    }

    /// The number of files that the last sync knew of.
    pub fn file_count(&self) -> usize {
        self.manifest.values().map(Node::file_count).sum()
    }

    /// The error's kind is `FileTooLarge` past the budget, and `Interrupted` after a stop.
    pub fn sync(&mut self, wanted: Wanted, progress: &Progress) -> io::Result<()> {
        let result = self.try_sync(wanted, progress);
        if result.is_err() {
            self.forget_all();
        }
        result
    }

    /// Writes what the command changed to the `layers`' upper directories, in overlayfs's form.
    pub fn export(&mut self, wanted_layers: &[OverlayLayer], layers: &[OverlayLayer]) -> io::Result<Exported> {
        self.read_events();
        let mut found = in_parallel(|| differences::find(self, Extent::All))?;
        // A write through one name of a file raises no event for its other names.
        if !self.dirty.is_everything() && found.iter().any(Difference::has_other_names) {
            self.dirty = Dirty::everything();
            found = in_parallel(|| differences::find(self, Extent::All))?;
        }
        in_parallel(|| export::write(&found, &self.relocation, wanted_layers, layers))
    }

    /// The files outside dependencies that a running command has written, by their real paths. Empty if it has written
    /// nothing since the last call.
    pub fn files_being_written(&mut self) -> Vec<PathBuf> {
        if !self.read_events() {
            return Vec::new();
        }
        let found = in_parallel(|| differences::find(self, Extent::SourcesWhileRunning));
        let files = found.into_iter().flatten().filter(Difference::is_regular_file);
        files.map(|difference| difference.path).collect()
    }

    /// Removes the copies of files that only one command was given, such as secrets.
    pub fn remove_files(&mut self, paths: &[PathBuf]) {
        for path in paths {
            let copy = self.relocation.path(path);
            let is_reached_without_links = |dir: &Path| dir.canonicalize().is_ok_and(|real| real == dir);
            if copy.parent().is_some_and(is_reached_without_links) {
                let _ = remove_tree(&copy);
            }
        }
    }

    /// Deletes the twin from the disk. It can be synced again.
    pub fn remove(&mut self) -> io::Result<()> {
        self.forget_all();
        remove_tree(&self.dir)
    }

    fn try_sync(&mut self, wanted: Wanted, progress: &Progress) -> io::Result<()> {
        let roots = self.relocation.roots.clone();
        if !roots.iter().all(|root| is_real_dir(&self.relocation.path(root))) {
            self.forget_all();
        }
        if self.neighbours.as_ref() != Some(&wanted.neighbours) {
            neighbours::link(&self.relocation, &wanted.neighbours)?;
            self.neighbours = Some(wanted.neighbours);
        }

        let started = SystemTime::now();
        self.read_events();
        self.layer_dirs.update(wanted.layers, started, &mut self.dirty);
        self.masks.replace(wanted.masks, &mut self.dirty);
        let unvetted_mark = self.dir.join(UNVETTED_MARK);
        let resets_own_dirs = wanted.is_vetted && exists(&unvetted_mark);
        if resets_own_dirs {
            self.dirty = Dirty::everything();
        }

        let syncer = Syncer {
            index: wanted.index,
            relocation: &self.relocation,
            dirty: &self.dirty,
            masks: &self.masks,
            watch: self.watch.as_ref(),
            progress,
            budget: wanted.budget,
            started,
            resets_own_dirs,
            has_own_builds: exists(&self.dir.join(BUILDS_MARK)),
            found_own_build: AtomicBool::new(false),
            ignore_rules: Default::default(),
        };
        for root in roots.iter().filter(|root| self.dirty.leads_to(root)) {
            let upper = wanted.layers.iter().find(|layer| layer.real == *root);
            let old = self.manifest.remove(root);
            let new = in_parallel(|| syncer.sync_root(root, upper.map(|layer| &*layer.upper), old))?;
            self.manifest.insert(root.clone(), new);
        }
        if syncer.found_own_build.load(Ordering::Relaxed) {
            fs::write(self.dir.join(BUILDS_MARK), "")?;
        }
        if resets_own_dirs {
            fs::remove_file(&unvetted_mark)?;
        } else if !wanted.is_vetted && !exists(&unvetted_mark) {
            fs::write(&unvetted_mark, "")?;
        }

        if !self.dirty.is_empty() {
            self.wait_for_clock_tick()?;
        }
        self.dirty = Dirty::default();
        self.watch.take_if(|watch| !watch.is_complete());
        if let Some(watch) = &mut self.watch {
            watch.discard_events_of_copy();
        }
        Ok(())
    }

    /// Returns whether anything may have changed since the last call.
    fn read_events(&mut self) -> bool {
        let Some(watch) = &mut self.watch else {
            self.dirty = Dirty::everything();
            return true;
        };
        watch.read_events(&mut self.dirty)
    }

    fn forget_all(&mut self) {
        self.manifest.clear();
        self.dirty = Dirty::everything();
        self.neighbours = None;
    }

    /// File times can be as coarse as a few milliseconds. A command's first write must not get the time of the sync's last.
    fn wait_for_clock_tick(&self) -> io::Result<()> {
        let clock = tempfile::tempfile_in(&self.dir)?;
        let synced_at = clock.metadata()?.modified()?;
        for length in 1..=2000 {
            clock.set_len(length)?;
            if clock.metadata()?.modified()? > synced_at {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Ok(())
    }
}

fn in_parallel<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    let walkers = WALKERS.as_ref().ok_or(io::Error::other("cannot start a thread"))?;
    walkers.install(work)
}
