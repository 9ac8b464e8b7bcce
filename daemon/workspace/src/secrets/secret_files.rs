//! Decides by path which files of a workspace are hidden from models.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use devhelp_proto::exit::BadInput;
use devhelp_proto::home::Home;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use crate::root::Workspace;

static BUILT_IN: LazyLock<Gitignore> =
    LazyLock::new(|| compile(include_str!("secret_files.gitignore").lines()).expect("the built-in patterns are valid"));

/// Matches the built-in list of secret files, and the `hidden` patterns of the user and of the repository.
///
/// Every path given to its methods is relative to the workspace root.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Patterns", into = "Patterns")]
pub struct SecretFiles {
    patterns: Patterns,
    /// The user's and the repository's lists stay apart, so that a `!` pattern in one cannot uncover what the other
    /// hides.
    configured: [Gitignore; 2],
}

#[derive(Clone, Serialize, Deserialize)]
struct Patterns {
    user: Vec<String>,
    repository: Vec<String>,
    /// devhelp's own folders, when they are inside the workspace.
    own_dirs: Vec<PathBuf>,
}

impl SecretFiles {
    pub fn new(workspace: &Workspace, home: &Home, user: &[String], repository: &[String]) -> Result<Self, BadInput> {
        let mut own_dirs = Vec::new();
        for dir in [&home.state_dir, &home.config_dir] {
            if let Ok(real) = dir.canonicalize()
                && let Ok(relative) = real.strip_prefix(&workspace.root)
            {
                own_dirs.push(relative.to_owned());
            }
        }
        Self::try_from(Patterns {
            user: user.to_vec(),
            repository: repository.to_vec(),
            own_dirs,
        })
    }

    /// Whether `path` is secret, or is inside a secret directory.
    pub fn covers(&self, path: &Path, is_dir: bool) -> bool {
        self_and_parents(path).any(|part| self.matches(part, is_dir || part != path))
    }

    /// Whether `path` itself matches a pattern. Unlike [`Self::covers`], this does not check its parents.
    pub fn matches(&self, path: &Path, is_dir: bool) -> bool {
        self.matches_configured(path, is_dir)
            || BUILT_IN.matched(path, is_dir).is_ignore()
            || self.patterns.own_dirs.iter().any(|dir| dir == path)
    }

    /// Whether a `hidden` pattern covers this file. All of such a file is secret, not only the credentials in it.
    pub fn matches_hidden_pattern(&self, path: &Path) -> bool {
        self_and_parents(path).any(|part| self.matches_configured(part, part != path))
    }

    pub fn configured_patterns(&self) -> Vec<String> {
        [&self.patterns.user[..], &self.patterns.repository].concat()
    }

    fn matches_configured(&self, path: &Path, is_dir: bool) -> bool {
        let mut lists = self.configured.iter();
        lists.any(|list| list.matched(path, is_dir).is_ignore())
    }
}

impl TryFrom<Patterns> for SecretFiles {
    type Error = BadInput;

    fn try_from(patterns: Patterns) -> Result<Self, BadInput> {
        let user = compile_hidden(&patterns.user, "config.toml")?;
        let repository = compile_hidden(&patterns.repository, "devhelp.toml")?;
        Ok(Self {
            configured: [user, repository],
            patterns,
        })
    }
}

impl From<SecretFiles> for Patterns {
    fn from(files: SecretFiles) -> Self {
        files.patterns
    }
}

fn self_and_parents(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().filter(|part| !part.as_os_str().is_empty())
}

fn compile_hidden(patterns: &[String], config_file: &str) -> Result<Gitignore, BadInput> {
    compile(patterns.iter().map(String::as_str))
        .map_err(|error| BadInput(format!("`hidden` in {config_file}: {error}")))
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
