//! Where the remote supervisor keeps its files, and how old ones go.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use devhelp_workspace::changes::remove_tree;
use devhelp_workspace::changes::transfer::RemotePaths;
use devhelp_workspace::changes::twin::Relocation;

use super::protocol::{JOBS_FOLDER, Setup, job_paths};

/// A new pod's first process ends once this file is in the supervisor's folder.
pub const POD_END_MARK: &str = "ended";
const LOCK_FILE: &str = "lock";
/// Long enough for the last supervisor of this copy to stop its commands.
const LOCK_TIMEOUT: Duration = Duration::from_secs(15);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(50);
const MAX_UNUSED_AGE: Duration = Duration::from_hours(7 * 24);

pub struct Folders {
    /// This copy's private folder.
    pub own: PathBuf,
    /// The workspace, and its git directory if that lies outside.
    pub roots: Vec<PathBuf>,
    pub relocation: Relocation,
    _lock: File,
}

impl Folders {
    /// `dir` is shared by all of the account's copies, unless the place is disposable.
    pub fn prepare(dir: &Path, setup: &Setup) -> Result<Self> {
        let own = if setup.is_disposable {
            dir.to_owned()
        } else {
            dir.join("copies").join(&setup.id)
        };
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&own);
        created.with_context(|| format!("cannot create {}", own.display()))?;
        let own = own.canonicalize()?;
        let lock = lock(&own)?;
        if !setup.is_disposable {
            let dir = dir.to_owned();
            std::thread::spawn(move || remove_unused(&dir));
        }
        remove_tree(&own.join("sandbox/runs"))?;
        remove_tree(&own.join(JOBS_FOLDER))?;

        let paths = RemotePaths {
            relocation: Relocation {
                prefix: own.join("fs"),
                roots: setup.roots.clone(),
            },
            folder: setup.folder.clone(),
        };
        Ok(Self {
            roots: setup.roots.iter().map(|root| paths.path(root)).collect(),
            relocation: paths.relocation,
            own,
            _lock: lock,
        })
    }

    /// Like [`Self::roots`], in a job's copy.
    pub fn roots_of_job(&self, id: u32) -> Vec<PathBuf> {
        let paths = job_paths(&self.relocation, id);
        self.relocation.roots.iter().map(|root| paths.path(root)).collect()
    }

    /// Rewrites each mention of the commands' copy to a job's. A devcontainer's scripts and variables name its folder.
    pub fn main_to_job(&self, id: u32) -> RemotePaths {
        let job_root = self.roots_of_job(id).swap_remove(0);
        let relocation = Relocation {
            // No path has this prefix. It only marks the mentions until they get the folder.
            prefix: self.own.join("main"),
            roots: vec![self.roots[0].clone()],
        };
        RemotePaths {
            relocation,
            folder: Some(job_root),
        }
    }

    /// So a pod ends with its link, even if nobody is left to delete it.
    pub fn mark_end(dir: &Path) {
        if std::env::var_os("DEVHELP_POD").is_some() {
            let _ = fs::write(dir.join(POD_END_MARK), "");
        }
    }
}

/// The lock file's time says when the copy was last used.
fn lock(own: &Path) -> Result<File> {
    let path = own.join(LOCK_FILE);
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    let deadline = Instant::now() + LOCK_TIMEOUT;
    while file.try_lock().is_err() {
        ensure!(
            Instant::now() < deadline,
            "an earlier link still has the copy in {}. It ends within a minute, so try again then",
            own.display()
        );
        std::thread::sleep(LOCK_RETRY_INTERVAL);
    }
    file.set_modified(SystemTime::now())?;
    Ok(file)
}

/// Removes the copies and the supervisors' programs that nobody has used for a week.
fn remove_unused(dir: &Path) {
    let entries = |name| fs::read_dir(dir.join(name)).into_iter().flatten().flatten();
    let is_old = |path: &Path| {
        let modified = path.metadata().and_then(|metadata| metadata.modified());
        modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_UNUSED_AGE))
    };
    for copy in entries("copies").map(|entry| entry.path()) {
        let path = copy.join(LOCK_FILE);
        if let Ok(lock) = File::open(&path)
            && is_old(&path)
            && lock.try_lock().is_ok()
        {
            let _ = remove_tree(&copy);
        }
    }
    let own_program = std::env::current_exe().unwrap_or_default();
    for program in entries("bin").map(|entry| entry.path()) {
        if is_old(&program) && program.file_name() != own_program.file_name() {
            let _ = fs::remove_file(program);
        }
    }
}
