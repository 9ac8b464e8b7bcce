//! The `edit` and `write` tools: checks a model's change to a file, and works out the file's new content.

use std::collections::HashMap;
use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use devhelp_base::files::{FileVersion, open_regular};
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_proto::limits::MIB;
use memchr::memmem;
use serde::{Deserialize, Serialize};

pub use super::replace::Replacement;
use super::replace::replace_whole;
use super::{EditReport, LINE_CUT};
use crate::changes::copy_extended_attributes;
use crate::secrets::{MASK, count_masks};
use crate::view::View;

/// This is also the size of the largest file whose diff can be shown.
pub(super) const MAX_FILE_BYTES: usize = 4 * MIB;

/// A model's request to change one file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    pub path: String,
    pub change: TextChange,
    /// Each file as the model last saw it, by path.
    pub known: HashMap<String, KnownFile>,
    /// Whether anything that the model has read was masked.
    #[serde(default)]
    pub has_seen_mask: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum TextChange {
    Whole(String),
    /// Each works on the result of the one before. If one fails, none is made.
    Pieces(Vec<Replacement>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct KnownFile {
    /// Empty if the file was missing.
    pub digest: String,
    /// A command of the model's, such as a formatter, has changed files since.
    pub may_be_rewritten: bool,
    /// The versions that the model knew before. A no or an undo brings one of them back.
    #[serde(default)]
    pub earlier_digests: Vec<String>,
}

/// An edit that has passed its checks and is ready to be written.
pub struct PreparedEdit {
    path: PathBuf,
    content: Vec<u8>,
    outermost_path: PathBuf,
    /// `None` for a new file.
    replaced: Option<StoredFile>,
    /// The version of the file after the edit.
    pub version: FileVersion,
    pub changes_content: bool,
    /// The file has other changes that the model has not read.
    pub was_rewritten: bool,
    pub report: EditReport,
}

/// A file, and where its content is: in the workspace, or in a draft.
struct StoredFile {
    location: PathBuf,
    metadata: Metadata,
}

/// The current version of a file, or `None` if the file cannot be read or is too large to edit.
pub fn version_of(view: &View, path: &Path) -> Option<FileVersion> {
    let (content, _) = read_editable(view, path).ok()?;
    Some(version_with_content(view, path, &content))
}

fn version_with_content(view: &View, path: &Path, content: &[u8]) -> FileVersion {
    FileVersion {
        path: view.workspace.relative(path),
        digest: blake3::hash(content).to_hex()[..32].to_owned(),
    }
}

fn read_editable(view: &View, path: &Path) -> io::Result<(Vec<u8>, StoredFile)> {
    let location = view.tree.locate(path).ok_or(ErrorKind::NotFound)?;
    let mut file = open_regular(&location)?;
    let metadata = file.metadata()?;
    if metadata.len() > MAX_FILE_BYTES as u64 {
        let limit = MAX_FILE_BYTES / MIB;
        return Err(io::Error::other(format!(
            "it is over the limit of {limit} MiB. Use exec"
        )));
    }
    let mut content = Vec::new();
    file.read_to_end(&mut content)?;
    Ok((content, StoredFile { location, metadata }))
}

impl TextChange {
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole(_))
    }

    /// Whether any of the new text holds `marker`.
    pub fn writes(&self, marker: &str) -> bool {
        match self {
            Self::Whole(text) => text.contains(marker),
            Self::Pieces(pieces) => pieces.iter().any(|piece| piece.new.contains(marker)),
        }
    }
}

impl Edit {
    /// The name of the tool that makes this kind of edit.
    pub fn tool(&self) -> &'static str {
        if self.change.is_whole() { "write" } else { "edit" }
    }

    /// If the file has been removed since the model read it, returns the version that records it as missing.
    pub fn version_if_removed(&self, view: &View) -> Option<FileVersion> {
        let path = view.resolve_new(&self.path).ok()?;
        let relative = view.workspace.relative(&path);
        let was_read = self.known.get(&relative).is_some_and(|known| !known.digest.is_empty());
        if !was_read || view.tree.exists(&path) {
            return None;
        }
        Some(FileVersion {
            path: relative,
            digest: String::new(),
        })
    }

    /// Checks the edit against the file as it is now, and works out the new content. Nothing is written.
    pub fn prepare(&self, view: &View) -> Result<PreparedEdit, BadInput> {
        let name = &self.path;
        let path = match self.change {
            TextChange::Pieces(_) => view.resolve(name)?,
            TextChange::Whole(_) => view.resolve_new(name)?,
        };
        let (before, replaced) = match read_editable(view, &path) {
            Ok((content, file)) => (content, Some(file)),
            Err(error) if error.kind() == ErrorKind::NotFound => (Vec::new(), None),
            Err(error) => bad_input!("cannot change {name}: {error}"),
        };

        let current = version_with_content(view, &path, &before);
        let stale = self.known.get(&current.path);
        let stale = stale.filter(|known| replaced.is_some() && known.digest != current.digest);
        // Replacing an exact piece loses nothing of what a formatter, or anyone else, has done to the rest.
        let is_expected = |known: &KnownFile| known.may_be_rewritten || known.earlier_digests.contains(&current.digest);
        if stale.is_some_and(|known| !is_expected(known) || self.change.is_whole()) {
            bad_input!("{name} has changed since you read it. Read it again, and then redo the change");
        }
        if self.change.writes(LINE_CUT) && memmem::find(&before, LINE_CUT.as_bytes()).is_none() {
            bad_input!("{LINE_CUT} stands for the rest of a long line. Use edit on the part that you can see");
        }

        let after = match self.apply_to(&before, view) {
            Ok(content) => content,
            Err(reason) => bad_input!("cannot change {name}: {reason}"),
        };
        if after.len() > MAX_FILE_BYTES {
            bad_input!("{name} would be over the limit of {} MiB", MAX_FILE_BYTES / MIB);
        }
        if self.writes_mask_as_value(view, &before, &after) {
            bad_input!(
                "{MASK} stands for a value that you cannot see. Use edit on the text around it, or leave it to the user"
            );
        }

        view.masker.learn_private_keys(&before);
        let missing_dirs = path.ancestors().skip(1).take_while(|dir| !view.tree.exists(dir));
        Ok(PreparedEdit {
            outermost_path: missing_dirs.last().unwrap_or(&path).to_owned(),
            version: version_with_content(view, &path, &after),
            changes_content: replaced.is_none() || after != before,
            was_rewritten: stale.is_some(),
            report: EditReport::new(&before, &after),
            path,
            content: after,
            replaced,
        })
    }

    fn apply_to(&self, content: &[u8], view: &View) -> Result<Vec<u8>, String> {
        if content.contains(&0) {
            return Err("it is a binary file, or UTF-16. Use exec".to_owned());
        }
        let pieces = match &self.change {
            TextChange::Whole(text) => return replace_whole(content, text),
            TextChange::Pieces(pieces) => pieces,
        };
        let mut content = content.to_vec();
        for (piece, number) in pieces.iter().zip(1..) {
            content = match piece.apply(&content, &view.masker) {
                Ok(replaced) if replaced.len() > MAX_FILE_BYTES => return Ok(replaced),
                Ok(replaced) => replaced,
                Err(reason) if pieces.len() == 1 => return Err(reason),
                Err(reason) => return Err(format!("no edit was made, since in number {number}, {reason}")),
            };
        }
        Ok(content)
    }

    /// Whether the edit would write `[secret]` where a real value belongs.
    fn writes_mask_as_value(&self, view: &View, before: &[u8], after: &[u8]) -> bool {
        const PROSE_EXTENSIONS: [&str; 5] = [".md", ".mdx", ".rst", ".adoc", ".txt"];

        if !self.change.writes(MASK) {
            return false;
        }
        let old_text = String::from_utf8_lossy(before);
        let new_text = String::from_utf8_lossy(after);
        let adds_marker = new_text.matches(MASK).count() > old_text.matches(MASK).count();
        if adds_marker && view.masker.finds_secret(&old_text) {
            return true;
        }

        // This file has no secret, but the model may be copying a masked value from another.
        let is_prose = PROSE_EXTENSIONS.iter().any(|extension| self.path.ends_with(extension));
        self.has_seen_mask && count_masks(&new_text, is_prose) > count_masks(&old_text, is_prose)
    }
}

impl PreparedEdit {
    /// Whether the file exists already.
    pub fn replaces(&self) -> bool {
        self.replaced.is_some()
    }

    /// The outermost path that the edit creates or replaces: the file, or the first directory that has to be made for
    /// it.
    pub fn outermost_path(&self) -> &Path {
        &self.outermost_path
    }

    /// Writes the new file and any new directories, with `destination` in the place of [`Self::outermost_path`]. A
    /// replaced file keeps its mode, owner and extended attributes.
    pub fn write_at(&self, destination: &Path, umask: u32) -> io::Result<()> {
        let below_top = self.path.strip_prefix(self.outermost_path()).unwrap_or(Path::new(""));
        let mut path = destination.to_owned();
        for name in below_top {
            fs::create_dir(&path)?;
            fs::set_permissions(&path, Permissions::from_mode(0o777 & !umask))?;
            path.push(name);
        }
        fs::write(&path, &self.content)?;

        let Some(StoredFile { location, metadata }) = &self.replaced else {
            return fs::set_permissions(&path, Permissions::from_mode(0o666 & !umask));
        };
        // Only root can change the owner, and only root needs to, so a failure is ignored.
        let _ = std::os::unix::fs::chown(&path, Some(metadata.uid()), Some(metadata.gid()));
        copy_extended_attributes(location, &path);
        fs::set_permissions(&path, metadata.permissions())
    }
}
