//! Which files get the twin's path in place of the real one on their way in.
//!
//! Only what tools wrote does, such as a virtual environment's scripts. A source keeps its text, since git would
//! otherwise see a change. One that names the real path then fails loudly, because the real tree is out of reach.

use std::ffi::OsStr;
use std::path::Path;

use crate::folders::Folder;

/// A larger file is copied as it is.
pub const MAX_REWRITTEN_BYTES: u64 = 16 << 20;

const GIT_FILES_WITH_PATHS: [&str; 4] = ["commondir", "config", "config.worktree", "gitdir"];
/// In these, a root as short as `/app` is more likely a URL's path.
const WEB_EXTENSIONS: [&str; 6] = ["cjs", "css", "html", "js", "map", "mjs"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rewriting {
    Never,
    /// Only if git ignores the file.
    IfIgnored,
    IfUntracked,
    Always,
}

/// The part of the workspace that a directory is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Area {
    Sources,
    Git,
    Dependencies,
    Build,
}

impl Area {
    /// The area of a subdirectory of `dir`.
    pub fn below(self, dir: &Path, name: &OsStr) -> Self {
        let is_cache = || Folder::is_cache_among_dependencies(dir.file_name().unwrap_or_default(), name);
        match (self, Folder::named(name)) {
            _ if name == ".git" => Self::Git,
            (Self::Sources, Some(Folder::Build)) => Self::Build,
            (Self::Sources, Some(Folder::Dependencies)) => Self::Dependencies,
            (Self::Dependencies, _) if is_cache() => Self::Build,
            (inherited, _) => inherited,
        }
    }

    pub fn rewriting_of(self, file: &Path, root: &Path) -> Rewriting {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let dir_name = file.parent().and_then(Path::file_name).unwrap_or_default();
        let is_for_web = || {
            WEB_EXTENSIONS
                .iter()
                .any(|known| file.extension() == Some(known.as_ref()))
        };
        let is_root_short = root.parent().is_some_and(|parent| parent.parent().is_none());
        match self {
            _ if name == ".git" => Rewriting::Always,
            _ if is_root_short && is_for_web() => Rewriting::Never,
            Self::Git if GIT_FILES_WITH_PATHS.contains(&&*name) || dir_name == "hooks" => Rewriting::Always,
            Self::Dependencies if is_written_by_installer(&name, dir_name) => Rewriting::IfUntracked,
            Self::Git | Self::Dependencies => Rewriting::Never,
            Self::Build => Rewriting::IfUntracked,
            Self::Sources => Rewriting::IfIgnored,
        }
    }
}

/// A package's own files cannot know where they were installed, so they need not be read.
fn is_written_by_installer(name: &str, dir_name: &OsStr) -> bool {
    let is_state_file = dir_name == "node_modules" && name.starts_with('.');
    is_state_file
        || ["bin", ".bin"].iter().any(|known| dir_name == *known)
        || ["direct_url.json", "pyvenv.cfg", ".tox-info.json"].contains(&name)
        || name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || (name.starts_with('_') && name.contains("editable"))
}
