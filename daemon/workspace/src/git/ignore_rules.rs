//! Git's ignore rules for one workspace, read as they are needed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_base::files::read_text;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::GitDirs;

pub struct IgnoreRules {
    root: PathBuf,
    /// `info/exclude`, then the user's global file.
    general: [Arc<Gitignore>; 2],
    /// The nearest `.gitignore` at or above each directory.
    by_dir: HashMap<PathBuf, Option<Arc<Level>>>,
    ignored_dirs: HashMap<PathBuf, bool>,
    /// The packages of a monorepo tend to share one text, and compiling it is the slow part.
    by_text: HashMap<String, Arc<Gitignore>>,
    pub files_read: Vec<PathBuf>,
}

struct Level {
    dir: PathBuf,
    rules: Arc<Gitignore>,
    above: Option<Arc<Level>>,
}

impl IgnoreRules {
    pub fn new(root: &Path) -> Self {
        let general = [(); 2].map(|()| Arc::new(Gitignore::empty()));
        let mut rules = Self {
            root: root.to_owned(),
            general,
            by_dir: HashMap::new(),
            ignored_dirs: HashMap::new(),
            by_text: HashMap::new(),
            files_read: Vec::new(),
        };
        let files = [
            GitDirs::of(root).map(|git| git.common.join("info/exclude")),
            ignore::gitignore::gitconfig_excludes_path(),
        ];
        rules.general = files.map(|file| {
            file.and_then(|file| rules.compile(file))
                .unwrap_or_else(|| Arc::new(Gitignore::empty()))
        });
        rules
    }

    /// `path` is relative to the root.
    pub fn ignores(&mut self, path: &Path, is_dir: bool) -> bool {
        let Some(parent) = path.parent() else { return false };
        let in_ignored = self.ignored_dirs.get(parent).copied().unwrap_or_else(|| {
            let is_ignored = self.ignores(parent, true);
            *self.ignored_dirs.entry(parent.to_owned()).or_insert(is_ignored)
        });
        in_ignored || self.ignores_entry(path, is_dir)
    }

    /// For an entry whose directory is known not to be ignored. The nearest file with a say decides.
    pub fn ignores_entry(&mut self, path: &Path, is_dir: bool) -> bool {
        let say = |rules: &Gitignore, path: &Path| {
            Some(rules.matched(path, is_dir))
                .filter(|found| !found.is_none())
                .map(|found| found.is_ignore())
        };
        let level = path.parent().and_then(|dir| self.level(dir));
        let nearest = std::iter::successors(level.as_deref(), |level| level.above.as_deref())
            .find_map(|level| say(&level.rules, path.strip_prefix(&level.dir).ok()?));
        nearest
            .or_else(|| self.general.iter().find_map(|rules| say(rules, path)))
            .unwrap_or(false)
    }

    /// Takes a listing's word on whether a directory has a `.gitignore`, which saves looking.
    pub fn enter(&mut self, dir: &Path, has_file: bool) {
        let above = dir.parent().and_then(|parent| self.level(parent));
        let level = match has_file
            .then(|| self.compile(self.root.join(dir).join(".gitignore")))
            .flatten()
        {
            Some(rules) => Some(Arc::new(Level {
                dir: dir.to_owned(),
                rules,
                above,
            })),
            None => above,
        };
        self.by_dir.insert(dir.to_owned(), level);
    }

    fn level(&mut self, dir: &Path) -> Option<Arc<Level>> {
        if !self.by_dir.contains_key(dir) {
            self.enter(dir, true);
        }
        self.by_dir[dir].clone()
    }

    fn compile(&mut self, file: PathBuf) -> Option<Arc<Gitignore>> {
        let text = read_text(&file);
        self.files_read.push(file);
        let compiled = self.by_text.entry(text.ok()?).or_insert_with_key(|text| {
            let mut builder = GitignoreBuilder::new(".");
            // Like git, it takes braces as they are, and skips a line that is no pattern.
            let text = text
                .replace("\\{", "{")
                .replace("\\}", "}")
                .replace('{', "\\{")
                .replace('}', "\\}");
            text.lines().for_each(|line| drop(builder.add_line(None, line)));
            Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
        });
        Some(compiled.clone())
    }
}
