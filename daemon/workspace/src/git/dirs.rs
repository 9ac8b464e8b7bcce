//! Finds the directories in which git keeps a repository's data.

use std::path::{Path, PathBuf};

use devhelp_base::files::read_text;

pub struct GitDirs {
    /// Holds this work tree's `HEAD` and index.
    pub own: PathBuf,
    /// Holds the objects and branches. Differs from `own` in a linked worktree.
    pub common: PathBuf,
}

impl GitDirs {
    /// `None` unless `root` is the top of a work tree.
    pub fn of(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let own = match read_text(&dot_git) {
            Ok(link) => root.join(link.strip_prefix("gitdir:")?.trim()),
            Err(_) => dot_git,
        };
        Self::at(&own)
    }

    /// `own` is a work tree's git directory.
    pub fn at(own: &Path) -> Option<Self> {
        let own = own.canonicalize().ok()?;
        let common = match read_text(&own.join("commondir")) {
            Ok(path) => own.join(path.trim()).canonicalize().ok()?,
            Err(_) => own.clone(),
        };

        // A `.git` file can name any directory, and the sandbox will show whichever this returns.
        let is_repository = own.starts_with(&common) && own.join("HEAD").exists() && common.join("objects").is_dir();
        is_repository.then_some(Self { own, common })
    }

    /// The config files of the repository and of each submodule. Any of them can hold a token.
    pub fn configs(&self) -> Vec<PathBuf> {
        let mut configs = vec![self.common.join("config")];
        let mut pending = vec![self.common.join("modules"), self.own.join("modules")];
        pending.dedup();
        while let Some(dir) = pending.pop() {
            for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    continue;
                }
                let subdir = entry.path();
                let config = subdir.join("config");
                if config.is_file() {
                    configs.push(config);
                    pending.push(subdir.join("modules"));
                } else {
                    // A submodule's name can have slashes.
                    pending.push(subdir);
                }
            }
        }
        configs
    }

    /// The object stores of other repositories that a shared clone reads from.
    pub fn alternates(&self) -> Vec<PathBuf> {
        let objects = self.common.join("objects");
        let listed = read_text(&objects.join("info/alternates")).unwrap_or_default();
        listed
            .lines()
            .filter_map(|line| objects.join(line).canonicalize().ok())
            .filter(|store| store.ends_with("objects") && store.with_file_name("HEAD").is_file())
            .collect()
    }
}
