//! The workspace as a model may see it: without its secret files, and with secret values masked.

use std::path::{Component, Path, PathBuf};

use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;

use crate::layer::LayeredTree;
use crate::root::Workspace;
use crate::secrets::{Masker, SecretFiles};

/// The workspace without its secrets. Every file that a model reads comes through here.
#[derive(Clone)]
pub struct View {
    pub workspace: Workspace,
    pub secret_files: SecretFiles,
    pub masker: Masker,
    /// The files, with the changes of the turn's draft if it has one.
    pub tree: LayeredTree,
}

/// A path, split where it stops existing.
struct SplitPath {
    /// The canonical form of the part that exists.
    existing: PathBuf,
    /// The rest as it was written, which is empty if the whole path exists.
    missing: PathBuf,
}

impl View {
    /// Resolves an existing path from the root, following links. Refuses a path that is secret or leaves the workspace.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, BadInput> {
        let SplitPath { existing, missing } = self.split_and_check(path)?;
        if !missing.as_os_str().is_empty() {
            bad_input!("{path} does not exist. Read its directory, or grep for it");
        }
        Ok(existing)
    }

    /// Like [`Self::resolve`], for a file that may not exist yet.
    pub fn resolve_new(&self, path: &str) -> Result<PathBuf, BadInput> {
        let SplitPath { existing, missing } = self.split_and_check(path)?;
        let Some(first_missing) = missing.iter().next() else {
            return Ok(existing);
        };

        let has_only_names = missing.components().all(|part| matches!(part, Component::Normal(_)));
        let is_broken_link = self.tree.is_symlink(&existing.join(first_missing));
        if !has_only_names || path.ends_with('/') || !self.tree.is_dir(&existing) || is_broken_link {
            bad_input!("no file can be made at {path}. Give a file's path with no `..` and no broken link");
        }

        let new_file = existing.join(missing);
        if !self.shows(&new_file, false) {
            return Err(hidden_error(path));
        }
        Ok(new_file)
    }

    /// Checks only the part of `path` that exists, so that an error never reveals what exists outside the view.
    fn split_and_check(&self, path: &str) -> Result<SplitPath, BadInput> {
        let root = &self.workspace.root;
        let requested = root.join(path);
        let (ancestor, existing) = requested
            .ancestors()
            .find_map(|ancestor| Some((ancestor, self.tree.canonicalize(ancestor).ok()?)))
            .unwrap_or((Path::new("/"), PathBuf::from("/")));

        let Ok(relative) = existing.strip_prefix(root) else {
            bad_input!("{path} is outside the workspace. Use a path below {}", root.display());
        };
        if self.secret_files.covers(relative, self.tree.is_dir(&existing)) {
            return Err(hidden_error(path));
        }

        let missing = requested.strip_prefix(ancestor).unwrap_or(&requested).to_owned();
        Ok(SplitPath { existing, missing })
    }

    /// Whether a model may see `path`. Links are not resolved, so the path must come from a walk of the workspace.
    pub fn shows(&self, path: &Path, is_dir: bool) -> bool {
        path.strip_prefix(&self.workspace.root)
            .is_ok_and(|relative| !self.secret_files.covers(relative, is_dir))
    }
}

fn hidden_error(path: &str) -> BadInput {
    BadInput(format!(
        "{path} may hold secrets, so it is hidden. Look for an example file, or ask the user"
    ))
}
