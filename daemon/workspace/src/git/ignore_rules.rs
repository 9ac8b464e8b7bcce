//! Git's ignore rules for one workspace, read as they are needed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_base::files::read_text;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::GitDirs;

/// All paths that its methods take are relative to the workspace's root.
pub struct IgnoreRules {
    root: PathBuf,
    /// The rules of `info/exclude`, then those of the user's global file.
    repository_wide: Vec<Arc<Gitignore>>,
    /// The nearest `.gitignore` at or above each directory.
    nearest_by_dir: HashMap<PathBuf, Option<Arc<IgnoreFile>>>,
    ignored_dirs: HashMap<PathBuf, bool>,
    /// The packages of a monorepo tend to share one text, and compiling it is the slow part.
    compiled_by_text: HashMap<String, Arc<Gitignore>>,
    /// Every file that was looked for, whether or not it exists.
    pub files_read: Vec<PathBuf>,
}

struct IgnoreFile {
    dir: PathBuf,
    rules: Arc<Gitignore>,
    /// The nearest `.gitignore` above `dir`.
    outer: Option<Arc<IgnoreFile>>,
}

impl IgnoreRules {
    pub fn new(root: &Path) -> Self {
        let mut rules = Self {
            root: root.to_owned(),
            repository_wide: Vec::new(),
            nearest_by_dir: HashMap::new(),
            ignored_dirs: HashMap::new(),
            compiled_by_text: HashMap::new(),
            files_read: Vec::new(),
        };
        let exclude_file = GitDirs::of(root).map(|git| git.common.join("info/exclude"));
        let global_file = ignore::gitignore::gitconfig_excludes_path();
        for file in [exclude_file, global_file].into_iter().flatten() {
            if let Some(compiled) = rules.load(file) {
                rules.repository_wide.push(compiled);
            }
        }
        rules
    }

    /// Whether git ignores `path`, or a directory above it.
    pub fn ignores(&mut self, path: &Path, is_dir: bool) -> bool {
        let Some(parent) = path.parent() else { return false };
        self.ignores_dir(parent) || self.ignores_entry(path, is_dir)
    }

    /// Like [`Self::ignores`], for an entry whose directory is known not to be ignored.
    pub fn ignores_entry(&mut self, path: &Path, is_dir: bool) -> bool {
        // The nearest file with a matching pattern decides.
        let nearest = path.parent().and_then(|dir| self.nearest_file(dir));
        for file in std::iter::successors(nearest.as_deref(), |file| file.outer.as_deref()) {
            let Ok(relative) = path.strip_prefix(&file.dir) else {
                continue;
            };
            let matched = file.rules.matched(relative, is_dir);
            if !matched.is_none() {
                return matched.is_ignore();
            }
        }
        for rules in &self.repository_wide {
            let matched = rules.matched(path, is_dir);
            if !matched.is_none() {
                return matched.is_ignore();
            }
        }
        false
    }

    /// Records whether `dir` has a `.gitignore`. A caller that has just listed `dir` saves a lookup by calling this.
    pub fn enter(&mut self, dir: &Path, has_gitignore: bool) {
        let mut nearest = dir.parent().and_then(|parent| self.nearest_file(parent));
        if has_gitignore && let Some(rules) = self.load(self.root.join(dir).join(".gitignore")) {
            nearest = Some(Arc::new(IgnoreFile {
                dir: dir.to_owned(),
                rules,
                outer: nearest,
            }));
        }
        self.nearest_by_dir.insert(dir.to_owned(), nearest);
    }

    fn ignores_dir(&mut self, dir: &Path) -> bool {
        if let Some(is_ignored) = self.ignored_dirs.get(dir) {
            return *is_ignored;
        }
        let is_ignored = self.ignores(dir, true);
        self.ignored_dirs.insert(dir.to_owned(), is_ignored);
        is_ignored
    }

    fn nearest_file(&mut self, dir: &Path) -> Option<Arc<IgnoreFile>> {
        if !self.nearest_by_dir.contains_key(dir) {
            self.enter(dir, true);
        }
        self.nearest_by_dir[dir].clone()
    }

    fn load(&mut self, file: PathBuf) -> Option<Arc<Gitignore>> {
        let text = read_text(&file);
        self.files_read.push(file);
        let compiled = self
            .compiled_by_text
            .entry(text.ok()?)
            .or_insert_with_key(|text| Arc::new(compile(text)));
        Some(compiled.clone())
    }
}

fn compile(text: &str) -> Gitignore {
    // Git takes braces literally, while the library would expand them.
    let escaped = text
        .replace("\\{", "{")
        .replace("\\}", "}")
        .replace('{', "\\{")
        .replace('}', "\\}");
    let mut builder = GitignoreBuilder::new(".");
    for line in escaped.lines() {
        // Git skips a line that is not a valid pattern.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
