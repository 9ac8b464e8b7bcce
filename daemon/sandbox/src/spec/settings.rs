//! The user's settings files, as a confined command sees them: without their credentials.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_base::caller::Caller;
use devhelp_base::files::read_text;
use devhelp_workspace::secrets::without_credentials;

use super::remembered::Remembered;
use super::toolchains::{HOME_SETTINGS, INHERITED_SETTINGS};

/// A file shown with other content than it has.
pub struct StandIn {
    pub path: PathBuf,
    pub content: String,
    pub differs: bool,
}

pub fn in_home(home: &Path, caller: &Caller) -> Vec<StandIn> {
    let config_home = config_home(home, caller);
    let source = |name: &str| {
        name.strip_prefix(".config/")
            .map_or(home.join(name), |inside| config_home.join(inside))
    };
    HOME_SETTINGS
        .iter()
        .filter_map(|name| stand_in(&source(name), home.join(name)))
        .collect()
}

pub fn config_home(home: &Path, caller: &Caller) -> PathBuf {
    caller
        .var("XDG_CONFIG_HOME")
        .map_or(home.join(".config"), PathBuf::from)
}

/// Those in the folders above the workspace. Without them a formatter or a version manager would choose otherwise.
pub fn above(root: &Path) -> Vec<PathBuf> {
    static KNOWN: Remembered<Arc<[PathBuf]>> = Remembered::new();
    let mut found = Vec::new();
    for dir in root.ancestors().skip(1) {
        let here = KNOWN.get(dir, |_| {
            let named = INHERITED_SETTINGS.split_whitespace().map(|name| dir.join(name));
            named
                .filter(|path| path.exists() || path.parent().is_some_and(|inner| inner != dir && inner.exists()))
                .collect()
        });
        found.extend(here.iter().cloned());
    }
    found
}

pub fn stand_in(source: &Path, path: PathBuf) -> Option<StandIn> {
    static KNOWN: Remembered<Option<(String, bool)>> = Remembered::new();
    let (content, differs) = KNOWN.get(source, |_| {
        let text = read_text(source).ok()?;
        let content = without_credentials(&text);
        let differs = content != text;
        Some((content, differs))
    })?;
    Some(StandIn { path, content, differs })
}
