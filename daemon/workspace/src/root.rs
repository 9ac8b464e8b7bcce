//! The repository that a request is about.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use devhelp_base::caller::Caller;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Workspace {
    pub root: PathBuf,
    /// The user's current directory: the root, or a directory below it.
    pub dir: PathBuf,
}

impl Workspace {
    /// The workspace of the caller's directory. A root that contains the caller's home directory is refused.
    pub fn of(caller: &Caller) -> Result<Self, BadInput> {
        let workspace = Self::at(&caller.dir)?;
        let home = caller.home().and_then(|home| home.canonicalize().ok());
        let is_file_system_root = workspace.root.parent().is_none();
        let contains_home = home.is_some_and(|home| home.starts_with(&workspace.root));
        if is_file_system_root || contains_home {
            bad_input!(
                "{} contains your home directory, so it cannot be a workspace. Change to a project's directory, or name one with -C",
                workspace.root.display()
            );
        }
        Ok(workspace)
    }

    /// The workspace whose root is the nearest git repository at or above `dir`, or else `dir` itself.
    pub fn at(dir: &Path) -> Result<Self, BadInput> {
        if !dir.is_absolute() {
            bad_input!("the caller's directory must be an absolute path, not {dir:?}");
        }
        let dir = match dir.canonicalize() {
            Ok(real) if real.is_dir() => real,
            Ok(_) => bad_input!("{} is not a directory", dir.display()),
            Err(error) => bad_input!("cannot enter {}: {error}", dir.display()),
        };
        let repository = dir.ancestors().find(|ancestor| is_repository_root(ancestor));
        let root = repository.unwrap_or(&dir).to_owned();
        Ok(Self { root, dir })
    }

    /// The name under which this workspace is stored.
    pub fn key(&self) -> String {
        self.root.to_string_lossy().into_owned()
    }

    /// The user's directory, relative to the root.
    pub fn relative_dir(&self) -> String {
        self.relative(&self.dir)
    }

    /// `path` relative to the root, for display. A path outside the workspace is returned whole.
    pub fn relative(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            Ok(inside) => inside.to_string_lossy().into_owned(),
            Err(_) => path.to_string_lossy().into_owned(),
        }
    }
}

/// Like git, this ignores an empty `.git` directory, which other tools' sandboxes leave behind.
fn is_repository_root(dir: &Path) -> bool {
    dir.join(".git").is_file() || dir.join(".git/HEAD").symlink_metadata().is_ok()
}

/// An id of a folder that survives a rename. Inode numbers are reused, so the id includes the creation time.
pub fn folder_id(root: &Path) -> Option<String> {
    let metadata = root.metadata().ok()?;
    let created = metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some(format!("{}:{}", metadata.ino(), created.as_nanos()))
}
