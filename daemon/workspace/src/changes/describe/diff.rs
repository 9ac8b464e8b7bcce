//! Renders changes as a unified diff.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use devhelp_proto::limits::MIB;
use similar::TextDiff;

use crate::changes::disk::files::{is_file_or_symlink, join_relative, mode, visit_tree};
use crate::changes::git_data::is_routine;
use crate::changes::{Attributes, Change, NewState, inside_git};
use crate::git::GitDirs;
use crate::view::View;

/// A larger file is shown as binary.
const MAX_FILE_BYTES: u64 = 4 * MIB as u64;
const MAX_DIFF_BYTES: usize = 32 * MIB;
/// After this time, the diff of one file is still correct but may not be minimal.
pub(super) const FILE_DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// How much of a file's content a diff shows.
#[derive(Clone, Copy)]
pub(super) enum ContentMode {
    /// Nothing, because the file may hold secrets.
    Withheld,
    /// Only valid UTF-8. Any other file counts as binary.
    Exact,
    /// Bytes that are not UTF-8 are escaped, so that the file's lines can be shown.
    Escaped,
}

/// Where the two versions of one file are. A version is `None` if the file does not exist on that side.
#[derive(Default)]
pub(super) struct Versions {
    pub old: Option<PathBuf>,
    pub new: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DiffPurpose {
    /// The diff is only read, so bytes that are not UTF-8 are escaped.
    Reading,
    /// The diff may be applied.
    Patch,
}

/// The diff of `changes`, with secrets masked and without git's bookkeeping.
pub fn diff<'a>(changes: impl Iterator<Item = &'a Change>, view: &View, purpose: DiffPurpose) -> String {
    let root = &view.workspace.root;
    let git = GitDirs::of(root);
    let mut text = String::new();
    for change in changes {
        let path_in_git = inside_git(&change.path, root, git.as_ref());
        if path_in_git.is_some_and(is_routine) {
            continue;
        }
        if let NewState::Attributes(attributes) = change.new {
            text += &attributes_diff(&view.workspace.relative(&change.path), attributes);
            continue;
        }

        for (path, versions) in changed_files(change) {
            if text.len() > MAX_DIFF_BYTES {
                let notice = format!("[… the diff goes on past {} MiB …]\n", MAX_DIFF_BYTES / MIB);
                return view.masker.mask(&text) + &notice;
            }
            let content_mode = if may_hold_secrets(&path, view, git.as_ref()) {
                ContentMode::Withheld
            } else if purpose == DiffPurpose::Patch {
                ContentMode::Exact
            } else {
                ContentMode::Escaped
            };
            text += &file_diff(&view.workspace.relative(&path), &versions, content_mode);
        }
    }
    view.masker.mask(&text)
}

fn may_hold_secrets(path: &Path, view: &View, git: Option<&GitDirs>) -> bool {
    let root = &view.workspace.root;
    path.starts_with(root) && !view.shows(path, false) && inside_git(path, root, git).is_none()
}

fn attributes_diff(name: &str, attributes: Attributes) -> String {
    let mut text = format!("mode of {name}/ becomes {:o}\n", attributes.mode);
    if let Some((user, group)) = attributes.owner {
        text += &format!("owner of {name}/ becomes {user}:{group}\n");
    }
    text
}

/// Each file that a change deletes, replaces or creates, by its path in the workspace.
pub(super) fn changed_files(change: &Change) -> BTreeMap<PathBuf, Versions> {
    let mut files = BTreeMap::<PathBuf, Versions>::new();
    for (path, content) in files_in(&change.path, &change.path) {
        files.entry(path).or_default().old = Some(content);
    }
    if let Some(staged) = change.staged() {
        for (path, content) in files_in(staged, &change.path) {
            files.entry(path).or_default().new = Some(content);
        }
    }
    files
}

/// For each file and symlink in `tree`: its path if the tree were at `destination`, and its actual path.
fn files_in(tree: &Path, destination: &Path) -> Vec<(PathBuf, PathBuf)> {
    let mut files = Vec::new();
    visit_tree(tree, &mut |path, metadata| {
        if is_file_or_symlink(metadata)
            && let Ok(relative) = path.strip_prefix(tree)
        {
            files.push((join_relative(destination, relative), path.to_owned()));
        }
    });
    files
}

fn file_diff(raw_name: &str, versions: &Versions, content_mode: ContentMode) -> String {
    let name = devhelp_proto::text::visible(raw_name);
    let old = versions.old.as_deref();
    let new = versions.new.as_deref();

    let mut text = format!("diff --git a/{name} b/{name}\n");
    text += &mode_lines(old.and_then(git_mode), new.and_then(git_mode));
    if matches!(content_mode, ContentMode::Withheld) {
        return text + "It may hold secrets, so its content is not shown\n";
    }

    let old_label = header_label(old, "a", &name);
    let new_label = header_label(new, "b", &name);
    match (text_of(old, content_mode), text_of(new, content_mode)) {
        (Some(old_text), Some(new_text)) => {
            let lines = TextDiff::configure()
                .timeout(FILE_DIFF_TIMEOUT)
                .diff_lines(&old_text, &new_text);
            text + &lines.unified_diff().header(&old_label, &new_label).to_string()
        }
        _ => text + &format!("Binary files {old_label} and {new_label} differ\n"),
    }
}

fn header_label(version: Option<&Path>, prefix: &str, name: &str) -> String {
    match version {
        Some(_) => format!("{prefix}/{name}"),
        None => "/dev/null".to_owned(),
    }
}

/// A file's mode as git's diffs write it, with the bits for its type.
pub(super) fn git_mode(path: &Path) -> Option<u32> {
    const SYMLINK: u32 = 0o120000;
    const REGULAR_FILE: u32 = 0o100000;

    let metadata = path.symlink_metadata().ok()?;
    let file_type = if metadata.is_symlink() { SYMLINK } else { REGULAR_FILE };
    Some(file_type | mode(&metadata))
}

fn mode_lines(old_mode: Option<u32>, new_mode: Option<u32>) -> String {
    match (old_mode, new_mode) {
        (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
        (None, Some(new)) => format!("new file mode {new:o}\n"),
        (Some(old), None) => format!("deleted file mode {old:o}\n"),
        _ => String::new(),
    }
}

/// The text of one version, which is empty if that version does not exist. Returns `None` for a file that is binary,
/// unreadable or too large to compare.
pub(super) fn text_of(version: Option<&Path>, content_mode: ContentMode) -> Option<String> {
    let Some(path) = version else {
        return Some(String::new());
    };
    let metadata = path.symlink_metadata().ok()?;
    if metadata.is_symlink() {
        return Some(fs::read_link(path).ok()?.to_string_lossy().into_owned());
    }
    if metadata.len() > MAX_FILE_BYTES {
        return None;
    }

    let bytes = fs::read(path).ok()?;
    if bytes.contains(&0) {
        return None;
    }
    match content_mode {
        ContentMode::Withheld => None,
        ContentMode::Exact => String::from_utf8(bytes).ok(),
        ContentMode::Escaped => Some(escape_invalid_utf8(&bytes)),
    }
}

fn escape_invalid_utf8(bytes: &[u8]) -> String {
    bytes
        .utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}
