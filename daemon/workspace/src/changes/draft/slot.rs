//! One path of the workspace, with what the real tree and the draft each have there.
//!
//! A command can put a link anywhere in a draft, and devhelp itself is not confined. So a slot is only ever reached
//! from its parent, and nothing is looked up below an entry that is not a directory.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::changes::disk::files::{self, metadata_if_exists, remove_tree, with_access_to_parent};
use crate::layer::{OverlayLayer, is_whiteout, make_whiteout};

#[derive(Clone)]
pub struct Slot {
    /// The real path.
    pub path: PathBuf,
    /// Where the draft's version is, or would be.
    pub stored: PathBuf,
    pub real: Option<Metadata>,
    pub drafted: Option<Metadata>,
    /// Whether the parent is a directory in the real tree.
    pub has_real_parent: bool,
    /// Whether the draft has deleted or replaced a directory above.
    is_shadowed: bool,
}

impl Slot {
    pub fn root(layer: &OverlayLayer) -> io::Result<Self> {
        Ok(Self {
            real: metadata_if_exists(&layer.real)?,
            drafted: metadata_if_exists(&layer.upper)?,
            path: layer.real.clone(),
            stored: layer.upper.clone(),
            has_real_parent: true,
            is_shadowed: false,
        })
    }

    /// The slots from a layer's root down to `path`. Empty if no layer holds the path.
    pub fn way_to(layers: &[OverlayLayer], path: &Path) -> io::Result<Vec<Self>> {
        let mut layers = layers.iter();
        let Some((layer, relative)) = layers.find_map(|layer| Some((layer, path.strip_prefix(&layer.real).ok()?)))
        else {
            return Ok(Vec::new());
        };
        let mut way = vec![Self::root(layer)?];
        for name in relative {
            way.push(way[way.len() - 1].child(name)?);
        }
        Ok(way)
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        let path = self.path.join(name);
        let stored = self.stored.join(name);
        let look_up = |is_in_dir: bool, path: &Path| if is_in_dir { metadata_if_exists(path) } else { Ok(None) };
        Ok(Self {
            real: look_up(self.is_real_dir(), &path)?,
            drafted: look_up(self.is_drafted_dir(), &stored)?,
            path,
            stored,
            has_real_parent: self.is_real_dir(),
            is_shadowed: self.hides_real_entries(),
        })
    }

    /// The names that the real tree or the draft has in this directory.
    pub fn names(&self) -> io::Result<BTreeSet<OsString>> {
        let mut names = BTreeSet::new();
        for (is_dir, dir) in [(self.is_real_dir(), &self.path), (self.is_drafted_dir(), &self.stored)] {
            if is_dir {
                for entry in fs::read_dir(dir)? {
                    names.insert(entry?.file_name());
                }
            }
        }
        Ok(names)
    }

    pub fn is_real_dir(&self) -> bool {
        self.real.as_ref().is_some_and(Metadata::is_dir)
    }

    pub fn is_drafted_dir(&self) -> bool {
        self.drafted.as_ref().is_some_and(Metadata::is_dir)
    }

    pub fn is_deleted(&self) -> bool {
        self.drafted.as_ref().is_some_and(is_whiteout)
    }

    /// Whether the draft shows nothing of the real directory here.
    pub fn hides_real_entries(&self) -> bool {
        self.is_shadowed || (self.drafted.is_some() && !self.is_drafted_dir())
    }

    /// Whether the draft shows the real entry here, or the lack of one.
    pub fn is_untouched(&self) -> bool {
        self.has_real_parent && !self.is_shadowed && self.drafted.is_none()
    }

    /// Where the entry that the draft shows is stored, and its metadata.
    pub fn shown(&self) -> Option<(&Path, &Metadata)> {
        match &self.drafted {
            Some(drafted) if !is_whiteout(drafted) => Some((&self.stored, drafted)),
            None if !self.is_shadowed => Some((&self.path, self.real.as_ref()?)),
            _ => None,
        }
    }

    /// Makes the draft's entry a directory that can be written, and that has the owner of `like`.
    pub fn open_dir(&self, like: &Metadata) -> io::Result<()> {
        if !self.is_drafted_dir() {
            remove_tree(&self.stored)?;
            fs::create_dir(&self.stored)?;
        }
        // Only root can change the owner, and only root needs to.
        let _ = std::os::unix::fs::lchown(&self.stored, Some(like.uid()), Some(like.gid()));
        files::set_mode(&self.stored, files::mode(like) | 0o700)
    }

    /// Gives the directory the mode of `like`, and removes it if it changes nothing.
    pub fn close_dir(&self, like: &Metadata) -> io::Result<()> {
        let is_like_real = self
            .real
            .as_ref()
            .is_some_and(|real| real.mode() == like.mode() && files::owner(real) == files::owner(like));
        if is_like_real && fs::remove_dir(&self.stored).is_ok() {
            return Ok(());
        }
        files::set_mode(&self.stored, files::mode(like))
    }

    pub fn delete(&self) -> io::Result<()> {
        remove_tree(&self.stored)?;
        // A whiteout with nothing beneath it would show up in directory listings.
        if self.real.is_some() {
            with_access_to_parent(&self.stored, || make_whiteout(&self.stored))?;
        }
        Ok(())
    }
}
