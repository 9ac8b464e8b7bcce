//! Each workspace's twins, which commands borrow one at a time, and their budget.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use devhelp_proto::home::ensure_private_dir;
use devhelp_proto::limits::MIB;
use devhelp_workspace::changes::twin::{self, OutdatedPrograms, Size, Twin};
use devhelp_workspace::layer::workspace_roots;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::spec::{SandboxInputs, WorkspaceCaches};

const MAX_UNUSED_AGE: Duration = Duration::from_secs(7 * 24 * 3600);
/// Any further twin of a workspace is deleted after its command.
const KEPT_PER_WORKSPACE: usize = 2;
/// An idle twin that is forgotten stays on disk, and its next sync compares every file.
const MAX_REMEMBERED: usize = 6;
/// `0` makes every command walk, as on macOS.
const WATCH_VARIABLE: &str = "DEVHELP_COPY_WATCH";

pub struct Twins {
    dir: PathBuf,
    folders: WorkspaceCaches,
    pool: Mutex<Pool>,
    returned: Notify,
}

#[derive(Default)]
struct Pool {
    /// Each with its directory. The one that was used last comes last.
    idle: Vec<(PathBuf, SharedTwin)>,
    /// The directories of the twins that commands have now.
    lent: BTreeSet<PathBuf>,
    /// The longest sync so far, by workspace folder. That is about what another twin would cost.
    copy_times: HashMap<PathBuf, Duration>,
}

pub type SharedTwin = Arc<Mutex<Twin>>;

/// The twin goes back when this is dropped. No process may be left in it by then.
pub struct Lease {
    pub twin: SharedTwin,
    dir: PathBuf,
    is_kept: bool,
    twins: Arc<Twins>,
}

impl Twins {
    pub fn new(dir: PathBuf) -> Self {
        Self {
            folders: WorkspaceCaches::new(dir.clone(), MAX_UNUSED_AGE),
            dir,
            pool: Mutex::default(),
            returned: Notify::new(),
        }
    }

    /// The error says why the workspace cannot be copied.
    pub fn check_fit(&self, inputs: &SandboxInputs) -> Result<()> {
        let root = &inputs.index.root;
        ensure!(
            !self.dir.starts_with(root),
            "devhelp's state is inside the workspace, so its copy would be too"
        );
        // The path ends up in scripts, where it was not quoted.
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
        ensure!(
            self.dir.to_str().is_some_and(|dir| dir.chars().all(is_plain)),
            "a copy needs a path with no space or special character, unlike {}. Set DEVHELP_HOME to one",
            self.dir.display()
        );
        ensure_private_dir(&self.dir)?;

        let has_twin = self.folders.dir_for(root).join("0").exists();
        let budget = self.budget(inputs);
        if !has_twin && !twin::fits(&workspace_roots(root), budget) {
            bail!(over_budget(budget));
        }
        Ok(())
    }

    pub fn outdated_programs(&self, root: &Path) -> OutdatedPrograms {
        OutdatedPrograms::in_folder(&self.folders.dir_for(root))
    }

    pub fn budget(&self, inputs: &SandboxInputs) -> Size {
        Size::within(&self.dir, inputs.config.limits.copy_mib)
    }

    /// If the workspace's twin is in use, this waits for it no longer than it would take to make another.
    pub async fn lend(self: &Arc<Self>, inputs: &SandboxInputs<'_>) -> Lease {
        let root = &inputs.index.root;
        let folder = self.folders.dir_for(root);
        let patience = self.pool.lock().copy_times.get(&folder).copied().unwrap_or_default();
        let deadline = tokio::time::Instant::now() + patience;
        let (number, dir) = loop {
            let returned = self.returned.notified();
            let is_late = tokio::time::Instant::now() >= deadline;
            if let Some(free) = self.pool.lock().reserve(&folder, is_late) {
                break free;
            }
            let _ = tokio::time::timeout_at(deadline, returned).await;
        };

        let roots = workspace_roots(root);
        let mut pool = self.pool.lock();
        let remembered = pool.idle.extract_if(.., |(idle, _)| *idle == dir).next();
        let twin = match remembered {
            Some((_, twin)) if twin.lock().relocation().roots == roots => twin,
            _ => {
                let may_watch = inputs.caller.var(WATCH_VARIABLE) != Some("0");
                Arc::new(Mutex::new(Twin::at(dir.clone(), roots, may_watch)))
            }
        };
        Lease {
            twin,
            dir,
            is_kept: number < KEPT_PER_WORKSPACE,
            twins: self.clone(),
        }
    }
}

impl Pool {
    /// The first twin that nobody has, with its number. One that does not exist yet is taken only if `may_be_new`.
    fn reserve(&mut self, folder: &Path, may_be_new: bool) -> Option<(usize, PathBuf)> {
        let mut dirs = (0..).map(|number: usize| (number, folder.join(number.to_string())));
        let (number, dir) = dirs.find(|(_, dir)| !self.lent.contains(dir))?;
        let is_at_hand = number == 0 || self.idle.iter().any(|(idle, _)| *idle == dir);
        (is_at_hand || may_be_new).then(|| {
            self.lent.insert(dir.clone());
            (number, dir)
        })
    }
}

impl Lease {
    pub fn note_sync(&self, started: Instant) {
        let folder = self.dir.parent().unwrap_or(&self.dir).to_owned();
        let mut pool = self.twins.pool.lock();
        let longest = pool.copy_times.entry(folder).or_default();
        *longest = started.elapsed().max(*longest);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (twins, dir, twin) = (self.twins.clone(), self.dir.clone(), self.twin.clone());
        if !self.is_kept {
            tokio::task::spawn_blocking(move || {
                let _ = twin.lock().remove();
                twins.pool.lock().lent.remove(&dir);
            });
            return;
        }
        let mut pool = twins.pool.lock();
        pool.lent.remove(&dir);
        pool.idle.push((dir, twin));
        if pool.idle.len() > MAX_REMEMBERED {
            // Closing a watch takes the kernel some milliseconds.
            let oldest = pool.idle.remove(0);
            tokio::task::spawn_blocking(move || drop(oldest));
        }
        twins.returned.notify_waiters();
    }
}

pub fn over_budget(budget: Size) -> String {
    format!(
        "the workspace is too large to copy: it has over {} files or {} MiB, which is the less of `copy_mib` in \
         config.toml and half the free disk",
        budget.files,
        budget.bytes / MIB as u64
    )
}
