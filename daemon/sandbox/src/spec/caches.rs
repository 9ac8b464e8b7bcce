//! Each workspace's folder of tool caches, which expires when the workspace is gone or long unused.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use devhelp_workspace::changes::remove_tree;
use parking_lot::Mutex;

use super::tag;

/// Holds the workspace's path. Its time says when the caches were last used.
const LABEL: &str = "workspace";
const RELABEL_AFTER: Duration = Duration::from_secs(3600);
const UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone)]
pub struct Caches {
    dir: PathBuf,
    /// When this daemon last wrote each label. Held while a folder is judged, so that none in use is taken away.
    labelled: Arc<Mutex<HashMap<PathBuf, Instant>>>,
}

impl Caches {
    pub fn new(dir: PathBuf) -> Self {
        let caches = Self {
            dir,
            labelled: Arc::default(),
        };
        if caches.dir.exists() {
            caches.expire_in_background();
        }
        caches
    }

    /// The workspace's folder, which counts as used from now on.
    pub fn of(&self, root: &Path) -> PathBuf {
        let folder = self.dir.join(tag(root));
        let mut labelled = self.labelled.lock();
        if labelled.get(&folder).is_none_or(|when| when.elapsed() > RELABEL_AFTER) {
            let _ = fs::create_dir_all(&folder);
            let _ = fs::write(folder.join(LABEL), root.as_os_str().as_encoded_bytes());
            labelled.insert(folder.clone(), Instant::now());
            self.expire_in_background();
        }
        folder
    }

    fn expire_in_background(&self) {
        let caches = self.clone();
        let _ = std::thread::Builder::new().spawn(move || {
            for entry in fs::read_dir(&caches.dir).into_iter().flatten().flatten() {
                caches.expire(&entry.path());
            }
        });
    }

    fn expire(&self, folder: &Path) {
        // Looking at a workspace can hang on a lost network drive, so it is done before the lock is taken.
        let looked = Instant::now();
        if !has_expired(folder) {
            return;
        }
        let mut labelled = self.labelled.lock();
        if labelled.get(folder).is_some_and(|when| *when >= looked) {
            return;
        }
        labelled.remove(folder);
        // Renamed first, so that no command ever gets half a cache.
        let doomed = folder.with_extension("expired");
        let _ = fs::rename(folder, &doomed);
        drop(labelled);
        let _ = remove_tree(&doomed);
    }
}

fn has_expired(folder: &Path) -> bool {
    if folder.extension().is_some() {
        return true;
    }
    let label = folder.join(LABEL);
    let root = PathBuf::from(OsString::from_vec(fs::read(&label).unwrap_or_default()));
    if root.is_absolute() && matches!(root.try_exists(), Ok(false)) {
        return true;
    }
    // Older releases wrote no label.
    let used = label
        .metadata()
        .or_else(|_| folder.metadata())
        .and_then(|metadata| metadata.modified());
    used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > UNUSED_FOR))
}
