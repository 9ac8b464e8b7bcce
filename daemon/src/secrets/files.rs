//! Which files of a workspace hold secrets, judged by name.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use devhelp_proto::exit::BadInput;
use devhelp_proto::home::Home;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::workspace::Workspace;

static BUILT_IN: LazyLock<Gitignore> =
    LazyLock::new(|| compile(include_str!("secret_files.gitignore").lines()).expect("the built-in patterns are valid"));

/// Separate lists, so that a `!` pattern in one cannot uncover what another hides.
#[derive(Clone)]
pub struct SecretFiles {
    configured: [Gitignore; 2],
    /// devhelp's own folders, when they are inside the workspace.
    own_dirs: Vec<PathBuf>,
}

impl SecretFiles {
    pub fn new(workspace: &Workspace, home: &Home, user: &[String], repository: &[String]) -> Result<Self, BadInput> {
        let list = |patterns: &[String], file: &str| {
            compile(patterns.iter().map(String::as_str))
                .map_err(|error| BadInput(format!("`hidden` in {file}: {error}")))
        };
        let own_dirs = [&home.state_dir, &home.config_dir]
            .into_iter()
            .filter_map(|dir| Some(dir.canonicalize().ok()?.strip_prefix(&workspace.root).ok()?.to_owned()))
            .collect();
        Ok(Self { configured: [list(user, "config.toml")?, list(repository, "devhelp.toml")?], own_dirs })
    }

    /// `path` is relative to the workspace.
    pub fn covers(&self, path: &Path, is_dir: bool) -> bool {
        let hides = |list: &Gitignore| {
            !list.is_empty()
                && path
                    .ancestors()
                    .take_while(|part| !part.as_os_str().is_empty())
                    .any(|part| list.matched(part, is_dir || part != path).is_ignore())
        };
        hides(&BUILT_IN) || self.configured.iter().any(hides) || self.own_dirs.iter().any(|dir| path.starts_with(dir))
    }
}

fn compile<'a>(patterns: impl Iterator<Item = &'a str>) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    // macOS opens `.ENV` as `.env`.
    builder.case_insensitive(cfg!(target_os = "macos"))?;
    for pattern in patterns {
        builder.add_line(None, pattern)?;
    }
    builder.build()
}
