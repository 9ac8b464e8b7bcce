//! The repository that a request is about.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use devhelp_base::caller::Caller;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Workspace {
    pub root: PathBuf,
    /// Where the user is: the root or a directory below it.
    pub dir: PathBuf,
}

impl Workspace {
    /// The git root above the caller's directory, else that directory.
    pub fn of(caller: &Caller) -> Result<Self, BadInput> {
        let workspace = Self::at(&caller.dir)?;
        let home = caller.home().and_then(|home| home.canonicalize().ok());
        if workspace.root.parent().is_none() || home.is_some_and(|home| home.starts_with(&workspace.root)) {
            bad_input!(
                "{} contains your home directory, so it cannot be a workspace. Change to a project's directory, or name one with -C",
                workspace.root.display()
            );
        }
        Ok(workspace)
    }

    pub fn at(dir: &Path) -> Result<Self, BadInput> {
        if !dir.is_absolute() {
            bad_input!("the caller's directory must be an absolute path, not {dir:?}");
        }
        let dir = match dir.canonicalize() {
            Ok(real) if real.is_dir() => real,
            Ok(_) => bad_input!("{} is not a directory", dir.display()),
            Err(error) => bad_input!("cannot enter {}: {error}", dir.display()),
        };
        // Git passes over an empty `.git`, which other tools' sandboxes leave behind.
        let is_repository =
            |above: &&Path| above.join(".git").is_file() || above.join(".git/HEAD").symlink_metadata().is_ok();
        let root = dir.ancestors().find(is_repository).unwrap_or(&dir).to_owned();
        Ok(Self { root, dir })
    }

    /// The name under which this workspace is stored.
    pub fn key(&self) -> String {
        self.root.to_string_lossy().into_owned()
    }

    /// The user's directory, relative to the root.
    pub fn here(&self) -> String {
        self.relative(&self.dir)
    }

    /// A path as the user would name it from the root.
    pub fn relative(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            Ok(inside) => inside.to_string_lossy().into_owned(),
            Err(_) => path.to_string_lossy().into_owned(),
        }
    }
}

/// Stays the same when a folder is renamed. An inode's number is used again, but not with the same time of birth.
pub fn folder_mark(root: &Path) -> Option<String> {
    let folder = root.metadata().ok()?;
    let born = folder.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some(format!("{}:{}", folder.ino(), born.as_nanos()))
}
