//! Where the workspace's paths are on the other machine.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use memchr::memmem;

use crate::changes::twin::relocation::{Relocation, is_in_name};

#[derive(Debug, Clone)]
pub struct RemotePaths {
    /// As in a twin, a path there is a prefix followed by the whole real path. The first root is the workspace's.
    pub relocation: Relocation,
    /// Where the workspace is instead, if a devcontainer says so.
    pub folder: Option<PathBuf>,
}

impl RemotePaths {
    pub fn path(&self, real: &Path) -> PathBuf {
        self.word(real.as_os_str()).into()
    }

    pub fn text(&self, text: &str) -> String {
        self.word(text.as_ref()).to_string_lossy().into_owned()
    }

    /// Translates each mention of the workspace in an argument, a variable or the target of a link.
    pub fn word(&self, word: &OsStr) -> OsString {
        let prefixed = self.relocation.to_copy(word.as_bytes());
        let Some(folder) = &self.folder else {
            return OsString::from_vec(prefixed.into_owned());
        };
        let root = self.relocation.path(&self.relocation.roots[0]);
        OsString::from_vec(replace_all(&prefixed, &root, folder))
    }

    /// The target that a link from there has here.
    pub(super) fn real_target(&self, target: &OsStr) -> PathBuf {
        let in_folder = self
            .folder
            .as_ref()
            .map(|folder| Path::new(target).strip_prefix(folder));
        match in_folder {
            Some(Ok(relative)) => self.relocation.roots[0].join(relative),
            _ => OsString::from_vec(self.relocation.to_real(target.as_bytes()).into_owned()).into(),
        }
    }
}

/// Whether a link in `dir`, which is relative to `root`, leads to a place below `root` whatever other links there are.
pub(super) fn stays_inside(root: &Path, dir: &Path, target: &Path) -> bool {
    let (depth, relative) = match target.strip_prefix(root) {
        Ok(below) => (0, below),
        Err(_) => (dir.iter().count(), target),
    };
    let steps = || relative.components().filter(|step| *step != Component::CurDir);
    let ups = steps().take_while(|step| *step == Component::ParentDir).count();
    // After a name, which may be a link, `..` can lead anywhere.
    ups <= depth && steps().skip(ups).all(|step| matches!(step, Component::Normal(_)))
}

pub(super) fn replace_all(text: &[u8], old: &Path, new: &Path) -> Vec<u8> {
    let (old, new) = (old.as_os_str().as_bytes(), new.as_os_str().as_bytes());
    let mut replaced = Vec::new();
    let mut done = 0;
    let is_whole = |start: &usize| !text.get(start + old.len()).copied().is_some_and(is_in_name);
    for start in memmem::find_iter(text, old).filter(is_whole) {
        replaced.extend_from_slice(&text[done..start]);
        replaced.extend_from_slice(new);
        done = start + old.len();
    }
    replaced.extend_from_slice(&text[done..]);
    replaced
}
