//! A twin: a lasting second copy of the workspace, for a machine that cannot mount an overlay.
//!
//! It stands in for one. Before a command, `sync` makes the twin equal to what the overlay would show, which also
//! discards whatever the last command left. Afterwards, `export` writes the command's changes as an upper layer, so that
//! reviews, drafts and undo need not know the difference.
//!
//! A command can leave a link anywhere in a twin. So nothing below an entry is touched before that is known to be a
//! directory, and no command may run in the twin meanwhile.

mod differences;
pub(super) mod dirty;
mod export;
pub(super) mod manifest;
mod neighbours;
mod outdated;
pub(super) mod own_dirs;
pub(super) mod relocation;
mod rewriting;
mod size;
pub(super) mod source;
mod sync;
pub(super) mod sync_file;
mod sync_own;
#[cfg(test)]
mod tests;
#[cfg_attr(not(target_os = "linux"), path = "no_watch.rs")]
pub(super) mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::SystemTime;

use self::differences::{Difference, Extent};
use self::dirty::{Dirty, LayerDirs};
pub use self::export::Exported;
use self::manifest::Node;
pub use self::outdated::OutdatedPrograms;
use self::own_dirs::{OPTION_FILES, Reset};
pub use self::relocation::Relocation;
pub use self::size::{Size, fits};
pub use self::source::Mask;
use self::source::Masks;
use self::sync::Syncer;
use self::watch::Watch;
use super::disk::files::{exists, is_real_dir, remove_tree, was_modified_after};
use crate::index::WorkspaceIndex;
use crate::layer::OverlayLayer;

/// The walks recurse, and a tree can be as deep as a path is long.
static WALKERS: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    builder.stack_size(32 << 20).build().ok()
});

pub struct Twin {
    /// The copy itself is below `relocation.prefix`.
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
    /// What [`OutdatedPrograms`] listed at the last sync.
    outdated: BTreeSet<PathBuf>,
    neighbours: Option<Vec<PathBuf>>,
    /// The device and inode of each root. A watch does not tell that a directory above was moved.
    root_ids: Vec<(u64, u64)>,
    /// The upper directories that the last sync found.
    uppers: Vec<PathBuf>,
    last_run: SystemTime,
    /// No file that a sync has written is newer than this.
    last_sync: SystemTime,
    /// A command that nobody has vetted has run since the twin's own folders were last seeded.
    has_unvetted_files: bool,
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

/// What a pass of a sync has found that takes another pass. [`Syncer`] explains each.
struct Findings {
    withdrawal: bool,
    hard_link: bool,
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
            outdated: BTreeSet::new(),
            neighbours: None,
            root_ids: Vec::new(),
            uppers: Vec::new(),
            last_run: SystemTime::now(),
            last_sync: SystemTime::now(),
            has_unvetted_files: false,
        }
    }

    pub fn relocation(&self) -> &Relocation {
        &self.relocation
    }

    /// The error's kind is `FileTooLarge` past the budget, and `Interrupted` after a stop.
    pub fn sync(&mut self, wanted: Wanted, progress: &Progress) -> io::Result<()> {
        let result = self.try_sync(wanted, progress);
        if result.is_err() {
            self.forget_all();
        }
        result
    }

    /// The real paths that the last sync could not read.
    pub fn unreadable_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        self.visit_special(|path, node| paths.extend(matches!(node, Node::Unreadable(_)).then(|| path.to_owned())));
        paths
    }

    /// Call this once a command has ended. A write through a hard link raises no event for the file's other names.
    pub fn note_run(&mut self, may_have_made_hard_links: bool) {
        self.last_run = SystemTime::now();
        if may_have_made_hard_links {
            self.dirty = Dirty::everything();
        }
    }

    /// Writes what the command changed to the upper directories of `layers`, in overlayfs's form.
    pub fn export(&mut self, wanted_layers: &[OverlayLayer], layers: &[OverlayLayer]) -> io::Result<Exported> {
        self.read_events();
        let mut exported = in_parallel(|| {
            let found = differences::find(self, Extent::All)?;
            export::write(&found, &self.relocation, wanted_layers, layers)
        })?;
        if !exported.kept_back.is_empty() {
            self.note_new_programs(&exported.kept_back)?;
            exported.has_new_options = exported.kept_back.iter().any(|dir| self.was_configured(dir));
        }
        let is_missing = |program: &&PathBuf| !exists(&self.relocation.path(program));
        exported.missing_programs = self.outdated.iter().filter(is_missing).cloned().collect();
        Ok(exported)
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

    fn try_sync(&mut self, mut wanted: Wanted, progress: &Progress) -> io::Result<()> {
        let roots = &self.relocation.roots;
        let id_of = |root: &PathBuf| root.metadata().map(|metadata| (metadata.dev(), metadata.ino()));
        let root_ids = roots.iter().map(id_of).collect::<io::Result<Vec<_>>>()?;
        if root_ids != self.root_ids || !roots.iter().all(|root| is_real_dir(&self.relocation.path(root))) {
            self.forget_all();
            self.root_ids = root_ids;
        }
        if self.neighbours.as_ref() != Some(&wanted.neighbours) {
            neighbours::link(&self.relocation, &wanted.neighbours)?;
            self.neighbours = Some(wanted.neighbours.clone());
        }

        self.read_events();
        self.layer_dirs
            .update(wanted.layers, SystemTime::now(), &mut self.dirty);
        self.masks.replace(std::mem::take(&mut wanted.masks), &mut self.dirty);
        let outdated = self.outdated_programs().list();
        for program in outdated.symmetric_difference(&self.outdated) {
            self.dirty.add_tree(program);
        }
        self.outdated = outdated;
        let is_suspect = self.manifest.is_empty() || (wanted.is_vetted && self.has_unvetted_files);
        let reset = if is_suspect { Reset::Everything } else { Reset::Nothing };
        let mut found = self.sync_roots(&wanted, reset, progress)?;
        if found.hard_link && !self.dirty.is_everything() {
            self.dirty = Dirty::everything();
            found.withdrawal |= self.sync_roots(&wanted, Reset::Nothing, progress)?.withdrawal;
        }
        if found.withdrawal && !is_suspect {
            self.dirty = Dirty::default();
            self.sync_roots(&wanted, Reset::Builds, progress)?;
        }
        self.has_unvetted_files = !wanted.is_vetted;

        self.last_sync = SystemTime::now();
        if found.withdrawal || !self.dirty.is_empty() {
            self.wait_for_clock_tick()?;
        }
        self.dirty = Dirty::default();
        self.watch.take_if(|watch| !watch.is_complete());
        if let Some(watch) = &mut self.watch {
            watch.discard_events_of_copy();
        }
        Ok(())
    }

    fn sync_roots(&mut self, wanted: &Wanted, reset: Reset, progress: &Progress) -> io::Result<Findings> {
        if reset != Reset::Nothing {
            let mut own_dirs = Vec::new();
            self.visit_special(|path, node| {
                own_dirs.extend(matches!(node, Node::Own(own) if reset.covers(own.kind)).then(|| path.to_owned()));
            });
            own_dirs.iter().for_each(|dir| self.dirty.add_tree(dir));
        }
        let uppers = wanted.layers.iter().map(|layer| layer.upper.clone());
        let uppers = std::mem::replace(&mut self.uppers, uppers.filter(|upper| upper.exists()).collect());

        let syncer = Syncer {
            index: wanted.index,
            relocation: &self.relocation,
            dirty: &self.dirty,
            masks: &self.masks,
            outdated: &self.outdated,
            watch: self.watch.as_ref(),
            progress,
            budget: wanted.budget,
            started: SystemTime::now(),
            reset,
            last_run: self.last_run,
            has_left_draft: !uppers.is_empty() && uppers != self.uppers,
            found_withdrawal: AtomicBool::new(false),
            found_hard_link: AtomicBool::new(false),
            ignore_rules: Default::default(),
        };
        for root in self.relocation.roots.iter().filter(|root| self.dirty.leads_to(root)) {
            let upper = wanted.layers.iter().find(|layer| layer.real == *root);
            let old = self.manifest.remove(root);
            let new = in_parallel(|| syncer.sync_root(root, upper.map(|layer| &*layer.upper), old))?;
            self.manifest.insert(root.clone(), new);
        }
        Ok(Findings {
            withdrawal: syncer.found_withdrawal.into_inner(),
            hard_link: syncer.found_hard_link.into_inner(),
        })
    }

    /// Whether the last command wrote the file in which CMake or Meson keeps the options of the build in `dir`.
    fn was_configured(&self, dir: &Path) -> bool {
        let mut files = OPTION_FILES.iter().map(|file| self.relocation.path(&dir.join(file)));
        files.any(|file| was_modified_after(&file, self.last_sync))
    }

    fn outdated_programs(&self) -> OutdatedPrograms {
        OutdatedPrograms::in_folder(self.dir.parent().unwrap_or(&self.dir))
    }

    /// `changed` has the real paths of the build folders that a command has changed in the twin.
    fn note_new_programs(&self, changed: &[PathBuf]) -> io::Result<()> {
        let mut programs = Vec::new();
        self.visit_special(|dir, node| {
            if let Node::Own(own) = node
                && changed.iter().any(|changed| changed == dir)
            {
                let built = outdated::built_since_seeding(&self.relocation.path(dir), own);
                programs.extend(built.iter().map(|program| dir.join(program)));
            }
        });
        let outdated = self.outdated_programs();
        programs.iter().try_for_each(|program| outdated.add(program))
    }

    fn visit_special(&self, mut visit: impl FnMut(&Path, &Node)) {
        for (root, node) in &self.manifest {
            node.visit_special(root, &mut visit);
        }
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
