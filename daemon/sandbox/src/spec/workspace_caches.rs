//! Each workspace's folder of tool caches or of twins, which expires when the workspace is gone or long unused.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use devhelp_workspace::changes::remove_tree;
use parking_lot::Mutex;

use super::path_hash;

/// This file holds the workspace's path. Its modification time says when the caches were last used.
const LABEL_FILE: &str = "workspace";
const RELABEL_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct WorkspaceCaches {
    dir: PathBuf,
    max_unused_age: Duration,
    /// When this daemon last wrote each label. The lock keeps a folder from expiring just as it comes into use.
    label_times: Arc<Mutex<HashMap<PathBuf, Instant>>>,
}

impl WorkspaceCaches {
    pub fn new(dir: PathBuf, max_unused_age: Duration) -> Self {
        let caches = Self {
            dir,
            max_unused_age,
            label_times: Arc::default(),
        };
        if caches.dir.exists() {
            caches.expire_in_background();
        }
        caches
    }

    /// The workspace's folder, which counts as used from now on.
    pub fn dir_for(&self, root: &Path) -> PathBuf {
        let folder = self.dir.join(path_hash(root));
        let mut label_times = self.label_times.lock();
        if label_times
            .get(&folder)
            .is_none_or(|time| time.elapsed() > RELABEL_INTERVAL)
        {
            let _ = fs::create_dir_all(&folder);
            let _ = fs::write(folder.join(LABEL_FILE), root.as_os_str().as_encoded_bytes());
            label_times.insert(folder.clone(), Instant::now());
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
        let checked_at = Instant::now();
        if !has_expired(folder, self.max_unused_age) {
            return;
        }
        let mut label_times = self.label_times.lock();
        if label_times.get(folder).is_some_and(|time| *time >= checked_at) {
            return;
        }
        label_times.remove(folder);

        // The folder is renamed first, so that no command ever gets half a cache.
        let expired = folder.with_extension("expired");
        let _ = fs::rename(folder, &expired);
        drop(label_times);
        let _ = remove_tree(&expired);
    }
}

fn has_expired(folder: &Path, max_unused_age: Duration) -> bool {
    // An earlier removal was interrupted after the rename.
    if folder.extension().is_some() {
        return true;
    }
    let label = folder.join(LABEL_FILE);
    let root = PathBuf::from(OsString::from_vec(fs::read(&label).unwrap_or_default()));
    if root.is_absolute() && matches!(root.try_exists(), Ok(false)) {
        return true;
    }
    // A folder without a label is judged by its own modification time.
    let last_used = label
        .metadata()
        .or_else(|_| folder.metadata())
        .and_then(|metadata| metadata.modified());
    last_used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > max_unused_age))
}
