//! Lists the files that git does not ignore. The list is made on first use, and then kept up to date without a walk.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::files::search::walker;
use crate::git::IgnoreRules;

/// After more changes than this, a new walk is quicker than mending the list.
const MAX_CHANGED: usize = 1000;

#[derive(Default)]
pub struct FileList {
    files: Option<Arc<Vec<String>>>,
    changed: HashSet<PathBuf>,
}

impl FileList {
    pub fn record_change(&mut self, file: &Path) {
        if self.files.is_some() {
            self.changed.insert(file.to_owned());
        }
        if self.changed.len() > MAX_CHANGED {
            *self = Self::default();
        }
    }

    /// The paths relative to `root`, the shallowest first. Links are left out.
    pub fn get(&mut self, root: &Path) -> Arc<Vec<String>> {
        let files = self.files.get_or_insert_with(|| Arc::new(walk(root)));
        if self.changed.is_empty() {
            return files.clone();
        }
        let mut rules = IgnoreRules::new(root);
        for path in self.changed.drain() {
            let Some(file) = relative(root, &path) else { continue };
            let belongs = path.is_file() && !path.is_symlink() && !rules.ignores(file.as_ref(), false);
            match files.binary_search_by_key(&(depth(file), file), |listed| (depth(listed), listed)) {
                Ok(position) if !belongs => drop(Arc::make_mut(files).remove(position)),
                Err(position) if belongs => Arc::make_mut(files).insert(position, file.to_owned()),
                _ => {}
            }
        }
        files.clone()
    }
}

fn walk(root: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for entry in walker(root).build().flatten() {
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            files.extend(relative(root, entry.path()).map(str::to_owned));
        }
    }
    files.sort_unstable();
    files.sort_by_cached_key(|file| depth(file));
    files
}

fn relative<'a>(root: &Path, path: &'a Path) -> Option<&'a str> {
    path.strip_prefix(root).ok()?.to_str()
}

fn depth(file: &str) -> usize {
    file.matches('/').count()
}
