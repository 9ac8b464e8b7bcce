//! The repository that a request is about, and the view of it that file tools get.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_proto::limits::MIB;

use crate::caller::Caller;
use crate::secrets::{Masker, SecretFiles};

const LARGEST_DEFINITION_FILE: usize = 8 * MIB;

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

/// The workspace without its secrets. Every file that a model reads comes through here.
#[derive(Clone)]
pub struct View {
    pub workspace: Workspace,
    pub secret_files: SecretFiles,
    pub masker: Masker,
}

impl View {
    /// Resolves a path from the root, links included, and refuses it if it leaves the view.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, BadInput> {
        match self.locate(path)? {
            (real, missing) if missing.as_os_str().is_empty() => Ok(real),
            _ => bad_input!("{path} does not exist. Read its directory, or grep for it"),
        }
    }

    /// Like `resolve`, for a file that may not exist yet.
    pub fn resolve_new(&self, path: &str) -> Result<PathBuf, BadInput> {
        let (real, missing) = self.locate(path)?;
        let Some(first) = missing.iter().next() else {
            return Ok(real);
        };
        let is_plain = missing.components().all(|part| matches!(part, Component::Normal(_)));
        if !is_plain || path.ends_with('/') || !real.is_dir() || real.join(first).is_symlink() {
            bad_input!("no file can be made at {path}. Give a file's path with no `..` and no broken link");
        }
        let new = real.join(missing);
        if self.shows(&new, false) {
            Ok(new)
        } else {
            Err(hidden(path))
        }
    }

    /// The real place of the part that exists, and the rest. Only the first is judged, so that an error never tells
    /// what is outside.
    fn locate(&self, path: &str) -> Result<(PathBuf, PathBuf), BadInput> {
        let root = &self.workspace.root;
        let named = root.join(path);
        let (existing, real) = named
            .ancestors()
            .find_map(|above| Some((above, above.canonicalize().ok()?)))
            .unwrap_or((Path::new("/"), PathBuf::from("/")));
        let Ok(inside) = real.strip_prefix(root) else {
            bad_input!("{path} is outside the workspace. Use a path below {}", root.display());
        };
        if self.secret_files.covers(inside, real.is_dir()) {
            return Err(hidden(path));
        }
        Ok((real, named.strip_prefix(existing).unwrap_or(&named).to_owned()))
    }

    /// Whether a path found by walking the workspace belongs to the view.
    pub fn shows(&self, path: &Path, is_dir: bool) -> bool {
        path.strip_prefix(&self.workspace.root)
            .is_ok_and(|inside| !self.secret_files.covers(inside, is_dir))
    }
}

fn hidden(path: &str) -> BadInput {
    BadInput(format!(
        "{path} may hold secrets, so it is hidden. Look for an example file, or ask the user"
    ))
}

/// Stays the same when a folder is renamed. An inode's number is used again, but not with the same time of birth.
pub fn folder_mark(root: &Path) -> Option<String> {
    let folder = root.metadata().ok()?;
    let born = folder.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some(format!("{}:{}", folder.ino(), born.as_nanos()))
}

/// Opens a regular file. A FIFO or a device, which could block for ever, is an error.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

/// Reads a task file or an instruction file, as UTF-8 unless its byte order mark says otherwise.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    open_regular(path)?
        .take(LARGEST_DEFINITION_FILE as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > LARGEST_DEFINITION_FILE {
        let said = format!("larger than the limit of {} MiB", LARGEST_DEFINITION_FILE / MIB);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, said));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
