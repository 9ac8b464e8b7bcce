//! Writes a command's changes as the upper layer of an overlay, with the real path in place of the twin's.
//!
//! Each file is copied and not moved. The next command may well need it, and a file with a second name in the twin must
//! not become a real one.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rayon::prelude::*;

use super::Relocation;
use super::differences::{Difference, Kind, Was};
use super::own_dirs::OwnDir;
use super::rewriting::MAX_REWRITTEN_BYTES;
use crate::changes::detect::overlay::mark_as_copied_up;
use crate::changes::disk::compare::are_identical;
use crate::changes::disk::copy::{copy_metadata, copy_open_file};
use crate::changes::disk::files;
use crate::layer::{LayeredTree, OverlayLayer, make_whiteout};

/// The time of a file that names the twin and cannot be rewritten. Being so old, the user's next build makes it again.
/// Make takes the very earliest times for a missing file, and zip stores none before 1980.
pub fn outdated_time() -> SystemTime {
    SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(946_684_800)
}

/// No larger file is searched for the twin's path.
const MAX_SEARCHED_BYTES: u64 = 1 << 30;

/// What an export could not carry over. All paths are real ones.
#[derive(Default)]
pub struct Exported {
    /// The build folders that the command made or changed, and that stay in the twin.
    pub kept_back: Vec<PathBuf>,
    /// One of them is CMake's or Meson's.
    pub has_configured_build: bool,
    /// The command may have set options there, which the real folder does not have.
    pub has_new_options: bool,
    /// The outdated programs that the command did not get, and did not build either.
    pub missing_programs: Vec<PathBuf>,
    /// The binary files that name the twin's path.
    pub naming_twin: Vec<PathBuf>,
}

struct Exporter<'a> {
    relocation: &'a Relocation,
    source: LayeredTree,
    layers: &'a [OverlayLayer],
}

/// `source_layers` are those that the twin was synced with.
pub fn write(
    differences: &[Difference],
    relocation: &Relocation,
    source_layers: &[OverlayLayer],
    layers: &[OverlayLayer],
) -> io::Result<Exported> {
    let exporter = Exporter {
        relocation,
        source: LayeredTree::new(source_layers.to_vec()),
        layers,
    };
    let mut exported = Exported::default();
    for layer in layers {
        fs::create_dir_all(&layer.upper)?;
    }
    for Difference { path, kind } in differences {
        match kind {
            Kind::Dir(_) => fs::create_dir_all(exporter.upper_path(path)?)?,
            Kind::Deleted => make_whiteout(&exporter.upper_path(path)?)?,
            Kind::Own(OwnDir::Bytecode) | Kind::File { .. } => {}
            Kind::Own(kind) => {
                exported.kept_back.push(path.clone());
                exported.has_configured_build |= *kind == OwnDir::CMakeOrMeson;
            }
        }
    }

    let written = differences.par_iter().map(|Difference { path, kind }| match kind {
        Kind::File { metadata, was } => Ok(exporter.write_file(path, metadata, *was)?.then(|| path.clone())),
        _ => Ok(None),
    });
    let naming_twin: Vec<_> = written.collect::<io::Result<_>>()?;
    exported.naming_twin.extend(naming_twin.into_iter().flatten());

    // This comes last and innermost first, since a directory may be read-only.
    for Difference { path, kind } in differences.iter().rev() {
        if let Kind::Dir(metadata) = kind {
            copy_metadata(&relocation.path(path), metadata, &exporter.upper_path(path)?)?;
        }
    }
    Ok(exported)
}

impl Exporter<'_> {
    /// Returns whether the file still names the twin.
    fn write_file(&self, path: &Path, metadata: &Metadata, was: Was) -> io::Result<bool> {
        let copy = self.relocation.path(path);
        // Git gives the objects that it has already a new time, and a pack can be huge.
        let time_matters = was == Was::Older && !path.iter().any(|name| name == ".git");
        if was != Was::Absent && !time_matters && self.is_as_in_source(path, &copy, metadata) {
            return Ok(false);
        }

        let upper = self.upper_path(path)?;
        let mut names_twin = false;
        if metadata.is_symlink() {
            let target = fs::read_link(&copy)?;
            let real_target = self.relocation.to_real(target.as_os_str().as_bytes());
            symlink(OsStr::from_bytes(&real_target), &upper)?;
        } else {
            if files::mode(metadata) & 0o400 == 0 {
                files::set_mode(&copy, 0o600)?;
            }
            names_twin = self.write_content(File::open(&copy)?, metadata, &upper)?;
            if was != Was::Absent {
                mark_as_copied_up(&upper);
            }
        }
        copy_metadata(&copy, metadata, &upper)?;
        if names_twin {
            files::set_modified_time(&upper, outdated_time())?;
        }
        Ok(names_twin)
    }

    fn write_content(&self, mut file: File, metadata: &Metadata, upper: &Path) -> io::Result<bool> {
        if metadata.len() > MAX_REWRITTEN_BYTES {
            let names_twin = metadata.len() <= MAX_SEARCHED_BYTES && self.names_twin(&file)?;
            return copy_open_file(&file, upper).map(|()| names_twin);
        }
        let mut content = Vec::new();
        file.read_to_end(&mut content)?;
        match self.relocation.file_to_real(&content) {
            Cow::Owned(rewritten) if !content.contains(&0) => fs::write(upper, rewritten).map(|()| false),
            translated => copy_open_file(&file, upper).map(|()| matches!(translated, Cow::Owned(_))),
        }
    }

    fn names_twin(&self, file: &File) -> io::Result<bool> {
        let searcher = aho_corasick::AhoCorasick::new([self.relocation.prefix_bytes()]).map_err(io::Error::other)?;
        Ok(searcher.stream_find_iter(file).next().transpose()?.is_some())
    }

    fn is_as_in_source(&self, path: &Path, copy: &Path, metadata: &Metadata) -> bool {
        let Some(stored) = self.source.locate(path) else {
            return false;
        };
        stored
            .symlink_metadata()
            .is_ok_and(|old| are_identical(copy, metadata, &stored, &old))
    }

    fn upper_path(&self, path: &Path) -> io::Result<PathBuf> {
        let in_layer =
            |layer: &OverlayLayer| Some(files::join_relative(&layer.upper, path.strip_prefix(&layer.real).ok()?));
        let upper = self.layers.iter().find_map(in_layer);
        upper.ok_or_else(|| io::Error::other("the workspace's git directory has moved"))
    }
}
