//! The place on disk of a scratch session's changes, and the lock that lets one user at a time have them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;
use std::{fs, io};

use anyhow::Result;
use devhelp_workspace::changes::{ChangeSet, UndoStore, remove_tree};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::layer::{OverlayLayer, workspace_layers};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use super::overlay::UpperLayers;
use super::{Overlay, Runner, WorkingCopy};
use crate::spec::{SpecBuilder, always_hidden, path_hash};

/// An empty file, whose time says when the copy was taken.
const STARTED_FILE: &str = "started";

pub struct SessionCopies {
    dir: PathBuf,
    specs: Arc<SpecBuilder>,
    /// By session. A lock lives only while someone has a handle to its copy.
    locks: Mutex<HashMap<String, Weak<AsyncMutex<()>>>>,
}

/// A handle to a session's copy. It must be locked before anything runs in it or is applied from it.
#[derive(Clone)]
pub struct SessionCopy {
    dir: PathBuf,
    specs: Arc<SpecBuilder>,
    lock: Arc<AsyncMutex<()>>,
}

pub struct LockedSession {
    pub(super) copy: SessionCopy,
    _guard: OwnedMutexGuard<()>,
}

impl SessionCopies {
    pub fn new(dir: PathBuf, specs: Arc<SpecBuilder>) -> Self {
        Self {
            dir,
            specs,
            locks: Mutex::default(),
        }
    }

    pub fn get(&self, session: &str) -> SessionCopy {
        let mut locks = self.locks.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(session).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(session.to_owned(), Arc::downgrade(&lock));
        SessionCopy {
            dir: self.dir.join(path_hash(session.as_ref())),
            specs: self.specs.clone(),
            lock,
        }
    }
}

impl SessionCopy {
    /// Whether anything has run in the copy since it was last applied.
    pub fn exists(&self) -> bool {
        self.dir.exists()
    }

    /// Waits until nothing else uses the copy, and takes it.
    pub async fn open(&self) -> Box<dyn WorkingCopy> {
        let runner = Runner::new(self.specs.clone(), Arc::default());
        Box::new(Overlay::for_session(runner, self.lock().await))
    }

    /// The changes so far, to be shown and not applied. This takes no lock, so a command may be adding to them.
    pub async fn peek(&self, index: &Arc<WorkspaceIndex>, undo: &Arc<UndoStore>) -> Result<Arc<ChangeSet>> {
        match self.upper_layers(index) {
            Some(upper) => Ok(upper.scan(index, undo).await?.set),
            None => Ok(Arc::default()),
        }
    }

    /// Deletes the copy with its changes. The caller keeps turns out of the session meanwhile.
    pub fn remove(&self) -> io::Result<()> {
        remove_tree(&self.dir)
    }

    pub(crate) async fn lock(&self) -> LockedSession {
        LockedSession {
            _guard: self.lock.clone().lock_owned().await,
            copy: self.clone(),
        }
    }

    pub(crate) fn layers(&self, root: &Path) -> Vec<OverlayLayer> {
        workspace_layers(root, &self.dir)
    }

    pub(super) fn create(&self) -> io::Result<()> {
        if self.started().is_err() {
            fs::create_dir_all(&self.dir)?;
            fs::write(self.dir.join(STARTED_FILE), "")?;
        }
        Ok(())
    }

    /// `None` if nothing has run in the copy.
    pub(super) fn upper_layers(&self, index: &WorkspaceIndex) -> Option<UpperLayers> {
        let since = self.started().ok()?;
        Some(UpperLayers {
            layers: self.layers(&index.root),
            hidden: always_hidden(index),
            since,
        })
    }

    fn started(&self) -> io::Result<SystemTime> {
        self.dir.join(STARTED_FILE).metadata()?.modified()
    }
}
