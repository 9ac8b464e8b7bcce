//! Which files of a workspace hold secrets, judged by name.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use devhelp_proto::exit::BadInput;
use devhelp_proto::home::Home;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use crate::root::Workspace;

static BUILT_IN: LazyLock<Gitignore> =
    LazyLock::new(|| compile(include_str!("secret_files.gitignore").lines()).expect("the built-in patterns are valid"));

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Patterns", into = "Patterns")]
pub struct SecretFiles {
    patterns: Patterns,
    /// Separate lists, so that a `!` pattern in one cannot uncover what another hides.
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
        let own_dirs = [&home.state_dir, &home.config_dir]
            .into_iter()
            .filter_map(|dir| Some(dir.canonicalize().ok()?.strip_prefix(&workspace.root).ok()?.to_owned()))
            .collect();
        Patterns {
            user: user.to_vec(),
            repository: repository.to_vec(),
            own_dirs,
        }
        .try_into()
    }

    /// Whether `path`, which is relative to the workspace, is secret or lies in something secret.
    pub fn covers(&self, path: &Path, is_dir: bool) -> bool {
        path.ancestors()
            .any(|part| !part.as_os_str().is_empty() && self.names(part, is_dir || part != path))
    }

    /// Like `covers`, without a look at the directories above.
    pub fn names(&self, path: &Path, is_dir: bool) -> bool {
        self.configured
            .iter()
            .chain([&*BUILT_IN])
            .any(|list| list.matched(path, is_dir).is_ignore())
            || self.patterns.own_dirs.iter().any(|dir| dir == path)
    }

    /// Whether the user or the repository hides this file. Then all of it is secret, and not only its credentials.
    pub fn is_configured(&self, path: &Path) -> bool {
        let hides = |part: &Path| {
            self.configured
                .iter()
                .any(|list| list.matched(part, part != path).is_ignore())
        };
        path.ancestors().any(|part| !part.as_os_str().is_empty() && hides(part))
    }

    pub fn configured_patterns(&self) -> Vec<String> {
        [&self.patterns.user[..], &self.patterns.repository].concat()
    }
}

impl TryFrom<Patterns> for SecretFiles {
    type Error = BadInput;

    fn try_from(patterns: Patterns) -> Result<Self, BadInput> {
        let list = |patterns: &[String], file: &str| {
            compile(patterns.iter().map(String::as_str))
                .map_err(|error| BadInput(format!("`hidden` in {file}: {error}")))
        };
        Ok(Self {
            configured: [
                list(&patterns.user, "config.toml")?,
                list(&patterns.repository, "devhelp.toml")?,
            ],
            patterns,
        })
    }
}

impl From<SecretFiles> for Patterns {
    fn from(files: SecretFiles) -> Self {
        files.patterns
    }
}

/// The files of variables that a repository's own tasks may read.
pub fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".env") || name.starts_with(".env.") || name == ".dev.vars"
}

/// The secret files that also hold settings, without which a program would quietly go by its defaults.
pub fn has_stand_in(path: &Path) -> bool {
    is_dotenv(path) || path.ends_with(".envrc") || path.ends_with(".npmrc")
}

/// Whether an ignored file is worth opening. Compilers and editors leave many that are not.
pub fn may_hold_settings(path: &Path) -> bool {
    const NOT_SETTINGS: &str = "a bin class css d dll dylib exe gcda gcno gif gz ico jar jpeg jpg map o obj pdf png pyc \
        rlib rmeta so svg swp tsbuildinfo ttf wasm webp woff woff2 zip";
    path.extension()
        .is_none_or(|extension| !NOT_SETTINGS.split(' ').any(|known| extension == known))
}

/// Each ignored file costs a look at every step, so of very many, only `most` are kept: those whose names hint at a
/// secret or at settings, and those nearest the top.
pub fn most_promising(files: &mut Vec<PathBuf>, most: usize) {
    if files.len() <= most {
        return;
    }
    files.sort_by_cached_key(|file| (!is_promising(file), file.components().count()));
    files.truncate(most);
}

pub fn is_promising(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut hints = ["env", "conf", "local", "setting", "account", "database", "application"]
        .iter()
        .chain(&super::names::STEMS);
    name.starts_with('.') || hints.any(|hint| name.contains(hint))
}

/// Whether a file that git does not ignore is one that people type a real password into.
pub fn is_settings_file(path: &Path) -> bool {
    const FORMATS: [&str; 11] = [
        "cfg",
        "conf",
        "config",
        "ini",
        "json",
        "plist",
        "properties",
        "toml",
        "xml",
        "yaml",
        "yml",
    ];
    let Some((stem, ending)) = path.file_name().and_then(|name| name.to_str()?.rsplit_once('.')) else {
        return false;
    };
    if FORMATS.contains(&ending) {
        return !stem.ends_with("lock");
    }
    (stem.ends_with("config") || stem.ends_with("settings")) && ["js", "php", "py", "rb", "ts"].contains(&ending)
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
