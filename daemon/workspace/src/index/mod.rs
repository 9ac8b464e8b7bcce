//! The index of a workspace: its tasks, secret files and build folders, found in one walk and kept until they change.

mod cache;
mod drafted;
mod file_list;
mod freshness;
mod settings_files;
mod walk;
#[cfg_attr(not(target_os = "linux"), path = "no_watch.rs")]
mod watch;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub use cache::IndexCache;
use devhelp_proto::exit::BadInput;
use devhelp_proto::home::Home;
pub use drafted::DraftIndex;
use file_list::FileList;
use freshness::Freshness;
use parking_lot::Mutex;
use settings_files::SettingsFiles;
#[cfg(target_os = "linux")]
pub(crate) use watch::is_on_local_file_system;

use crate::git::Tracked;
use crate::layer::LayeredTree;
use crate::root::Workspace;
use crate::secrets::{SecretFiles, TrackedSearchCache};
use crate::tasks::{Catalog, Declarations};

/// What one walk of a workspace found. All paths are absolute.
pub struct WorkspaceIndex {
    pub root: PathBuf,
    pub catalog: Catalog,
    /// This is an error if `devhelp.toml` or a `hidden` pattern is invalid.
    pub secret_files: Result<SecretFiles, BadInput>,
    /// The files and directories that `secret_files` covers, whether git tracks them or not.
    pub secret_paths: Vec<PathBuf>,
    /// The secret files that get a stand-in and that git does not ignore.
    pub unignored_stand_ins: Vec<PathBuf>,
    pub nested_repositories: Vec<PathBuf>,
    /// The build and cache directories that git ignores.
    pub build_dirs: Vec<PathBuf>,
    pub dependency_dirs: Vec<PathBuf>,
    /// The files that are named like an SQLite database.
    pub databases: Vec<PathBuf>,
    /// Where the files are stored. Only the index of a draft has layers.
    pub tree: LayeredTree,
    pub tracked: Tracked,
    pub(crate) tracked_search_cache: TrackedSearchCache,
    settings_files: Mutex<SettingsFiles>,
    file_list: Mutex<FileList>,
    /// The user's `hidden` patterns that the index was built with.
    user_hidden: Vec<String>,
    /// Every path that discovery read or looked for.
    task_sources: BTreeSet<PathBuf>,
    freshness: Freshness,
}

/// What a draft changes about the files that tasks are discovered in. The default changes nothing.
#[derive(Default)]
struct DraftedTasks {
    tree: LayeredTree,
    /// The task files that the draft holds, relative to the root.
    files: Vec<String>,
}

impl WorkspaceIndex {
    fn build(workspace: &Workspace, home: &Home, user_hidden: Vec<String>, drafted: DraftedTasks) -> Self {
        let root = &workspace.root;
        let started = SystemTime::now();

        let declarations = Declarations::read(root);
        let secret_files = match &declarations.rules {
            Ok(rules) => SecretFiles::new(workspace, home, &user_hidden, &rules.hidden),
            Err(error) => Err(error.clone()),
        };
        let found = walk::walk(root, secret_files.as_ref().ok());
        let mut task_files = found.task_files;
        task_files.retain(|file| !drafted.files.contains(file) && drafted.tree.locate(&root.join(file)).is_some());
        task_files.extend(drafted.files);
        let (catalog, task_sources) = Catalog::new(root, &drafted.tree, declarations, &task_files, found.docs);

        let mut files_read = HashSet::from_iter(found.ignore_rule_files);
        files_read.extend(task_sources.iter().cloned());
        let freshness = Freshness::track(started, &found.dirs, files_read);
        Self {
            root: root.clone(),
            catalog,
            secret_files,
            secret_paths: found.secret_paths,
            unignored_stand_ins: found.unignored_stand_ins,
            nested_repositories: found.nested_repositories,
            build_dirs: found.build_dirs,
            dependency_dirs: found.dependency_dirs,
            databases: found.databases,
            tree: drafted.tree,
            tracked: Tracked::new(root),
            tracked_search_cache: TrackedSearchCache::default(),
            settings_files: Mutex::new(found.settings_files),
            file_list: Mutex::default(),
            user_hidden,
            task_sources: task_sources.into_iter().collect(),
            freshness,
        }
    }

    /// An index that knows nothing but the root, for a machine that only runs commands.
    pub fn empty(root: PathBuf) -> Self {
        Self {
            catalog: Catalog::empty(&root),
            secret_files: Err(BadInput("the workspace has not been read".to_owned())),
            secret_paths: Vec::new(),
            unignored_stand_ins: Vec::new(),
            nested_repositories: Vec::new(),
            build_dirs: Vec::new(),
            dependency_dirs: Vec::new(),
            databases: Vec::new(),
            tree: LayeredTree::default(),
            tracked: Tracked::new(&root),
            tracked_search_cache: TrackedSearchCache::default(),
            settings_files: Mutex::default(),
            file_list: Mutex::default(),
            user_hidden: Vec::new(),
            task_sources: BTreeSet::new(),
            freshness: Freshness::default(),
            root,
        }
    }

    /// Whether the index is up to date. The check also records the changed files that need no new walk.
    fn is_fresh(&self) -> bool {
        self.freshness.is_fresh(|changed_file| {
            self.settings_files.lock().record_change(changed_file);
            self.file_list.lock().record_change(changed_file);
            walk::affects_result(self.relative(changed_file), self.secret_files.as_ref().ok())
        })
    }

    /// `path` relative to the root. A path that is not below the root is returned as it is.
    pub(crate) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    /// The files that git does not ignore, secret ones included: relative to the root, and the shallowest first. The
    /// first call walks the workspace.
    pub fn files(&self) -> Arc<Vec<String>> {
        self.file_list.lock().get(&self.root)
    }

    /// The files that git ignores and that may hold settings.
    pub fn ignored_files(&self) -> Vec<PathBuf> {
        self.settings_files.lock().ignored(&self.root)
    }

    /// The settings files that git does not ignore, and that are new or changed.
    pub fn uncommitted_settings(&self) -> Vec<PathBuf> {
        let mut files = self.settings_files.lock().unignored(&self.root);
        self.tracked.retain_uncommitted(&mut files);
        files
    }

    /// The paths that a `hidden` pattern covers and that git tracks.
    pub fn tracked_hidden(&self) -> impl Iterator<Item = &PathBuf> {
        let mut tracked = self.tracked.lookup();
        let paths = self.secret_paths.iter();
        paths.filter(move |path| self.matches_hidden_pattern(path) && tracked.holds(path))
    }

    /// The secret files that git tracks, and that are not as git last saw them.
    pub fn changed_tracked_secrets(&self) -> Vec<PathBuf> {
        let mut tracked = self.tracked.lookup();
        let files = self
            .secret_paths
            .iter()
            .filter(|path| tracked.holds(path) && path.is_file());
        let mut files = Vec::from_iter(files.cloned());
        self.tracked.retain_uncommitted(&mut files);
        files
    }

    fn matches_hidden_pattern(&self, path: &Path) -> bool {
        let Ok(secret_files) = &self.secret_files else {
            return false;
        };
        secret_files.matches_hidden_pattern(self.relative(path))
    }

    /// The secret paths that can be hidden from commands. Hiding a tracked file would make git report it as deleted, so
    /// the content of such a file is masked instead.
    pub fn untracked_secrets(&self) -> impl Iterator<Item = &PathBuf> {
        let mut tracked = self.tracked.lookup();
        self.secret_paths.iter().filter(move |path| !tracked.holds(path))
    }
}
