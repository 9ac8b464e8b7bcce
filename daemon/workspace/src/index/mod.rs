//! What a workspace holds, learned in one walk and kept until something that matters changes.

mod freshness;

mod ignored_files;
mod walk;
#[cfg(target_os = "linux")]
mod watch;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use devhelp_proto::exit::BadInput;
use devhelp_proto::home::Home;
use freshness::Freshness;
use ignored_files::IgnoredFiles;
use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::git::Tracked;
use crate::root::Workspace;
use crate::secrets::{Known, SecretFiles};
use crate::tasks::{Catalog, Declarations};

const MOST_KEPT: usize = 16;

pub struct WorkspaceIndex {
    pub root: PathBuf,
    pub catalog: Catalog,
    pub secret_files: Result<SecretFiles, BadInput>,
    /// The files and directories that `secret_files` covers, tracked or not.
    pub secret_paths: Vec<PathBuf>,
    /// Those among them that get a stand-in, and that git does not ignore.
    pub unignored_stand_ins: Vec<PathBuf>,
    pub nested_repositories: Vec<PathBuf>,
    ignored_files: Mutex<IgnoredFiles>,
    /// Build and cache directories that git ignores.
    pub build_dirs: Vec<PathBuf>,
    pub dependency_dirs: Vec<PathBuf>,
    pub tracked: Tracked,
    /// By digest: whether a value stands in a tracked file.
    pub placeholders: Mutex<HashMap<blake3::Hash, bool>>,
    /// The large sets of values that have been looked for in tracked files.
    pub searched_sets: Mutex<Vec<Arc<Known>>>,
    user_hidden: Vec<String>,
    freshness: Freshness,
}

/// Locked while its workspace is walked, so that requests that arrive together share one walk.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<WorkspaceIndex>>>>;

#[derive(Default)]
pub struct IndexCache(Mutex<IndexMap<PathBuf, Slot>>);

impl IndexCache {
    /// Never stale: an edit shows in the very next call.
    pub async fn of(&self, workspace: &Workspace, home: &Home, user_hidden: &[String]) -> Result<Arc<WorkspaceIndex>> {
        let slot = self.slot(&workspace.root);
        let mut slot = slot.lock().await;
        if let Some(index) = slot
            .take()
            .filter(|index| index.user_hidden == user_hidden && index.is_fresh())
        {
            return Ok(slot.insert(index).clone());
        }
        let (workspace, home, user_hidden) = (workspace.clone(), home.clone(), user_hidden.to_vec());
        let index = tokio::task::spawn_blocking(move || WorkspaceIndex::take(&workspace, &home, user_hidden)).await?;
        Ok(slot.insert(Arc::new(index)).clone())
    }

    fn slot(&self, root: &Path) -> Slot {
        let mut slots = self.0.lock();
        let slot = slots.shift_remove(root).unwrap_or_default();
        if slots.len() == MOST_KEPT {
            slots.shift_remove_index(0);
        }
        slots.insert(root.to_owned(), slot.clone());
        slot
    }
}

impl WorkspaceIndex {
    fn take(workspace: &Workspace, home: &Home, user_hidden: Vec<String>) -> Self {
        let root = &workspace.root;
        let mut freshness = Freshness::starting_now();
        let declarations = Declarations::read(root);
        let secret_files = declarations.rules.as_ref().map_err(Clone::clone);
        let secret_files =
            secret_files.and_then(|rules| SecretFiles::new(workspace, home, &user_hidden, &rules.hidden));
        let found = walk::walk(root, secret_files.as_ref().ok());
        let (catalog, consulted) = Catalog::new(root, declarations, &found.task_files, found.docs);
        freshness.cover(found.dirs, found.ignore_files.into_iter().chain(consulted).collect());
        Self {
            root: root.clone(),
            catalog,
            secret_files,
            secret_paths: found.secret_paths,
            unignored_stand_ins: found.unignored_stand_ins,
            nested_repositories: found.nested_repositories,
            ignored_files: Mutex::new(found.ignored_files),
            build_dirs: found.build_dirs,
            dependency_dirs: found.dependency_dirs,
            tracked: Tracked::new(root),
            placeholders: Mutex::default(),
            searched_sets: Mutex::default(),
            user_hidden,
            freshness,
        }
    }

    fn is_fresh(&self) -> bool {
        self.freshness.holds(|path| {
            let inside = path.strip_prefix(&self.root).unwrap_or(path);
            self.ignored_files.lock().note_change(path);
            walk::is_of_interest(inside, self.secret_files.as_ref().ok())
        })
    }

    pub fn ignored_files(&self) -> Vec<PathBuf> {
        self.ignored_files.lock().list(&self.root)
    }

    /// The files of settings that git does not ignore, and that are new or changed.
    pub fn uncommitted_settings(&self) -> Vec<PathBuf> {
        let mut files = self.ignored_files.lock().unignored(&self.root);
        self.tracked.retain_uncommitted(&mut files);
        files
    }

    /// What `hidden` names and git tracks.
    pub fn tracked_hidden(&self) -> impl Iterator<Item = &PathBuf> {
        let mut tracked = self.tracked.lookup();
        self.secret_paths.iter().filter(move |path| {
            let inside = path.strip_prefix(&self.root).unwrap_or(path);
            self.secret_files
                .as_ref()
                .is_ok_and(|files| files.is_configured(inside))
                && tracked.holds(path)
        })
    }

    /// Hiding a tracked file would make git think it deleted, so what that says is masked instead.
    pub fn untracked_secrets(&self) -> impl Iterator<Item = &PathBuf> {
        let mut tracked = self.tracked.lookup();
        self.secret_paths.iter().filter(move |path| !tracked.holds(path))
    }
}
