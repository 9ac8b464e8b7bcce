//! Git's ignore rules for one workspace, read as they are needed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::GitDirs;
use crate::workspace::read_text;

pub struct IgnoreRules {
    root: PathBuf,
    /// `info/exclude`, then the user's global file.
    general: [Arc<Gitignore>; 2],
    by_dir: HashMap<PathBuf, Option<Arc<Gitignore>>>,
    /// The packages of a monorepo tend to share one text, and compiling it is the slow part.
    by_text: HashMap<String, Arc<Gitignore>>,
    pub files_read: Vec<PathBuf>,
}

impl IgnoreRules {
    pub fn new(root: &Path) -> Self {
        let general = [(); 2].map(|()| Arc::new(Gitignore::empty()));
        let mut rules = Self {
            root: root.to_owned(),
            general,
            by_dir: HashMap::new(),
            by_text: HashMap::new(),
            files_read: Vec::new(),
        };
        let files = [
            GitDirs::of(root).map(|git| git.common.join("info/exclude")),
            ignore::gitignore::gitconfig_excludes_path(),
        ];
        rules.general =
            files.map(|file| file.and_then(|file| rules.compile(file)).unwrap_or_else(|| Arc::new(Gitignore::empty())));
        rules
    }

    /// `path` is relative to the root.
    pub fn ignores(&mut self, path: &Path, is_dir: bool) -> bool {
        path.ancestors().any(|part| !part.as_os_str().is_empty() && self.ignores_entry(part, is_dir || part != path))
    }

    /// For an entry whose directory is known not to be ignored. The nearest file with a say decides.
    pub fn ignores_entry(&mut self, path: &Path, is_dir: bool) -> bool {
        let say = |rules: &Gitignore, path: &Path| {
            Some(rules.matched(path, is_dir)).filter(|found| !found.is_none()).map(|found| found.is_ignore())
        };
        let nearest = path.ancestors().skip(1).find_map(|dir| say(&*self.of_dir(dir)?, path.strip_prefix(dir).ok()?));
        nearest.or_else(|| self.general.iter().find_map(|rules| say(rules, path))).unwrap_or(false)
    }

    /// Saves looking for a file that a listing has shown not to be there.
    pub fn note_none_in(&mut self, dir: &Path) {
        self.by_dir.insert(dir.to_owned(), None);
    }

    pub fn of_dir(&mut self, dir: &Path) -> Option<Arc<Gitignore>> {
        if let Some(known) = self.by_dir.get(dir) {
            return known.clone();
        }
        let rules = self.compile(self.root.join(dir).join(".gitignore"));
        self.by_dir.insert(dir.to_owned(), rules.clone());
        rules
    }

    fn compile(&mut self, file: PathBuf) -> Option<Arc<Gitignore>> {
        let text = read_text(&file);
        self.files_read.push(file);
        let compiled = self.by_text.entry(text.ok()?).or_insert_with_key(|text| {
            let mut builder = GitignoreBuilder::new(".");
            // Like git, it skips a line that is no pattern.
            text.lines().for_each(|line| drop(builder.add_line(None, line)));
            Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
        });
        Some(compiled.clone())
    }
}
