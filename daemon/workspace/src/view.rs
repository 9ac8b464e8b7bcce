//! The workspace as a model may see it: without its secret files, and with secret values masked.

use std::path::{Component, Path, PathBuf};

use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;

use crate::root::Workspace;
use crate::secrets::{Masker, SecretFiles};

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
