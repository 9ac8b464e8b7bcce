//! The user's settings files, as a confined command sees them: without their credentials.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_base::caller::Caller;
use devhelp_base::files::read_text;
use devhelp_workspace::secrets::without_credentials;

use super::toolchains::{HOME_SETTINGS, INHERITED_SETTINGS};
use crate::spec::file_cache::FileCache;

/// A file that a command sees in place of the real one.
pub struct StandIn {
    pub path: PathBuf,
    pub content: String,
    /// The real file holds something that the command must not see.
    pub is_redacted: bool,
}

impl StandIn {
    /// A stand-in at `path`, with the text of `source` less its credentials. `None` if `source` cannot be read.
    pub(in crate::spec) fn without_credentials(source: &Path, path: PathBuf) -> Option<Self> {
        static CACHE: FileCache<Option<(String, bool)>> = FileCache::new();
        let (content, is_redacted) = CACHE.get_or_compute(source, |_| {
            let text = read_text(source).ok()?;
            let content = without_credentials(&text);
            let is_redacted = content != text;
            Some((content, is_redacted))
        })?;
        Some(Self {
            path,
            content,
            is_redacted,
        })
    }
}

/// Stand-ins for the user's tool settings, each at its default location even if `XDG_CONFIG_HOME` has moved it.
pub fn home_stand_ins(home: &Path, caller: &Caller) -> Vec<StandIn> {
    let config_home = config_home(home, caller);
    let mut stand_ins = Vec::new();
    for name in HOME_SETTINGS {
        let source = match name.strip_prefix(".config/") {
            Some(relative) => config_home.join(relative),
            None => home.join(name),
        };
        stand_ins.extend(StandIn::without_credentials(&source, home.join(name)));
    }
    stand_ins
}

pub fn config_home(home: &Path, caller: &Caller) -> PathBuf {
    match caller.var("XDG_CONFIG_HOME") {
        Some(dir) => PathBuf::from(dir),
        None => home.join(".config"),
    }
}

/// The settings files in the folders above the workspace. Formatters and version managers act differently without them.
pub fn inherited_files(root: &Path) -> Vec<PathBuf> {
    static CACHE: FileCache<Arc<[PathBuf]>> = FileCache::new();
    let mut files = Vec::new();
    for dir in root.ancestors().skip(1) {
        // A file can appear in a subfolder, such as `.cargo`, without invalidating the cache. So it is always listed.
        let is_in_subfolder = |path: &Path| path.parent().is_some_and(|parent| parent != dir && parent.exists());
        let files_in_dir = CACHE.get_or_compute(dir, |_| {
            INHERITED_SETTINGS
                .split_whitespace()
                .map(|name| dir.join(name))
                .filter(|path| path.exists() || is_in_subfolder(path))
                .collect()
        });
        files.extend(files_in_dir.iter().cloned());
    }
    files
}
